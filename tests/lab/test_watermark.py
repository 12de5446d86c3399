import struct
from pathlib import Path
from zlib import crc32

import numpy as np
import pytest
import soundfile

from drumsep.demo import make_song
from drumsep.errors import DrumsepError
from drumsep.factor.nmf import nmf
from drumsep.lab.spectra import filter_sources
from drumsep.lab.watermark import NoWatermark, embed, embed_bits, extract, read_bits, read_models
from drumsep.metrics import sdr
from drumsep.tf.stft import power

RATE = 8000
STORED = Path(__file__).with_name("watermark-v1.flac")
"""`embed(stored_stems(), RATE, rank=2).pcm` in version 1. Never regenerate it: add a file a version."""


def stored_stems():
    time_s = np.arange(2 * RATE) / RATE
    low = np.sin(2 * np.pi * 220 * time_s) * np.sin(np.pi * time_s) ** 2
    high = np.sin(2 * np.pi * 1500 * time_s) * np.exp(-8 * (time_s % 0.5))
    return {"low": np.outer([0.04, 0.02], low), "höhe": np.outer([0.01, 0.03], high)}


@pytest.fixture(scope="module")
def stems():
    song = make_song(2, sample_rate=RATE)
    return {"drums": song.drums, "band": song.background}


@pytest.fixture(scope="module")
def marked(stems):
    return embed(stems, RATE)


def test_the_stored_version_1_file_opens():
    found = extract(soundfile.read(STORED, dtype="int16")[0].T)
    assert list(found) == ["low", "höhe"]
    assert min(sdr(stem, found[name]) for name, stem in stored_stems().items()) > 30


@pytest.mark.parametrize(("level", "added_dbfs"), [(3000, -83), (0, -81)])
def test_bits_survive_rounding_and_add_little(level, added_dbfs):
    rng = np.random.default_rng(0)
    mixture, bits = np.rint(level * rng.standard_normal((1, 102_272))), rng.integers(0, 2, 102_208)
    pcm = embed_bits(mixture, bits)
    np.testing.assert_array_equal(read_bits(pcm, len(bits)), bits)
    assert 20 * np.log10(np.std(pcm - mixture) / 32768) == pytest.approx(added_dbfs, abs=0.5)


@pytest.mark.parametrize("pattern", [[0], [1], [0, 1]])
def test_runs_of_equal_bits_in_silence_survive_as_soft_noise(pattern):
    bits = np.resize(pattern, 50_000)
    pcm = embed_bits(np.zeros((2, 30_000)), bits)
    np.testing.assert_array_equal(read_bits(pcm, len(bits)), bits)
    assert np.abs(pcm).max() < 20


def test_quantising_the_models_costs_under_half_a_decibel(stems, marked):
    found, stft = extract(marked.pcm), read_models(marked.pcm).stft
    np.testing.assert_allclose(sum(found.values()), marked.pcm / 32768, atol=1e-5)
    truths = np.stack([stem[:1] for stem in stems.values()])
    models = [nmf(power(stft.forward(truth[0])), marked.rank, sweeps=60, exponent=1) for truth in truths]
    exact = filter_sources(stft, stft.forward(truths.sum(axis=0)), truths.shape[-1], models, 1)
    for truth, best, ours in zip(truths, exact, found.values(), strict=True):
        assert sdr(truth, ours[:1]) > max(sdr(truth, best) - 0.5, 4)


@pytest.mark.parametrize(
    "change",
    [
        lambda x: 0.99 * x,
        lambda x: x[:, 1:],
        lambda x: x[:, :-1],
        lambda x: x[:, :3000],
        lambda x: x[:, :10],
        lambda x: x[::-1],
        lambda x: x.mean(axis=0),
        lambda x: np.where(np.arange(x.shape[1]) == 2000, 0.5, x),
    ],
)
def test_a_changed_file_has_no_mark(marked, change):
    with pytest.raises(NoWatermark):
        extract(change(marked.pcm / 32768))


def forged(version, body):
    payload = struct.pack("<4sHI", b"DSWM", version, len(body)) + body
    bits = np.unpackbits(np.frombuffer(payload + struct.pack("<I", crc32(payload)), np.uint8))
    return embed_bits(np.zeros((1, 4000)), bits)


def test_a_later_version_asks_for_an_update():
    with pytest.raises(DrumsepError, match=r"version 2.*Update"):
        extract(forged(2, b"anything"))


@pytest.mark.parametrize(
    "sizes",
    [(4000, 2**31, 2**30, 1, 2, 9), (2**60, 8, 4, 1, 2, 1), (4000, 0, 0, 1, 1, 1), (4000, 8, 4, 0, 0, 0)],
)
def test_senseless_dimensions_are_refused(sizes):
    with pytest.raises(NoWatermark):
        extract(forged(1, struct.pack("<QIIBBB", *sizes) + b"\1a\1b" + bytes(50)))


def test_a_loud_mix_is_turned_down_and_a_silent_stem_stays_silent():
    loud = {name: 50 * stem for name, stem in stored_stems().items()}
    marked = embed(loud | {"rest": 0 * loud["low"]}, RATE, rank=2, sweeps=20)
    found = extract(marked.pcm)
    assert sdr(loud["low"] * 10 ** (marked.gain_db / 20), found["low"]) > 30
    assert np.abs(found["rest"]).max() < 1e-4


def test_a_payload_beyond_the_capacity_is_refused():
    with pytest.raises(DrumsepError, match="can carry only"):
        embed(stored_stems(), RATE, rank=40)
