import numpy as np
import pytest

from drumsep.errors import DrumsepError
from drumsep.factor.complex_nmf import complex_nmf
from drumsep.factor.nmf import nmf
from drumsep.lab import PHASE_METHODS
from drumsep.lab.components import decompose
from drumsep.lab.phase import PhaseSettings, benchmark, recover
from drumsep.metrics import sdr
from drumsep.tf import consistency
from drumsep.tf.consistency import griffin_lim, inconsistency, le_roux, project, with_phase
from drumsep.tf.stft import Stft

STFT, LENGTH, RATE = Stft(16, 4, "hann"), 200, 4000
QUICK = PhaseSettings(sweeps=40, iterations=8)


@pytest.fixture(scope="module")
def damped():
    """The STFTs of two damped sinusoids."""
    time = np.arange(LENGTH)
    return STFT.forward(
        np.stack([np.exp(-0.01 * time) * np.cos(0.9 * time), np.exp(-0.02 * time) * np.cos(1.3 * time + 1)])
    )


@pytest.fixture(scope="module")
def tones():
    """Two stereo sources, alone and then together."""
    time_s = np.arange(RATE // 3) / RATE
    low, high = (
        np.hanning(len(time_s)) * sum(np.sin(2 * np.pi * hz * j * time_s) / j for j in (1, 2))
        for hz in (200, 630)
    )
    mono = np.array([np.hstack([low, 0 * low, low]), np.hstack([0 * high, high, high])])
    return mono[:, None] * np.array([[0.4, 0.2], [0.1, 0.3]])[..., None]


@pytest.mark.parametrize(("refine", "share"), [(griffin_lim, 0.002), (le_roux, 0.025)])
def test_every_iteration_lowers_the_inconsistency_and_keeps_the_magnitudes(damped, refine, share):
    current = with_phase(np.abs(damped[0]), damped.sum(axis=0))
    history = [inconsistency(STFT, current, LENGTH)]
    for _ in range(30):
        current = refine(STFT, current, LENGTH, iterations=1)
        history.append(inconsistency(STFT, current, LENGTH))
    assert np.all(np.diff(history) < 0)
    assert history[-1] < share * history[0]
    np.testing.assert_allclose(np.abs(current), np.abs(damped[0]), atol=1e-12)


@pytest.mark.parametrize("stft", [STFT, Stft(16, 8)])
def test_griffin_lim_in_blocks_equals_the_plain_iteration(stft, monkeypatch):
    rng = np.random.default_rng(0)
    start = expected = stft.forward(rng.standard_normal((2, 1001))) * rng.random((stft.frames(1001), 9))
    for _ in range(4):
        expected = np.abs(start) * np.exp(1j * np.angle(project(stft, expected, 1001)))
    monkeypatch.setattr(consistency, "_BLOCK_BINS", 100)
    np.testing.assert_allclose(griffin_lim(stft, start, 1001, iterations=4), expected, atol=1e-12)


def test_a_signals_own_stft_is_consistent(damped):
    assert inconsistency(STFT, damped, LENGTH) < 1e-25
    with pytest.raises(ValueError, match="shape"):
        griffin_lim(STFT, damped, LENGTH + 50)


@pytest.mark.parametrize("weight", [0, 1])
@pytest.mark.parametrize("fixed", [False, True])
def test_the_complex_nmf_objective_falls(damped, weight, fixed):
    mixture = damped.sum(axis=0)
    start = nmf(np.abs(mixture), 2, power=1, sweeps=30)
    fit = complex_nmf(
        STFT, mixture, LENGTH, start, consistency=weight, sparsity=1e-3, normalise=False, fixed=fixed
    )
    assert np.all(np.diff(fit.magnitudes.loss) <= 1e-12)
    assert fixed or fit.magnitudes.loss[-1] < 0.9 * fit.magnitudes.loss[0]
    np.testing.assert_allclose(np.abs(fit.components).sum(axis=0), fit.magnitudes.model)


def test_every_method_separates_distinct_tones_blind_and_oracle(tones):
    scores = benchmark(tones[:, :1], RATE, QUICK)
    assert [(score.method, score.oracle) for score in scores] == [
        (m, o) for o in (False, True) for m in PHASE_METHODS
    ]
    assert min(score.sdr for score in scores) > 15


@pytest.mark.parametrize("method", PHASE_METHODS)
def test_stereo_keeps_its_panning_at_any_level(tones, method):
    found = recover(1e-5 * tones.sum(axis=0), RATE, 2, method, QUICK)
    assert found.dtype == np.float32
    assert sdr(tones, 1e5 * found) > 15


@pytest.mark.parametrize("method", PHASE_METHODS)
@pytest.mark.parametrize("mixture", [np.zeros((1, 500)), np.ones((2, 1))])
def test_silent_and_tiny_mixtures(method, mixture):
    found = recover(mixture, RATE, 2, method, PhaseSettings(rank=2, sweeps=3, iterations=2))
    assert found.shape == (2, *mixture.shape)
    assert np.abs(found).max() <= 3 * mixture.max() + 1e-6


def test_a_run_that_would_not_fit_in_memory_is_refused():
    with pytest.raises(DrumsepError, match="--start and --stop"):
        recover(np.zeros((2, 200_000)), RATE, 16, "cnmf", PhaseSettings(rank=64))


@pytest.mark.parametrize("options", [{}, {"method": "sage"}, {"alpha": 1.2}])
def test_components_are_the_sources_and_sum_to_the_mixture(tones, options):
    mixture = tones.sum(axis=0)
    signals = decompose(mixture, RATE, 2, window_s=0.01, **options).signals
    np.testing.assert_allclose(signals.sum(axis=0), mixture, atol=1e-5)
    assert sdr(tones, signals) > 12
