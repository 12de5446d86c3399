"""X2: how the kit's samples hold the drum templates where the mixture says little about them."""

from collections.abc import Sequence

import numpy as np

from drumsep.backend import Array, like, namespace, pad, to_numpy
from drumsep.drums.hits_model.bands import Bands
from drumsep.drums.hits_model.knots import triangles
from drumsep.drums.hits_model.placement import lags_of
from drumsep.drums.hits_model.voices import Voice
from drumsep.factor.tweedie import estimate_dispersion

from drumsep.drums.hits_model.tune import o


def sample_template(sound: np.ndarray, lags: np.ndarray, bands: Bands) -> np.ndarray:
    """A sound's magnitudes at the inner `lags`, (lags − 2, bands), from (channels, samples)."""
    length = int(lags[-1] + 2) * bands.stft.hop
    sound = sound[:, :length]
    magnitudes = bands.magnitudes(bands.stft.forward(pad(sound, 0, length - sound.shape[1])))
    magnitudes = magnitudes.reshape(len(magnitudes), len(sound), -1).mean(axis=1)
    weights = triangles(lags, np.arange(len(magnitudes)) - bands.stft.frame_at(0))[1:-1]
    return weights @ magnitudes / weights.sum(axis=1, keepdims=True)


class KitCoupling:
    """ln X2 is Gaussian about ln D, up to a level, a broad equaliser and an envelope for each voice.

    Those three let a foreign kit say what a drum of its kind looks like, without dictating its tuning
    or its room. φ2, one for each voice, is the variance of what remains.
    """

    def __init__(
        self, voices: Sequence[Voice], bands: Bands, exponent: float, weight: float, dispersion: float, example: Array
    ) -> None:
        templates, spans, channels = [], [], example.shape[1] // len(bands.centres_hz)
        for voice in voices:
            lags = lags_of(voice.piece)
            template = sample_template(voice.typical_sound(bands.sample_rate), lags, bands)
            floor = 1e-3 * np.exp(-3 * np.maximum(lags[1:-1, None], 0) / lags[-1])
            templates.append(np.tile(template / (template[:12].mean() + 1e-20) + floor, channels) ** exponent)
            spans.append((lags[2:] - lags[:-2]) / 2)
        members = np.repeat(np.eye(len(voices)), [len(span) for span in spans], axis=1)
        octaves = np.log2(bands.centres_hz + 100)
        blur = np.kron(np.eye(channels), np.exp(-0.5 * ((octaves[:, None] - octaves) / o("eqw", 1)) ** 2))
        self.samples, self._span, self._members, self._blur = (
            like(array.astype(np.float32), example)
            for array in (np.concatenate(templates), np.concatenate(spans)[:, None], members, blur)
        )
        self._weight, self._learns = weight, not dispersion
        self.dispersions = np.full(len(voices), dispersion or 0.5)

    def pull(self, templates: Array, evidence: Array, mixture_dispersion: float) -> Array:
        """The templates' posterior mode, from their update by the mixture alone.

        `evidence` is each entry's share of the mixture, summed over frames. With n the number of hits
        that this amounts to and κ ∝ φ1/φ2, ln D = (n·ln U + κ·ln X2)/(n + κ).
        """
        xp, members = namespace(templates), self._members
        count = evidence / self._span
        offset = xp.log(templates / self.samples)
        level = members @ xp.sum(offset * count, axis=1) / (members @ xp.sum(count, axis=1) + 1e-20)
        offset -= (level @ members)[:, None]
        equaliser = members @ (offset * count) @ self._blur / (members @ count @ self._blur + o("eqk", 15))
        offset -= members.T @ equaliser
        offset -= (xp.sum(offset * count, axis=1) / (xp.sum(count, axis=1) + o("enk", 10)))[:, None]
        if o("fik", 10):
            offset -= members.T @ (members @ (offset * count) / (members @ count + o("fik", 10)))
        strength = like((self._weight * mixture_dispersion / self.dispersions).astype(np.float32), templates)
        freedom = count / (count + (strength @ members)[:, None])
        if self._learns:
            # The deviation that survives the pull, over the number of entries that are free to deviate.
            squares = to_numpy(members @ xp.sum((freedom * offset) ** 2, axis=1))
            entries = to_numpy(members @ xp.sum(freedom, axis=1))
            self.dispersions = np.array(
                [estimate_dispersion(d / 2, n, 0, a=o("ka", 300), b=o("ka", 300)*o("kb", .5)) for d, n in zip(squares, entries, strict=True)]
            )
        return templates * xp.exp((freedom - 1) * offset)
