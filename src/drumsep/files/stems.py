"""Write a run's stems as one transaction: all of them under their final names, or none."""

import logging
import math
import tempfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from types import TracebackType
from typing import BinaryIO, Self

import numpy as np

from drumsep.errors import DrumsepError
from drumsep.files.encoders import Encoder, check_channels, mp3_rate, open_encoder
from drumsep.files.outputs import Plan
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
        plan: Plan,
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
        self._partials: dict[str, Path] = {}
        self._encoders: dict[str, Encoder] = {}
        self._waiting: dict[str, tuple[BinaryIO, int]] = {}
        self._peak = 0.0
        self._cleanup = ExitStack()
        self._targets = plan.stems | plan.extras

    def __enter__(self) -> Self:
        folders = {folder for path in (*self._plan.targets, self._plan.marker) for folder in path.parents}
        try:
            with writing(self._plan.marker.parent):
                for folder in sorted(folder for folder in folders if not folder.exists()):
                    self._cleanup.callback(_quietly, folder.rmdir)
                for path in self._plan.family:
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
            with writing(self._plan.stems[name]):
                for start in range(0, samples.shape[1], _BLOCK_SAMPLES):
                    self._append(
                        name, np.stack(samples[:, start : start + _BLOCK_SAMPLES], 1, dtype=np.float32)
                    )

    def add_file(self, name: str, data: bytes | str) -> None:
        """Set the content of one of the plan's extras."""
        with writing(self._plan.extras[name]):
            self._partial(name).write_bytes(data.encode() if isinstance(data, str) else data)

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        with self._cleanup:
            if error is None:
                self._encode_waiting()
                for name, encoder in self._encoders.items():
                    with writing(self._targets[name]):
                        encoder.close()
                self._commit()

    def _partial(self, name: str) -> Path:
        if name not in self._partials:
            self._partials[name] = new_partial(self._targets[name])
            self._cleanup.callback(_quietly, self._partials[name].unlink)
        return self._partials[name]

    def _encoder(self, name: str, channels: int) -> Encoder:
        if name not in self._encoders:
            plan = self._plan
            self._encoders[name] = open_encoder(
                self._partial(name),
                plan.format,
                plan.bits,
                self._rate,
                channels,
                self._most_samples,
                self._tags,
            )
            self._cleanup.callback(_quietly, self._encoders[name].abandon)
        return self._encoders[name]

    def _append(self, name: str, block: np.ndarray) -> None:
        if self._plan.bits == 32:
            self._encoder(name, block.shape[1]).write(block)
            return
        if name not in self._waiting:
            # It has no name, so the system removes it even if the process is killed.
            file = tempfile.TemporaryFile(dir=self._partial(name).parent, prefix=".")  # noqa: SIM115
            self._cleanup.callback(_quietly, file.close)
            self._waiting[name] = file, block.shape[1]
        self._waiting[name][0].write(block.data)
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
        for name, (file, channels) in self._waiting.items():
            with writing(self._targets[name]), file:
                file.seek(0)
                while data := file.read(4 * channels * _BLOCK_SAMPLES):
                    block = np.frombuffer(data, np.float32).reshape(-1, channels)
                    self._encoder(name, channels).write(block * np.float32(gain))

    def _commit(self) -> None:
        """Take all old files away before the first new one arrives, so that the two never mix."""
        marker = self._plan.marker
        with writing(marker.parent):
            if not all(map(Path.exists, self._partials.values())):
                raise DrumsepError(
                    f"Another run is writing to {marker.parent}. Wait for it, or choose another --out."
                )
            earlier = self._plan.earlier()
            resumed = marker.exists()
            marker.touch()
        moves = [(path, partial_name(path)) for path in earlier]
        self._swap(moves, resumed)

    def _swap(self, aside: list[tuple[Path, Path]], resumed: bool) -> None:
        moves = [*aside, *((partial, self._targets[name]) for name, partial in self._partials.items())]
        done = 0
        try:
            for source, target in moves:
                # Windows refuses while a player has the file open.
                with writing(source if done < len(aside) else target):
                    source.replace(target)
                done += 1
        except BaseException:
            with suppress(OSError):
                for source, target in reversed(moves[: done + 1]):
                    if not source.exists():
                        target.replace(source)
                if not resumed:
                    self._plan.marker.unlink()
            raise
        for _, old in aside:
            _quietly(old.unlink)
        with writing(self._plan.marker):
            self._plan.marker.unlink(missing_ok=True)
        self.paths = {name: path for name, path in self._targets.items() if name in self._partials}


def _quietly(action: Callable[[], object]) -> None:
    """Tidy up without hiding the failure that made it necessary."""
    with suppress(Exception):
        action()
