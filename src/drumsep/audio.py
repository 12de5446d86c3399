"""Audio that is read a span at a time, so that a long recording never has to fit in memory.

Audio arrays are float32 and shaped (channels, samples) throughout drumsep.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import soxr


class Audio(Protocol):
    """A recording with random access, safe to read from several threads."""

    @property
    def sample_rate(self) -> int: ...

    @property
    def channels(self) -> int: ...

    @property
    def length(self) -> int:
        """Samples per channel."""

    def read(self, start: int, stop: int) -> np.ndarray:
        """Samples [start, stop), with 0 <= start <= stop <= length. The caller must not change them."""


@dataclass(frozen=True)
class ArrayAudio:
    """A recording held in memory."""

    samples: np.ndarray
    sample_rate: int

    @property
    def channels(self) -> int:
        return self.samples.shape[0]

    @property
    def length(self) -> int:
        return self.samples.shape[1]

    def read(self, start: int, stop: int) -> np.ndarray:
        return self.samples[:, start:stop]


def resample(samples: np.ndarray, rate: float, new_rate: float) -> np.ndarray:
    """(channels, samples) at another rate, with no delay."""
    if rate == new_rate:
        return samples
    return np.stack([soxr.resample(channel, rate, new_rate) for channel in samples])
