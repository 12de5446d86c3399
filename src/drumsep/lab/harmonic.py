"""NMF whose templates are weighted sums of fixed shapes: one peak for each partial of a pitch."""

from collections.abc import Sequence

import numpy as np

from drumsep.factor.gctf import Factor, Observation, gctf
from drumsep.factor.nmf import Nmf
from drumsep.tf.stft import Stft


def pitch_hz(pitch: np.ndarray | float) -> np.ndarray | float:
    return 440 * 2 ** ((pitch - 69) / 12)


def partial_peaks(pitches: Sequence[float], stft: Stft, sample_rate: int, partials: int) -> np.ndarray:
    """G, (pitches, partials, bins): a Gaussian, one bin in deviation, at each harmonic below Nyquist."""
    centres = (
        np.outer(pitch_hz(np.asarray(pitches, float)), np.arange(1, partials + 1)) * stft.size / sample_rate
    )
    distances = np.arange(stft.bins, dtype=np.float32) - centres[..., None].astype(np.float32)
    near = (np.abs(distances) < 6) & (centres[..., None] < stft.size / 2)
    return np.exp(-(distances**2) / 2, where=near, out=np.zeros_like(distances))


def flat_shape(stft: Stft, partials: int) -> np.ndarray:
    """G, (1, partials, bins), of the template that takes the noise."""
    shape = np.zeros((1, partials, stft.bins), np.float32)
    shape[0, 0] = 1
    return shape


def smooth_bands(stft: Stft, sample_rate: int, partials: int) -> np.ndarray:
    """G, (1, partials, bins), of a template with no pitch: triangles, evenly spaced in log frequency."""
    position = np.log1p(stft.frequencies(sample_rate) / 50)
    position *= (partials - 1) / position[-1]
    triangles = np.maximum(1 - np.abs(position - np.arange(partials)[:, None]), 0)
    return (triangles / np.maximum(triangles.sum(axis=1, keepdims=True), 1))[None].astype(np.float32)


def fit_shapes(
    magnitude: np.ndarray, shapes: np.ndarray, start: np.ndarray, sweeps: int, *, adapt: bool
) -> Nmf:
    """KL-NMF of (frames, bins) with the templates w_kf = Σ_j e_kj·G_kjf, which come back with unit sum.

    `shapes` is G, and `start` the activations (frames, templates), whose zeros stay zero. The weights
    start at e_kj = 1/j, and stay there unless they may `adapt`.
    """
    weights = np.ones(shapes.shape[:2], np.float32) / np.arange(1, shapes.shape[1] + 1, dtype=np.float32)
    weights /= np.maximum(np.einsum("kj,kjf->k", weights, shapes), 1e-9)[:, None]
    factors = {
        "H": Factor("tk", start),
        "E": Factor("kj", weights, not adapt),
        "G": Factor("kjf", shapes, True),
    }
    fit = gctf(
        factors, {"magnitude": Observation(magnitude, "tf", "HEG", power=1)}, sweeps=sweeps, monitor=False
    )
    return Nmf(fit.factors["H"], np.einsum("kj,kjf->kf", fit.factors["E"], shapes)).normalised()
