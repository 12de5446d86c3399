"""Which voices get a waveform in each subband, and the rounds that fit them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from drumsep.backend import Array, add_at, namespace, pad
from drumsep.drums.hits_model.deviation import deviations
from drumsep.drums.hits_model.first_guess import align_hits, mean_wave
from drumsep.drums.hits_model.magnitude import MagnitudeModel
from drumsep.drums.hits_model.replay import Replay
from drumsep.drums.hits_model.sample_prior import place_sample, recognise, refit_sample
from drumsep.drums.hits_model.settings import HitsSettings
from drumsep.drums.hits_model.subband import Subband
from drumsep.drums.hits_model.voices import METAL, RINGING
from drumsep.drums.hits_model.waveform import LONGEST_S, Wave, render, update_hits, update_waveforms, weigh
from drumsep.drums.pieces import Piece
from drumsep.tf.stft import Stft
from drumsep.tf.wiener import wiener_masks

from drumsep.drums.hits_model.tune import o

FEWEST_HITS = 4


def fit_waves(spectrogram: Array, subband: Subband, rough: MagnitudeModel, settings: HitsSettings, known: dict[int, np.ndarray], own_kit: bool = False) -> list[Wave]:
    xp, rate, high = namespace(spectrogram), subband.sample_rate, bool(subband.from_hz)
    if not settings.waveform_rounds:
        return []
    drums = rough.drums()
    share = wiener_masks([drums, rough.background()], 1.5)[0] / (drums + 1e-20)
    bins = subband.stft.bins
    signal = subband.signal(spectrogram)
    size = o("hn", subband.size // 2) if high else o("wn", 2 * subband.size)
    stft = Stft(size, size // 2)
    eligible = [i for i, v in enumerate(rough.voices) if (v.piece != Piece.KICK if high else v.piece not in METAL)]

    def masked(chosen: Sequence[int] | None) -> Array:
        return subband.signal(spectrogram[..., :bins] * rough.bands.spread(share * rough.drums(chosen and [rough.voices[i].note for i in chosen]), bins))

    def guess(index: int, estimate: Array) -> Wave:
        voice = rough.voices[index]
        if index in known:
            positions = known[index] * rate
        else:
            positions, _ = align_hits(estimate, voice.time_s, rate, o("hwh", 1.0) if high else o("iwh", 0.0))
        length_s = (o("Lhr", 0.6) if voice.piece in RINGING else o("Lh", 0.25)) if high else o("Lw", 0.38)
        wave = mean_wave(index, voice, estimate, positions, round(length_s * rate), rate)
        if index in known:
            wave.listed, wave.precise = positions, True
        return wave

    frequent = [i for i in eligible if len(rough.voices[i].time_s) >= FEWEST_HITS]
    if high and frequent:
        together = masked(None)
        def repeats(voice):
            some = voice.time_s[np.unique(np.linspace(0, len(voice.time_s) - 1, 12).astype(int))]
            return np.median(align_hits(together, some, rate, 1.0)[1]) > o("thr", 0.35)
        frequent = [i for i in frequent if repeats(rough.voices[i])]
        waves = [guess(i, together if o("tog", 1) else masked([i])) for i in frequent]
    else:
        waves = [guess(i, masked([i])) for i in frequent]
    if not waves:
        return []
    rounds = o("hrounds", settings.waveform_rounds) if high else settings.waveform_rounds
    steps = o("hsteps", settings.solver_steps) if high else settings.solver_steps
    for round_ in range(rounds + o("extra", 2)):
        if round_ >= rounds and not any(wave.match or wave.fresh for wave in waves):
            break
        if round_:
            weights = weigh(signal, waves, stft)
            for wave in waves:
                refit_sample(wave, weights, rate)
                update_hits(wave, weights, rate)
        weights = weigh(signal, waves, stft)
        if round_ == o("rround", 2):
            for wave in waves:
                recognise(wave, rough.voices[wave.voice], weights, subband)
            if own_kit or any(wave.match for wave in waves):
                by_voice = {wave.voice: wave for wave in waves}
                for index in eligible:
                    if index not in by_voice or not by_voice[index].match:
                        others = [wave for wave in by_voice.values() if wave.voice != index]
                        left = signal - render(others, [wave.waveform for wave in others], signal)
                        if placed := place_sample(by_voice.get(index) or guess(index, left), rough.voices[index], left, stft, subband):
                            by_voice[index] = placed
                waves = list(by_voice.values())
                weights = weigh(signal, waves, stft)
        update_waveforms(waves, weights, steps)
        if 0 < round_ < rounds:
            for wave in waves:
                length = wave.replay.length
                energy = xp.sum(wave.waveform**2, axis=0)
                if not wave.match and length < LONGEST_S * rate / 2 and float(xp.sum(energy[-length // 4 :])) > o("grow", 0.02) * float(xp.sum(energy)):
                    wave.resize(round(o("gf", 2) * length))
    for wave in waves:
        wave.signal = render([wave], [wave.waveform], signal)
    if not high:
        for wave, stretches in zip(waves, deviations(waves, weigh(signal, waves, stft), rate, bool(known) or own_kit), strict=True):
            wave.looseness = float(xp.sqrt(xp.sum(stretches**2) / (xp.sum(wave.signal**2) + 1e-20)))
            if o('showl', 0): print(rough.voices[wave.voice].note, round(wave.looseness, 3))
            add_at(wave.signal, wave.replay.starts, stretches)
    return waves
