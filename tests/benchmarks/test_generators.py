"""The generated songs are what their truth says."""

import numpy as np
import pytest

from benchmarks import effects, special, validation
from benchmarks.band import groove
from benchmarks.corpus import Corpus
from benchmarks.drummer import perform, playable
from benchmarks.scores import high_sdr, ideal_share
from benchmarks.songs import RATE, Song, generator, read_song, roughened, write_song
from drumsep.drums.hits import Hits
from drumsep.drums.pieces import Piece
from drumsep.metrics import sdr

TIME_S = np.arange(RATE // 4, dtype=np.float32) / RATE
TONE = (np.cos(2 * np.pi * 200 * TIME_S) * np.exp(-TIME_S / 0.05))[None]


@pytest.fixture
def song():
    noise = generator("song").standard_normal((2, 2, 2 * RATE), dtype=np.float32)
    return Song("song", noise[0], noise[1], Hits.of([0.1, 0.7, 1.3], [36, 38, 51], [100, 40, 90]))


def test_a_loud_song_survives_its_folder_unclipped(song, tmp_path):
    read = read_song(write_song(song, tmp_path))
    assert sdr(song.mix, read.mix * song.mix.std() / read.mix.std()) > 90
    assert read.exact.time_s == pytest.approx(song.exact.time_s, abs=1e-4)
    assert read.exact.note.tolist() == [36, 38, 51]


def test_a_machine_repeats_its_hits_and_a_person_does_not():
    hits, sounds = Hits.of([0, 0.5], [38, 38], [100, 100]), {Piece.SNARE: [TONE]}
    machine = np.split(perform(hits, sounds, RATE)["snare"], 2, axis=1)
    person = np.split(perform(hits, sounds, RATE, generator("person"))["snare"], 2, axis=1)
    assert sdr(*machine) > 100
    assert 0 < sdr(*person) < 30


def test_sampled_pieces_add_up_to_drums_at_the_usual_level(song):
    sampled = special.sampled(song, dict.fromkeys((Piece.KICK, Piece.SNARE, Piece.HIHAT_CLOSED), (TONE,)))
    assert set(sampled.pieces) == {"kick", "snare", "hihat"}
    assert sdr(sampled.drums, sum(sampled.pieces.values())) > 100
    assert 20 * np.log10(sampled.drums.std() / song.background.std()) == pytest.approx(-5, abs=0.01)
    assert 0.1 <= np.flatnonzero(sampled.drums[0])[0] / RATE <= 0.105


def test_missing_pieces_get_a_stand_in(song):
    assert playable(song.exact, {Piece.KICK: [], Piece.SNARE: [], Piece.HIHAT_CLOSED: []}).note[-1] == 42


def test_the_dense_groove_has_ten_hits_a_second_and_its_rough_version_no_ghost_notes():
    hits = groove(300, special.DENSE_BEAT_S, generator("dense"))
    assert np.histogram(hits.time_s, 10)[0].min() >= 295 and len(hits) >= 3000
    rough = roughened(hits, special.DENSE_BEAT_S / 4, generator("rough"))
    assert 0.8 < len(rough) / len(hits) < 0.97
    assert 0.015 < abs(np.ptp(rough.time_s) / np.ptp(hits.time_s) - 1) < 0.055


def test_mp3_coding_changes_the_sound_without_delaying_it():
    sound = np.pad(effects.panned(TONE, 0.3), ((0, 0), (5000, 5000)))
    assert 15 < sdr(sound, effects.mp3_coded(sound)) < 70


def test_the_high_score_ignores_bass_and_the_ideal_mask_parts_bass_from_hiss(song):
    bass = np.tile(np.sin(2 * np.pi * 100 * np.arange(2 * RATE, dtype=np.float32) / RATE), (2, 1))
    assert sdr(song.drums, song.drums + bass) < 4 and high_sdr(song.drums, song.drums + bass, RATE) > 60
    assert sdr(song.drums, ideal_share(song.drums + bass, song.drums, bass)) > 20


def test_an_interrupted_build_is_not_taken_for_a_finished_one(tmp_path):
    corpus = Corpus(None, tmp_path)
    with pytest.raises(ZeroDivisionError):
        corpus.built("case", lambda folder: ((folder / "half").touch(), 1 / 0))
    folder = corpus.built("case", lambda folder: (folder / "whole").touch())
    assert [path.name for path in folder.iterdir()] == ["whole"]


def test_the_held_out_set_shares_no_drums_with_the_tuning_set():
    tune, heldout = ({recipe.drums for recipe in recipes} for recipes in validation.SETS.values())
    assert not tune & heldout
