"""An hour of stereo whose drum kit and tempo change every few minutes, against its parts run alone."""

import json
import sys
from itertools import pairwise
from pathlib import Path
from statistics import fmean

import numpy as np
import soundfile

from benchmarks import special
from benchmarks.bench import Bench, Timing
from benchmarks.songs import RATE, generator, read_audio, write_hits
from benchmarks.tables import Table
from drumsep.drums.hits import Hits
from drumsep.metrics import decibels, sdr

_PARTS = 13
_PART_S = 277
"""No round number, so that the kit does not change just where a block ends."""
_PROGRAM = """
import json, sys, drumsep
song, midi, kit, settings = sys.argv[1:]
result = drumsep.separate_to_files(song, midi=midi, drums=kit, set=json.loads(settings), overwrite=True)
print(json.dumps([(fit.start_s, fit.stop_s) for fit in result.fits]))
"""


def run(bench: Bench) -> None:
    corpus, folder = bench.corpus, bench.scratch
    parts, part_s = min(_PARTS, corpus.most_songs or _PARTS), min(_PART_S, corpus.most_seconds)
    hits, apart = [], []
    with (
        _writer(folder / "hour.wav") as mixture,
        _writer(folder / "truth.wav") as truth,
        _writer(folder / "apart.wav") as estimate,
    ):
        for number, beat_s in enumerate(generator("hour").uniform(0.36, 0.65, parts)):
            song = special.long_song(corpus, f"part {number}", part_s, beat_s)
            apart.append(_separate(bench, *bench.files(song, "part")))
            hits.append(song.exact.shifted(number * song.seconds))
            mixture.write(song.mix.T)
            truth.write(song.drums.T)
            estimate.write(read_audio(folder / "separated/part/drums.wav")[0].T)
    start_up_s = _separate(bench, *bench.files(song.head(1), "part")).seconds
    write_hits(Hits.join(hits), folder / "hour.mid")
    whole = _separate(bench, folder / "hour.wav", folder / "hour.mid")

    files = folder / "truth.wav", folder / "apart.wav", folder / "separated/hour/drums.wav"
    by_part = [_scores(files, [(number * part_s, (number + 1) * part_s)]) for number in range(parts)]
    seams_s = [(before[1] + after[0]) / 2 for before, after in pairwise(json.loads(whole.output))]
    linear_s = start_up_s + sum(one.seconds - start_up_s for one in apart)
    table = Table(
        f"{parts * part_s / 60:.0f} minutes of stereo in {parts} parts, each with its own kit.",
        *("", "Parts run alone", "As one recording"),
        digits=2,
    )
    table.row("Seconds, with one start-up", linear_s, whole.seconds)
    table.row("Times linear", "", whole.seconds / linear_s)
    table.row("Peak MB", f"{max(one.peak_mb for one in apart):.0f}", f"{whole.peak_mb:.0f}")
    table.row("Mean drums SDR of the parts, dB", *np.mean(by_part, axis=0))
    table.row("The part that loses most, dB", *max(by_part, key=lambda pair: pair[0] - pair[1]))
    if seams_s:
        near = [(max(0, at_s - 0.5), at_s + 0.5) for at_s in seams_s]
        table.row(f"SDR in the second around each of the {len(near)} seams, dB", *_scores(files, near))
        clicks = [fmean(click_db(_error(files[0], file, at_s)) for at_s in seams_s) for file in files[1:]]
        table.row("Click at those moments, dB over their surroundings", *clicks)


def click_db(error: np.ndarray) -> float:
    """How far the sharpest bend of the error's middle millisecond stands over that of a typical one."""
    bends = np.sum(np.diff(error, 2) ** 2, axis=0)
    peaks = np.lib.stride_tricks.sliding_window_view(bends, RATE // 1000).max(axis=1)
    return decibels(float(peaks[len(peaks) // 2]), float(np.median(peaks)))


def _separate(bench: Bench, song: Path, midi: Path) -> Timing:
    return bench.timed(
        sys.executable, "-c", _PROGRAM, song, midi, bench.corpus.acoustic_kit, json.dumps(bench.settings)
    )


def _writer(path: Path) -> soundfile.SoundFile:
    return soundfile.SoundFile(path, "w", RATE, 2, "FLOAT")


def _read(file: Path, start_s: float, stop_s: float) -> np.ndarray:
    return soundfile.read(file, start=round(start_s * RATE), stop=round(stop_s * RATE), dtype="float32")[0].T


def _error(truth: Path, estimate: Path, at_s: float) -> np.ndarray:
    return _read(estimate, at_s - 0.01, at_s + 0.01) - _read(truth, at_s - 0.01, at_s + 0.01)


def _scores(files: tuple[Path, ...], spans_s: list[tuple[float, float]]) -> list[float]:
    """The SDR of each file after the first against the first, over the spans together."""
    truth, *estimates = (np.concatenate([_read(file, *span) for span in spans_s], axis=1) for file in files)
    return [sdr(truth, estimate) for estimate in estimates]
