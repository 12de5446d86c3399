"""Whether hits fall on drums, and whether they keep a pulse."""

import numpy as np

from drumsep.drums.detection.evidence import KICK, METAL, SNARE, TOM, Signature, evidence_db
from drumsep.drums.detection.levels import Levels
from drumsep.drums.detection.tails import SWEEP_FRAMES, swept_evidence_db
from drumsep.drums.hits import Hits

_SIGNATURES = {"kick": (KICK,), "toms": (KICK, TOM), "hihat": (METAL,), "cymbals": (METAL,)}

FEWEST_FOR_A_PART = 16
"""Fewer listed hits are accents, which say little about a block as a whole."""


def audible(levels: Levels, hits: Hits) -> bool:
    """Whether listed hits fall on drums at all. Buried drums pass, as the list says where to listen.

    It is enough that one stem looks like a drum, that the kick falls in pitch, that a main one starts out of
    nothing, as a long 808 kick does, or that kick and snare both come close. A few hits must be plainly
    absent.
    """
    evidence, few = {"kick": -np.inf, "snare": -np.inf}, len(hits) < FEWEST_FOR_A_PART
    for stem, own in hits_by_stem(hits).items():
        frames = np.round(levels.frame_at(own.time_s)).astype(int)
        signatures = _SIGNATURES.get(stem, (SNARE, METAL))
        evidence[stem] = max(evidence_db(levels, frames, signature, listed=True) for signature in signatures)
        if stem == "kick" and swept_evidence_db(levels, frames + SWEEP_FRAMES) > 0:
            return True
        for signature in signatures:
            rise_db, over_db = _rise_db(levels, frames, signature)
            if 4 * len(own) >= len(hits) and (rise_db > 6 if few else rise_db > 15 and over_db > -12):
                return True
    if few:
        return max(evidence.values()) > -12
    kick, snare = evidence["kick"], evidence["snare"]
    return max(evidence.values()) > -1.5 or (kick > -10 and kick + snare > -15)


def _rise_db(levels: Levels, frames: np.ndarray, signature: Signature) -> tuple[float, float]:
    """The typical attack against what precedes it, and against the level of such a drum."""
    weights = levels.weights(signature.region)
    attack, before = (levels.decibels(frames, *lags) @ weights for lags in (signature.lags, (-4, -3)))
    return float(np.median(attack - before)), float(np.median(attack) - signature.level_db)


def hits_by_stem(hits: Hits) -> dict[str, Hits]:
    stems = np.array([piece.stem for piece in hits.pieces])
    return {stem: hits[stems == stem] for stem in np.unique(stems).tolist()}


def pulse_support(frames: np.ndarray, others: np.ndarray, series: np.ndarray) -> np.ndarray:
    """About how many nearby `others` lie a whole number of pulses from each of `frames`, less those between.

    The pulse is the commonest interval in `series`, from 70 to 700 ms.
    """
    intervals = np.diff(series)
    intervals = np.log(intervals[(intervals > 6) & (intervals < 60)])
    if not len(intervals):
        return np.zeros(len(frames))
    alike = np.abs(intervals[:, None] - intervals) < 0.12
    pulses = (frames[:, None] - others) / np.exp(intervals[alike[alike.sum(axis=1).argmax()]].mean())
    return np.sum(np.cos(2 * np.pi * pulses) * np.exp(-0.5 * (pulses / 4) ** 2) * (pulses != 0), axis=1)
