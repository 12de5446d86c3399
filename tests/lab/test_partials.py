import numpy as np
import pytest
import soundfile

from drumsep.audio import resample
from drumsep.errors import DrumsepError
from drumsep.lab.partials import PartialSettings, separate_partials
from drumsep.metrics import sdr

RATE = 4000


def notes(*entries):
    """(notes, 1, samples) from (hertz, start in seconds), each with three damped harmonics."""
    rng, time_s = np.random.default_rng(0), np.arange(2 * RATE) / RATE
    result = 1e-4 * rng.standard_normal((len(entries), 1, len(time_s)))
    for note, (hz, start_s) in zip(result, entries, strict=True):
        for partial in (1, 2, 3):
            wave = np.cos(2 * np.pi * (partial * hz * time_s + rng.random()))
            note += (time_s >= start_s) * np.exp(start_s - time_s) * wave / (5 * partial)
    return result


def scores_db(truth, rate, entries_s, **settings):
    found = separate_partials(truth.sum(axis=0), rate, entries_s, PartialSettings(**settings))
    np.testing.assert_allclose(found.sum(axis=0), truth.sum(axis=0), atol=1e-5)
    return np.array([sdr(*pair) for pair in zip(truth, found, strict=True)])


@pytest.mark.parametrize("estimator", ["variational", "em", "multiplicative"])
def test_beats_is_nmf_on_an_octave(estimator):
    truth = notes((402, 0), (200, 0.7))
    baseline = scores_db(truth, RATE, [0.7], method="is-nmf")
    assert baseline.min() > 3
    assert (scores_db(truth, RATE, [0.7], estimator=estimator, iterations=3) > baseline + 6).all()


@pytest.mark.parametrize(("method", "required_db"), [("hr-nmf", 12), ("is-nmf", 3)])
def test_three_notes(method, required_db):
    truth = notes((402, 0), (200, 0.6), (303, 1.2))
    assert scores_db(truth, RATE, [1.2, 0.6], method=method).min() > required_db


@pytest.mark.parametrize("method", ["hr-nmf", "is-nmf"])
def test_silence_before_the_entry_or_in_a_channel(method):
    mixture = np.zeros((2, 2 * RATE), np.float32)
    mixture[0, RATE:] = notes((200, 0))[0, 0, :RATE]
    first, second = separate_partials(mixture, RATE, [0.9], PartialSettings(method))
    assert not first[1].any()
    assert sdr(mixture, second) > 30


@pytest.mark.parametrize(
    ("entries_s", "message"),
    [([], "Give the time"), ([2.5], "lasts 2.00 s"), ([0.02], "Note 1 has"), ([1, 1], "Note 2 has")],
)
def test_refuses(entries_s, message):
    with pytest.raises(DrumsepError, match=message):
        separate_partials(np.zeros(2 * RATE), RATE, entries_s)


def test_notes_from_different_directions_come_apart_even_in_unison():
    truth = notes((200, 0), (200, 0.7)) * np.array([[[1], [0.3]], [[-0.3], [1]]])
    assert scores_db(truth, RATE, [0.7]).min() > 20


def test_refuses_a_whole_song_before_working_on_it():
    with pytest.raises(DrumsepError, match="shorter part"):
        separate_partials(np.zeros(44100 * 120, np.float32), 44100, [1])


@pytest.mark.parametrize(("rate", "mono"), [(8600, True), (44100, False)])
def test_recorded_c3_from_c4(shared, rate, mono):
    high, low = (
        resample(soundfile.read(shared / f"piano/{name}vL.flac")[0].T, 44100, rate) for name in ("C4", "C3")
    )
    truth = np.stack([high, np.pad(low, [(0, 0), (round(0.68 * rate), 0)])[:, : high.shape[1]]])
    truth = truth.mean(axis=1, keepdims=True) if mono else truth
    assert (scores_db(truth, rate, [0.68]) > scores_db(truth, rate, [0.68], method="is-nmf") + 3).all()
