"""Whether a series of attacks is a drum at all, rather than a bass, a strummed chord or a consonant."""

from dataclasses import dataclass

import numpy as np

from drumsep.drums.detection.levels import Levels, Region


@dataclass(frozen=True)
class Signature:
    """Where a kind of drum shows, and how loud it is there unless it is buried."""

    region: Region
    level_db: float
    lags: tuple[int, ...] = (0, 1)
    """The frames that hold its attack."""


KICK = Signature((30, 100), -7, (0, 1, 2))
SNARE = Signature((160, 12000), -30)
TOM = Signature((70, 3000), -22, (0, 1, 2))
METAL = Signature((7000, 17000), -50)

PROMINENT_DB = 10
"""More than this proves no more: any sound is that far above a silence."""
REPEATS_WITHIN_DB = 3
"""A skin that varies more is hardly one, unless a list points to it under the band. Metal has many sounds."""


def evidence_db(levels: Levels, frames: np.ndarray, signature: Signature, *, listed: bool = False) -> float:
    """How far the typical attack stands over what precedes and follows it, less two doubts.

    One is by how much it is fainter than such a drum. The other is how much the attacks differ from each
    other, as a drum repeats its spectrum and notes and syllables do not. A band alone scores under 0.
    """
    weights = levels.weights(signature.region)
    if not len(frames) or not weights.any():
        return -np.inf
    attack = levels.decibels(frames, *signature.lags)
    after = np.minimum(levels.decibels(frames, 7, 8), levels.decibels(frames, 13, 14))
    around = np.maximum(levels.decibels(frames, -4, -3) @ weights, after @ weights)
    prominence = min(np.median(attack @ weights - around), PROMINENT_DB)
    faintness = max(signature.level_db - np.median(attack @ weights), 0)
    variety = variety_db(levels, frames, signature)
    if not listed and signature != METAL:
        variety += 4 * max(variety - REPEATS_WITHIN_DB, 0)
    # A few attacks can agree by chance.
    return float(prominence - faintness - variety - 6 / len(frames))


def variety_db(levels: Levels, frames: np.ndarray, signature: Signature) -> float:
    """How far the typical one of `frames` is from the spectrum that they share."""
    spectra = levels.decibels(frames, *signature.lags)
    return float(np.median(np.abs(spectra - np.median(spectra, axis=0)) @ levels.weights(signature.region)))
