"""Where to cut a recording into blocks."""

import numpy as np

from drumsep.audio import Audio
from drumsep.drums.hits import Hits


def section_edges(audio: Audio, hits: Hits, longest_s: float) -> list[int]:
    """The samples at which blocks meet, from 0 to the recording's length."""
    count = int(np.ceil(audio.length / audio.sample_rate / longest_s))
    return np.linspace(0, audio.length, max(count, 1) + 1).astype(int).tolist()
