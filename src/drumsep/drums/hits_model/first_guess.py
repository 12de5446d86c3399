"""A waveform to start from: a voice's hits, cut from a rough estimate of it, aligned and averaged."""

import numpy as np
from scipy.fft import next_fast_len

from drumsep.backend import Array, irfft, like, moving_average, namespace, rfft, to_numpy
from drumsep.drums.hits_model.replay import Replay, around_zero, peaks, within_turn
from drumsep.drums.hits_model.voices import Voice
from drumsep.drums.hits_model.waveform import LEAD_S, REACH_S, Wave
from drumsep.tf.stft import power

from drumsep.drums.hits_model.tune import o

ATTACK_S = 0.13
"""The start of a waveform, lead included, by which hits are aligned."""
REFERENCES = 6


def align_hits(estimate: Array, time_s: np.ndarray, sample_rate: float, whitening: float) -> tuple[np.ndarray, np.ndarray]:
    """Where each hit's copy starts, in samples, and its correlation with the others, from −1 to 1.

    Several hits are tried as the reference, and the one that the others agree with most is refined into
    their mean. `whitening` is the power of the mean spectrum that the correlation is divided by.
    """
    xp = namespace(estimate)
    length, reach = next_fast_len(round((ATTACK_S + REACH_S) * sample_rate), real=True), round(REACH_S * sample_rate)
    positions = (time_s - LEAD_S) * sample_rate
    spectra = Replay(positions, np.ones(len(time_s)), length, estimate).spectra(estimate)
    colour = moving_average(xp.mean(power(spectra), axis=(0, 1)), 11, 0)
    spectra *= (colour + 1e-4 * xp.mean(colour) + 1e-20) ** (-whitening / 2)
    energy = to_numpy(xp.sum(power(spectra), axis=(1, 2))) + 1e-20
    fade = like(np.clip((ATTACK_S - np.arange(length) / sample_rate) / 0.03, 0, 1).astype(np.float32), estimate)

    def compare(reference: Array) -> tuple[np.ndarray, np.ndarray]:
        reference = rfft(irfft(reference, length) * fade)
        reference /= xp.sqrt(xp.sum(power(reference))) + 1e-20
        correlation = to_numpy(around_zero(irfft(xp.sum(spectra * xp.conj(reference), axis=1), length), reach))
        lags = np.arange(-reach, reach + 1) - np.median(correlation.argmax(axis=1) - reach)
        return peaks(within_turn(correlation, lags, positions), correlation)

    def aligned(delays: np.ndarray) -> Array:
        turns = like(np.outer(delays, np.arange(length // 2 + 1) * (2 * np.pi / length)).astype(np.float32), estimate)
        return spectra * (xp.cos(turns) + 1j * xp.sin(turns))[:, None]

    loud = np.argsort(energy)[np.unique(np.linspace(0.4 * len(energy), len(energy) - 1, REFERENCES).astype(int))]
    trials = {index: compare(spectra[index]) for index in loud.tolist()}
    delays, _ = trials[max(trials, key=lambda index: trials[index][1].sum() - trials[index][1][index])]
    for _ in range(2):
        delays, _ = compare(xp.mean(aligned(delays - np.median(delays)), axis=0))
    delays -= np.median(delays)
    own = aligned(delays)
    others = xp.sum(own, axis=0) - own
    overlap = to_numpy(xp.sum(xp.real(own * xp.conj(others)), axis=(1, 2)))
    return positions + delays, overlap / np.sqrt(energy * to_numpy(xp.sum(power(others), axis=(1, 2))) + 1e-30)


def mean_wave(index: int, voice: Voice, estimate: Array, positions: np.ndarray, length: int, sample_rate: float) -> Wave:
    levels = voice.level / np.sqrt(np.mean(voice.level**2))
    replay = Replay(positions, levels, next_fast_len(length, real=True), estimate)
    return Wave(index, replay.adjoint(estimate) / len(levels), replay, levels, (voice.time_s - LEAD_S) * sample_rate)
