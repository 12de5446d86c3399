"""HR-NMF's inference against dense algebra, and the ascent of its three estimators."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from drumsep.factor.hrnmf import (
    Frozen,
    Model,
    Observation,
    Orders,
    fit,
    free_energy,
    maximise,
    mean_field,
    multiplicative,
    smooth,
    stabilise,
    warm_start,
)

M, S, K, F, T = 2, 2, 2, 3, 16
every_kind = pytest.mark.parametrize(("dtype", "spread"), list(product([float, complex], [0, 1])))


def random_model(rng, dtype, orders, channels=M, bins=F):
    def normal(*shape):
        return rng.standard_normal(shape) + (1j * rng.standard_normal(shape) if dtype is complex else 0)

    predictors = 0.25 * normal(S, orders.poles + 1, bins)
    predictors[:, 0] = 1
    mixing = 0.4 * normal(channels, S, 2 * orders.spread + 1, orders.lags + 1, bins)
    return Model(predictors, mixing, rng.uniform(0.2, 1, (S, T, K)), rng.uniform(0.2, 1, (S, K, bins)), 0.5)


def problem(dtype, spread, seed=0):
    """Data from one model with a fifth missing, and an unrelated model."""
    rng, orders = np.random.default_rng(seed), Orders(2, 1, spread)
    values = random_model(rng, dtype, orders).draw(rng)
    mask = rng.random(values.shape) > 0.2
    return Observation(np.where(mask, values, np.nan), mask), random_model(rng, dtype, orders)


class Dense:
    """The model written out as matrices, straight from its definition."""

    def __init__(self, data, model):
        a = np.zeros((S, T, F, S, T, F), data.values.dtype)
        b = np.zeros((M, T, F, S, T, F), data.values.dtype)
        spread = model.orders.spread
        for s, t, f in product(range(S), range(T), range(F)):
            for lag in range(min(t, 2) + 1):
                a[s, t, f, s, t - lag, f] = model.predictors[s, lag, f]
            for shift, lag in product(range(-spread, spread + 1), range(min(t, 1) + 1)):
                if 0 <= f - shift < F:
                    b[:, t, f, s, t - lag, f - shift] = model.mixing[:, s, shift + spread, lag, f]
        seen = data.mask.ravel()
        a, b, y = a.reshape(S * T * F, -1), b.reshape(M * T * F, -1)[seen], data.values.ravel()[seen]
        v, kappa = model.variances.ravel(), data.kappa
        self.precision = a.conj().T @ (a / v[:, None]) + b.conj().T @ b / model.noise
        self.covariance = np.linalg.inv(self.precision)
        self.means = self.covariance @ b.conj().T @ y / model.noise
        transfer = b @ np.linalg.inv(a)
        marginal = (transfer * v) @ transfer.conj().T + model.noise * np.eye(len(y))
        quadratic = np.vdot(y, np.linalg.solve(marginal, y)).real
        self.log_likelihood = -kappa * (np.linalg.slogdet(np.pi * marginal / kappa)[1] + quadratic)
        self.rising = np.abs(a @ self.means) ** 2 / v**2
        self.falling = (v - np.diag(a @ self.covariance @ a.conj().T).real) / v**2


def assert_close(actual, expected, tolerance=1e-12):
    assert np.abs(np.ravel(actual) - expected).max() < tolerance


@every_kind
def test_smoother_matches_dense_algebra(dtype, spread):
    data, model = problem(dtype, spread)
    dense, smoothed = Dense(data, model), smooth(data, model)
    assert_close(smoothed.log_likelihood, dense.log_likelihood)
    assert_close(smoothed.means, dense.means)
    assert_close(smoothed.variances, np.diag(dense.covariance).real)
    assert_close(smoothed.rising, dense.rising)
    assert_close(smoothed.falling, dense.falling)


@every_kind
def test_mean_field_matches_dense_algebra(dtype, spread):
    data, model = problem(dtype, spread)
    dense = Dense(data, model)
    field = mean_field(data, model, mean_field(data, model).means, steps=100)
    diagonal = np.diag(dense.precision).real
    assert_close(field.means, dense.means)
    assert_close(field.variances, 1 / diagonal)
    divergence = data.kappa * (np.log(diagonal).sum() - np.linalg.slogdet(dense.precision)[1])
    assert_close(free_energy(data, model, field), dense.log_likelihood - divergence)


@every_kind
@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("estimator", ["em", "multiplicative"])
def test_exact_estimators_always_raise_the_likelihood(dtype, spread, seed, estimator, monkeypatch):
    monkeypatch.delattr(multiplicative, "maximise")  # The multiplicative steps must succeed unaided.
    data, model = problem(dtype, spread, seed)
    result = fit(data, model, estimator=estimator, iterations=30)
    assert np.diff(result.objective).min() > 0
    assert_close(result.images.sum(axis=0)[data.mask] + result.residual[data.mask], data.values[data.mask])


def test_an_em_step_replaces_a_harmful_multiplicative_one(monkeypatch):
    monkeypatch.setattr(multiplicative, "_step_noise", lambda data, model, _: replace(model, noise=1e6))
    assert np.diff(fit(*problem(complex, 0), estimator="multiplicative", iterations=3).objective).min() > 0


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("spread", "solver", "steps"),
    [(0, "sweep", 0), (1, "sweep", 0), (0, "banded", 0), (1, "banded", 3), (1, "banded", 40)],
)
def test_every_variational_step_raises_a_lower_bound(dtype, seed, spread, solver, steps):
    data, model = problem(dtype, spread, seed)
    means, energies = None, []
    for _ in range(30):
        field = mean_field(data, model, means, solver=solver, steps=steps)
        energies.append(free_energy(data, model, field))
        if means is None:
            assert energies[-1] <= smooth(data, model).log_likelihood
        model, means = maximise(data, model, field, Frozen()), field.means
        energies.append(free_energy(data, model, field))
        assert energies[-1] <= smooth(data, model).log_likelihood
    assert np.diff(energies).min() > 0


@pytest.mark.parametrize("infer", [smooth, mean_field])
def test_without_filters_it_is_wiener_filtering(infer):
    rng = np.random.default_rng(0)
    model = random_model(rng, complex, Orders(0), channels=1)
    model = replace(model, mixing=np.ones_like(model.mixing))
    data = Observation(model.draw(rng))
    means = infer(data, model).means
    if infer is mean_field:
        means = mean_field(data, model, means).means
    expected = model.variances * data.values / (model.variances.sum(axis=0) + model.noise)
    assert_close(means, expected.ravel(), 1e-15)


def likelihood_with_fixed_filters(seed, estimator, iterations):
    frozen = Frozen(filters=(0, 1))
    return fit(
        *problem(complex, 0, seed), estimator=estimator, iterations=iterations, frozen=frozen
    ).objective[-1]


def test_five_multiplicative_iterations_can_beat_twenty_of_em():
    """They are about level, at equal cost; which one leads depends on the draw."""
    assert likelihood_with_fixed_filters(0, "multiplicative", 5) > likelihood_with_fixed_filters(0, "em", 20)


@pytest.mark.parametrize("seed", range(4))
def test_multiplicative_iterations_go_further_than_em(seed):
    fast = likelihood_with_fixed_filters(seed, "multiplicative", 5)
    assert fast > likelihood_with_fixed_filters(seed, "em", 12)


@pytest.mark.parametrize("dtype", [float, complex])
def test_multiplicative_updates_survive_an_unbounded_likelihood(dtype):
    """With nearly as many taps as observations, this draw drives σ² to zero."""
    result = fit(*problem(dtype, 1, seed=0), estimator="multiplicative", iterations=35)
    assert result.model.noise < 1e-7
    assert np.diff(result.objective).min() >= 0


@pytest.mark.parametrize("estimator", ["variational", "em", "multiplicative"])
def test_frozen_parameters_stay(estimator):
    data, start = problem(complex, 0)
    frozen = Frozen(filters=(0,), templates=(0,), activations=(1,), noise=True)
    result = fit(data, start, estimator=estimator, iterations=3, frozen=frozen)
    model = result.model
    assert np.diff(result.objective).min() > 0
    assert model.noise == start.noise
    for source, same in enumerate([True, False]):
        assert np.array_equal(model.predictors[source], start.predictors[source]) == same
        assert np.array_equal(model.mixing[:, source], start.mixing[:, source]) == same
        assert np.array_equal(model.templates[source], start.templates[source]) == same
        assert np.array_equal(model.activations[source], start.activations[source]) != same


def test_an_unobserved_band_keeps_its_mixing_filter():
    data, start = problem(complex, 0)
    data = Observation(data.values, data.mask & (np.arange(F) != 1))
    assert np.array_equal(fit(data, start, iterations=2).model.mixing[..., 1], start.mixing[..., 1])


@pytest.mark.parametrize("dtype", [float, complex])
def test_stabilise_reflects_only_the_poles_outside(dtype):
    _, model = problem(dtype, 0)
    model.predictors[0, :, 0] = np.poly([2, 0.3])
    model.predictors[0, :, 1] = np.poly([0.9, -0.5])
    stable = stabilise(model).predictors
    assert stable.dtype == dtype
    assert_close(stable[0, :, 0], np.poly([0.5, 0.3]))
    assert_close(stable[0, :, 1], np.poly([0.9, -0.5]))


@pytest.mark.parametrize("estimator", ["variational", "em", "multiplicative"])
@pytest.mark.parametrize("shape", [(2, 12, 4), (1, 1, 1)])
@pytest.mark.parametrize("scale", [0, 1e-20, 1e20])
def test_silent_tiny_and_loud_data(estimator, shape, scale):
    data = Observation(scale * np.random.default_rng(0).standard_normal(shape))
    result = fit(data, warm_start(data, Orders(2, 1, 1)), estimator=estimator, iterations=3)
    assert np.isfinite(result.objective).all()
    assert np.abs(result.images).max() <= 10 * scale


@pytest.mark.parametrize("estimator", ["variational", "em", "multiplicative"])
def test_poles_from_a_few_frames_do_not_explode_in_a_long_gap(estimator):
    rng = np.random.default_rng(0)
    values = rng.standard_normal((1, 200, 40))
    data = Observation(values, (rng.random((200, 40)) > 0.5) & (np.arange(200) < 30)[:, None])
    result = fit(data, warm_start(data, Orders(2)), estimator=estimator, iterations=5)
    assert np.diff(result.objective).min() > 0
    assert np.abs(result.images).max() < 1e3


def test_a_gap_keeps_its_variance_when_components_take_turns():
    rng, early = np.random.default_rng(0), np.arange(200)[:, None] < 100
    values = rng.standard_normal((1, 200, 40)) * np.where(early == (np.arange(40) < 20), 1, 1e-3)
    data = Observation(values, np.abs(np.arange(200) - 100)[:, None] > 10)
    levels = warm_start(data, Orders(1), rank=2).variances[0].mean(axis=1)
    assert levels[90:111].min() > 0.3 * np.median(levels)


def test_refuses_what_it_cannot_fit():
    data, model = problem(complex, 0)
    with pytest.raises(ValueError, match="describes shape"):
        fit(Observation(data.values[:, :5]), model)
    with pytest.raises(ValueError, match="estimator must be"):
        fit(data, model, estimator="gibbs")
    with pytest.raises(ValueError, match="no coefficient"):
        Observation(data.values, np.zeros(F, bool))
    wide = Observation(np.ones((1, 4, 200)))
    with pytest.raises(ValueError, match="use the variational"):
        smooth(wide, warm_start(wide, Orders(2, 0, 1)))
