"""What a recording says of each listed hit, and of the unlisted attacks that sound like them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from drumsep.drums.detection.levels import SAME_STROKE, Levels, distance, peaks, summit, widened
from drumsep.drums.detection.matching import Matcher
from drumsep.drums.detection.passage import COMPANY_S, Passage
from drumsep.drums.detection.presence import FEWEST_FOR_A_PART, hits_by_stem
from drumsep.drums.hits import Hits

FEWEST_HITS = 4
"""Fewer teach no filter, and are taken on trust."""
CERTAIN = 5.0
"""The log-likelihood ratio of hits that are not judged one by one."""

_NAMES = {
    "kick": ("kick", "toms", "snare"),
    "snare": ("snare", "toms", "kick", "percussion"),
    "toms": ("toms", "kick", "snare", "percussion"),
    "hihat": ("hihat", "cymbals", "percussion"),
}
"""The stems under which a file may list a drum that we would give to the key."""


@dataclass(frozen=True)
class Candidates:
    """The hits that one stem may have, in no particular order."""

    hits: Hits
    listed: np.ndarray
    log_ratio: np.ndarray
    """How much likelier the recording is with each hit than without it."""


def candidates(levels: Levels, hits: Hits) -> list[Candidates]:
    """One entry for each stem that `hits` names, and for each that it plainly should have."""
    passage, stems = Passage(levels), hits_by_stem(hits)
    found = [_like_the_listed(levels, passage.matcher, own, stems.values()) for own in stems.values()]
    if len(hits) >= FEWEST_FOR_A_PART:
        for stem in sorted(_NAMES.keys() - stems.keys()):
            rivals = Hits.join([stems[name] for name in _NAMES[stem] if name in stems])
            found += _unnamed(passage, stem, hits, rivals)
    return found


def _like_the_listed(levels: Levels, matcher: Matcher, hits: Hits, stems: Iterable[Hits]) -> Candidates:
    """The filter's output is Gaussian about zero without a hit, and about that hit's height with one."""
    if len(hits) < FEWEST_HITS:
        return Candidates(hits, np.ones(len(hits), bool), np.full(len(hits), CERTAIN))
    frames, usual_velocity = levels.frame_at(hits.time_s), np.median(hits.velocity)
    size = (hits.velocity / usual_velocity) ** 0.7
    curve = matcher.response(frames, size)
    widest = widened(curve, 2)
    heights = widest.take(np.round(frames).astype(int), mode="clip")
    typical = max(float(np.median(heights / size)), 1e-3)
    gap = distance(np.arange(len(curve)), frames)
    between = curve[gap > SAME_STROKE]
    variance = np.sum(between**2) / max(len(between), 1) + (0.15 * typical) ** 2

    others = peaks(curve)
    others = others[(gap[others] > SAME_STROKE + 0.5) & (gap[others] < 1.5 * COMPANY_S * levels.frame_rate)]
    own = curve[others] - _leak(levels, widest, others, frames, stems)
    # A missing hit stays in the background, whereas the models give a spare one next to no gain. So the
    # bar is at a quarter of a hit, not at half, and a listed hit has only to show at all.
    for_listed = (heights - 0.05 * typical * size) * typical * size / variance
    for_others = (own - 0.25 * typical - 0.07) * typical / variance
    # A filter that fires about as often off the list as on it has learned some other drum too.
    for_others -= 4 * np.sum(own > typical / 2) / len(hits)

    notes = np.unique(hits.note)
    responses = [matcher.response(frames[hits.note == note])[others] for note in notes]
    velocity = np.clip(np.round(usual_velocity * curve[others] / typical), 1, 127).astype(int)
    both = Hits(
        np.concatenate([hits.time_s, np.maximum(levels.time_s(summit(curve, others)), 0)]),
        np.concatenate([hits.note, notes[np.argmax(responses, axis=0)]]),
        np.concatenate([hits.velocity, velocity]),
    )
    return Candidates(both, np.arange(len(both)) < len(hits), np.concatenate([for_listed, for_others]))


def _leak(
    levels: Levels, curve: np.ndarray, at: np.ndarray, listed: np.ndarray, stems: Iterable[Hits]
) -> np.ndarray:
    """What the curve usually shows of the other stems that strike at the frames `at`."""
    leak = np.zeros(len(at))
    for stem in stems:
        frames = levels.frame_at(stem.time_s)
        frames = frames[distance(frames, listed) > SAME_STROKE]
        if len(frames) >= FEWEST_HITS:
            usual = np.median(curve.take(np.round(frames).astype(int), mode="clip"))
            leak = np.maximum(leak, usual * (distance(at, frames) <= SAME_STROKE))
    return leak


def _unnamed(passage: Passage, stem: str, listed: Hits, rivals: Hits) -> list[Candidates]:
    """A drum that we would be sure of without any MIDI, where it plays along with the listed hits."""
    drum, levels = passage.drum(stem), passage.levels
    if not (drum.certain or (stem == "toms" and drum.likely)):
        return []
    strokes = drum.strokes
    named = distance(strokes.frame, levels.frame_at(rivals.time_s)) <= SAME_STROKE
    along = distance(strokes.frame, levels.frame_at(listed.time_s)) < COMPANY_S * levels.frame_rate
    if named.mean() > (0.25 if stem == "hihat" else 0.6) or along.mean() < 0.6:
        return []
    hits = passage.hits_of(stem, strokes[along])
    return [Candidates(hits, np.zeros(len(hits), bool), np.full(len(hits), CERTAIN))]
