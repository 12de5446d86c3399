"""X2 in the waveform model: a kit sample, equalised and enveloped, as a waveform's prior mean."""

from dataclasses import replace

import numpy as np

from drumsep.backend import Array, like, moving_average, namespace, pad, to_numpy
from drumsep.drums.hits_model.knots import triangles
from drumsep.drums.hits_model.recognition import closest_samples
from drumsep.drums.hits_model.subband import Subband
from drumsep.drums.hits_model.wave import LEAD_S, LONGEST_S, Wave
from drumsep.drums.hits_model.waveform import Weights, update_hits, weigh
from drumsep.drums.hits_model.replay import Replay
from drumsep.tf.stft import Stft, power

from drumsep.drums.hits_model.tune import o

KNOTS_S = np.array([0, 0.06, 0.12, 0.25, 0.5, 1, 2])
UNLIKE = 0.5
"""A sample less alike than this is not worth fitting."""
RECOGNISED = 0.25
"""A sample is the record's own if it leaves less than this share of the waveform unexplained."""
PLACED = 0.6
"""The same for a rare piece, once others have shown that the kit is the record's own."""
EQUALISER_KNOTS = 9
STIFFNESS = 100.0
"""The prior precision of the relative step between neighbouring knots."""


def recognise(wave: Wave, weights: Weights, subband: Subband, *, always: bool) -> None:
    """Couple the wave to the kit sample that explains its waveform, or `always` to the closest one."""
    candidates = closest_samples(to_numpy(wave.waveform[0]), wave.voice.samples, subband)
    candidates = [candidate for candidate in candidates if always or candidate.likeness > UNLIKE]
    if not candidates:
        return
    evidence = _Evidence(wave, weights, subband.sample_rate)
    sounds = [candidate.in_subband(subband, LONGEST_S) for candidate in candidates]
    unexplained = [evidence.fit(sound, wave.replay.length)[1] for sound in sounds]
    best = int(np.argmin(unexplained))
    if unexplained[best] < RECOGNISED:
        wave.match = candidates[best].name
    if wave.match or always:
        _adopt(wave, sounds[best], evidence)


def place_sample(guess: Wave, signal: Array, stft: Stft, subband: Subband) -> Wave | None:
    """Where the kit is the record's own: look for a sample at hits too few or faint to learn a waveform from."""
    xp, rate, voice, length = namespace(signal), subband.sample_rate, guess.voice, guess.replay.length
    least, placed = PLACED, None
    for candidate in closest_samples(to_numpy(guess.waveform[0]), voice.samples, subband):
        sound = replace(candidate, pitch=1.0, delay_s=LEAD_S).in_subband(subband, LONGEST_S)
        shape = like(_of_length(sound, length), signal)
        shape = shape * xp.sqrt(xp.sum(guess.waveform[0] ** 2) / (xp.sum(shape**2) + 1e-20))
        silent = Replay(guess.listed, np.zeros(len(guess.listed)), length, signal)
        trial = Wave(voice, pad(shape, 0, signal.shape[0] - 1, axis=0), silent, guess.listed, guess.precise)
        for _ in range(o("pit", 2)):
            update_hits(trial, weigh(signal, [trial], stft), rate)
        evidence = _Evidence(trial, weigh(signal, [trial], stft), rate)
        unexplained = evidence.fit(sound, length)[1]
        if unexplained < least:
            least, placed, trial.match = unexplained, trial, candidate.name
            _adopt(trial, sound, evidence)
        if least < RECOGNISED:
            break
    return placed


def _of_length(sound: np.ndarray, length: int) -> np.ndarray:
    return pad(sound[:, :length], 0, max(0, length - sound.shape[1]))


