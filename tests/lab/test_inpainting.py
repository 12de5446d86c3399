import numpy as np
import pytest
import soundfile

from drumsep.audio import ArrayAudio
from drumsep.errors import DrumsepError
from drumsep.lab.gaps import Gap, find_dropouts, merge_gaps
from drumsep.lab.inpainting import InpaintSettings, inpaint
from drumsep.metrics import sdr

RATE = 8000


def chord(length=12000, channels=2):
    rng, time_s = np.random.default_rng(0), np.arange(length) / RATE
    tones = sum(np.cos(2 * np.pi * (hz * time_s + rng.random((channels, 1)))) for hz in (220, 277, 331, 1320))
    return (0.2 * tones * np.exp(-time_s) + 1e-4 * rng.standard_normal(tones.shape)).astype(np.float32)


def damaged(samples, gaps, value=np.nan):
    samples = samples.copy()
    for gap in gaps:
        samples[gap.channels or slice(None), gap.start : gap.stop] = value
    return samples


def repair(samples, gaps, rate=RATE, **settings):
    audio = ArrayAudio(damaged(samples, gaps), rate)
    return inpaint(audio, gaps, InpaintSettings(**settings)).read(0, audio.length)


@pytest.mark.parametrize(
    "gaps",
    [
        [Gap(5000, 5800)],
        [Gap(5000, 5001)],
        [Gap(0, 800)],
        [Gap(11200, 12000)],
        [Gap(5000, 5400), Gap(5410, 5800), Gap(7000, 7100)],
        [Gap(5000, 5600, (0,)), Gap(5300, 5900, (1,))],
    ],
    ids=["middle", "one sample", "start", "end", "neighbours", "staggered"],
)
def test_fills_gaps_and_touches_nothing_else(gaps):
    truth = chord()
    repaired, missing = repair(truth, gaps), np.isnan(damaged(truth, gaps))
    assert repaired.dtype == np.float32
    assert np.array_equal(repaired[~missing], truth[~missing])
    assert sdr(truth[missing], repaired[missing]) > (25 if gaps[0].start else 15)


def test_the_published_stereo_model_fills_a_gap():
    truth = chord()
    settings = {"bank": "mdct", "window_s": 0.008, "poles": 4, "lags": 3, "spread": 1, "iterations": 10}
    repaired = repair(truth, [Gap(5000, 5400)], joint=True, noise=1e-2, **settings)
    assert sdr(truth[:, 5000:5400], repaired[:, 5000:5400]) > 15


def test_an_intact_channel_restores_what_cannot_be_predicted():
    noise = 0.1 * np.random.default_rng(0).standard_normal(12000)
    truth = np.stack([noise, -0.5 * noise]).astype(np.float32)
    assert sdr(truth[1, 5000:5800], repair(truth, [Gap(5000, 5800, (1,))])[1, 5000:5800]) > 40


def test_an_unpredictable_sound_is_joined_without_a_click():
    rumble = np.convolve(np.random.default_rng(0).standard_normal(12000), np.hanning(60), "same") / 50
    repaired = repair(rumble[None].astype(np.float32), [Gap(5000, 5800)])
    assert np.abs(np.diff(repaired[0, 4990:5810])).max() < np.abs(np.diff(rumble)).max()


def test_a_swell_into_the_end_does_not_explode():
    truth = chord(channels=1) * np.exp(8 * np.arange(12000) / RATE - 7, dtype=np.float32)
    repaired = repair(truth, [Gap(8000, 12000)])
    assert np.abs(repaired[:, 9000:]).max() < np.abs(truth[:, :8000]).max()


@pytest.mark.parametrize("scale", [0, 1e-12, 3e4])
def test_level_does_not_matter(scale):
    gaps = [Gap(5000, 5200)]
    expected = scale * repair(chord(), gaps)
    np.testing.assert_allclose(repair(scale * chord(), gaps), expected, atol=1e-3 * scale)


def test_a_very_short_recording():
    truth = chord(400)
    assert sdr(truth[:, 190:200], repair(truth, [Gap(190, 200)])[:, 190:200]) > 6


@pytest.mark.parametrize(
    ("gaps", "message"),
    [
        ([Gap(10, 10)], "holds no samples"),
        ([Gap(19000, 21000)], "lasts 2.500 s"),
        ([Gap(0, 9000), Gap(9000, 17000)], "limit of 2 s"),
        ([Gap(5, 9, (2,))], "it has 2"),
        ([Gap(start, start + 5) for start in range(0, 20000, 20)], "intact audio"),
    ],
)
def test_refuses(gaps, message):
    with pytest.raises(DrumsepError, match=message):
        inpaint(ArrayAudio(chord(20000), RATE), gaps)


def test_merging_keeps_channels_apart():
    gaps = [Gap(5, 9), Gap(9, 12, (1,)), Gap(20, 30), Gap(22, 25)]
    assert merge_gaps(gaps, 2) == [Gap(5, 9, (0,)), Gap(5, 12, (1,)), Gap(20, 30, (0, 1))]


def test_finds_dropouts_but_not_rests_or_quiet_passages():
    samples = np.tile(chord(4000), 140)
    dropouts = [Gap(900, 910, (1,)), Gap(2**18 - 50, 2**18 + 50, (0, 1)), Gap(2**19, 2**19 + 80, (0, 1))]
    rests = [Gap(0, 100), Gap(20000, 40000), Gap(50000, 50003), Gap(61000, 62000), Gap(559000, 560000)]
    samples[:, 60000:61000] *= 1e-4
    samples[0, 2**19 - 100 : 2**19] *= 1e-4  # The other channel shows that this one drops out too.
    assert find_dropouts(ArrayAudio(damaged(samples, dropouts + rests, 0), RATE)) == dropouts


@pytest.mark.parametrize(("note", "start_s"), [("C3", 0.5), ("C4", 1.0)])
def test_a_recorded_piano(shared, note, start_s):
    samples, rate = soundfile.read(shared / f"piano/{note}vL.flac", dtype="float32")
    gap = slice(round(start_s * rate), round((start_s + 0.1) * rate))
    assert sdr(samples.T[:, gap], repair(samples.T, [Gap(gap.start, gap.stop)], rate)[:, gap]) > 20


def test_a_kick_just_after_a_gap_leaves_no_thump_in_it(shared):
    stems = [
        soundfile.read(shared / f"songs/grunge/{stem}.flac", 132300)[0] for stem in ("drums", "background")
    ]
    mix, gap = sum(stems)[None], slice(66150, 66370)
    assert sdr(mix[:, gap], repair(mix, [Gap(gap.start, gap.stop)], 44100)[:, gap]) > 0
