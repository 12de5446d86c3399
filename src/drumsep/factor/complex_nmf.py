"""Complex NMF (Kameoka et al., 2009), with an optional penalty on inconsistency (Le Roux et al., 2009)."""

from dataclasses import dataclass

import numpy as np

from drumsep.factor.nmf import Nmf
from drumsep.tf.consistency import project, two_sided_energy, two_sided_weights, with_phase
from drumsep.tf.stft import Stft

SHAPE = 1.2
"""ρ, of the generalised Gaussian prior on the activations."""
_FLOOR = 1e-7
"""Of a factor's peak. It keeps every share β positive."""


@dataclass(frozen=True, eq=False)
class ComplexNmf:
    components: np.ndarray
    """X_k, as (components, ..., frames, bins)."""
    magnitudes: Nmf
    """Its `loss` is the objective before each iteration, for a mixture scaled to unit energy."""


def complex_nmf(
    stft: Stft,
    mixture: np.ndarray,
    length: int,
    start: Nmf,
    *,
    iterations: int = 30,
    consistency: float = 0.0,
    sparsity: float | None = None,
    fixed: bool = False,
    normalise: bool = True,
) -> ComplexNmf:
    """Minimise ‖y − ΣX_k‖² + 2λ·Σh^ρ + χ·Σ‖X_k − 𝒫X_k‖², where X_k = h_k·w_k·exp(iθ_k).

    `mixture` is the STFT y, (..., frames, bins), of `length` samples, and gives the starting phases.
    `start` models |y|, with any leading axes stacked along its frames. χ is `consistency`. λ is
    `sparsity`, for y scaled to unit energy so that loudness does not matter; by default 10⁻⁵/K^(1−ρ/2).
    With `fixed`, only the phases are fitted. `normalise` keeps the templates at unit sum, without which
    the penalty can be evaded, and with which the objective may rise.

        β_k = h_k·w_k / Σ h·w        Z_k = X_k/β_k + y − ΣX + χ·𝒫X_k        θ_k = arg Z_k
        w = Σ_t h·|Z| ÷ Σ_t h²(1/β + χ)        h = Σ_f w·|Z| ÷ [Σ_f w²(1/β + χ) + λρ·h^(ρ−2)]
    """
    scale = np.sqrt(two_sided_energy(stft, mixture)).item() or 1.0
    target = mixture.reshape(-1, stft.bins) / scale
    real, weights = target.real.dtype, two_sided_weights(stft)
    sparsity = 1e-5 / start.rank ** (1 - SHAPE / 2) if sparsity is None else sparsity
    factors = _floored(Nmf(start.activations.astype(real) / scale, start.templates.astype(real)))
    phases = np.repeat(with_phase(1.0, target)[None], start.rank, axis=0)
    loss = []
    for _ in range(iterations):
        model, residual = factors.model, target.copy()
        for index, phase in enumerate(phases):
            residual -= factors.select([index]).model * phase
        objective = two_sided_energy(stft, residual) + 2 * sparsity * np.sum(factors.activations**SHAPE)
        for activation, template, phase in zip(factors.activations.T, factors.templates, phases, strict=True):
            magnitude = np.outer(activation, template)
            pull = model * phase + residual
            if consistency:
                component = magnitude * phase
                projected = project(stft, component.reshape(mixture.shape), length).reshape(target.shape)
                objective += consistency * two_sided_energy(stft, component - projected)
                pull += consistency * projected
            phase[:] = with_phase(1.0, pull)
            if not fixed:
                size, stiffness = np.abs(pull), model / magnitude + consistency
                template[:] = activation @ size / (activation**2 @ stiffness)
                penalty = sparsity * SHAPE * activation ** (SHAPE - 2)
                activation[:] = size @ (weights * template) / (stiffness @ (weights * template**2) + penalty)
        loss.append(objective)
        factors = _floored(factors.normalised() if normalise else factors)
    factors = Nmf(factors.activations * scale, factors.templates, np.array(loss))
    for index, phase in enumerate(phases):
        phase *= factors.select([index]).model
    return ComplexNmf(phases.reshape(start.rank, *mixture.shape), factors)


def _floored(factors: Nmf) -> Nmf:
    activations, templates = (
        np.maximum(factor, _FLOOR * max(float(factor.max()), _FLOOR))
        for factor in (factors.activations, factors.templates)
    )
    return Nmf(activations, templates)
