"""Each audible fault responds to that fault when it is planted, and the others stay low."""

from dataclasses import asdict

import numpy as np
import pytest

from benchmarks.faults import faults
from benchmarks.hour import click_db
from benchmarks.songs import RATE, Song
from drumsep.drums.hits import Hits

TIME_S = np.arange(4 * RATE) / RATE
SINCE_HIT_S = (TIME_S - 0.5) % 1


@pytest.fixture(scope="module")
def song():
    noise = np.random.default_rng(0).standard_normal((2, 1, len(TIME_S)))
    cymbal = noise[0] * np.exp(-SINCE_HIT_S / 0.2) * (TIME_S >= 0.5)
    hits = Hits.of([0.5, 1.5, 2.5, 3.5], [49] * 4, [100] * 4)
    return Song("planted", cymbal.astype(np.float32), (0.3 * noise[1]).astype(np.float32), hits)


def test_true_stems_have_no_fault(song):
    assert max(asdict(faults(song, song.drums)).values()) < 0.01


def test_doing_nothing_leaves_all_the_drums_and_keeping_everything_is_all_bleed(song):
    assert faults(song, 0 * song.drums).left_behind == pytest.approx(100)
    everything = faults(song, song.mix)
    assert everything.bleed == pytest.approx(100) and everything.holes == pytest.approx(100)


@pytest.mark.parametrize(
    ("fault", "plant", "spared"),
    [
        ("left_behind", lambda s: s.drums * (SINCE_HIT_S > 0.06), ["bleed", "pre_echo", "cut_tails"]),
        (
            "holes",
            lambda s: s.drums + s.background * (SINCE_HIT_S < 0.06),
            ["left_behind", "bleed", "cut_tails"],
        ),
        ("bleed", lambda s: s.drums + 0.5 * s.background, ["left_behind", "pre_echo"]),
        ("pre_echo", lambda s: s.drums + s.background * (SINCE_HIT_S > 0.965), ["left_behind", "cut_tails"]),
        ("cut_tails", lambda s: s.drums * (SINCE_HIT_S < 0.15), ["holes", "bleed", "pre_echo"]),
    ],
)
def test_a_planted_fault_is_found_and_not_taken_for_another(song, fault, plant, spared):
    found = asdict(faults(song, plant(song).astype(np.float32)))
    assert found[fault] > 20
    assert max(found[other] for other in spared) < 2


def test_a_song_without_cymbals_has_no_tails_to_judge(song):
    kicks = Hits.of(song.exact.time_s, [36] * 4, [100] * 4)
    assert np.isnan(faults(Song("kicks", song.drums, song.background, kicks), song.mix).cut_tails)


def test_a_step_at_a_seam_is_a_click():
    smooth = np.sin(np.arange(882) / 20) + 1e-3 * np.random.default_rng(0).standard_normal((2, 882))
    assert abs(click_db(smooth)) < 3
    assert click_db(smooth + 0.05 * (np.arange(882) >= 441)) > 10
