"""Separating sources with HR-NMF, by how much is known of them beforehand.

Each function takes one channel's coefficients (frames, bins) and returns the sources' (sources, frames,
bins). They sum to the mixture but for the white noise that the model sets aside.
"""

from collections.abc import Sequence

import numpy as np

from drumsep.factor.hrnmf.estimate import fit
from drumsep.factor.hrnmf.model import Model, Observation, Orders, stack_sources
from drumsep.factor.hrnmf.start import warm_start
from drumsep.factor.nmf import Nmf
from drumsep.tf.wiener import wiener_masks

_NOISE = 1e-6


def separate_blind(
    coefficients: np.ndarray, starts: Sequence[Nmf], *, poles: int = 1, iterations: int = 20
) -> np.ndarray:
    """Estimate everything from the mixture, starting from an IS-NMF of each source's variance."""
    masks = wiener_masks([start.model for start in starts], alpha=1)
    sources = [
        _learn(mask * coefficients, poles, start.rank, 0) for mask, start in zip(masks, starts, strict=True)
    ]
    return fit(Observation(coefficients[None]), stack_sources(sources), iterations=iterations).images[:, 0]


def separate_oracle(
    coefficients: np.ndarray, isolated: np.ndarray, *, rank: int = 1, poles: int = 1, iterations: int = 20
) -> np.ndarray:
    """Learn every parameter from the `isolated` sources, and infer only their values from the mixture."""
    model = stack_sources([_learn(source, poles, rank, iterations) for source in isolated])
    return fit(Observation(coefficients[None]), model, iterations=0).images[:, 0]


def _learn(coefficients: np.ndarray, poles: int, rank: int, iterations: int) -> Model:
    data = Observation(coefficients[None])
    start = warm_start(data, Orders(poles), rank=rank, noise=_NOISE)
    return fit(data, start, iterations=iterations).model if iterations else start
