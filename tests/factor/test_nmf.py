import numpy as np
import pytest

from drumsep.factor.nmf import Nmf, nmf, sage
from drumsep.factor.tweedie import divergence
from drumsep.tf.wiener import wiener_masks

RNG = np.random.default_rng(0)
EXACT = RNG.uniform(0.1, 2, (20, 2)) ** 2 @ RNG.uniform(0.1, 2, (2, 12)) ** 2
NOISY = EXACT * RNG.exponential(size=EXACT.shape)
MASK = RNG.random(EXACT.shape) > 0.2
METHODS = {
    "multiplicative": lambda data, sweeps: nmf(data, 2, mask=MASK, sweeps=sweeps),
    "sage": lambda data, sweeps: sage(data, 2, sweeps=sweeps),
}


@pytest.mark.parametrize("method", METHODS)
def test_the_itakura_saito_divergence_never_rises(method):
    fit = METHODS[method](NOISY, 100)
    assert np.all(np.diff(fit.loss) <= 1e-12 * fit.loss[:-1])
    assert fit.loss[-1] == pytest.approx(divergence(NOISY, fit.model, 2, None if method == "sage" else MASK))
    np.testing.assert_allclose(fit.templates.sum(axis=1), 1)


@pytest.mark.parametrize("method", METHODS)
def test_an_exact_product_is_found(method):
    fit = METHODS[method](EXACT, 2000)
    assert fit.loss[-1] < 1e-10
    np.testing.assert_allclose(fit.model, EXACT, rtol=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_silence_gets_a_quiet_model(method):
    assert 0 < METHODS[method](0 * EXACT, 5).model.max() < 1e-15
    assert METHODS[method](EXACT * (np.arange(20) > 4)[:, None], 50).model[:5].max() < 1e-6


@pytest.mark.filterwarnings("ignore:Maximum number of iterations")
@pytest.mark.parametrize("power", [0, 1, 2])
def test_the_updates_are_scikit_learns(power):
    decomposition = pytest.importorskip("sklearn.decomposition")
    start = nmf(NOISY, 3, sweeps=0)
    left, right, _ = decomposition.non_negative_factorization(
        NOISY,
        start.activations.copy(),
        start.templates.copy(),
        3,
        init="custom",
        solver="mu",
        beta_loss=2 - power,
        tol=0,
        max_iter=10,
    )
    np.testing.assert_allclose(nmf(NOISY, start, power=power, sweeps=10).model, left @ right, rtol=1e-6)


def test_fixed_templates_are_not_rescaled():
    templates = np.full((1, 12), 3.0)
    fit = nmf(NOISY, Nmf(np.ones((20, 1)), templates), power=1, fixed="templates", sweeps=2)
    np.testing.assert_array_equal(fit.templates, templates)
    np.testing.assert_allclose(fit.activations[:, 0], NOISY.mean(axis=1) / 3)


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
def test_bad_data_is_refused_rather_than_floored(bad):
    with pytest.raises(ValueError, match="negative or non-finite"):
        nmf(np.where(MASK, NOISY, bad), 2)


@pytest.mark.parametrize("alpha", [1.2, 1.5])
def test_the_alpha_wiener_gain_is_the_mean_share_of_stable_sources(alpha):
    rng, index, shape = np.random.default_rng(1), alpha / 2, (2, 200_000)
    angle = rng.uniform(0, np.pi, shape)
    # Kanter's form of a positive stable variable.
    stable = np.sin(index * angle) / np.sin(angle) ** (1 / index)
    stable *= (np.sin((1 - index) * angle) / rng.exponential(size=shape)) ** (1 / index - 1)
    scales = np.array([[1.0], [3.0]]) ** (1 / alpha)
    sources = scales * np.sqrt(stable) * (rng.standard_normal(shape) + 1j * rng.standard_normal(shape))
    mixture, gains = sources.sum(axis=0), wiener_masks(list(scales), alpha)
    np.testing.assert_allclose(gains[0] * mixture + gains[1] * mixture, mixture)
    assert gains[0] == pytest.approx(0.25)
    # Shares of the quietest mixtures have heavy tails, so their mean settles too slowly to test.
    for part in np.split(np.argsort(np.abs(mixture)), 4)[1:]:
        assert np.mean((sources[0] / mixture).real[part]) == pytest.approx(0.25, abs=0.01)
