"""The waveform model: drums that repeat closely enough to be subtracted, phase and all.

It minimises Σ |STFT(signal − model)|² / V + Σ |STFT(waveform − mean)|² / P. V is the residual's local
power, so each hit teaches the waveform just where the band is quiet. P is the waveform's own smoothed
power about its prior mean, which shrinks whatever is only noise.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.fft import next_fast_len

from drumsep.backend import Array, irfft, like, moving_average, namespace, pad, rfft, to_numpy
from drumsep.drums.hits_model.replay import Replay, around_zero, peaks, within_turn
from drumsep.factor.solvers import conjugate_gradient
from drumsep.tf.stft import Stft, power

from drumsep.drums.hits_model.tune import o

LEAD_S = 0.03
"""A waveform starts this long before its hit."""
LONGEST_S = 2.0
REACH_S = 0.04
"""How far a hit may move in one search. It exceeds a kick's period, so a slipped cycle can be undone."""


@dataclass
class Wave:
    """A voice's waveform and its hits."""

    voice: int
    """The voice's index."""
    waveform: Array
    replay: Replay
    levels: np.ndarray
    """The gains that the MIDI suggests."""
    listed: np.ndarray
    """The positions that the MIDI suggests."""
    mean: Array = 0.0
    """The waveform's prior mean: a kit sample, where one was recognised."""
    match: str | None = None
    sample: np.ndarray | None = None
    signal: Array = None
    looseness: float = 1.0
    precise: bool = False
    fresh: bool = True
    """Whether the waveform is still partly a guess."""

    def resize(self, length: int) -> None:
        length = next_fast_len(length, real=True)
        self.waveform = pad(self.waveform, 0, length - self.replay.length)
        self.replay = Replay(self.replay.positions, self.replay.gains, length, self.waveform)
        self.fresh = True


class Weights:
    """1/V: how much each time-frequency cell of a residual is to be believed."""

    def __init__(self, residual: Array, stft: Stft) -> None:
        xp = self._xp = namespace(residual)
        self.stft = stft
        spectrogram = stft.forward(residual)
        variance = moving_average(power(spectrogram), o("vt", 3), 1)
        variance = variance + o("vch", 1.) * (xp.mean(variance, axis=0, keepdims=True) - variance)
        variance += o("vw", 0.3) * moving_average(variance, 15, 1)
        variance += o("vfl", 0.03) * xp.mean(variance) + 1e-12
        self.inverse = 1 / variance
        self.residual = stft.inverse(spectrogram * self.inverse, residual.shape[-1])
        """The weighted residual: the descent direction, in the signal's domain."""

    def apply(self, signal: Array) -> Array:
        return filtered(signal, self.inverse, self.stft)

    def at_hits(self, replay: Replay) -> Array:
        """(channels, hits, frames, bins): the weights that fall on each hit's copy of the waveform."""
        frames = np.round(replay.positions / self.stft.hop).astype(int)[:, None]
        frames = np.clip(frames + np.arange(self.stft.frames(replay.length)), -1, self.inverse.shape[1])
        return pad(self.inverse, 1, 1, axis=1)[:, like(frames + 1, self.inverse)]

    def precision(self, replay: Replay) -> Array:
        """Σ gain²/V over the hits: how well the signal determines each cell of the waveform."""
        return self._xp.tensordot(like(replay.gains**2, self.inverse), self.at_hits(replay), axes=(0, 1))


def filtered(signal: Array, gains: Array, stft: Stft) -> Array:
    return stft.inverse(stft.forward(signal) * gains, signal.shape[-1])


def render(waves: Sequence[Wave], waveforms: Sequence[Array], example: Array) -> Array:
    signal = namespace(example).zeros_like(example)
    for wave, waveform in zip(waves, waveforms, strict=True):
        wave.replay.add(signal, waveform)
    return signal


def weigh(signal: Array, waves: Sequence[Wave], stft: Stft) -> Weights:
    return Weights(signal - render(waves, [wave.waveform for wave in waves], signal), stft)


