"""Scores of an estimate against the true signal, in decibels. Higher is better."""

import numpy as np

LIMIT_DB = 150.0
"""Scores are held within ± this, so that perfect and silent signals still give finite numbers."""


def decibels(wanted: float, unwanted: float) -> float:
    """10·log₁₀ of a ratio of energies. Where both are zero nothing is wrong, and the score is the limit."""
    if unwanted <= 0:
        return LIMIT_DB
    if wanted <= 0:
        return -LIMIT_DB
    return float(np.clip(10 * (np.log10(wanted) - np.log10(unwanted)), -LIMIT_DB, LIMIT_DB))


def sdr(truth: np.ndarray, estimate: np.ndarray) -> float:
    """‖s‖²/‖s − ŝ‖² over all channels together. The arrays may be real or complex."""
    _check_shapes(truth, estimate)
    error = truth - estimate
    return decibels(_inner(truth, truth), _inner(error, error))


def si_sdr(truth: np.ndarray, estimate: np.ndarray) -> float:
    """The SDR against the multiple of the truth that is nearest to the estimate (Le Roux et al., 2019)."""
    _check_shapes(truth, estimate)
    energy = _inner(truth, truth)
    if energy > 0 and not estimate.any():
        return -LIMIT_DB
    return sdr(truth * (_inner(truth, estimate) / energy if energy > 0 else 0.0), estimate)


def _inner(left: np.ndarray, right: np.ndarray) -> float:
    """Summed in double precision, without a double-precision copy of a whole song."""
    axes = list(range(left.ndim))
    return float(np.einsum(left.conj(), axes, right, axes, [], dtype=np.result_type(left, right, float)).real)


def _check_shapes(truth: np.ndarray, estimate: np.ndarray) -> None:
    if truth.shape != estimate.shape:
        raise ValueError(f"the truth has shape {truth.shape} but the estimate has shape {estimate.shape}")