def _adopt(wave: Wave, sound: np.ndarray, evidence: "_Evidence") -> None:
    """Replace the waveform by the fitted sample, for as long as that rings."""
    left = np.cumsum(sound[0, ::-1] ** 2)
    wave.resize(max(wave.replay.length, int(np.count_nonzero(left > 1e-4 * left[-1]))))
    wave.waveform = wave.mean = evidence.fit(sound, wave.replay.length)[0]
    wave.sample, wave.fresh = sound, False


def refit_sample(wave: Wave, weights: Weights, sample_rate: float) -> None:
    """Update the equaliser and envelope of a recognised sample."""
    if wave.sample is not None:
        wave.mean = _Evidence(wave, weights, sample_rate).fit(wave.sample, wave.replay.length)[0]


class _Evidence:
    """What the recording alone says of a waveform, before any prior: each cell's value and precision."""

    def __init__(self, wave: Wave, weights: Weights, sample_rate: float) -> None:
        self._stft, self._rate, self._example = weights.stft, sample_rate, wave.waveform
        precision = weights.precision(wave.replay) + 1e-20
        current = self._stft.forward(wave.waveform)
        self._value = to_numpy(current + self._stft.forward(wave.replay.adjoint(weights.residual)) / precision)
        # No cell counts for more than 20 dB, or the loudest few would decide everything.
        self._weight = 1 / (to_numpy(1 / precision) + 0.01 * moving_average(moving_average(power(self._value), 3, 1), 3, 2))

    def fit(self, sound: np.ndarray, length: int) -> tuple[Array, float]:
        """The sound under its best smooth equaliser and envelope, and the share that it leaves unexplained."""
        stft, value, weight = self._stft, self._value, self._weight
        whole = stft.forward(_of_length(sound, length) / (np.linalg.norm(sound) + 1e-20)).astype(complex)
        seen = whole[:, : value.shape[1]]
        hz = stft.frequencies(self._rate)
        over_hz = triangles(np.linspace(np.log(40), np.log(hz[-1]), EQUALISER_KNOTS), np.log(hz + 1))
        over_s = triangles(KNOTS_S, stft.centre(np.arange(whole.shape[1])) / self._rate - LEAD_S)
        cross, energy = weight * seen.conj() * value, weight * power(seen)
        envelope = np.ones((whole.shape[1], 1), np.float32)
        for _ in range(2):
            known = envelope[: value.shape[1]]
            terms = zip((cross * known).sum(axis=1), (energy * known**2).sum(axis=1), strict=True)
            equaliser = np.stack([_smooth_ratio(*channel, over_hz) for channel in terms])[:, None]
            if np.sum(energy * power(equaliser)) < 1:  # Nothing of it is there, so no envelope can be told.
                break
            by_frame = (cross * equaliser.conj()).real.sum(axis=(0, 2)), (energy * power(equaliser)).sum(axis=(0, 2))
            envelope = _smooth_ratio(*(pad(part, 0, whole.shape[1] - len(part)) for part in by_frame), over_s)[:, None]
        fitted = whole * equaliser * envelope
        model = fitted[:, : value.shape[1]]
        # Measured where the fitted sample should be audible; elsewhere there is only noise to explain.
        audible = weight * power(model)
        audible = audible / (1 + audible)
        unexplained = np.sum(audible * weight * power(value - model)) / (np.sum(audible * weight * power(value)) + 1e-20)
        return like(stft.inverse(fitted, length).astype(np.float32), self._example), float(unexplained) if audible.sum() > 10 else 1.0


def _smooth_ratio(cross: np.ndarray, energy: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The piecewise-linear curve nearest cross/energy, weighted by energy. Unseen knots follow their neighbours."""
    normal = (basis * energy.astype(float)) @ basis.T
    steps = np.diff(np.eye(len(basis)), axis=0)
    typical = np.abs(cross).sum() / (energy.sum() + 1e-30) + 1e-20
    normal += (STIFFNESS / typical**2) * (steps.T @ steps + 1e-6 * np.eye(len(basis)))
    return np.linalg.solve(normal, basis @ cross) @ basis
