"""Plots that several experiments draw."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage

RANGE_DB = 80


def show_spectrogram(
    axes: Axes, magnitude: np.ndarray, seconds: float, nyquist_hz: float, peak: float, title: str
) -> AxesImage:
    """(frames, bins) in decibels below `peak`, so that panels given one peak share a scale."""
    decibels = 20 * np.log10(np.maximum(magnitude / peak, 1e-9))
    extent = (0, seconds, 0, nyquist_hz / 1000)
    axes.set(title=title, xlabel="Time (s)", ylabel="Frequency (kHz)")
    return axes.imshow(
        decibels.T, "magma", vmin=-RANGE_DB, vmax=0, origin="lower", aspect="auto", extent=extent
    )
