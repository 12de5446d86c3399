"""Passages of drums alone, where what the model took for background is only its own misfit."""

import numpy as np

from drumsep.backend import Array, moving_average, namespace, to_numpy
from drumsep.drums.bands import FRAME_S, Bands, stft_for

PASSAGE_FRAMES = 2 * round(4 / FRAME_S) + 1
MOMENT_FRAMES = 25
DECAY = 0.9
"""The power that drums keep from frame to frame, at the most: 40 dB a second."""
STICKS_OUT = 0.03
"""A moment's background is kept whole once this share of it is above the envelope."""
AUDIBLE = 10**-3.2
"""A frame holds a band if this much of the drums' mean power cannot be drums."""


def background_kept(drums: Array, mixture: Array, sample_rate: int) -> np.ndarray:
    """For each frame of two spectrograms, how much of the background to leave there, from 0 to 1.

    A background made of misfit stays under the drums' decaying envelope, and a band sticks out of it.
    Where the background is faint and mostly stays under, it is kept only at the moments when it sticks
    out, so that a lone word in a drum break is not lost.
    """
    bands = Bands(stft_for(sample_rate), sample_rate, 80, 4000, 1000)
    stop = bands.edges[-1]
    xp, lower = namespace(drums), drums[..., :stop]
    own, rest = (to_numpy(xp.sum(xp.abs(part) ** 2, axis=0)) for part in (lower, mixture[..., :stop] - lower))
    faint = _passage(rest.sum(axis=1)) < 0.25 * _passage(own.sum(axis=1))
    if not faint.any():
        return np.ones(len(own), np.float32)
    audible = AUDIBLE * own.sum(axis=1).mean()
    envelope, rest = moving_average(own[:, bands.edges[0] :], 5, 1), rest[:, bands.edges[0] :]
    for lag in 1 << np.arange(7):
        envelope[lag:] = np.maximum(envelope[lag:], DECAY ** int(lag) * envelope[:-lag])
    excess = np.maximum(rest - 2 * envelope, 0).sum(axis=1)
    absent = np.clip((0.5 - _passage(excess > audible)) / 0.1, 0, 1) * faint
    outside, whole = (moving_average(part, MOMENT_FRAMES, 0) for part in (excess, rest.sum(axis=1)))
    kept = np.clip(outside / (STICKS_OUT * whole + 1e-20), 0, 1) ** 2
    return 1 - moving_average(absent.astype(np.float32), 9, 0) / moving_average(np.ones_like(kept), 9, 0) * (
        1 - kept
    )


def _passage(values: np.ndarray) -> np.ndarray:
    """The mean over the passage around each frame."""
    totals, counts = (
        moving_average(part, PASSAGE_FRAMES, 0) for part in (1.0 * values, np.ones(len(values)))
    )
    return totals / counts
