"""Hits as a General MIDI file whose tempo map follows the recording's beat."""

import io

import mido
import numpy as np

from drumsep.drums.hits import Beats, Hits

TICKS_PER_QUARTER = 960
DRUM_CHANNEL = 9
NOTE_TICKS = TICKS_PER_QUARTER // 8
SHORTEST_LEAD_S = 0.002
"""A first beat earlier than this counts as the start of the file."""
SLOWEST_QUARTER_US = 0xFFFFFF


def midi_bytes(hits: Hits, beats: Beats) -> bytes:
    """A type 1 MIDI file in which every hit sounds at its own second and every beat lies on the grid.

    The time before the first downbeat becomes a pickup bar with its own time signature.
    """
    grid_s, bar_starts, unit = _grid(beats)
    ticks_per_beat = 4 * TICKS_PER_QUARTER // unit
    # Rounding the running time rather than each beat's length keeps errors from adding up.
    quarter_us = np.diff(np.rint(grid_s * 1e6)) * unit / 4
    quarter_us = np.clip(np.rint(quarter_us), 1, SLOWEST_QUARTER_US).astype(int)
    grid_s = np.concatenate([[0], np.cumsum(quarter_us * 4e-6 / unit)])

    conductor = []
    for beat in np.flatnonzero(np.diff(quarter_us, prepend=0)).tolist():
        conductor.append((beat * ticks_per_beat, mido.MetaMessage("set_tempo", tempo=int(quarter_us[beat]))))
    lengths = np.append(np.diff(bar_starts), beats.meter[0])
    for bar in np.flatnonzero(np.diff(lengths, prepend=0)).tolist():
        signature = mido.MetaMessage("time_signature", numerator=int(lengths[bar]), denominator=unit)
        conductor.append((int(bar_starts[bar]) * ticks_per_beat, signature))

    beyond = np.maximum(hits.time_s - grid_s[-1], 0) / (grid_s[-1] - grid_s[-2])
    ticks = np.rint((np.interp(hits.time_s, grid_s, np.arange(len(grid_s))) + beyond) * ticks_per_beat)
    file = mido.MidiFile(ticks_per_beat=TICKS_PER_QUARTER)
    file.tracks += [_track("Tempo", conductor), _track("Drums", _notes(ticks.astype(int), hits))]
    buffer = io.BytesIO()
    file.save(file=buffer)
    return buffer.getvalue()


def _grid(beats: Beats) -> tuple[np.ndarray, np.ndarray, int]:
    """The time of each of the file's beats from 0 on, which of them start a bar, and the beat's note value."""
    per_bar, unit = beats.meter
    keep = beats.time_s >= 0
    time_s, position = beats.time_s[keep], beats.position[keep]
    if len(time_s) < 2:
        return np.array([0, 2 / unit]), np.array([0]), unit
    period_s = time_s[1] - time_s[0]
    if time_s[0] < SHORTEST_LEAD_S:
        lead, time_s = 0, np.append(0, time_s[1:])
    elif time_s[0] < period_s / 2 and len(time_s) > 2:
        # A beat of a few milliseconds needs a tempo that DAWs refuse, so the first beat starts early instead.
        lead, time_s = 0, np.append(0, time_s[1:])
    else:
        lead = max(1, round(time_s[0] / period_s))
        time_s = np.append(np.linspace(0, time_s[0], lead, endpoint=False), time_s)
    downbeats = np.flatnonzero(position == 0) + lead
    first = downbeats[0] if len(downbeats) else (lead - position[0]) % per_bar
    return time_s, np.union1d(np.append(np.arange(first, 0, -per_bar), 0), downbeats).astype(int), unit


def _notes(ticks: np.ndarray, hits: Hits) -> list[tuple[int, mido.Message]]:
    """Each hit's start and end. A note ends before the next of its pitch starts, and doubles are merged."""
    events = []
    for note in np.unique(hits.note).tolist():
        starts, first = np.unique(ticks[hits.note == note], return_index=True)
        velocities = np.maximum.reduceat(hits.velocity[hits.note == note], first).clip(1, 127)
        ends = np.minimum(starts + NOTE_TICKS, np.append(starts[1:], starts[-1] + NOTE_TICKS))
        for start, end, velocity in zip(starts.tolist(), ends.tolist(), velocities.tolist(), strict=True):
            events.append(
                (start, mido.Message("note_on", channel=DRUM_CHANNEL, note=note, velocity=velocity))
            )
            events.append((end, mido.Message("note_off", channel=DRUM_CHANNEL, note=note, velocity=0)))
    return events


def _track(name: str, events: list) -> mido.MidiTrack:
    """A track of (tick, message) pairs. Those on one tick keep their order."""
    track, now = mido.MidiTrack([mido.MetaMessage("track_name", name=name)]), 0
    for tick, message in sorted(events, key=lambda event: event[0]):
        message.time, now = tick - now, tick
        track.append(message)
    return track
