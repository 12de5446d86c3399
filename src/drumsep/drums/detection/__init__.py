"""Finding the drum hits of a recording that has no MIDI."""

import numpy as np

from drumsep.audio import Audio
from drumsep.backend import windows
from drumsep.drums.hits import Hits
from drumsep.drums.kit import Kit
from drumsep.drums.onsets import onset_strength
from drumsep.progress import Progress, quiet

_BANDS = {36: slice(0, 3), 38: slice(3, 12), 42: slice(13, 16)}


def detect(audio: Audio, kit: Kit, *, progress: Progress = quiet) -> Hits:
    """The kicks, snares and hi-hats of `audio`, at their attacks."""
    onsets, parts = onset_strength(audio, progress), []
    for note, bands in _BANDS.items():
        curve = onsets.strength[bands].mean(axis=0)
        top = windows(np.pad(curve, 10), 21, 1).max(axis=1)
        frames = np.flatnonzero((curve == top) & (curve > (1.5 if note == 42 else 2.5)))
        velocity = np.clip(20 * curve[frames], 1, 127)
        parts.append(Hits.of(frames / onsets.frame_rate, np.full(len(frames), note), velocity))
    return Hits.join(parts)
