"""The moments of z that the M-step needs, whichever E-step found them.

A tap (s, φ, τ) stands for z_s(t − τ, f − φ); a list of them makes a vector u(t, f).
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import product

import numpy as np

from drumsep.factor.hrnmf.model import Model, Observation
from drumsep.tf.stft import power

Taps = list[tuple[int, int, int]]


def predictor_taps(source: int, poles: int) -> Taps:
    return [(source, 0, lag) for lag in range(poles + 1)]


def mixing_taps(model: Model) -> Taps:
    """In the order of `Model.mixing`'s middle axes."""
    return list(product(range(model.sources), model.orders.shifts, range(model.orders.lags + 1)))


def gather(array: np.ndarray, taps: Taps) -> np.ndarray:
    """u as (bins, taps, frames), from (sources, frames, bins)."""
    _, frames, bins = array.shape
    spread, memory = max(abs(tap[1]) for tap in taps), max(tap[2] for tap in taps)
    padded = np.zeros((len(array), bins + 2 * spread, memory + frames), array.dtype)
    padded[:, spread : spread + bins, memory:] = array.swapaxes(1, 2)
    return np.stack(
        [padded[source, spread - shift :, memory - lag :][:bins, :frames] for source, shift, lag in taps],
        axis=1,
    )


def weighted_gram(vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Σ_t weights·u*·uᵀ as (bins, taps, taps), from `gather`'s u and weights (frames, bins)."""
    weighted = vectors * np.ascontiguousarray(weights.T)[:, None]
    return np.conj(weighted, out=weighted) @ vectors.swapaxes(1, 2)


@dataclass(frozen=True)
class Posterior(ABC):
    """A Gaussian distribution of z."""

    means: np.ndarray
    """μ: (sources, frames, bins)."""

    @abstractmethod
    def summed_covariance(self, taps: Taps, weights: np.ndarray) -> np.ndarray:
        """Σ_t weights·Cov(u*, u*) as (bins, taps, taps), for weights (frames, bins)."""

    @abstractmethod
    def variance(self, taps: Taps, filters: np.ndarray) -> np.ndarray:
        """Var(cᵀu) as (frames, bins), for filters c (taps, bins)."""

    def innovation_power(self, model: Model) -> np.ndarray:
        """P = E|Az|², (sources, frames, bins)."""
        result = power(model.innovations(self.means))
        for source, predictor in enumerate(model.predictors):
            result[source] += self.variance(predictor_taps(source, model.orders.poles), predictor)
        return result

    def output_variance(self, data: Observation, model: Model) -> float:
        """Σ δ·Var(Bz)."""
        taps = mixing_taps(model)
        return sum(
            float(np.sum(mask * self.variance(taps, filters.reshape(len(taps), -1))))
            for mask, filters in zip(data.mask, model.mixing, strict=True)
        )

    def squared_error(self, data: Observation, model: Model) -> float:
        """Ξ = Σ δ·E|y − Bz|²."""
        return float(power(model.residual(data, self.means)).sum()) + self.output_variance(data, model)
