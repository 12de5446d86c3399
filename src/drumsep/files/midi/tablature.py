"""The percussion tracks of Guitar Pro 3 to 5 files, with their repeats and jumps played out."""

import io
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from drumsep.files.midi.parts import GHOST_VELOCITY, BadScore, Note, Part, Timeline, too_many_notes
from drumsep.limits import MAX_BARS, MAX_NOTES

if TYPE_CHECKING:
    from guitarpro import Beat, MeasureHeader

_QUARTER_TICKS = 960
_SWUNG_PAIR_QUARTERS = {"eighth": 1.0, "sixteenth": 0.5}


def is_tablature(data: bytes) -> bool:
    return data[1:].startswith(b"FICHIER GUITAR") or _is_newer(data)


def _is_newer(data: bytes) -> bool:
    """Guitar Pro 6 has a container of its own, and later versions use a zip archive."""
    return data.startswith((b"BCFZ", b"BCFS")) or (data.startswith(b"PK") and b"Content/" in data)


def read_parts(data: bytes) -> list[Part]:
    if _is_newer(data):
        raise BadScore(
            "is from Guitar Pro 6 or later, which cannot be read. "
            "In Guitar Pro or MuseScore, choose File > Export > MIDI."
        )
    import guitarpro

    try:
        song = guitarpro.parse(io.BytesIO(data), encoding="latin-1")
    except Exception as error:  # Whatever the damage happens to cause.
        raise BadScore("is a damaged or very old Guitar Pro file. Open it and export it as MIDI.") from error

    timeline = Timeline({0.0: 60 / song.tempo} if song.tempo > 0 else {})
    parts = [
        Part(number, track.name, None, [], timeline, "percussion track" if track.isPercussionTrack else "")
        for number, track in enumerate(song.tracks, 1)
    ]
    start, beats_left = 0.0, MAX_NOTES
    for bar in _played_bars(song.measureHeaders):
        header = song.measureHeaders[bar]
        count, unit = header.timeSignature.numerator, header.timeSignature.denominator.value
        if count < 1 or not 1 <= unit <= 64:
            raise BadScore(f"has a time signature of {count}/{unit} in bar {bar + 1}. Export it as MIDI.")
        timeline.meters[start] = (count, unit)
        for part, track in zip(parts, song.tracks, strict=True):
            for beat in (beat for voice in track.measures[bar].voices for beat in voice.beats):
                if (beats_left := beats_left - 1) < 0:
                    raise too_many_notes()
                quarter = start + _swung(
                    max(beat.startInMeasure, 0) / _QUARTER_TICKS, header.tripletFeel.name
                )
                change = beat.effect.mixTableChange
                if change and change.tempo and change.tempo.value > 0:
                    timeline.tempos[quarter] = 60 / change.tempo.value
                if part.drums:
                    part.notes += _notes(beat, quarter)
        start += 4 * count / unit
    if not any(part.notes for part in parts):
        raise BadScore(
            "has no drums: none of its tracks is a percussion track with notes. Use a tab that has one."
        )
    return [part for part in parts if part.notes]


def _notes(beat: "Beat", quarter: float) -> Iterator[Note]:
    for note in beat.notes:
        if note.type.name in ("normal", "dead"):
            velocity = GHOST_VELOCITY if note.effect.ghostNote else min(max(note.velocity, 1), 127)
            yield Note(quarter, note.value, velocity)


def _swung(quarter: float, feel: str) -> float:
    """A triplet feel plays the second of each pair at two thirds of the pair."""
    pair = _SWUNG_PAIR_QUARTERS.get(feel)
    return quarter + pair / 6 if pair and quarter % pair == pair / 2 else quarter


def _played_bars(headers: Sequence["MeasureHeader"]) -> Iterator[int]:
    """Bar indices in the order of playing. After a da capo or dal segno, repeats are not taken again."""
    signs = {header.direction.name: bar for bar, header in enumerate(headers) if header.direction}
    bar = opening = passes = 0
    ending, jumped, until = 0, False, ""
    for _ in range(MAX_BARS):
        if bar >= len(headers):
            return
        header = headers[bar]
        if header.isRepeatOpen and bar != opening:
            opening, passes, ending = bar, 0, 0
        # An ending lasts from its first bar to its repeat sign. The last one has none.
        ending = header.repeatAlternative or ending
        skipped = ending and not ending >> passes & 1
        closes = header.repeatClose > 0
        if jumped:
            skipped = ending and _closes_ahead(headers, bar)
        if not skipped:
            yield bar
        jump = header.fromDirection.name if header.fromDirection and not skipped else ""
        origin, _, target = jump.partition(" al ")
        if closes and not skipped and not jumped and (ending or passes < header.repeatClose):
            bar, passes, ending = opening, passes + 1, 0
        elif until == "Fine" and bar == signs.get("Fine"):
            return
        elif until and jump == f"Da {until}" and until in signs:
            bar, until, ending = signs[until], "", 0
        elif not jumped and origin.startswith(("Da Capo", "Da Segno")):
            bar, jumped, until, ending = signs.get(origin.removeprefix("Da "), 0), True, target, 0
        else:
            bar += 1
            if (closes and not ending) or (ending and not skipped and not _closes_ahead(headers, bar - 1)):
                opening, passes, ending = bar, 0, 0
            elif closes:
                ending = 0
    raise BadScore(f"plays more than {MAX_BARS:,} bars, which is the limit. Export a part of it as MIDI.")


def _closes_ahead(headers: Sequence["MeasureHeader"], bar: int) -> bool:
    """Whether the ending that holds this bar leads to a repeat sign."""
    for index, header in enumerate(headers[bar : bar + 32]):
        if index and (
            header.isRepeatOpen or header.repeatAlternative not in (0, headers[bar].repeatAlternative)
        ):
            return False
        if header.repeatClose > 0:
            return True
    return False
