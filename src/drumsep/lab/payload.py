"""The body of a watermark: each stem's quantised IS-NMF. Marked files outlive releases, so a change
to this layout needs a new `FORMAT_VERSION`, and the old layout must still be read."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from drumsep.errors import DrumsepError
from drumsep.factor.nmf import Nmf
from drumsep.tf.stft import Stft

FORMAT_VERSION = 1
RANGE_DB = 120
MAX_STEMS = 64

_DIMENSIONS = struct.Struct("<QIIBBB")
"""Samples, window, hop, channels, stems, rank."""


@dataclass(frozen=True, eq=False)
class SourceModels:
    length: int
    stft: Stft
    models: dict[str, list[Nmf]]
    """For each stem, the variances of each channel."""

    @property
    def channels(self) -> int:
        return len(next(iter(self.models.values())))


def body_bytes(names: Sequence[str], channels: int, length: int, stft: Stft, rank: int) -> int:
    """The size that `pack` will give."""
    if not (
        len(names) <= MAX_STEMS and 0 < rank < 256 and all(0 < len(name.encode()) < 256 for name in names)
    ):
        raise DrumsepError(
            f"A watermark holds up to {MAX_STEMS} stems, with names of 1 to 255 bytes and a rank of 1 to 255."
        )
    models = len(names) * channels * rank * (4 + stft.bins + stft.frames(length))
    return _DIMENSIONS.size + sum(1 + len(name.encode()) for name in names) + models


def pack(found: SourceModels) -> bytes:
    models = [model for by_channel in found.models.values() for model in by_channel]
    stft = found.stft
    parts = [
        _DIMENSIONS.pack(found.length, stft.size, stft.hop, found.channels, len(found.models), models[0].rank)
    ]
    parts += [bytes([len(name.encode())]) + name.encode() for name in found.models]
    for model in models:
        peaks = model.templates.max(axis=1) * model.activations.max(axis=0)
        parts += [peaks.astype("<f4").tobytes(), _quantise(model.templates), _quantise(model.activations.T)]
    return b"".join(parts)


def unpack(body: bytes) -> SourceModels:
    """Raises ValueError unless every size and value in `body` is sound."""
    position = 0

    def take(size: int) -> bytes:
        nonlocal position
        if (position := position + size) > len(body):
            raise ValueError("it is shorter than its dimensions need")
        return body[position - size : position]

    length, size, hop, channels, stems, rank = _DIMENSIONS.unpack(take(_DIMENSIONS.size))
    if not (channels and rank and 0 < stems <= MAX_STEMS and hop and size in (2 * hop, 4 * hop)):
        raise ValueError("its dimensions are out of range")
    stft = Stft(size, hop, "hann")
    models: dict[str, list[Nmf]] = {take(take(1)[0]).decode(): [] for _ in range(stems)}
    for by_channel in models.values():
        for _ in range(channels):
            peaks = np.frombuffer(take(4 * rank), "<f4")
            if not np.all((peaks >= 0) & (peaks < 1e30)):
                raise ValueError("a scale is out of range")
            templates = _expand(take(rank * stft.bins), rank)
            by_channel.append(Nmf(_expand(take(rank * stft.frames(length)), rank).T * peaks, templates))
    if position != len(body):
        raise ValueError("it is longer than its dimensions need")
    return SourceModels(length, stft, models)


def _quantise(rows: np.ndarray) -> bytes:
    """Each entry's distance below its row's peak, in 255ths of `RANGE_DB`."""
    logs = 10 * np.log10(rows.astype(float) + np.finfo(float).tiny)
    below = np.minimum(logs.max(axis=1, keepdims=True) - logs, RANGE_DB)
    return np.rint(below * (255 / RANGE_DB)).astype(np.uint8).tobytes()


def _expand(codes: bytes, rows: int) -> np.ndarray:
    levels = 10 ** (np.arange(256) * (-RANGE_DB / 255 / 10))
    return levels.astype(np.float32)[np.frombuffer(codes, np.uint8).reshape(rows, -1)]
