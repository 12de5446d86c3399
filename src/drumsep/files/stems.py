"""Write a run's stems as one transaction: all of them under their final names, or none."""

import logging
import math
import os
import tempfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from types import TracebackType
from typing import BinaryIO, Self

import numpy as np

from drumsep.errors import DrumsepError
from drumsep.files.encoders import Encoder, check_channels, mp3_rate, open_encoder
from drumsep.files.outputs import KIT, OutputPlan
from drumsep.files.safe import new_partial, partial_name, remove_partials, writing

log = logging.getLogger(__name__)

_BLOCK_SAMPLES = 2**16
_COUNT_IN_S = 300
"""How much longer than the song a stem may be."""


class StemWriter:
    """Collects blocks in hidden files. Leaving the `with` block commits them, and an exception removes them.

    Float WAV is written as it comes. Other formats wait as raw samples until the loudest is known, as
    all stems share the gain that keeps it from clipping.
    """

    def __init__(
        self,
        plan: OutputPlan,
        *,
        sample_rate: int,
        channels: int,
        length: int,
        tags: Mapping[str, str] | None = None,
    ) -> None:
        check_channels(plan.format, channels)
        if plan.format == "mp3" and mp3_rate(sample_rate) != sample_rate:
            log.warning(
                "MP3 has no rate of %d Hz, so the stems are at %d Hz.", sample_rate, mp3_rate(sample_rate)
            )
        self.paths: dict[str, Path] = {}
        """The files that were committed."""
        self.gain_db = 0.0
        self._plan, self._rate, self._tags = plan, sample_rate, tags or {}
        self._most_samples = length + _COUNT_IN_S * sample_rate
        self._partials: dict[Path, Path] = {}
        self._encoders: dict[Path, Encoder] = {}
        self._waiting: dict[Path, tuple[BinaryIO, int]] = {}
        self._peak = 0.0
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        folders = {folder for path in (*self._plan.targets, self._plan.marker) for folder in path.parents}
        try:
            with writing(self._plan.marker.parent):
                for folder in sorted(folder for folder in folders if not folder.exists()):
                    self._cleanup.callback(_quietly, folder.rmdir)
                for path in {*self._plan.family, *self._plan.targets}:
                    remove_partials(path)
                # This also shows now, not after the slow part, whether the folder can be written to.
                probe = new_partial(self._plan.marker)
                probe.touch()
                probe.unlink()
        except BaseException:
            self._cleanup.close()
            raise
        return self

    def write(self, blocks: Mapping[str, np.ndarray]) -> None:
        """Append (channels, samples) to each named stem."""
        for name, samples in blocks.items():
            with writing(target := self._plan.stems[name]):
                for start in range(0, samples.shape[1], _BLOCK_SAMPLES):
                    self._append(target, _interleaved(samples[:, start : start + _BLOCK_SAMPLES]))

    def add_file(self, name: str, data: bytes | str) -> None:
        """Set the content of one of the plan's extras."""
        with writing(target := self._plan.extras[name]):
            self._partial(target).write_bytes(data.encode() if isinstance(data, str) else data)

    def add_kit(self, one_shots: Mapping[int, np.ndarray]) -> None:
        """Fill the plan's kit with (channels, samples) sounds by General MIDI note, as float WAV."""
        targets = self._plan.kit_samples
        for note, sound in one_shots.items():
            with writing(targets[note]):
                self._encoder(targets[note], "wav", 32, len(sound), {}).write(_interleaved(sound))

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        with self._cleanup:
            if error is None:
                self._encode_waiting()
                for target, encoder in self._encoders.items():
                    with writing(target):
                        encoder.close()
                self._commit()

    def _partial(self, target: Path) -> Path:
        if target not in self._partials:
            self._partials[target] = new_partial(target)
            self._cleanup.callback(_quietly, self._partials[target].unlink)
        return self._partials[target]

    def _encoder(
        self, target: Path, format: str, bits: int | None, channels: int, tags: Mapping[str, str]
    ) -> Encoder:
        if target not in self._encoders:
            self._encoders[target] = open_encoder(
                self._partial(target), format, bits, self._rate, channels, self._most_samples, tags
            )
            self._cleanup.callback(_quietly, self._encoders[target].abandon)
        return self._encoders[target]

    def _encode(self, target: Path, block: np.ndarray) -> None:
        self._encoder(target, self._plan.format, self._plan.bits, block.shape[1], self._tags).write(block)

    def _append(self, target: Path, block: np.ndarray) -> None:
        if self._plan.bits == 32:
            self._encode(target, block)
            return
        if target not in self._waiting:
            # The system removes this file even if the process is killed.
            file = tempfile.TemporaryFile(dir=self._partial(target).parent, prefix=".")  # noqa: SIM115
            self._cleanup.callback(_quietly, file.close)
            self._waiting[target] = file, block.shape[1]
        self._waiting[target][0].write(block.data)
        top = 1 - 2 ** (1 - self._plan.bits) if self._plan.bits else 1
        self._peak = max(self._peak, float(block.max()) / top, -float(block.min()))

    def _encode_waiting(self) -> None:
        gain = 1 / max(self._peak, 1)
        self.gain_db = 20 * math.log10(gain)
        if gain < 1:
            log.warning(
                "All stems are %.2f dB quieter, so that none clips. Float WAV keeps their level.",
                -self.gain_db,
            )
        for target, (file, channels) in self._waiting.items():
            with writing(target), file:
                file.seek(0)
                while data := file.read(4 * channels * _BLOCK_SAMPLES):
                    self._encode(
                        target, np.frombuffer(data, np.float32).reshape(-1, channels) * np.float32(gain)
                    )

    def _commit(self) -> None:
        """Take all old files away before the first new one arrives, so that the two never mix."""
        plan = self._plan
        with writing(plan.marker.parent):
            if not all(map(Path.exists, self._partials.values())):
                raise DrumsepError(
                    f"Another run is writing to {plan.marker.parent}. Wait for it, or choose another --out."
                )
            old = dict.fromkeys([*plan.stale(), *filter(os.path.lexists, self._partials)])
            resumed = plan.marker.exists()
            plan.marker.touch()
        aside = [(path, partial_name(path)) for path in old]
        moves = [*aside, *((partial, target) for target, partial in self._partials.items())]
        started = 0
        try:
            for source, target in moves:
                started += 1
                # Windows refuses while a player has the file open.
                with writing(source if source in old else target):
                    source.replace(target)
        except BaseException:
            with suppress(OSError):
                for source, target in reversed(moves[:started]):
                    if not os.path.lexists(source):
                        target.replace(source)
                if not resumed:
                    plan.marker.unlink()
            raise
        for _, path in aside:
            _quietly(path.unlink)
        with writing(plan.marker):
            plan.marker.unlink(missing_ok=True)
        written = {*self._partials, *(path.parent for path in self._partials if KIT in plan.extras)}
        self.paths = {name: path for name, path in (plan.stems | plan.extras).items() if path in written}


def _interleaved(samples: np.ndarray) -> np.ndarray:
    """Stacking is several times faster than copying a transpose."""
    return np.stack(list(samples), axis=1, out=np.empty(samples.shape[::-1], np.float32))


def _quietly(action: Callable[[], object]) -> None:
    """Tidy up without hiding the failure that made it necessary."""
    with suppress(Exception):
        action()
