"""The whole alignment: try the likely tempos, learn the recording's drum sounds, and place every hit."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from drumsep.drums.alignment.evidence import Evidence, Features, guess_evidence, learn_evidence
from drumsep.drums.alignment.grid import looped, written_bpm
from drumsep.drums.alignment.route import STEP_CELLS, Route, Run, find_route, steady_cells
from drumsep.drums.alignment.tempo import STRETCHES, stretch_fits
from drumsep.drums.alignment.timing import Passage, place, rough_hits
from drumsep.drums.hits import Beats, Hits, Score
from drumsep.drums.onsets import Onsets, highest_peaks, running_mean

GUESS_UNIT = 8.0
"""What a well-matched step gains before the drum sounds are learned."""
LEAST_UNIT = 6.0
"""Penalties never fall below this unit, so that faint drums are not chased all over the score."""
CANDIDATES = 8
FINALISTS = 3
PLACES = 16
PROBES, PROBE_STEPS = 5, 9
"""A long recording tries its candidate tempos on this many excerpts of this length."""
LATEST_START_S = 0.06
"""A lossy encoder delays a recording by up to this much."""
AS_WRITTEN_FAVOUR = 0.5
FAINT, CLEAR = 10, 30
POOR_COPY = 0.8


@dataclass(frozen=True)
class Alignment:
    passages: list[Passage]
    evidence: Evidence
    score: Score
    """The score that the passages refer to: a loop is written out."""

    @property
    def beats(self) -> Beats:
        """The score's beats that fall within the passages, in the recording's seconds."""
        grid, times_s, positions = self.score.beats, [np.zeros(0)], [np.zeros(0, int)]
        for passage in self.passages:
            time_s = passage.run.to_audio(grid.time_s)
            first_s = max(passage.hits.time_s[0] - 0.05, np.concatenate(times_s).max(initial=-1) + 0.12)
            inside = (time_s >= first_s) & (time_s <= passage.hits.time_s[-1] + 0.05)
            times_s.append(time_s[inside])
            positions.append(grid.position[inside])
        return Beats(np.concatenate(times_s), np.concatenate(positions), grid.meter)

    @property
    def hits(self) -> Hits:
        return Hits.join([Hits.of(), *(passage.hits for passage in self.passages)])


@dataclass(frozen=True)
class _Attempt:
    """A route, and the evidence that is learned from it."""

    score: Score
    runs: list[Run]
    evidence: Evidence
    unit: float

    @property
    def stretch(self) -> float:
        lengths_s = [np.ptp(run.audio_s) for run in self.runs]
        return float(np.average([run.stretch for run in self.runs], weights=lengths_s))

    @property
    def steps(self) -> int:
        return sum(len(run.audio_s) - 2 for run in self.runs)

    @property
    def share_as_written(self) -> float:
        lag_s = np.concatenate([run.audio_s - run.score_s for run in self.runs])
        return float(np.mean(np.abs(lag_s - LATEST_START_S / 2) < 1.5 * LATEST_START_S))

    @property
    def is_steady(self) -> bool:
        """Whether it is one run at one tempo."""
        run, *others = self.runs
        return not others and np.ptp(run.audio_s - run.stretch * run.score_s) < 0.15

    def confirms(self, written: "_Attempt") -> bool:
        return self.share_as_written > 0.97 and self.steps < 1.1 * written.steps + 2


def align(onsets: Onsets, score: Score, bpm: float | None = None) -> Alignment:
    """Place the hits of `score` in the recording. `bpm` is a hint at the recording's tempo."""
    guessed = guess_evidence(Features.of(onsets))
    favour = _favour(score, bpm, onsets.duration_s)

    def merit(attempt: _Attempt) -> float:
        unbroken = attempt.steps / (attempt.steps + 4 * (len(attempt.runs) - 1))
        prior = np.interp(attempt.stretch, STRETCHES, favour)
        prior *= 1 + AS_WRITTEN_FAVOUR * min(1, 2 * attempt.share_as_written)
        return float(attempt.evidence.information * unbroken * prior)

    written = _learned(guessed.features, score, [_as_written(guessed, score.hits)])
    attempts = [written] if written else []
    if written and written.evidence.information > FAINT * written.steps:
        checked = _refined(written)
        if not checked.confirms(written) and merit(checked) > 0.8 * merit(written):
            attempts = [checked]
        elif written.evidence.information > CLEAR * written.steps and written.steps > 0.6 * onsets.duration_s:
            return _placed(written, whole=True)

    found = [_learned(guessed.features, *start) for start in _likely_routes(guessed, score, favour)]
    ranked = sorted(filter(None, found), key=merit, reverse=True)
    rivals = [one for one in ranked[1:] if merit(one) > 0.7 * merit(ranked[0]) and not _same(one, ranked[0])]
    attempts += map(_refined, ranked[:1] + rivals[:1])
    if not attempts:
        return Alignment([], guessed, score)
    best = max(attempts, key=merit)
    if best is not written and not best.is_steady:
        best = _refined(best)
    return _placed(written, whole=True) if written and best.confirms(written) else _placed(best)


