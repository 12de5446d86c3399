"""The M-step, which all three estimators share."""

from dataclasses import replace

import numpy as np

from drumsep.factor.hrnmf.model import Frozen, Model, Observation, Orders
from drumsep.factor.hrnmf.posterior import Posterior, gather, mixing_taps, predictor_taps, weighted_gram
from drumsep.factor.solvers import multiplicative_step
from drumsep.factor.tweedie import gradient_parts

STEP_EXPONENT = 0.5
"""η, for which a multiplicative step cannot raise the Itakura-Saito divergence."""

_DAMPING = 1e-12


def maximise(data: Observation, model: Model, posterior: Posterior, frozen: Frozen) -> Model:
    """Raise E[ln p(y, z)] by updating a, b, σ², W and H in turn."""
    model = update_filters(data, model, posterior, frozen)
    if not frozen.noise:
        model = replace(model, noise=max(posterior.squared_error(data, model) / data.count, model.floor))
    target = posterior.innovation_power(model)
    for step in (step_templates, step_activations):
        negative, positive = gradient_parts(target, model.variances, 2)
        assert positive is not None
        model = step(model, negative, positive, frozen)
    return model


def step_templates(model: Model, rising: np.ndarray, falling: np.ndarray, frozen: Frozen) -> Model:
    """W ← W·(Hᵀp ÷ Hᵀq)^η, where p − q is the gradient in v of what is being maximised."""
    other = model.activations.swapaxes(1, 2)
    templates = multiplicative_step(model.templates, other @ rising, other @ falling, STEP_EXPONENT)
    templates[list(frozen.templates)] = model.templates[list(frozen.templates)]
    return replace(model, templates=templates)


def step_activations(model: Model, rising: np.ndarray, falling: np.ndarray, frozen: Frozen) -> Model:
    """H ← H·(pWᵀ ÷ qWᵀ)^η."""
    other = model.templates.swapaxes(1, 2)
    activations = multiplicative_step(model.activations, rising @ other, falling @ other, STEP_EXPONENT)
    activations[list(frozen.activations)] = model.activations[list(frozen.activations)]
    return replace(model, activations=activations)


def update_filters(data: Observation, model: Model, posterior: Posterior, frozen: Frozen) -> Model:
    """Solve the normal equations of a, per source and band, and of b, per channel and band."""
    free = [source for source in range(model.sources) if source not in frozen.filters]
    orders, predictors = model.orders, model.predictors.copy()
    for source in free if orders.poles else []:
        taps, weights = predictor_taps(source, orders.poles), 1 / model.variances[source]
        moments = weighted_gram(gather(posterior.means, taps), weights)
        moments += posterior.summed_covariance(taps, weights)
        predictors[source] = best_predictor(moments, predictors[source])
    model = replace(model, predictors=predictors)
    # One gain in one channel would only trade scale with W.
    if not free or (len(model.mixing) == 1 and orders == Orders(orders.poles)):
        return model
    return replace(model, mixing=_best_mixing(data, model, posterior, free))


def best_predictor(moments: np.ndarray, predictor: np.ndarray) -> np.ndarray:
    """The a (poles + 1, bins) with a(0) = 1 that minimises aᴴRa, for R (bins, poles + 1, poles + 1)."""
    result = predictor.copy()
    result[1:] -= _solve(moments[:, 1:, 1:], moments[:, 1:] @ predictor.T[..., None])
    return result


def _best_mixing(data: Observation, model: Model, posterior: Posterior, sources: list[int]) -> np.ndarray:
    taps = mixing_taps(model)
    free = [index for index, tap in enumerate(taps) if tap[0] in sources]
    vectors = gather(posterior.means, taps)
    mixing = model.mixing.reshape(len(model.mixing), len(taps), -1).copy()
    for channel, (values, mask) in enumerate(zip(data.values, data.mask, strict=True)):
        if channel == 0 or not np.array_equal(mask, data.mask[channel - 1]):
            moments = weighted_gram(vectors, mask) + posterior.summed_covariance(taps, mask)
        correlation = (vectors @ values.T.conj()[..., None]).conj()
        gradient = moments @ mixing[channel].T[..., None] - correlation
        mixing[channel, free] -= _solve(moments[:, free][..., free], gradient[:, free])
    return mixing.reshape(model.mixing.shape)


def _solve(matrices: np.ndarray, gradients: np.ndarray) -> np.ndarray:
    """Newton steps (unknowns, bins), damped so that what the data says nothing of keeps its value."""
    diagonal = np.einsum("fii->fi", matrices).real
    damping = np.where(diagonal > 0, _DAMPING * diagonal, 1.0)
    return np.linalg.solve(matrices + damping[..., None] * np.eye(diagonal.shape[1]), gradients)[..., 0].T
