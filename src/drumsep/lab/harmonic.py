"""NMF whose templates are weighted sums of fixed shapes: one peak for each partial of a pitch."""

from collections.abc import Sequence

import numpy as np

from drumsep.factor.gctf import Factor, Observation, gctf
from drumsep.factor.nmf import Nmf
from drumsep.progress import Progress, quiet
from drumsep.tf.stft import Stft

SETTLING_SWEEPS = 20
"""The partials' weights wait this long, so that a wrong pitch cannot reshape itself into a right one."""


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
    """G, (1, partials, bins), of the template that takes the noise. It sums to about as much as a note's."""
    shape = np.zeros((1, partials, stft.bins), np.float32)
    shape[0, 0] = 8 / stft.bins
    return shape


def fit_shapes(
    magnitude: np.ndarray, shapes: np.ndarray, start: np.ndarray, sweeps: int, progress: Progress = quiet
) -> Nmf:
    """KL-NMF of (frames, bins) with the templates w_kf = Σ_j e_kj·G_kjf, from e_kj = 1/j.

    `shapes` is G and `start` the activations (frames, templates), whose zeros stay zero.
    """
    weights = np.ones(shapes.shape[:2], np.float32) / np.arange(1, shapes.shape[1] + 1, dtype=np.float32)
    observations = {"magnitude": Observation(magnitude, "tf", "HEG", power=1)}
    settling = min(SETTLING_SWEEPS, sweeps)
    for done, count, fixed in ((0, settling, True), (settling, sweeps - settling, False)):

        def report(stage: str, fraction: float, done: int = done, count: int = count) -> None:
            progress(stage, (done + fraction * count) / sweeps)

        factors = {
            "H": Factor("tk", start),
            "E": Factor("kj", weights, fixed),
            "G": Factor("kjf", shapes, True),
        }
        fit = gctf(factors, observations, sweeps=count, monitor=False, progress=report)
        start, weights = fit.factors["H"], fit.factors["E"]
    return Nmf(start, np.einsum("kj,kjf->kf", weights, shapes)).normalised()
