"""The hits of one passage, drum by drum."""

from functools import cached_property

import numpy as np

from drumsep.drums.detection.levels import SAME_STROKE, Levels, distance, peaks
from drumsep.drums.detection.matching import Matcher
from drumsep.drums.detection.presence import KICK, METAL, SNARE, evidence_db, pulse_support
from drumsep.drums.detection.strokes import Strokes, clearest, refined
from drumsep.drums.hits import Hits
from drumsep.drums.pieces import Piece
from drumsep.drums.hits_model.tune import o

COMPANY_S = 2.5
"""A doubtful drum counts only this near to hits of a certain one."""


class Passage:
    def __init__(self, levels: Levels) -> None:
        self.levels, self.matcher = levels, Matcher(levels)
        self._seconds = len(levels) / levels.frame_rate

    @cached_property
    def kicks(self) -> Strokes:
        cue = self.levels.transient_in((30, 160))
        return refined(clearest(cue, peaks(cue), 0.8 * self._seconds), cue, self.matcher, 0.6, o("kl", 0.5))

    @cached_property
    def snares(self) -> Strokes:
        cue = self.levels.transient_in((160, 500), (500, 12000))
        cue[distance(np.arange(len(cue)), self.kicks.frame) <= SAME_STROKE] *= 0.8
        return refined(clearest(cue, peaks(cue), 0.8 * self._seconds), cue, self.matcher, 0.7, o("sl", 0.5))

    @cached_property
    def metal(self) -> Strokes:
        levels = self.levels
        cue = np.maximum((levels.mean(0, 1) - levels.mean(-3, -2)) @ levels.weights(METAL.region), 0)
        frames = peaks(cue)
        bare = clearest(cue, frames[self._alone(frames)], 1.5 * self._seconds)
        if not len(bare):
            return bare
        typical = np.median(cue[bare.nearest])
        cue = np.minimum(cue, 1.5 * typical) + 1e-3 * cue
        frames = frames[cue[frames] > o("h0", 0.5) * typical]
        strokes = refined(clearest(cue, frames, len(frames)), cue, self.matcher, o("ht", 0.5), o("hl", 0.45))
        alone = self._alone(strokes.frame)
        support = pulse_support(strokes.frame, strokes.frame[alone], strokes.frame)
        return strokes[support > np.where(alone, o("fs", -0.5), o("sup", 0.5))]

    def _alone(self, frames: np.ndarray) -> np.ndarray:
        return distance(frames, np.concatenate([self.kicks.frame, self.snares.frame])) > SAME_STROKE + 0.5

    def evidence(self):
        levels, bare = self.levels, self.metal[self._alone(self.metal.frame)]
        steady = np.median(pulse_support(bare.frame, self.metal.frame, self.metal.frame)) if len(bare) else 0
        return (
            evidence_db(levels, self.kicks.nearest, KICK),
            evidence_db(levels, self.snares.nearest, SNARE),
            evidence_db(levels, bare.nearest, METAL) + 2 * (min(steady, 4) - 4),
        )

    def hits(self) -> Hits:
        kick, snare, metal = self.evidence()
        voices = [(Piece.KICK, self.kicks), (Piece.SNARE, self.snares), (Piece.HIHAT_CLOSED, self.metal)]
        sure = [kick > 0.5, snare > 7.5, metal > 3]
        likely = [kick > -3.5, snare > (o("sth", -9) if sure[0] else 3), metal > o("hth", -35)]
        company = np.concatenate([[], *(strokes.frame for (_, strokes), ok in zip(voices, sure) if ok)])
        parts = []
        for (piece, strokes), ok in zip(voices, likely):
            strokes = strokes[ok & (distance(strokes.frame, company) < COMPANY_S * self.levels.frame_rate)]
            note = np.full(len(strokes), piece.note)
            if piece == Piece.HIHAT_CLOSED and o("open", 0):
                q, w = strokes.nearest, self.levels.weights(METAL.region)
                top, late, before = (self.levels.decibels(q, *l) @ w for l in ((0, 1, 2), (10, 11, 12), (-3, -2)))
                note[(top - late < o("open", 0))] = 46
            parts.append(Hits.of(self.levels.time_s(strokes.frame) - o("late", 0.004), note, np.clip(np.round(90 * strokes.height ** o("vp", 1.5)), 1, 127)))
        return Hits.join(parts)
