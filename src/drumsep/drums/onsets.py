"""Onset strength: how sharply a recording rises in the bands of kicks, of snares and toms, and of metal."""

from dataclasses import dataclass

import numpy as np
import scipy.fft

from drumsep.audio import Audio
from drumsep.drums.pieces import PIECE_OF_NOTE, Piece
from drumsep.progress import Progress, quiet
from drumsep.tf.stft import Stft, power

KICK, DRUM, METAL = range(3)
BANDS_HZ = ((30, 150), (150, 8000), (7000, 16000))
HOP_S = 256 / 44100
LATENCY_S = 0.004
SPAN_FRAMES = 512
"""Frames transformed at a time: few enough to stay in the processor's cache."""

_METAL_PIECES = {
    Piece.HIHAT_CLOSED, Piece.HIHAT_PEDAL, Piece.HIHAT_OPEN, Piece.CRASH, Piece.RIDE, Piece.RIDE_BELL,
    Piece.TAMBOURINE, Piece.SHAKER, Piece.TRIANGLE,
}  # fmt: skip
BAND_OF_NOTE = np.full(128, DRUM)
BAND_OF_NOTE[[note for note, piece in PIECE_OF_NOTE.items() if piece is Piece.KICK]] = KICK
BAND_OF_NOTE[[note for note, piece in PIECE_OF_NOTE.items() if piece in _METAL_PIECES]] = METAL


@dataclass(frozen=True)
class Onsets:
    strength: np.ndarray
    """(bands, frames), each band with zero mean and unit variance. An attack at time t peaks in frame
    t · frame_rate."""
    frame_rate: float

    @property
    def frames(self) -> int:
        return self.strength.shape[1]


def onset_strength(audio: Audio, progress: Progress = quiet) -> Onsets:
    hop = scipy.fft.next_fast_len(max(4, round(HOP_S * audio.sample_rate)), real=True)
    stft = Stft(4 * hop, hop)
    hertz = stft.frequencies(audio.sample_rate)
    bands = np.array([(hertz >= low) & (hertz < high) for low, high in BANDS_HZ], np.float32)
    frames = audio.length // hop + 1
    flux = np.zeros((3, frames), np.float32)
    for first in range(0, frames, SPAN_FRAMES):
        count = min(SPAN_FRAMES, frames - first)
        signal = _mono(audio, (first - 4) * hop, (first + count + 1) * hop)
        level = np.sqrt(np.sqrt(power(stft.forward(signal)[3:-3])))
        before = level[:-2].copy()
        np.maximum(before[:, 1:], level[:-2, :-1], out=before[:, 1:])
        np.maximum(before[:, :-1], level[:-2, 1:], out=before[:, :-1])
        flux[:, first : first + count] = bands @ np.maximum(level[2:] - before, 0).T
        progress("Aligning", (first + count) / frames)
    flux -= running_mean(flux, round(0.5 / HOP_S))
    flux /= np.maximum(flux.std(axis=1, keepdims=True), 1e-30)
    return Onsets(flux, audio.sample_rate / hop)


def running_mean(curves: np.ndarray, width: int) -> np.ndarray:
    """The centred mean over `width` entries of the last axis, or as many of them as exist."""
    length = curves.shape[-1]
    total = np.zeros((*curves.shape[:-1], length + 1))
    np.cumsum(curves, axis=-1, dtype=float, out=total[..., 1:])
    start = np.maximum(np.arange(length) - width // 2, 0)
    stop = np.minimum(np.arange(length) + width // 2 + 1, length)
    return ((total[..., stop] - total[..., start]) / (stop - start)).astype(curves.dtype)


def _mono(audio: Audio, start: int, stop: int) -> np.ndarray:
    """The sum of the channels over [start, stop), without DC, and with inverted channels turned back."""
    first, last = max(start, 0), min(stop, audio.length)
    samples = audio.read(first, last)
    samples = samples - samples.mean(axis=1, keepdims=True)
    sparse = samples[:, ::8].astype(float)
    covariance = sparse @ sparse.T
    signs = np.where(covariance[covariance.diagonal().argmax()] < 0, -1, 1).astype(np.float32)
    return np.pad(signs @ samples, (first - start, stop - last))
