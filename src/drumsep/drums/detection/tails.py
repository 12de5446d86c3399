"""What follows a kick's attack. An electronic one falls in pitch and then rings, as loud as it began."""

import numpy as np

from drumsep.drums.detection.evidence import KICK, Signature, evidence_db, variety_db
from drumsep.drums.detection.levels import SAME_STROKE, Levels, summit

TAIL = Signature(KICK.region, -9, (4, 5, 6, 7))
SWEEP = Signature((80, 200), -12, KICK.lags)
"""What a falling pitch passes through, and so leaves as quickly as a short kick does."""
SWEEP_FRAMES = 1
"""About how long after the stroke it gets there."""
LEAST_FALL = 1.25
"""A bass note whose harmonics fade keeps its strongest partial, and seems to fall by less."""
TAILS_WITHIN_DB = 5


def swept_evidence_db(levels: Levels, frames: np.ndarray) -> float:
    """`evidence_db` for a kick that falls in pitch, less by how much its tail is too faint for one."""
    if not len(frames) or _pitch_hz(levels, frames, SWEEP) < LEAST_FALL * _pitch_hz(levels, frames, TAIL):
        return -np.inf
    tail_db = np.median(levels.decibels(frames, *TAIL.lags) @ levels.weights(TAIL.region))
    return evidence_db(levels, frames, SWEEP) - max(TAIL.level_db - float(tail_db), 0)


def tails_repeat(levels: Levels, frames: np.ndarray) -> bool:
    """Thumps and plosives can start as alike as a drum's hits, but do not go on alike."""
    return variety_db(levels, frames, TAIL) < TAILS_WITHIN_DB


def sweep_frames(levels: Levels, frames: np.ndarray) -> float:
    """How long before `frames`, where its pitch arrives in the bass, a swept kick is struck."""
    lags = np.arange(-SAME_STROKE - 1, 2)
    click = levels.transient_in((160, 2000))
    around = np.interp(frames[:, None] + lags, np.arange(len(click)), click).mean(axis=0)
    return -float(lags[0] + summit(around, 1 + around[1:-1].argmax(keepdims=True))[0])


def _pitch_hz(levels: Levels, frames: np.ndarray, part: Signature) -> float:
    """The centroid of the squared power in the bass, which lies close to the strongest partial."""
    low = levels.hz < 260
    weights = 10 ** (np.median(levels.decibels(frames, *part.lags)[:, low], axis=0) / 5)
    return float(np.average(levels.hz[low], weights=weights))
