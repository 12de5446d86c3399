"""Drum hits in time: what a MIDI file lists, and what a recording turns out to hold."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from drumsep.drums.pieces import PIECE_OF_NOTE, Piece


@dataclass(frozen=True)
class Hits:
    """Parallel arrays with one entry a hit, in order of time."""

    time_s: np.ndarray
    note: np.ndarray
    """General MIDI percussion notes: keys of `PIECE_OF_NOTE`."""
    velocity: np.ndarray
    """From 1 to 127."""

    @classmethod
    def of(
        cls,
        time_s: Sequence[float] | np.ndarray = (),
        note: Sequence[int] | np.ndarray = (),
        velocity: Sequence[int] | np.ndarray = (),
    ) -> "Hits":
        """Hits from sequences in any order."""
        unsorted = cls(np.asarray(time_s, float), np.asarray(note, int), np.asarray(velocity, int))
        return unsorted[np.lexsort((unsorted.note, unsorted.time_s))]

    @classmethod
    def join(cls, parts: Sequence["Hits"]) -> "Hits":
        columns = zip(*((part.time_s, part.note, part.velocity) for part in parts), strict=True)
        return cls.of(*map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.time_s)

    def __getitem__(self, index: np.ndarray | slice) -> "Hits":
        return Hits(self.time_s[index], self.note[index], self.velocity[index])

    def shifted(self, seconds: float) -> "Hits":
        return Hits(self.time_s + seconds, self.note, self.velocity)

    def between(self, start_s: float, stop_s: float) -> "Hits":
        return self[(self.time_s >= start_s) & (self.time_s < stop_s)]

    @property
    def pieces(self) -> list[Piece]:
        return [PIECE_OF_NOTE[note] for note in self.note.tolist()]


@dataclass(frozen=True)
class Beats:
    """A pulse: when each beat falls, and its place in the bar."""

    time_s: np.ndarray = field(default_factory=lambda: np.zeros(0))
    position: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    """0 on the first beat of a bar."""
    meter: tuple[int, int] = (4, 4)
    """The prevailing time signature. A beat is one unit of its denominator: an eighth note in 6/8."""


@dataclass(frozen=True)
class Score:
    """A drum part as written, in the file's own seconds."""

    hits: Hits
    beats: Beats = field(default_factory=Beats)
    """The file's grid from time 0 to the end of the bar of its last hit."""
    has_tempo: bool = True
    """False when the file states no tempo, so that its seconds assume 120 BPM."""
