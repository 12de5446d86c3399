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


def design(p, **d):  # type: ignore[no-untyped-def]
    return Design(**{k: o(p + k, v) for k, v in (dict(smoothing=11, exponent=1, loc=0, balance=0, rank=1, g0=.6) | d).items()})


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
    rough = MagnitudeModel(spectrogram, Bands(stft, sample_rate, 0, 22000, o("1bw", 20)), voices, design("1", power=1, kit_weight=o("1kw", 5), midi_weight=1, head_start=0.5), settings).fit(o("1s", settings.sweeps))
    low = Subband(stft, sample_rate, 256)
    high = Subband(stft, sample_rate, min(stft.size, 2048), 0.3 * low.sample_rate)
    low_waves, high_waves = (fit_waves(spectrogram, band, rough, settings) for band in (low, high))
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
    if o("dump", None) is not None:
        o("dump", None).update(residual=residual, waveforms=waveforms, voices=voices, remix=remix, waved={w.voice for w in low_waves})
    below = MagnitudeModel(residual, Bands(stft, sample_rate, 0, low.sample_rate / 2, o("Lbw", 40)), voices, design("L", power=settings.low_power, kit_weight=5, midi_weight=1, head_start=0.5), settings).fit(o("Ls", settings.sweeps))
    above = MagnitudeModel(residual, Bands(stft, sample_rate, o("Hmin", 500), 22000, o("Hbw", 60)), voices, design("H", power=settings.high_power, kit_weight=2, midi_weight=1, head_start=0), settings).fit(o("Hs", settings.sweeps))
    skins = [i for i in everyone if voices[i].piece not in METAL]
    unwaved = [i for i in skins if i not in {wave.voice for wave in low_waves}]
    cap = o("cap", 1.2) * moving_average(moving_average(below.bands.magnitudes(waveforms), 3, 0), 3, 1) + below.drums(unwaved)
    low_mask = wiener_masks([xp.minimum(below.drums(), cap), below.background()], settings.alpha)[0]
    high_mask = wiener_masks([above.drums(), above.background()], settings.alpha)[0]
    fade = ramp(o("xo", 0.45), 0.98)

    def stem(chosen: Sequence[int], own: Array) -> np.ndarray:
        masks = [low_mask, high_mask]
        if len(chosen) < len(voices):
            masks = [mask * (fit.drums(chosen) + 1e-20 * len(chosen)) / (fit.drums() + 1e-20 * len(voices)) for mask, fit in zip(masks, (below, above), strict=True)]
        mask = above.bands.spread(masks[1], stft.bins)
        mask[..., :bins] += fade * (below.bands.spread(masks[0], bins) - mask[..., :bins])
        return to_numpy(remix @ stft.inverse(own + mask * residual, mixture.shape[1]))

    stems = {"drums": stem(everyone, waveforms)}
    if pieces:
        for name in {voice.piece.stem for voice in voices}:
            chosen = [i for i in everyone if voices[i].piece.stem == name]
            stems[name] = stem(chosen, subtracted(chosen))
    dispersions = {name: np.array(values) for name, values in rough.history.items()}
    factors = {"templates": to_numpy(rough.templates), "gains": to_numpy(rough.gains), "activations": to_numpy(rough.activations)}
    shots = {voices[w.voice].note: to_numpy(remix @ low.to_full_rate(w.waveform)) for w in low_waves} if one_shots else {}
    return Estimate(stems, Fit(mended.hits, dispersions, factors, mended.added, mended.dropped, shots))