def _placed(attempt: _Attempt, *, whole: bool = False) -> Alignment:
    passages = place(attempt.evidence, attempt.score.hits, attempt.runs, whole=whole)
    return Alignment(passages, attempt.evidence, attempt.score)


def _favour(score: Score, bpm: float | None, duration_s: float) -> np.ndarray:
    """For each of `STRETCHES`, a factor on its merit: for the stated tempo, and for the same length."""

    def near(stretch: float, width: float) -> np.ndarray:
        return np.exp(-0.5 * (np.log(STRETCHES / stretch) / width) ** 2)

    favour = 1 + 0.15 * near(duration_s / (np.ptp(score.hits.time_s) + 2), 0.15)
    favour += 0.15 * near(written_bpm(score) / 110, 0.5)
    if score.has_tempo:
        favour += 0.15 * near(1, 0.12)
    if bpm:
        favour += 0.6 * near(written_bpm(score) / bpm, 0.05)
    return favour


def _as_written(guessed: Evidence, hits: Hits) -> Run:
    """The score at its own times, but for an encoder's delay."""
    delays_s = np.arange(0, LATEST_START_S, 0.01)
    delay_s = max(delays_s, key=lambda delay_s: guessed.rises(hits.shifted(delay_s)).sum())
    start_s, stop_s = np.clip(hits.time_s[[0, -1]], 0, guessed.features.duration_s) + np.array([-0.1, 0.1])
    score_s = np.linspace(start_s, stop_s, round(stop_s - start_s) + 3)
    return Run(score_s + delay_s, score_s)


def _likely_routes(guessed: Evidence, score: Score, favour: np.ndarray) -> list[tuple[Score, list[Run]]]:
    """The routes of the few tempos that fit best before the drum sounds are known."""
    stretches = STRETCHES[highest_peaks(stretch_fits(guessed, score.hits) * favour, CANDIDATES)]
    if not np.any(np.abs(stretches - 1) < 0.01):
        stretches = np.append(stretches, 1.0)
    scores = {stretch: looped(score, guessed.features.duration_s / stretch) for stretch in stretches.tolist()}

    def leaders(stretches: list[float], cell_s: np.ndarray) -> dict[float, Route]:
        routes = {one: find_route(guessed, scores[one].hits, one, cell_s, GUESS_UNIT) for one in stretches}
        merits = {one: route.value * np.interp(one, STRETCHES, favour) for one, route in routes.items()}
        ranked = sorted(merits, key=merits.__getitem__, reverse=True)[:FINALISTS]
        return {
            one: routes[one] for one in ranked if one == ranked[0] or merits[one] > 0.7 * merits[ranked[0]]
        }

    cell_s = steady_cells(guessed)
    candidates = list(scores)
    if len(cell_s) > 1.5 * PROBES * PROBE_STEPS * STEP_CELLS:
        candidates = list(leaders(candidates, _probe_cells(guessed, cell_s)))
    routes = leaders(candidates, cell_s)
    best = next(iter(routes))
    others = [(scores[best], runs) for runs in _other_places(guessed, scores[best].hits, best, cell_s)]
    return [(scores[stretch], route.runs) for stretch, route in routes.items()] + others


def _other_places(guessed: Evidence, hits: Hits, stretch: float, cell_s: np.ndarray) -> list[list[Run]]:
    """An excerpt's best route in each part of the score, as guessed sounds confuse similar places."""
    excerpt_s = cell_s[-1] / stretch
    count = min(PLACES, int(np.ptp(hits.time_s) / excerpt_s))
    if count < 2:
        return []
    edges_s = np.linspace(hits.time_s[0], hits.time_s[-1] - excerpt_s, count + 1)
    parts = [hits.between(start_s - 1, stop_s + excerpt_s + 1) for start_s, stop_s in pairwise(edges_s)]
    return [find_route(guessed, part, stretch, cell_s, GUESS_UNIT).runs for part in parts if len(part)]


