"""The drums on one side of the crossover: waveforms that are subtracted, and a mask for what they leave."""

from collections.abc import Collection, Sequence
from functools import cached_property

from drumsep.backend import Array, moving_average, namespace
from drumsep.drums.hits_model.magnitude import Design, MagnitudeModel
from drumsep.drums.hits_model.settings import HitsSettings
from drumsep.drums.hits_model.subband import Subband
from drumsep.drums.hits_model.voices import Voice
from drumsep.drums.hits_model.wave import Wave
from drumsep.tf.wiener import wiener_masks

LEFT_OVER = 0.5
"""The most that a sample's waveform can leave, as a share of its magnitude. Anything more is the band."""


class Layer:
    """drums = Y + G·(X − Y), with Y the waveforms and G the Wiener mask of a magnitude fit to X − Y."""

    def __init__(
        self,
        spectrogram: Array,
        subband: Subband,
        waves: Sequence[Wave],
        voices: Sequence[Voice],
        design: Design,
        settings: HitsSettings,
    ) -> None:
        self.subband, self.waves = subband, {wave.voice.note: wave for wave in waves}
        self._mixture, self._alpha = spectrogram, settings.alpha
        self._residual = spectrogram
        if waves:
            self._residual = namespace(spectrogram).zeros_like(spectrogram)
            self._add_waveforms(self._residual, self.waves)
            self._residual = spectrogram - self._residual
        self.model = (
            MagnitudeModel(self._residual, subband.full_rate, voices, design, settings) if voices else None
        )

    @cached_property
    def _mask(self) -> Array:
        assert self.model
        drums = self.model.drums()
        if sampled := {note for note, wave in self.waves.items() if wave.sampled} & self.model.notes:
            waveforms = self.model.bands.magnitudes(self._mixture - self._residual)
            surplus = drums * self.model.share(sampled) - LEFT_OVER * moving_average(waveforms, 9, 0)
            xp = namespace(drums)
            drums = xp.clip(drums - xp.clip(surplus, 0, None), 0, None)
        return wiener_masks([drums, self.model.background()], self._alpha)[0]

    def masked(self, notes: Collection[int] | None = None) -> Array:
        """G·(X − Y), or the share of it that falls to some notes."""
        if self.model is None:
            return namespace(self._mixture).zeros_like(self._mixture)
        mask = self._mask
        if notes is not None:
            mask = mask * self.model.share(notes)
        return self.model.bands.spread(mask, self._residual.shape[-1]) * self._residual

    def drums(self, notes: Collection[int] | None = None) -> Array:
        """The spectrogram of all the drums, or of some notes."""
        spectrogram = self.masked(notes)
        self._add_waveforms(spectrogram, self.waves if notes is None else notes)
        return spectrogram

    def _add_waveforms(self, spectrogram: Array, notes: Collection[int]) -> None:
        if signals := [wave.signal for note, wave in self.waves.items() if note in notes]:
            spectrogram[..., : self.subband.stft.bins] += self.subband.spectrogram(
                sum(signals[1:], signals[0])
            )
