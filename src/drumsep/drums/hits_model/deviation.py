"""Letting each hit differ from its voice's waveform, by a smooth complex gain over time and frequency."""

from collections.abc import Sequence

import numpy as np

from drumsep.backend import Array, add_at, cut, irfft, like, namespace, rfft
from drumsep.drums.hits_model.knots import triangles
from drumsep.drums.hits_model.waveform import LEAD_S, Wave, Weights
from drumsep.factor.solvers import conjugate_gradient
from drumsep.tf.stft import power

from drumsep.drums.hits_model.tune import o

KNOTS_HZ = np.array([60, 150, 400, 1500])
KNOTS_S = np.array([0, 0.03, 0.08, 0.16, 0.3])


def variations(waveform: Array, sample_rate: float, knots_hz: np.ndarray, knots_s: np.ndarray) -> Array:
    """(variations, channels, length): the waveform and its quadrature, under a triangle at each knot."""
    xp, length = namespace(waveform), waveform.shape[-1]
    hz = np.arange(length // 2 + 1) * (sample_rate / length)
    spectra = rfft(waveform) * like(triangles(np.log(knots_hz), np.log(hz + 1))[:, None], waveform)
    envelopes = like(triangles(knots_s, np.arange(length) / sample_rate - LEAD_S)[:, None], waveform)
    return xp.reshape(irfft(xp.concat([spectra, 1j * spectra]), length)[:, None] * envelopes, (-1, *waveform.shape))


def deviations(waves: Sequence[Wave], weights: Weights, sample_rate: float, sampled: bool) -> list[Array]:
    """For each wave, (hits, channels, length): what to add to each copy of its waveform."""
    xp, stft, example = namespace(weights.residual), weights.stft, weights.residual
    bases, precisions = [], []
    for wave in waves:
        basis = variations(wave.waveform, sample_rate, np.array(o("fk", KNOTS_HZ)), np.array(o("tk", KNOTS_S)))
        at_hits = xp.moveaxis(weights.at_hits(wave.replay), 1, 0)
        energies = xp.reshape(power(stft.forward(basis)), (basis.shape[0], -1))
        gains = like(wave.replay.gains[:, None], example)
        precisions.append(2 * gains**2 * (xp.reshape(at_hits, (gains.shape[0], -1)) @ energies.T))
        bases.append((gains, xp.reshape(basis, (basis.shape[0], -1))))
    ends = np.cumsum([len(wave.levels) for wave in waves]).tolist()
    spans = [slice(end - len(wave.levels), end) for wave, end in zip(waves, ends, strict=True)]

    def expand(coefficients: Array) -> list[Array]:
        return [
            xp.reshape((coefficients[span] * gains) @ basis, (-1, *wave.waveform.shape))
            for wave, span, (gains, basis) in zip(waves, spans, bases, strict=True)
        ]

    def project(signal: Array) -> Array:
        cuts = (cut(signal, wave.replay.starts, wave.replay.length) for wave in waves)
        terms = zip(cuts, bases, strict=True)
        return xp.concat([gains * (xp.reshape(part, (gains.shape[0], -1)) @ basis.T) for part, (gains, basis) in terms])

    def apply(coefficients: Array) -> Array:
        signal = xp.zeros_like(example)
        for wave, stretches in zip(waves, expand(coefficients), strict=True):
            add_at(signal, wave.replay.starts, stretches)
        return project(weights.apply(signal)) + ridge * coefficients

    precision, descent = xp.concat(precisions), project(example)
    ridge = xp.full_like(precision, o("sridge", 300) if sampled else o("ridge", 6))
    coefficients = xp.zeros_like(precision)
    for rd in range(o("drounds", 2)):
        if rd:
            freedom = precision / (precision + ridge)
            for span in spans:
                ax = o("dax", 0)
                ridge[span] = (xp.sum(freedom[span], axis=ax) * o("dsc", 1) + o("dn", 1)) / (xp.sum(coefficients[span] ** 2, axis=ax) + o("dn", 1) / (o("sridge", 300) if sampled else o("ridge2", 30)))
        coefficients = conjugate_gradient(apply, descent, o("dcg", 6), lambda residual: residual / (precision + ridge))
    return expand(coefficients)
