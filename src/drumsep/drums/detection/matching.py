"""Matched filters that a recording teaches itself: one drum's hits against everything else in it."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from drumsep.drums.detection.levels import Levels, ahead

LAGS = (-3, -1, 0, 1, 2, 4, 7)
"""The frames around a hit that a filter sees."""
FOLDS = 5
FOLD_FRAMES = 67
LOADING = 0.1
"""Added to the diagonal of the levels' correlation matrix, so that a few hits do not overfit a filter."""


class Matcher:
    """The least-squares filter from band levels to a train of hits: w = (C + λI)⁻¹·s.

    s is the mean pattern around the hits and C the covariance of the whole recording, so the filter looks
    where the drum stands out, and cancels the bass and the other drums. Each stretch is filtered with what
    the other stretches taught: a hit scores by being like the others, never by being on the list.
    """

    def __init__(self, levels: Levels) -> None:
        centred = levels.values - levels.values.mean(axis=0)
        spread = centred.std(axis=0)
        centred /= spread + 0.02 * spread.mean() + 1e-12
        patterns = np.concatenate([ahead(centred, lag) for lag in LAGS], axis=1)
        fold = np.arange(len(levels)) // FOLD_FRAMES % FOLDS
        self._frames = [np.flatnonzero(fold == index) for index in range(FOLDS)]
        self._patterns = [patterns[frames] for frames in self._frames]
        grams = [part.T @ part for part in self._patterns]
        total = sum(grams) + LOADING * len(levels) * np.eye(patterns.shape[1], dtype=np.float32)
        self._factors = [cho_factor(total - gram, check_finite=False) for gram in grams]
        self._length = len(levels)

    def response(self, hits: np.ndarray, heights: np.ndarray | float = 1.0) -> np.ndarray:
        """A curve that peaks, at up to about 1, at attacks like those at the fractional frames `hits`."""
        frames = np.round(hits).astype(int)[:, None] + np.arange(-2, 3)
        pulses = np.exp(-0.5 * (frames - hits[:, None]) ** 2) * np.reshape(heights, (-1, 1))
        target = np.bincount(frames.clip(0, self._length - 1).ravel(), pulses.ravel(), self._length)
        sums = [
            target[own].astype(np.float32) @ part
            for own, part in zip(self._frames, self._patterns, strict=True)
        ]
        total, curve = sum(sums), np.zeros(self._length, np.float32)
        for own, part, factor, seen in zip(self._frames, self._patterns, self._factors, sums, strict=True):
            curve[own] = part @ cho_solve(factor, total - seen, check_finite=False)
        return curve
