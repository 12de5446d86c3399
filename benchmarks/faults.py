"""Faults that a listener hears and SDR hides, in percent of loudness. Lower is better.

Loudness is power^0.3 in half-octave bands and 6 ms frames, so that a hi-hat counts as much as a bass.
Each fault compares a stem's loudness with the true stem's in one direction, at particular times.
"""

from dataclasses import dataclass

import numpy as np

from benchmarks.scores import HIGH_HZ
from benchmarks.songs import Song
from drumsep.drums.pieces import Piece
from drumsep.tf.stft import Stft, power

_STFT = Stft(512, 256)
_BAND_EDGES_HZ = np.array([0, *(250 * 2 ** np.arange(0, 6.1, 0.5))])
_RINGING = (Piece.CRASH, Piece.RIDE, Piece.RIDE_BELL, Piece.HIHAT_OPEN)


@dataclass(frozen=True)
class Faults:
    """NaN where the song has no moment at which to judge one."""

    left_behind: float
    """Background stem: what remains of the loudness that the drums add to the band."""
    holes: float
    """Background stem: the band's loudness that is missing in the 80 ms after hits."""
    bleed: float
    """Drum stem: what gets in, between hits, of the loudness that the band adds to the drums."""
    pre_echo: float
    """Drum stem: how much more is added in the 25 ms before a hit than earlier, against the attack."""
    cut_tails: float
    """Drum stem: the loudness above 4 kHz that is missing between hits, up to 1 s after a cymbal."""


def faults(song: Song, estimate: np.ndarray) -> Faults:
    signals = (song.mix, song.drums, song.background, estimate, song.mix - estimate)
    mix, drums, band, drum_stem, band_stem = (_loudness(signal, song.rate) for signal in signals)
    frame_s = _STFT.centre(np.arange(len(mix))) / song.rate

    def near(times_s: np.ndarray, start_s: float, stop_s: float) -> np.ndarray:
        """The frames from `start_s` to `stop_s` after any of the times."""
        return np.searchsorted(times_s, frame_s - start_s) > np.searchsorted(times_s, frame_s - stop_s)

    hits_s = song.exact.time_s
    at_hits, between = near(hits_s, -0.01, 0.08), ~near(hits_s, -0.04, 0.08)
    after_gap_s = hits_s[np.diff(hits_s, prepend=0) > 0.12]
    cymbals_s = hits_s[[piece in _RINGING for piece in song.exact.pieces]]
    high = _BAND_EDGES_HZ[: mix.shape[1]] >= HIGH_HZ
    tails = np.ix_(between & near(cymbals_s, 0.1, 1), high)
    added = _excess(drum_stem, drums)
    rise = _mean(added[near(after_gap_s, -0.03, -0.005)]) - _mean(added[near(after_gap_s, -0.08, -0.055)])
    return Faults(
        left_behind=_percent(_mean(_excess(band_stem, band)), _excess(mix, band)),
        holes=_percent(_mean(_excess(band, band_stem)[at_hits]), band[at_hits]),
        bleed=_percent(_mean(added[between]), _excess(mix, drums)[between]),
        pre_echo=_percent(max(rise, 0), drums[near(after_gap_s, 0, 0.025)]),
        cut_tails=_percent(_mean(_excess(drums, drum_stem)[tails]), drums[tails]),
    )


def _loudness(signal: np.ndarray, rate: int) -> np.ndarray:
    """(frames, bands)."""
    first_bins = np.searchsorted(_STFT.frequencies(rate), _BAND_EDGES_HZ[rate / 2 > _BAND_EDGES_HZ])
    return np.add.reduceat(power(_STFT.forward(signal)).sum(axis=0), first_bins, axis=1) ** 0.3


def _excess(loudness: np.ndarray, reference: np.ndarray) -> np.ndarray:
    return np.maximum(loudness - reference, 0)


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if values.size else np.nan


def _percent(part: float, whole: np.ndarray) -> float:
    return 100 * part / _mean(whole) if whole.any() else np.nan