def _probe_cells(guessed: Evidence, cell_s: np.ndarray) -> np.ndarray:
    """The liveliest excerpt from each of `PROBES` parts of the recording."""
    energy = np.square(guessed.curves).sum(axis=0)
    energy = np.add.reduceat(energy, np.arange(0, len(energy), STEP_CELLS))
    energy = np.convolve(energy, np.ones(PROBE_STEPS), "valid")
    parts = np.array_split(np.arange(len(energy)), PROBES)
    firsts = np.array([part[energy[part[: max(1, len(part) - PROBE_STEPS)]].argmax()] for part in parts])
    return cell_s[(firsts[:, None] * STEP_CELLS + np.arange(PROBE_STEPS * STEP_CELLS)).ravel()]


def _learned(features: Features, score: Score, runs: list[Run]) -> _Attempt | None:
    """None if `runs` put no hit in the recording."""
    placed = Hits.join([Hits.of(), *(rough_hits(score.hits, run)[0] for run in runs)])
    time_s = np.arange(features.coarse.shape[1]) / features.cell_rate
    covered = np.zeros(len(time_s), bool)
    for run in runs:
        covered[slice(*np.searchsorted(time_s, run.audio_s[[0, -1]]))] = True
    if not len(placed) or not covered.any():
        return None
    evidence = learn_evidence(features, placed, covered)
    steps = len(np.unique(placed.time_s * features.cell_rate // STEP_CELLS))
    return _Attempt(score, runs, evidence, max(LEAST_UNIT, evidence.gains(placed).sum() / steps))


def _refined(attempt: _Attempt) -> _Attempt:
    """Search again with the learned evidence and the changes of tempo that the last route showed."""
    stretch, evidence = attempt.stretch, attempt.evidence
    score = looped(attempt.score, evidence.features.duration_s / stretch)
    route = find_route(evidence, score.hits, stretch, _following_cells(attempt), attempt.unit)
    return (
        _learned(evidence.features, score, _without_poor_copies(evidence, score.hits, route.runs)) or attempt
    )


def _without_poor_copies(evidence: Evidence, hits: Hits, runs: list[Run]) -> list[Run]:
    """Drop runs that replay what another run plays much better: the score does not cover those stretches."""
    if len(runs) < 2:
        return runs
    placed = [rough_hits(hits, run)[0] for run in runs]
    fits = np.array([evidence.rises(one).sum() / (evidence.costs(one).sum() + 1e-9) for one in placed])
    start_s, stop_s = np.array([run.score_s[[0, -1]] for run in runs]).T
    shared_s = np.maximum(np.minimum(stop_s[:, None], stop_s) - np.maximum(start_s[:, None], start_s), 0)
    better_s = np.sum(shared_s * (fits[:, None] < POOR_COPY * fits), axis=1)
    return [run for run, poor in zip(runs, better_s > 0.5 * (stop_s - start_s), strict=True) if not poor]


def _same(one: _Attempt, other: _Attempt) -> bool:
    """Whether two attempts mostly put the same place of the score at the same time."""
    audio_s = np.concatenate([run.audio_s for run in one.runs])
    score_s = np.concatenate([run.score_s for run in one.runs])
    return any(np.mean(np.abs(run.to_audio(score_s) - audio_s) < 0.06) > 0.4 for run in other.runs)


def _following_cells(attempt: _Attempt) -> np.ndarray:
    """Times of cells that lie closer together where the attempt runs faster than its mean."""
    steady_s = steady_cells(attempt.evidence)
    runs = [run for run in attempt.runs if len(run.audio_s) > 8]
    if not runs:
        return steady_s
    at_s = np.concatenate([run.audio_s[2:-1] for run in runs])
    pace = np.concatenate(
        [running_mean(np.diff(run.score_s[1:-1]) / np.diff(run.audio_s[1:-1]), 9) for run in runs]
    )
    cells = np.append(0, np.cumsum(np.interp(steady_s[1:], at_s, pace * attempt.stretch)))
    wanted = np.arange((int(cells[-1]) // STEP_CELLS + 1) * STEP_CELLS)
    return np.interp(wanted, cells, steady_s) + np.maximum(wanted - cells[-1], 0) * steady_s[1]
