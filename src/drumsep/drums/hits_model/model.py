"""One block, from its mixture to its drums."""

from collections.abc import Sequence

import numpy as np

from drumsep.backend import Array, like, moving_average, namespace, to_numpy
from drumsep.drums.fit import Estimate, Fit
from drumsep.drums.hits import Hits
from drumsep.drums.hits_model.bands import Bands, stft_for
from drumsep.drums.hits_model.magnitude import Design, MagnitudeModel
from drumsep.drums.hits_model.repair import Repair, repair
from drumsep.drums.hits_model.settings import HitsSettings
from drumsep.drums.hits_model.subband import Subband
from drumsep.drums.hits_model.subtraction import fit_waves
from drumsep.drums.hits_model.voices import METAL, voices_of
from drumsep.drums.kit import Kit
from drumsep.tf.wiener import wiener_masks

from drumsep.drums.hits_model.tune import o


def principal_channels(mixture: Array) -> tuple[Array, Array]:
    """The mixture's uncorrelated channels at unit level, and the matrix that mixes them back."""
    xp = namespace(mixture)
    centred = mixture - xp.mean(mixture, axis=1, keepdims=True)
    peak = float(xp.max(xp.abs(centred))) or 1.0
    centred /= peak
    variances, axes = np.linalg.eigh(to_numpy(centred @ centred.T).astype(float) / mixture.shape[1])
    axes = axes[:, variances >= 1e-5 * variances[-1]][:, ::-1]
    level = np.sqrt(variances[-1]) or 1.0
    return like((axes.T / level).astype(np.float32), mixture) @ centred, like((axes * level * peak).astype(np.float32), mixture)


def repaired(mixture: Array, sample_rate: int, hits: Hits, kit: Kit, settings: HitsSettings) -> Hits:
    if not settings.repair:
        return hits
    return repair(stft_for(sample_rate).forward(principal_channels(mixture)[0]), sample_rate, hits, kit, settings).hits


def design(p, *v):  # type: ignore[no-untyped-def]
    return Design(*(o(p + k, x) for k, x in zip(("lo", "hi", "bw", "p", "ex", "kw", "hs", "e", "s"), v)))


def estimate(
    mixture: Array, sample_rate: int, hits: Hits, kit: Kit, settings: HitsSettings, *, pieces: bool = False, one_shots: bool = False
) -> Estimate:
    xp, stft = namespace(mixture), stft_for(sample_rate)
    signal, remix = principal_channels(mixture)
    spectrogram = stft.forward(signal)
    mended = repair(spectrogram, sample_rate, hits, kit, settings) if settings.repair else Repair(hits)
    voices = voices_of(mended.hits, kit)
    if not voices:
        return Estimate({"drums": np.zeros(mixture.shape, np.float32)}, Fit(mended.hits, {}, dropped=mended.dropped))
    rough = MagnitudeModel(spectrogram[:o("1c", 9)], sample_rate, voices, design("1", 0, 22000, 20, 1, 1, 5, .5, 0, 20), settings)
    low = Subband(stft, sample_rate, 256)
    high = Subband(stft, sample_rate, min(stft.size, 2048), 0.3 * low.sample_rate)
    high_waves = fit_waves(spectrogram, high, rough, settings, {})
    low_waves = fit_waves(spectrogram, low, rough, settings, {wave.voice: wave.replay.positions / high.sample_rate for wave in high_waves}, any(wave.match for wave in high_waves))
    bins = low.stft.bins

    def ramp(start: float, stop: float) -> Array:
        return like(np.clip(np.log((np.arange(bins) + 1e-9) / bins / stop) / np.log(start / stop), 0, 1).astype(np.float32), signal)

    def subtracted(chosen: Sequence[int]) -> Array:
        total = xp.zeros_like(spectrogram)
        if signals := [wave.signal for wave in high_waves if wave.voice in chosen]:
            total[..., : high.stft.bins] = high.spectrogram(sum(signals))
            total[..., :bins] *= 1 - ramp(0.65, 0.93)
        if signals := [wave.signal for wave in low_waves if wave.voice in chosen]:
            total[..., :bins] += low.spectrogram(sum(signals)) * ramp(0.65, 0.93)
        return total

    everyone = range(len(voices))
    waveforms = subtracted(everyone)
    residual = spectrogram - waveforms
    tight = {w.voice for w in low_waves} if high_waves and o("tight", 1) else set()
    skins = [voice for i, voice in enumerate(voices) if voice.piece not in METAL and i not in tight]
    above = MagnitudeModel(residual, sample_rate, voices, design("H", 100, 22000, 35, 2, 1.4, .27, 0, .42, 26), settings)
    below = MagnitudeModel(residual, sample_rate, skins, design("L", 0, low.sample_rate / 2, 30, 1.5, 1, 7, .8, .17, 20), settings) if skins else None
    fade = ramp(o("xo", 0.45), 0.98)

    def stem(chosen: Sequence[int], own: Array) -> np.ndarray:
        def masked(fit, bins):
            d = fit.drums()
            m = wiener_masks([d * o("dg", 1.05), fit.background()], settings.alpha)[0]
            if len(chosen) < len(voices):
                m *= fit.drums([voices[i].note for i in chosen]) / d
            return fit.bands.spread(m, bins)
        mask = masked(above, stft.bins)
        mask[..., :bins] += fade * ((masked(below, bins) if below else 0) - mask[..., :bins])
        return to_numpy(remix @ stft.inverse(own + mask * residual, mixture.shape[1]))

    stems = {"drums": stem(everyone, waveforms)}
    if pieces:
        for name in {voice.piece.stem for voice in voices}:
            chosen = [i for i in everyone if voices[i].piece.stem == name]
            stems[name] = stem(chosen, subtracted(chosen))
    dispersions = {name: np.array(values) for name, values in rough.history.items()}
    factors = {"templates": to_numpy(rough.templates), "gains": to_numpy(rough.gains), "activations": to_numpy(rough.activations)}
    shots = {voices[w.voice].note: to_numpy(remix @ low.to_full_rate(w.waveform)) for w in low_waves} if one_shots else {}
    return Estimate(stems, Fit(mended.hits, dispersions, factors, mended.added, mended.dropped, shots, {voices[w.voice].note: w.match for w in (*high_waves, *low_waves) if w.match}))
