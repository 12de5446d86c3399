"""The bytes of a Standard MIDI File as events.

mido does not read these files for us: it refuses undefined status bytes, loses the time before an unknown
meta event, and builds an object for each of the controller messages that fill an e-kit's recording.
"""

import struct
from dataclasses import dataclass, field

from drumsep.files.midi.parts import BadScore, too_many_notes
from drumsep.limits import MAX_NOTES, MAX_TRACKS

NOTE_OFF, NOTE_ON, CONTROL, SYSEX, META = 0x80, 0x90, 0xB0, 0xF0, 0xFF
BANK_SELECT, FOOT_CONTROLLER, SUSTAIN = 0, 4, 64
_END_OF_TRACK = 0x2F
_DATA_BYTES = [2] * 0xC0 + [1] * 0x20 + [2] * 0x10 + [0, 1, 2, 1] + [0] * 12
"""By status byte."""


@dataclass
class Track:
    notes: list[tuple[int, int, int, int]] = field(default_factory=list)
    """Tick, channel from 0, key and velocity, which is 0 for a release."""
    banks: list[tuple[int, int, int]] = field(default_factory=list)
    """Tick, channel and bank."""
    pedals: list[tuple[int, int, bool]] = field(default_factory=list)
    """Tick, channel and whether the sustain pedal is down."""
    sysex: list[tuple[int, bytes]] = field(default_factory=list)
    meta: list[tuple[int, int, bytes]] = field(default_factory=list)
    """Tick, type and data."""
    has_foot_controller: bool = False


@dataclass(frozen=True)
class MidiFile:
    type: int
    division: int
    """Ticks a quarter note or, if negative, SMPTE frames and ticks a frame."""
    tracks: list[Track]


def is_midi(data: bytes) -> bool:
    return _header_at(data) >= 0


def _header_at(data: bytes) -> int:
    """The header may follow a RIFF wrapper's or the 128 bytes of MacBinary."""
    return data.find(b"MThd\0\0\0", 0, 4096 if data.startswith(b"RIFF") else 256)


def _damaged(fault: str) -> BadScore:
    return BadScore(f"is a damaged MIDI file: {fault}. Open it in a sequencer and export it again.")


def parse(data: bytes) -> MidiFile:
    at = _header_at(data)
    if len(data) < at + 14:
        raise _damaged("it is truncated")
    size, kind, stated_tracks, division = struct.unpack_from(">IHHh", data, at + 4)
    if (division if division >= 0 else division & 0xFF) == 0:
        raise _damaged("it has no time resolution")
    at += 8 + size
    tracks: list[Track] = []
    notes_left = MAX_NOTES
    found = -1
    # Searching skips padding too. A foreign chunk is skipped whole, as its data may hold anything.
    while (found := found if found >= at else data.find(b"MTrk", at)) >= 0:
        name, size = data[at : at + 4], int.from_bytes(data[at + 4 : at + 8])
        if found > at:
            is_chunk = name.isascii() and name.decode().isprintable() and at + 8 + size <= len(data)
            at = at + 8 + size if is_chunk else found
            continue
        if len(tracks) == MAX_TRACKS:
            raise BadScore(
                f"has more than {MAX_TRACKS:,} tracks, which is the limit. Export the drums alone."
            )
        at += 8 + size
        if at > len(data):
            raise _damaged(f"track {len(tracks) + 1} is truncated")
        try:
            track, notes_left = _parse_track(data[at - size : at], notes_left)
        except IndexError:
            raise _damaged(f"track {len(tracks) + 1} ends within an event") from None
        tracks.append(track)
    if len(tracks) < stated_tracks and (not tracks or data[at:] in (b"M", b"MT", b"MTr")):
        raise _damaged("it is truncated")
    return MidiFile(kind, division, tracks)


def _variable_length(data: bytes, start: int) -> tuple[int, int]:
    """A number of seven bits a byte, and where it ends."""
    value = 0
    for at in range(start, start + 5):
        value = value << 7 | data[at] & 0x7F
        if data[at] < 0x80:
            return value, at + 1
    raise _damaged("it holds an overlong number")


def _parse_track(data: bytes, notes_left: int) -> tuple[Track, int]:
    track = Track()
    at = tick = running = 0
    while at < len(data):
        if data[at] < 0x80:
            delta, at = data[at], at + 1
        else:
            delta, at = _variable_length(data, at)
        tick += delta
        status = data[at]
        if status >= 0x80:
            at += 1
        elif 0 < running < SYSEX:
            status = running
        else:
            raise _damaged("it uses running status " + ("after SysEx" if running else "before any status"))

        if status < SYSEX:
            running, command = status, status & 0xF0
            if command <= NOTE_ON:
                velocity = min(data[at + 1], 127) if command == NOTE_ON else 0
                track.notes.append((tick, status & 0xF, min(data[at], 127), velocity))
                if velocity and (notes_left := notes_left - 1) < 0:
                    raise too_many_notes()
            elif command == CONTROL and data[at] == BANK_SELECT:
                track.banks.append((tick, status & 0xF, min(data[at + 1], 127)))
            elif command == CONTROL and data[at] == SUSTAIN:
                track.pedals.append((tick, status & 0xF, data[at + 1] >= 64))
            elif command == CONTROL and data[at] == FOOT_CONTROLLER:
                track.has_foot_controller = True
        elif status == META:
            kind = data[at]
            if kind == _END_OF_TRACK:
                return track, notes_left
            size, at = _variable_length(data, at + 1)
            track.meta.append((tick, kind, data[at : at + size]))
            at += size
        elif status in (SYSEX, 0xF7):
            size, at = _variable_length(data, at)
            track.sysex.append((tick, data[at : at + size]))
            running, at = SYSEX, at + size
        at += _DATA_BYTES[status]
    if at > len(data):
        raise IndexError
    return track, notes_left
