"""Where the drum hits of a recording are: from its MIDI, aligned, or else from our own transcription."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import scipy.fft

from drumsep.audio import Audio
from drumsep.drums.hits import Beats, Hits, Score
from drumsep.drums.kit import Kit
from drumsep.drums.onsets import BAND_OF_NOTE, Onsets, onset_strength
from drumsep.progress import Progress, quiet


@dataclass(frozen=True)
class Located:
    hits: Hits
    """In the recording's seconds, at the attacks."""
    source: Literal["midi", "detected", "wrong-midi"]
    offset_s: float = 0.0
    """Where the MIDI file's time 0 falls in the recording."""
    tempo_ratio: float = 1.0
    """The recording's tempo over the MIDI file's."""
    bpm: float | None = None
    """The recording's tempo in quarter notes a minute, where the MIDI file's grid gives it."""
    beats: Beats = field(default_factory=Beats)
    """The MIDI file's grid in the recording's seconds."""
    onsets: Onsets | None = None


def locate(
    audio: Audio,
    score: Score | None,
    kit: Kit,
    *,
    bpm: float | None = None,
    align: bool = True,
    progress: Progress = quiet,
) -> Located:
    duration_s = audio.length / audio.sample_rate
    if score is None:
        from drumsep.drums.detection import detect

        return Located(detect(audio, kit, progress=progress), "detected")
    hits = score.hits
    if not align or not len(hits):
        return Located(hits.between(0, duration_s), "midi", beats=score.beats)
    onsets = onset_strength(audio, progress)
    fps, band = onsets.frame_rate, BAND_OF_NOTE[hits.note]
    curves = onsets.strength * np.array([[1], [1], [0.5]], np.float32)
    size = scipy.fft.next_fast_len(onsets.frames + int(hits.time_s[-1] * fps * 1.13) + 2, real=True)
    spectra = scipy.fft.rfft(curves, size) * np.exp(-2 * (np.pi * 2.5 * scipy.fft.rfftfreq(size)) ** 2)
    best = (-np.inf, 1.0, 0.0)
    steps = min(int(0.12 * hits.time_s[-1] / 0.02), 150)
    for stretch in 1 + np.arange(-steps, steps + 1) * 0.12 / max(steps, 1):
        roll = np.zeros((3, size), np.float32)
        roll[band, np.rint(hits.time_s * stretch * fps).astype(int)] = 1
        match = scipy.fft.irfft((spectra * scipy.fft.rfft(roll).conj()).sum(0), size)
        lag = int(match.argmax())
        if match[lag] * (1.05 if stretch == 1 else 1) > best[0]:
            best = (
                match[lag] * (1.05 if stretch == 1 else 1),
                stretch,
                (lag - size * (lag >= onsets.frames)) / fps,
            )
    _, stretch, offset_s = best
    times, index = np.unique(hits.time_s * stretch + offset_s, return_inverse=True)
    shifts = np.arange(-26, 27)
    frames = np.rint(hits.time_s * stretch * fps + offset_s * fps).astype(int)[:, None] + shifts
    gain = np.zeros((len(times), len(shifts)))
    np.add.at(gain, index, curves[band[:, None], frames.clip(0, onsets.frames - 1)])
    change = 0.08 * (shifts[:, None] - shifts) ** 2
    for step in range(1, len(times)):
        gain[step] += (gain[step - 1] - change).max(axis=1)
    path = np.full(len(times), gain[-1].argmax())
    for step in range(len(times) - 2, -1, -1):
        path[step] = (gain[step] - change[path[step + 1]]).argmax()
    time_s = ((np.rint(times * fps) + shifts[path]) / fps)[index]
    if stretch == 1 and abs(offset_s) < 0.015:
        time_s = hits.time_s
    beats = Beats(score.beats.time_s * stretch + offset_s, score.beats.position, score.beats.meter)
    aligned = Hits.of(time_s, hits.note, hits.velocity).between(0, duration_s)
    return Located(aligned, "midi", float(offset_s), float(1 / stretch), None, beats, onsets)
