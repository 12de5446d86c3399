"""Learned dispersions against every fixed setting on a grid."""

from itertools import product
from statistics import fmean

from benchmarks import special
from benchmarks.bench import Bench
from benchmarks.tables import Table
from drumsep.metrics import sdr

KIT_GRID = (0.01, 0.1, 1.0, 10.0)
MIDI_GRID = (0.01, 0.1, 1.0)
LEARNED = 0.0


def run(bench: Bench) -> None:
    corpus = bench.corpus
    kits = {
        "Foreign kit": (corpus.songs, corpus.acoustic_kit),
        "Own kit": (
            [special.sampled(song, corpus.machine_sounds) for song in corpus.songs],
            corpus.machine_kit,
        ),
    }
    columns = list(product(kits, ("exact", "rough")))
    table = Table(
        "Mean drums SDR in dB. Foreign kit: the songs as recorded. Own kit: their drums sampled from it.",
        *("Dispersions", *(f"{kit}, {midi} MIDI" for kit, midi in columns), "Mean"),
        digits=2,
    )
    means = {}
    for kit_phi, midi_phi in [(LEARNED, LEARNED), *product(KIT_GRID, MIDI_GRID)]:
        name = "Learned" if kit_phi == LEARNED else f"Kit {kit_phi:g}, MIDI {midi_phi:g}"
        if not bench.wants(name):
            continue
        fixed, scores = {"kit_dispersion": kit_phi, "midi_dispersion": midi_phi}, []
        for kit, midi in columns:
            songs, folder = kits[kit]
            stems = (bench.separate(song, folder, midi, set=fixed).stems["drums"] for song in songs)
            scores.append(fmean(sdr(song.drums, stem) for song, stem in zip(songs, stems, strict=True)))
        means[name] = fmean(scores)
        table.row(name, *scores, means[name])
    if (learned := means.pop("Learned", None)) is not None and means:
        best = max(means, key=means.__getitem__)
        print(f"\nLearned against the best fixed setting ({best}): {learned - means[best]:+.2f} dB.")
