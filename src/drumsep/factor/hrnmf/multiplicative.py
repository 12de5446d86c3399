"""Multiplicative ascent of the log-likelihood itself, after Badeau and Ozerov (2013)."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from drumsep.factor.hrnmf.kalman import Smoothed, smooth
from drumsep.factor.hrnmf.model import Frozen, Model, Observation
from drumsep.factor.hrnmf.mstep import (
    STEP_EXPONENT,
    maximise,
    step_activations,
    step_templates,
    update_filters,
)
from drumsep.factor.solvers import multiplicative_step
from drumsep.tf.stft import power


def ascend(data: Observation, model: Model, posterior: Smoothed, frozen: Frozen) -> tuple[Model, Smoothed]:
    """Step W, H, σ² and the filters, smoothing after each.

    An EM step replaces any that lowers ℓ. Where σ² has collapsed, rounding can defeat that too, and then
    the model stays as it is.
    """
    steps: list[tuple[bool, Callable[[Model, Smoothed], Model]]] = [
        (_all(frozen.templates, model), lambda m, p: step_templates(m, p.rising, p.falling, frozen)),
        (_all(frozen.activations, model), lambda m, p: step_activations(m, p.rising, p.falling, frozen)),
        (frozen.noise, lambda m, p: _step_noise(data, m, p)),
        (_all(frozen.filters, model), lambda m, p: update_filters(data, m, p, frozen)),
    ]
    for skipped, step in steps:
        if skipped:
            continue
        candidate = step(model, posterior)
        smoothed = smooth(data, candidate)
        if not smoothed.log_likelihood >= posterior.log_likelihood:
            candidate = maximise(data, model, posterior, frozen)
            smoothed = smooth(data, candidate)
        if smoothed.log_likelihood >= posterior.log_likelihood:
            model, posterior = candidate, smoothed
    return model, posterior


def _all(sources: tuple[int, ...], model: Model) -> bool:
    return set(sources) >= set(range(model.sources))


def _step_noise(data: Observation, model: Model, posterior: Smoothed) -> Model:
    """σ² ← σ²·[‖ε‖² ÷ (n·σ² − Σ δ·Var(Bz))]^η."""
    rising = power(model.residual(data, posterior.means)).sum()
    falling = data.count * model.noise - posterior.output_variance(data, model)
    if falling <= 0:  # Lost to cancellation.
        return model
    noise = multiplicative_step(np.float64(model.noise), rising, falling, STEP_EXPONENT)
    return replace(model, noise=max(float(noise), model.floor))
