"""Which voices get a waveform in each subband, and the rounds that fit them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from drumsep.backend import Array, add_at, namespace, pad
from drumsep.drums.hits_model.deviation import deviations
from drumsep.drums.hits_model.first_guess import align_hits, mean_wave
from drumsep.drums.hits_model.magnitude import MagnitudeModel
from drumsep.drums.hits_model.replay import Replay
from drumsep.drums.hits_model.settings import HitsSettings
from drumsep.drums.hits_model.subband import Subband
from drumsep.drums.hits_model.voices import METAL, RINGING
from drumsep.drums.hits_model.waveform import Wave, render, update_hits, update_waveforms, weigh
from drumsep.drums.pieces import Piece
from drumsep.tf.stft import Stft
from drumsep.tf.wiener import wiener_masks

from drumsep.drums.hits_model.tune import o

FEWEST_HITS = 4


def fit_waves(spectrogram: Array, subband: Subband, rough: MagnitudeModel, settings: HitsSettings) -> list[Wave]:
    xp, rate, high = namespace(spectrogram), subband.sample_rate, bool(subband.from_hz)
    if not settings.waveform_rounds:
        return []
    drums = rough.drums()
    share = wiener_masks([drums, rough.background()], 1.5)[0] / (drums + 1e-20)
    bins = subband.stft.bins
    signal = subband.signal(spectrogram)
    waves = []
    for index, voice in enumerate(rough.voices):
        if len(voice.time_s) < FEWEST_HITS or (voice.piece in METAL and not high):
            continue
        if high:
            estimate = subband.signal(spectrogram[..., :bins] * rough.bands.spread(share * rough.drums([index]), bins))
            positions, likeness = align_hits(estimate, voice.time_s, rate, o("hwh", 1.0))
            if o("show", 0):
                print(voice.note, len(likeness), np.round(np.percentile(likeness, [25, 50, 75]), 2))
            if np.median(likeness) < o("thr", 0.25):
                continue
            length_s = o("Lhr", 1.0) if voice.piece in RINGING else o("Lh", 0.3)
        else:
            estimate = subband.signal(spectrogram[..., :bins] * rough.bands.spread(share * rough.drums([index]), bins))
            positions, _ = align_hits(estimate, voice.time_s, rate, o("iwh", 0.0))
            length_s = o("Lwk", 0.35) if voice.piece == Piece.KICK else o("Lw", 0.4)
        waves.append(mean_wave(index, voice, estimate, positions, round(length_s * rate)))
    if not waves:
        return []
    size = o("hn", subband.size // 2) if high else o("wn", 2 * subband.size)
    stft = Stft(size, size // 2)
    for round_ in range(o("hrounds", settings.waveform_rounds) if high else settings.waveform_rounds):
        if round_:
            weights = weigh(signal, waves, stft)
            for wave in waves:
                update_hits(wave, weights, rate)
        update_waveforms(waves, weigh(signal, waves, stft), settings.solver_steps, first=not round_)
    for wave in waves:
        wave.signal = render([wave], [wave.waveform], signal)
    if not high:
        for wave, stretches in zip(waves, deviations(waves, weigh(signal, waves, stft), rate), strict=True):
            add_at(wave.signal, wave.replay.starts, stretches)
    return waves
