"""Polyphonic transcription by NMF with harmonic templates, after Bertin, Badeau and Vincent (2010)."""

import numpy as np

from drumsep.audio import resample
from drumsep.errors import DrumsepError
from drumsep.lab.harmonic import fit_shapes, flat_shape, partial_peaks, pitch_hz
from drumsep.lab.notes import Note
from drumsep.lab.spectra import as_audio, hann_stft
from drumsep.progress import Progress, quiet

ANALYSIS_RATE_HZ = 16_000
WINDOW_S = 0.128
PARTIALS = 10


def transcribe_notes(
    samples: np.ndarray,
    sample_rate: int,
    *,
    lowest: int = 21,
    highest: int = 108,
    threshold: float = 0.1,
    shortest_s: float = 0.1,
    sweeps: int = 100,
    progress: Progress = quiet,
) -> list[Note]:
    """The notes from MIDI pitch `lowest` to `highest` in (channels, samples), in order of time.

    A note sounds where its pitch's level stays above `threshold` times the recording's highest level
    for `shortest_s` or more.
    """
    rate = min(sample_rate, ANALYSIS_RATE_HZ)
    pitches = [pitch for pitch in range(lowest, highest + 1) if pitch_hz(pitch) < rate / 2]
    if not pitches:
        raise DrumsepError(
            f"No pitch from {lowest} to {highest} can be heard at {rate:,} Hz. Widen the range."
        )
    samples = as_audio(samples)
    duration_s = samples.shape[1] / sample_rate
    stft = hann_stft(rate, WINDOW_S, overlap=8)
    magnitude = np.mean([np.abs(stft.forward(row)) for row in resample(samples, sample_rate, rate)], axis=0)
    shapes = np.concatenate([partial_peaks(pitches, stft, rate, PARTIALS), flat_shape(stft, PARTIALS)])
    start = np.ones((len(magnitude), len(shapes)), np.float32)
    levels = fit_shapes(magnitude, shapes, start, sweeps, progress).activations[:, :-1]
    peak = levels.max() if magnitude.any() else np.inf
    notes = []
    for pitch, level in zip(pitches, levels.T / peak, strict=True):
        edges = np.flatnonzero(np.diff(level > threshold, prepend=False, append=False))
        for first, last in edges.reshape(-1, 2):
            start_s, stop_s = np.clip(stft.centre(np.array([first, last]) - 0.5) / rate, 0, duration_s)
            if stop_s - start_s >= shortest_s:
                # General MIDI's curve: amplitude goes with the square of velocity.
                velocity = max(round(127 * np.sqrt(level[first:last].max())), 1)
                notes.append(Note(float(start_s), float(stop_s), pitch, velocity))
    return sorted(notes)
