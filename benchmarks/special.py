"""Songs for the special cases. Each function builds its folder in the corpus's cache once, and returns it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, cycle
from pathlib import Path

import numpy as np

from benchmarks import effects, validation
from benchmarks.band import groove
from benchmarks.corpus import USUAL_LEVEL_DB, Corpus
from benchmarks.drummer import Sounds, balanced, perform, playable, retuned, summed, write_sample
from benchmarks.songs import RATE, Song, generator, read_song, roughened, song_folders, write_song
from drumsep.drums.hits import Hits
from drumsep.drums.pieces import Piece

DECOYS = 100
TREATMENTS: dict[str, Callable[[np.ndarray, np.random.Generator], np.ndarray]] = {
    "plain": lambda sound, rng: sound,
    "equalised": lambda sound, rng: effects.equalised(sound, 9, rng),
    "shortened": lambda sound, rng: effects.shortened(sound, rng.uniform(0.6, 0.85)),
    "pitched": lambda sound, rng: effects.pitched(sound, rng.choice([-1, 1]) * rng.uniform(0.5, 3)),
}
"""What a producer does to a sample before it reaches the record."""
_LIBRARY_PIECES = (Piece.KICK, Piece.SNARE, Piece.TOM_LOW, Piece.HIHAT_CLOSED, Piece.HIHAT_OPEN, Piece.CRASH)
DENSE_BEAT_S = 0.36
"""The tempo at which `groove` plays ten hits a second."""


def sampled(song: Song, sounds: Sounds) -> Song:
    """The song's part on a drum machine, each hit 70 to 100 % as loud as written and up to 4 ms late."""
    rng, hits = generator(song.name), playable(song.exact, sounds)
    late_s, gain = rng.uniform(0, 0.004, len(hits)), rng.uniform(0.7, 1, len(hits))
    played = Hits(hits.time_s + late_s, hits.note, hits.velocity * gain)
    return _over_its_band(song, perform(played, sounds, song.drums.shape[1]))


def concatenated(name: str, songs: list[Song]) -> Song:
    edges = np.cumsum([0] + [song.drums.shape[1] for song in songs])
    return Song(
        name,
        np.concatenate([song.drums for song in songs], axis=1),
        np.concatenate([song.background for song in songs], axis=1),
        Hits.join([song.exact.shifted(edge / RATE) for song, edge in zip(songs, edges, strict=False)]),
        truth={"songs": [song.name for song in songs], "edge_samples": edges.tolist()},
    )


def long_song(corpus: Corpus, name: str, seconds: float, beat_s: float = DENSE_BEAT_S) -> Song:
    """A drummer on a kit of this song's own, over the corpus's bands one after another, in stereo."""
    rng, length = generator(name), round(seconds * RATE)
    bands: list[np.ndarray] = []
    folders = song_folders(corpus.songs_folder)
    for index in cycle(rng.permutation(len(folders))):
        band = effects.panned(read_song(folders[index]).background, rng.uniform(-0.3, 0.3))
        bands.append(band * (0.05 / band.std()))
        if sum(one.shape[1] for one in bands) >= length:
            break
    band = effects.reverberant(np.concatenate(bands, axis=1)[:, :length], 1.0, -10, rng)
    hits = groove(seconds, beat_s, rng)
    drums = summed(perform(hits, balanced(retuned(corpus.acoustic_sounds, rng), True), length, rng))
    drums = effects.at_level(effects.reverberant(drums, 0.5, -14, rng), band, USUAL_LEVEL_DB)
    return Song(name, drums, band, hits, roughened(hits, beat_s / 4, rng))


def validation_sets(corpus: Corpus) -> dict[str, Path]:
    """None of them without the real data, FluidSynth and Hydrogen's kits."""
    data = corpus.data
    if not (data and validation.available(data)):
        return {}
    return {name: corpus.built(name, partial(validation.build_set, name, data)) for name in validation.SETS}


def full_song(corpus: Corpus) -> Path:
    """About five minutes of stereo with sparse drums."""
    # The real one's drums enter late, so that a run on the first seconds of each song would find none.
    if corpus.data and corpus.most_seconds > 90:
        return corpus.data / "full-song"
    return (
        corpus.built("sparse", lambda out: write_song(long_song(corpus, "sparse", 294, 1.5), out)) / "sparse"
    )


