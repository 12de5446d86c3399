"""A recording's beats and bars."""

import numpy as np

from drumsep.audio import Audio
from drumsep.drums.hits import Beats
from drumsep.drums.locate import Located


def find_beats(audio: Audio, located: Located) -> Beats:
    """The beats of the whole recording."""
    duration_s = audio.length / audio.sample_rate
    grid = located.beats
    if len(grid.time_s) < 2:
        time_s = np.arange(0, duration_s, 0.5)
        return Beats(time_s, np.arange(len(time_s)) % 4)
    inside = (grid.time_s >= 0) & (grid.time_s < duration_s)
    return Beats(grid.time_s[inside], grid.position[inside], grid.meter)
