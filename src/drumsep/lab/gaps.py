"""Gaps in a recording: finding them, and reading the recording with their fillings in place."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from drumsep.audio import Audio

MAX_GAP_S = 2.0
"""Nothing in music can be predicted further than this."""

_BLOCK_SAMPLES = 2**18
_SHORTEST_DROPOUT_S = 0.001
_SHORTEST_DROPOUT_SAMPLES = 8
_AUDIBLE = 1e-3  # -60 dBFS. Quieter sound rounds to runs of zeros by itself.


@dataclass(frozen=True, order=True)
class Gap:
    """The samples [start, stop) of some channels, counted from 0. No channels means all of them."""

    start: int
    stop: int
    channels: tuple[int, ...] = ()


def merge_gaps(gaps: Iterable[Gap], channels: int) -> list[Gap]:
    """The same samples as gaps that name their channels and do not touch within one, in order of time."""
    gaps, spans = sorted(gaps), []
    for channel in range(channels):
        merged: list[list[int]] = []
        for gap in gaps:
            if gap.channels and channel not in gap.channels:
                continue
            if merged and gap.start <= merged[-1][1]:
                merged[-1][1] = max(merged[-1][1], gap.stop)
            else:
                merged.append([gap.start, gap.stop])
        spans += [(start, stop, channel) for start, stop in merged]
    return [
        Gap(start, stop, tuple(span[2] for span in same))
        for (start, stop), same in groupby(sorted(spans), lambda span: span[:2])
    ]


def find_dropouts(audio: Audio) -> list[Gap]:
    """Runs of digital silence, from a millisecond to `MAX_GAP_S`, with audible sound up to both ends."""
    shortest = max(round(_SHORTEST_DROPOUT_S * audio.sample_rate), _SHORTEST_DROPOUT_SAMPLES)
    longest = round(MAX_GAP_S * audio.sample_rate)
    gaps = []
    for first in range(0, audio.length, _BLOCK_SAMPLES):
        # A run belongs to the block in which it starts, and is read to its end from there.
        start, stop = max(first - shortest, 0), first + _BLOCK_SAMPLES + longest + shortest
        block = audio.read(start, min(stop, audio.length))
        for channel, samples in enumerate(block):
            runs = np.flatnonzero(np.diff(samples == 0, prepend=False, append=False)).reshape(-1, 2)
            sizes, offsets = runs[:, 1] - runs[:, 0], runs[:, 0] + start - first
            chosen = (sizes >= shortest) & (sizes <= longest) & (offsets >= 0) & (offsets < _BLOCK_SAMPLES)
            for low, high in runs[chosen].tolist():
                # Channels that drop out together vouch for each other. A chance zero can lengthen one's run.
                silent = ~block[:, low + 2 : high - 2].any(axis=1)
                sides = block[silent, max(low - shortest, 0) : low], block[silent, high : high + shortest]
                if min(np.abs(side).max(initial=0) for side in sides) > _AUDIBLE:
                    gaps.append(Gap(start + low, start + high, (channel,)))
    return merge_gaps(gaps, audio.channels)


@dataclass(frozen=True, eq=False)
class Repaired:
    """A recording whose gaps read as their fillings. Every other sample is the original's."""

    original: Audio
    gaps: Sequence[Gap]
    fillings: Sequence[np.ndarray]
    """For each gap, (its channels, its samples)."""

    @property
    def sample_rate(self) -> int:
        return self.original.sample_rate

    @property
    def channels(self) -> int:
        return self.original.channels

    @property
    def length(self) -> int:
        return self.original.length

    def read(self, start: int, stop: int) -> np.ndarray:
        samples = self.original.read(start, stop).copy()
        for gap, filling in zip(self.gaps, self.fillings, strict=True):
            low, high = max(gap.start, start), min(gap.stop, stop)
            if low < high:
                samples[gap.channels, low - start : high - start] = filling[
                    :, low - gap.start : high - gap.start
                ]
        return samples