def dense(corpus: Corpus) -> Path:
    """Five minutes of stereo with ten hits a second throughout."""
    return corpus.built("dense", lambda out: write_song(long_song(corpus, "dense", 300), out)) / "dense"


def joined(corpus: Corpus) -> Path:
    """Up to five mono songs end to end. Its truth lists their names and `edge_samples`."""

    def build(out: Path) -> None:
        mono = [song for song in _all_songs(corpus) if len(song.drums) == 1]
        write_song(concatenated("joined", mono[:5]), out)

    return corpus.built("joined", build) / "joined"


def pieces(corpus: Corpus) -> Path:
    """acoustic/ and machine/: every song's part played on that kit over its band, with per-piece stems."""

    def build(out: Path) -> None:
        for song in _all_songs(corpus):
            sounds = balanced(corpus.acoustic_sounds, stereo=len(song.drums) == 2)
            hits = playable(song.exact, sounds)
            stems = perform(hits, sounds, song.drums.shape[1], generator(song.name))
            write_song(replace(_over_its_band(song, stems), exact=hits), out / "acoustic")
            hits = playable(song.exact, corpus.machine_sounds)
            write_song(sampled(replace(song, exact=hits), corpus.machine_sounds), out / "machine")

    return corpus.built("pieces", build)


def producer(corpus: Corpus) -> Path:
    """Songs played from six one-shots, in a folder for each of `TREATMENTS`.

    own/ is a kit of just those samples. library/ hides each among `DECOYS` others of its piece, and a
    song's truth gives, for each note, the right sample's path within either kit.
    """

    def build(out: Path) -> None:
        rng, names = generator("producer"), {}
        sounds = {piece: corpus.machine_sounds[piece] for piece in _LIBRARY_PIECES}
        others = _other_kits(corpus)
        for piece, (sound,) in sounds.items():
            paths = [f"{piece}/{piece} {number:03}.wav" for number in rng.permutation(DECOYS + 1)]
            names[piece.note] = paths[0]
            write_sample(sound, out / "own" / paths[0])
            for path, one in zip(paths, chain([sound], _decoys(piece, others, rng)), strict=False):
                write_sample(one, out / "library" / path)
        for song in list(_all_songs(corpus))[::2]:
            song = song.head(20)
            hits = playable(song.exact, sounds)
            truth = {"samples": {str(note): names[note] for note in sorted(set(hits.note.tolist()))}}
            song = replace(song, exact=hits, rough=None, truth=truth)
            for name, treat in TREATMENTS.items():
                treated = {piece: [treat(sound, rng)] for piece, (sound,) in sounds.items()}
                write_song(replace(sampled(song, treated), pieces={}), out / name)

    return corpus.built("producer", build)


def _all_songs(corpus: Corpus) -> Iterator[Song]:
    """Whatever the run's limits, as what is built from them is cached."""
    return map(read_song, song_folders(corpus.songs_folder))


def _over_its_band(song: Song, stems: dict[str, np.ndarray]) -> Song:
    gain = effects.level_gain(summed(stems), song.background, USUAL_LEVEL_DB)
    stems = {name: np.broadcast_to(gain * stem, song.background.shape) for name, stem in stems.items()}
    return replace(song, drums=np.array(summed(stems)), pieces=stems)


def _other_kits(corpus: Corpus) -> list[Sounds]:
    installed = [
        kit for kit, (name, _) in validation.KITS.items() if (validation.HYDROGEN_KITS / name).is_dir()
    ]
    return [corpus.acoustic_sounds, *map(validation.kit_sounds, installed if corpus.data else [])]


def _decoys(piece: Piece, kits: list[Sounds], rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Every layer of the other kits as it is, then altered versions of them without end."""
    layers = [layer[:, : 2 * RATE] for kit in kits for layer in kit.get(piece, ())]
    yield from layers
    for layer in cycle(layers):
        altered = effects.equalised(effects.pitched(layer, rng.uniform(-5, 5)), 9, rng)
        yield effects.shortened(altered, rng.uniform(0.9, 0.9999))
