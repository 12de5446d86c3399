"""The hits of one passage, drum by drum."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drumsep.drums.detection.evidence import KICK, METAL, SNARE, TOM, evidence_db
from drumsep.drums.detection.levels import SAME_STROKE, Levels, distance, peaks, widened
from drumsep.drums.detection.matching import Matcher
from drumsep.drums.detection.presence import pulse_support
from drumsep.drums.detection.strokes import Strokes, clearest, refined
from drumsep.drums.detection.tails import sweep_frames, swept_evidence_db, tails_repeat
from drumsep.drums.hits import Hits
from drumsep.drums.pieces import STEMS, Piece

COMPANY_S = 2.5
"""A doubtful hit counts only this near to a certain one."""
LAG_S = {"kick": 0.005, "snare": 0.005, "toms": 0.005, "hihat": -0.003}
"""From an attack to the peak of its cue. Skins take a few cycles to sound."""
USUAL_VELOCITY = 90
CERTAIN_KICK_DB = 0.5


@dataclass(frozen=True)
class Drum:
    strokes: Strokes
    evidence_db: float
    certain: bool
    """It would be a drum even with no other around."""
    likely: bool
    """It is one if others play beside it."""


class Passage:
    """Kick, snare, toms and hi-hat are looked for in that order, each knowing where the earlier ones are."""

    def __init__(self, levels: Levels) -> None:
        self.levels, self.matcher = levels, Matcher(levels)
        self._seconds = len(levels) / levels.frame_rate

    def hits(self) -> Hits:
        drums = {stem: self.drum(stem) for stem in ("kick", "snare", "toms", "hihat")}
        kick, snare = drums["kick"], drums["snare"]
        company = np.concatenate([[], *(drum.strokes.frame for drum in drums.values() if drum.certain)])
        # In a short clip neither may convince alone, and a band hardly ever mimics both.
        together_db = kick.evidence_db + snare.evidence_db
        if kick.likely and snare.likely and len(kick.strokes) > 1 and together_db > 0:
            company = np.concatenate([company, kick.strokes.frame])
        parts = []
        for stem, drum in drums.items():
            if drum.certain or drum.likely:
                near = distance(drum.strokes.frame, company) < COMPANY_S * self.levels.frame_rate
                parts.append(self.hits_of(stem, drum.strokes[near]))
        return Hits.join(parts)

    def drum(self, stem: str) -> Drum:
        """The kick, snare, toms or hihat. The last stands for whatever metal keeps the time."""
        drum: Drum = getattr(self, f"_{stem}")
        return drum

    def hits_of(self, stem: str, strokes: Strokes) -> Hits:
        notes = self._metal_notes(strokes) if stem == "hihat" else np.full(len(strokes), STEMS[stem][0].note)
        velocity = np.clip(np.round(USUAL_VELOCITY * strokes.height**1.5), 1, 127)
        return Hits.of(np.maximum(self.levels.time_s(strokes.frame) - LAG_S[stem], 0), notes, velocity)

    @cached_property
    def _kick(self) -> Drum:
        levels = self.levels
        cue = levels.transient_in((30, 160))
        seeds = clearest(cue, peaks(cue), 0.8 * self._seconds)
        strokes = refined(seeds, cue, self.matcher, 0.6, 0.5, levels.transient)
        frames = strokes.nearest
        evidence = evidence_db(levels, frames, KICK)
        if evidence <= CERTAIN_KICK_DB and (swept := swept_evidence_db(levels, frames)) > evidence:
            struck = strokes.frame - sweep_frames(levels, strokes.frame) + LAG_S["kick"] * levels.frame_rate
            strokes, evidence = Strokes(np.maximum(struck, 0), strokes.height), swept
        likely = evidence > -6 and tails_repeat(levels, frames)
        return Drum(strokes, evidence, certain=evidence > CERTAIN_KICK_DB, likely=likely)

    @cached_property
    def _snare(self) -> Drum:
        """Both a body and wires. A kick has some of each, so one with a snare must outdo the barest."""
        levels = self.levels
        cue = levels.transient_in((160, 500), (500, 12000))
        kicks, seconds = self._kick.strokes, self._seconds
        gap = distance(np.arange(len(cue)), kicks.frame)
        if len(kicks) >= 4:
            heights = widened(cue, 2)
            cue[(gap <= SAME_STROKE) & (heights < 1.4 * np.quantile(heights[kicks.nearest], 0.25))] = 0
        cue[gap <= SAME_STROKE] *= 0.8
        if self._kick.certain:
            seconds = np.sum(gap < 1.5 * levels.frame_rate) / levels.frame_rate
        seeds = clearest(cue, peaks(cue), 0.8 * seconds)
        strokes = refined(seeds, cue, self.matcher, 0.7, 0.55, levels.transient[:, levels.hz > 160])
        evidence = evidence_db(levels, strokes.nearest, SNARE)
        bar_db = -4 if self._kick.certain else 0 if self._kick.likely else 4
        return Drum(strokes, evidence, certain=evidence > 7.5, likely=evidence > bar_db)

    @cached_property
    def _toms(self) -> Drum:
        """The commonest low stroke that is neither kick nor snare. A bass is too like it for certainty."""
        cue = self.levels.transient_in((60, 300), (300, 3000))
        cue[~self._clear(np.arange(len(cue)))] = 0
        strokes = refined(clearest(cue, peaks(cue), 0.4 * self._seconds), cue, self.matcher, 0.7, 0.5)
        strokes = strokes[self._clear(strokes.frame)]
        evidence = evidence_db(self.levels, strokes.nearest, TOM)
        return Drum(strokes, evidence, certain=False, likely=self._kick.certain and evidence > 1.5)

    @cached_property
    def _hihat(self) -> Drum:
        """Strokes that are clear of kick and snare set the level, and their pulse vouches for the others."""
        levels = self.levels
        cue = np.maximum((levels.mean(0, 1) - levels.mean(-3, -2)) @ levels.weights(METAL.region), 0)
        frames = peaks(cue)
        strokes = clearest(cue, frames[self._clear(frames)], 1.5 * self._seconds)
        if len(strokes):
            seeds = frames[cue[frames] > 0.5 * np.median(cue[strokes.nearest])]
            strokes = refined(Strokes(seeds, np.ones(len(seeds))), cue, self.matcher, 0.45, 0.35)
        clear = self._clear(strokes.frame)
        support = pulse_support(strokes.frame, strokes.frame[clear], strokes.frame)
        strokes = strokes[support > np.where(clear, -0.5, 0.3)]
        bare = strokes[self._clear(strokes.frame)]
        if not len(bare):
            return Drum(bare, -np.inf, certain=False, likely=False)
        evidence = evidence_db(levels, bare.nearest, METAL)
        # Sibilants are as bright as a hi-hat, but are few and keep no pulse. And a buried kit shows in no
        # one drum, so a kick that nearly convinces counts too.
        pulse = np.median(pulse_support(bare.frame, strokes.frame, strokes.frame))
        steadiness = min(max(pulse, 0.6 * len(bare) / self._seconds), 4)
        total = evidence + 2 * steadiness + np.clip(self._kick.evidence_db + 4, 0, 3)
        return Drum(strokes, evidence, certain=len(bare) >= 8 and total > 11, likely=steadiness > 1.5)

    def _clear(self, frames: np.ndarray) -> np.ndarray:
        skins = np.concatenate([self._kick.strokes.frame, self._snare.strokes.frame])
        return distance(frames, skins) > SAME_STROKE + 0.5

    def _metal_notes(self, strokes: Strokes) -> np.ndarray:
        """An open hi-hat where the top band stays up after the stroke, otherwise a closed one."""
        weights = self.levels.weights(METAL.region)
        before, attack, *after = (
            self.levels.decibels(strokes.nearest, *lags) @ weights
            for lags in ((-4, -3), (0, 1, 2), (6, 7), (9, 10), (12, 13))
        )
        rings = np.min(after, axis=0) > np.maximum(np.maximum(before + 3, attack - 6), METAL.level_db - 5)
        return np.where(rings, Piece.HIHAT_OPEN.note, Piece.HIHAT_CLOSED.note)
