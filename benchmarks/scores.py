"""The cymbals' score, and the reference methods that drumsep is shown beside."""

import numpy as np
from scipy import fft

from drumsep.metrics import sdr
from drumsep.tf.stft import Stft
from drumsep.tf.wiener import wiener_masks

HIGH_HZ = 4000
_STFT = Stft(2048, 512, "hann")


def high_sdr(truth: np.ndarray, estimate: np.ndarray, rate: int) -> float:
    """The SDR above 4 kHz, where the cymbals are."""
    size = fft.next_fast_len(truth.shape[1], real=True)
    high = fft.rfftfreq(size, 1 / rate) >= HIGH_HZ
    return sdr(fft.rfft(truth, size)[:, high], fft.rfft(estimate, size)[:, high])


def ideal_share(sound: np.ndarray, drums: np.ndarray, background: np.ndarray) -> np.ndarray:
    """`sound` through the Wiener mask of the true drums."""
    shares = []
    for whole, *stems in zip(sound, drums, background, strict=True):
        mask, _ = wiener_masks([np.abs(_STFT.forward(stem)) for stem in stems])
        shares.append(_STFT.inverse(mask * _STFT.forward(whole), len(whole)))
    return np.stack(shares)


def hpss(mix: np.ndarray) -> np.ndarray:
    """librosa's percussive component, with its default settings."""
    import librosa

    return librosa.effects.percussive(mix)
