"""One drum's hits: a first guess from what any such drum looks like, refined by what this one does."""

from dataclasses import dataclass

import numpy as np

from drumsep.drums.detection.levels import distance, peaks, summit, widened
from drumsep.drums.detection.matching import Matcher

ROUNDS = 5
ANCHOR = 0.2
"""The cue's part in each round, which keeps a filter from drifting to some other sound."""
TWIN_HEIGHT = 0.75


@dataclass(frozen=True)
class Strokes:
    frame: np.ndarray
    """Fractional."""
    height: np.ndarray
    """Against the typical hit's."""

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, index: np.ndarray | slice) -> "Strokes":
        return Strokes(self.frame[index], self.height[index])

    @property
    def nearest(self) -> np.ndarray:
        return np.round(self.frame).astype(int)


def clearest(cue: np.ndarray, frames: np.ndarray, count: float) -> Strokes:
    """The `count` of `frames` at which the cue is highest, less those far below the first few."""
    frames = frames[np.argsort(-cue[frames])[: int(np.ceil(count))]]
    if len(frames):
        frames = np.sort(frames[cue[frames] > 0.4 * np.median(cue[frames[:7]])])
    return Strokes(summit(cue, frames), np.ones(len(frames)))


def refined(
    strokes: Strokes,
    cue: np.ndarray,
    matcher: Matcher,
    teach: float,
    keep: float,
    spectra: np.ndarray | None = None,
) -> Strokes:
    """Alternate between a filter matched to the strokes, and the strokes that it finds.

    Peaks over `teach`, against the typical stroke's, teach the next filter. Those over `keep` are returned.
    With each frame's `spectra`, attacks that plainly have the strokes' own count whatever the filter says.
    """
    for threshold in (*[teach] * ROUNDS, keep):
        if not len(strokes):
            break
        trust = (1 - ANCHOR) * (len(strokes) - 1) / (len(strokes) + 1)
        match = matcher.response(strokes.frame)
        curve = trust * match / max(float(np.median(match[strokes.nearest])), 0.1)
        curve += (1 - trust) * np.minimum(cue / max(float(np.median(cue[strokes.nearest])), 1e-9), 1.5)
        if spectra is not None:
            twins = _twins(strokes, cue, spectra)
            curve[twins[widened(curve, 2)[twins] < TWIN_HEIGHT]] = TWIN_HEIGHT
        frames = peaks(curve)
        frames = frames[curve[frames] > threshold]
        strokes = Strokes(summit(curve, frames), curve[frames])
    return strokes


def _twins(strokes: Strokes, cue: np.ndarray, spectra: np.ndarray) -> np.ndarray:
    """The cue's peaks whose spectrum is within 40 % of the strokes' typical one.

    In a clean recording a filter can tell a drummer's left hand from the right, and would keep only one.
    """
    frames = peaks(cue)
    own = frames[distance(frames, strokes.frame) <= 2]
    if len(own) < 3:
        return own[:0]
    typical = np.median(spectra[own], axis=0)
    return frames[np.abs(spectra[frames] - typical).sum(axis=1) < 0.4 * typical.sum()]
