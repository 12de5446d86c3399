"""What the NMF applications share: their STFT, and filtering by a model of each source."""

from collections.abc import Sequence

import numpy as np
from scipy.fft import next_fast_len

from drumsep.errors import DrumsepError
from drumsep.factor.nmf import Nmf
from drumsep.tf.stft import Stft
from drumsep.tf.wiener import wiener_masks

MAX_ENTRIES = 2**29
"""Float32 numbers in a tool's main arrays, 2 GB. The tools work on the whole recording at once."""

_FRAMES_AT_ONCE = 256


def hann_stft(sample_rate: int, window_s: float, overlap: int = 4) -> Stft:
    """A Hann STFT with `overlap` frames over every sample, and the first fast size from `window_s` up."""
    hop = next_fast_len(max(round(window_s * sample_rate / overlap), 4), real=True)
    return Stft(overlap * hop, hop, "hann")


def as_audio(samples: np.ndarray) -> np.ndarray:
    """Float32 (channels, samples). A vector is one channel."""
    samples = np.atleast_2d(np.asarray(samples, np.float32))
    if samples.ndim != 2 or not samples.size or not np.isfinite(samples).all():
        raise ValueError(f"expected finite audio shaped (channels, samples); got shape {samples.shape}")
    return samples


def check_size(entries: int) -> None:
    if entries > MAX_ENTRIES:
        raise DrumsepError(
            f"This would take {entries / MAX_ENTRIES:.1f} times the memory that a lab tool may use. "
            "Choose a shorter part with --start and --stop, or fewer sources or components."
        )


def filter_sources(
    stft: Stft, spectrogram: np.ndarray, length: int, models: Sequence[Nmf], alpha: float
) -> np.ndarray:
    """(sources, channels, samples), from masks in proportion to each source's model raised to `alpha`.

    A model has the frames of one channel, and then serves them all, or those of every channel in turn.
    """
    channels, frames, _ = spectrogram.shape
    activations = [model.activations.reshape(-1, frames, model.rank) for model in models]
    padded = np.zeros((len(models), channels, frames * stft.hop + stft.lead), np.float32)
    reach = stft.size // stft.hop - 1
    for first in range(0, frames - reach, _FRAMES_AT_ONCE):
        span = slice(first, first + _FRAMES_AT_ONCE + reach)
        part = spectrogram[:, span]
        samples = (part.shape[1] - reach) * stft.hop
        scales = [rows[:, span] @ model.templates for rows, model in zip(activations, models, strict=True)]
        for output, mask in zip(padded, wiener_masks(scales, alpha), strict=True):
            output[:, first * stft.hop :][:, :samples] = stft.inverse(mask * part, samples)
    return padded[..., :length]