def update_hits(wave: Wave, weights: Weights, sample_rate: float) -> None:
    """Move each hit to the delay and gain that best explain the residual together with its own copy.

    With c(δ) the weighted correlation at delay δ, a the copy's weighted energy and κ the pull towards
    the MIDI's level l, the gain is (c + κ·l)/(a + κ), and δ maximises c.
    """
    xp, replay, stft = namespace(wave.waveform), wave.replay, weights.stft
    reach = min(round(REACH_S * sample_rate), stft.size // 2 - 1)
    energy = xp.sum(weights.at_hits(replay) * power(stft.forward(wave.waveform))[:, None], axis=(0, 2))
    own = to_numpy(around_zero(irfft(energy, stft.size), reach)) * stft.size
    cross = xp.sum(replay.spectra(weights.residual) * xp.conj(rfft(wave.waveform)), axis=1)
    correlation = to_numpy(around_zero(irfft(cross, replay.length), reach)) + replay.gains[:, None] * own
    pull = o("glam", 20)
    scores = np.maximum(correlation + pull * wave.levels[:, None], 0) ** 2 / (own[:, reach, None] + pull) / 2
    errors = replay.positions - wave.listed
    errors -= np.median(errors)
    spread = max(1.5 * np.median(np.abs(errors)), (1e-4 if wave.precise else o("sgmin", 2e-3)) * sample_rate)
    errors = errors[:, None] + np.arange(-reach, reach + 1)
    scores -= o("tprior", 4) * np.log1p((errors / spread) ** 2 / 3)
    delays, best = peaks(within_turn(scores, errors, wave.listed), correlation)
    gains = np.maximum(best + pull * wave.levels, 0) / (own[:, reach] + pull)
    scale = float(np.sqrt(np.mean(gains**2))) + 1e-9
    wave.replay = Replay(replay.positions + delays, gains / scale, replay.length, wave.waveform)
    wave.waveform, wave.mean = wave.waveform * scale, wave.mean * scale


def update_waveforms(waves: Sequence[Wave], weights: Weights, steps: int) -> None:
    """Solve for all waveforms together, preconditioned by each one's precision in its own STFT."""
    xp, stft = namespace(weights.residual), weights.stft
    priors = [_prior_precision(wave, stft) for wave in waves]
    covariances = [1 / (weights.precision(wave.replay) + prior) for wave, prior in zip(waves, priors, strict=True)]
    ends = np.cumsum([wave.replay.length for wave in waves]).tolist()

    def split(joined: Array) -> list[Array]:
        return [joined[:, end - wave.replay.length : end] for wave, end in zip(waves, ends, strict=True)]

    def gradient(weighted: Array, offsets: Sequence[Array]) -> Array:
        terms = zip(waves, offsets, priors, strict=True)
        return xp.concat(
            [wave.replay.adjoint(weighted) + filtered(offset, prior, stft) for wave, offset, prior in terms], axis=1
        )

    def apply(joined: Array) -> Array:
        return gradient(weights.apply(render(waves, split(joined), weights.residual)), split(joined))

    def precondition(joined: Array) -> Array:
        terms = zip(split(joined), covariances, strict=True)
        return xp.concat([filtered(part, covariance, stft) for part, covariance in terms], axis=1)

    descent = gradient(weights.residual, [wave.mean - wave.waveform for wave in waves])
    for wave, step in zip(waves, split(conjugate_gradient(apply, descent, steps, precondition)), strict=True):
        wave.waveform, wave.fresh = wave.waveform + step, False


def _prior_precision(wave: Wave, stft: Stft) -> Array:
    """1/P. A first guess is too rough to rule much out, so it gives a looser prior."""
    xp = namespace(wave.waveform)
    variance = xp.mean(power(stft.forward(wave.waveform - wave.mean)), axis=0, keepdims=True)
    if wave.sample is not None:
        variance += o("sphi", 1e-3) * xp.mean(power(stft.forward(wave.mean)), axis=0, keepdims=True)
    variance = moving_average(moving_average(variance, 3, 1), 3, 2)
    variance += (o("p0f", 1e-3) if wave.fresh else 1e-7) * xp.max(variance) + 1e-12
    return (o("p0", 0.1) if wave.fresh else o("pw", 1.0)) / variance
