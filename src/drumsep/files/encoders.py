"""Audio files that are written a block at a time. Blocks are float32 (samples, channels)."""

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

import av
import numpy as np
import soundfile

from drumsep.errors import DrumsepError
from drumsep.files.safe import SIGNATURE

_RIFF_BYTES = 2**32 - 2**20
_WAV_TAGS = {
    **{name: name for name in ("title", "artist", "album", "date", "genre", "comment", "copyright")},
    "track": "tracknumber",
}
_TAG_CHARACTERS = 1000
_MP3_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)
_MP3_BITS_PER_S = 320_000
_FLAC_LAYOUTS = ("mono", "stereo", "3.0", "quad", "5.0(side)", "5.1(side)", "6.1", "7.1")


class Encoder(Protocol):
    def write(self, block: np.ndarray) -> None: ...

    def close(self) -> None:
        """Complete the file."""

    def abandon(self) -> None:
        """Let go of the file in whatever state it is."""


def check_channels(format: str, channels: int) -> None:
    most = {"mp3": 2, "flac": len(_FLAC_LAYOUTS)}.get(format, channels)
    if channels > most:
        raise DrumsepError(
            f"{format.upper()} holds at most {most} channels, and the song has {channels}. Use WAV."
        )


def mp3_rate(sample_rate: int) -> int:
    return next((rate for rate in _MP3_RATES if rate >= sample_rate), _MP3_RATES[-1])


def open_encoder(
    path: Path, format: str, bits: int | None, rate: int, channels: int, length: int, tags: Mapping[str, str]
) -> Encoder:
    """`length` is at least the number of samples to come."""
    tags = {name: text.replace("\0", " ")[:_TAG_CHARACTERS] for name, text in tags.items() if text}
    if format == "wav":
        return _Wav(path, bits or 32, rate, channels, length, tags)
    return _Compressed(path, format, bits, rate, channels, tags)


def _quantise(block: np.ndarray, bits: int) -> np.ndarray:
    """Rounded integers, as int16 or in the top bits of an int32. No dither, so that stems still add up."""
    full = 2 ** (bits - 1)
    steps = np.clip(np.rint(block * np.float32(full)), -full, full - 1)
    return steps.astype(np.int16) if bits == 16 else steps.astype(np.int32) << (32 - bits)


class _Wav:
    """Through libsndfile, whose plain header more samplers and editors read than FFmpeg's extensible one."""

    def __init__(
        self, path: Path, bits: int, rate: int, channels: int, length: int, tags: Mapping[str, str]
    ) -> None:
        self._bits = bits
        subtype = "FLOAT" if bits == 32 else f"PCM_{bits}"
        container = "WAV" if length * channels * bits // 8 < _RIFF_BYTES else "RF64"
        self._sink = _Sink(path)
        self._file = soundfile.SoundFile(self._sink, "w", rate, channels, subtype, format=container)
        self._file.software = SIGNATURE
        for name in _WAV_TAGS.keys() & tags.keys():
            setattr(self._file, _WAV_TAGS[name], tags[name])

    def write(self, block: np.ndarray) -> None:
        self._file.write(block if self._bits == 32 else _quantise(block, self._bits))
        self._sink.check()

    def close(self) -> None:
        self.abandon()
        self._sink.check()

    def abandon(self) -> None:
        self._file.close()
        self._sink.close()


class _Compressed:
    """Through FFmpeg, which writes Unicode tags and a gapless header."""

    def __init__(
        self, path: Path, format: str, bits: int | None, rate: int, channels: int, tags: Mapping[str, str]
    ) -> None:
        self._bits, self._rate, self._position = bits, rate, 0
        self._layout = _FLAC_LAYOUTS[channels - 1]
        self._sink = _Sink(path)
        # Windows shows ID3 tags of version 2.3 more reliably than 2.4.
        options = {"id3v2_version": "3"} if format == "mp3" else {}
        self._container = av.open(self._sink, "w", format=format, container_options=options)
        self._container.metadata.update({"encoded_by": SIGNATURE, **tags})
        if format == "mp3":
            self._stream = self._container.add_stream("libmp3lame", mp3_rate(rate), layout=self._layout)
            self._stream.bit_rate = _MP3_BITS_PER_S if mp3_rate(rate) >= 32000 else _MP3_BITS_PER_S // 2
            self._format = "flt"
        else:
            self._format = "s16" if bits == 16 else "s32"
            self._stream = self._container.add_stream("flac", rate, layout=self._layout, format=self._format)

    def write(self, block: np.ndarray) -> None:
        block = _quantise(block, self._bits) if self._bits else block
        frame = av.AudioFrame.from_ndarray(block.reshape(1, -1), self._format, self._layout)
        frame.sample_rate, frame.pts = self._rate, self._position
        self._position += len(block)
        self._container.mux(self._stream.encode(frame))
        self._sink.check()

    def close(self) -> None:
        self._container.mux(_with_whole_padding(self._stream.encode(None)))
        self.abandon()
        self._sink.check()

    def abandon(self) -> None:
        self._container.close()
        self._sink.close()


def _with_whole_padding(packets: list[av.Packet]) -> list[av.Packet]:
    """An MP3's padding may span two packets, but its gapless header counts only that of the last."""
    marks = [packet.get_sidedata("skip_samples") for packet in packets if packet.has_sidedata("skip_samples")]
    if len(marks) > 1:
        padding = sum(int.from_bytes(bytes(mark)[4:8], "little") for mark in marks)
        marks[-1].update(bytes(4) + padding.to_bytes(4, "little") + bytes(2))
        packets[-1].set_sidedata(marks[-1])
    return packets


class _Sink:
    """A file that keeps its first error for `check`. The C libraries garble errors, or lose them."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("wb", buffering=0)
        self._error: OSError | None = None
        self.seek, self.tell = self._file.seek, self._file.tell

    def write(self, data: bytes) -> int:
        rest = memoryview(data)
        try:
            while rest and not self._error:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            self._error = error
        return len(data)

    def close(self) -> None:
        try:
            self._file.close()
        except OSError as error:
            self._error = self._error or error

    def check(self) -> None:
        if self._error:
            raise self._error
