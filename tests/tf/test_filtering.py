import numpy as np
import pytest
from scipy.signal import lfilter

from drumsep.tf.filterbanks import Gdft, Mdct, RealGdft
from drumsep.tf.filtering import arma_kernel, convolution_kernel, multiply_columns
from drumsep.tf.stft import Stft

BANKS = [Mdct(16), Gdft(16), Gdft(16, 0.5, 2.25), RealGdft(16), Stft(16, 4, "hann"), Stft(16, 8, "hann")]
RESONATOR = np.poly(0.98 * np.exp([0.7j, -0.7j])).real


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def expected(bank, signal, numerator, denominator=(1.0,)):
    """The analysis of the time-domain result, over the frames of `signal`."""
    filtered = lfilter(numerator, denominator, np.pad(signal, [(0, 0), (0, 2 * bank.size)]))
    return bank.forward(filtered)[:, : bank.frames(signal.shape[-1])]


def error(estimate, truth):
    return np.linalg.norm(estimate - truth) / np.linalg.norm(truth)


@pytest.mark.parametrize("bank", BANKS, ids=repr)
@pytest.mark.parametrize("taps", [1, 2, 50])
def test_convolution_is_exact(bank, taps):
    signal, response = noise(2, 300), noise(taps, seed=1)
    filtered = convolution_kernel(bank, response).apply(bank.forward(signal))
    assert error(filtered, expected(bank, signal, response)) < 1e-14


@pytest.mark.parametrize("bank", BANKS, ids=repr)
@pytest.mark.parametrize(
    ("numerator", "denominator"),
    [([1, 0.5], RESONATOR), (noise(40), [2, -1.8]), ([1, 2, 3], [1]), ([1], [1])],
    ids=["resonator", "long numerator", "no poles", "identity"],
)
def test_arma_filtering_is_exact(bank, numerator, denominator):
    signal = noise(1, 400)
    filtered = arma_kernel(bank, numerator, denominator).apply(bank.forward(signal))
    assert error(filtered, expected(bank, signal, numerator, denominator)) < 1e-14


def test_mdct_arma_kernel_spans_five_lags():
    kernel = arma_kernel(Mdct(16), [1, 0.5], RESONATOR)
    assert list(kernel.lags) == [-1, 0, 1, 2, 3]
    assert np.abs(kernel.taps).max(axis=(0, 1)).min() > 1e-3


def test_multiplying_columns_needs_a_short_response():
    bank, signal, response = Stft(16, 4, "hann"), noise(1, 2000), noise(50, seed=1)
    filtered = multiply_columns(bank, bank.forward(signal), response)
    assert -20 * np.log10(error(filtered, expected(bank, signal, response))) == pytest.approx(-2, abs=1.5)
    bank, response = Stft(512, 128, "hann"), response[:3]
    filtered = multiply_columns(bank, bank.forward(signal), response)
    assert error(filtered, expected(bank, signal, response)) < 0.02


def test_truncation_improves_with_spread():
    bank, signal, response = Mdct(64), noise(1, 8000), noise(200, seed=1)
    truth = expected(bank, signal, response)
    kernels = [convolution_kernel(bank, response, spread=spread) for spread in (0, 1, 2, 4)]
    snrs_db = [-20 * np.log10(error(kernel.apply(bank.forward(signal)), truth)) for kernel in kernels]
    assert snrs_db == pytest.approx([4, 18, 26, 35], abs=2)


def test_default_kernel_projects_onto_consistent_spectrograms():
    bank = Stft(16, 4, "hann")
    spectrogram = np.zeros((30, 9), complex)
    spectrogram[8:20, 1:-1] = noise(12, 7) + 1j * noise(12, 7, seed=1)
    kernel = convolution_kernel(bank)
    assert error(kernel.apply(spectrogram), bank.forward(bank.inverse(spectrogram, 108))) < 1e-14
    np.testing.assert_allclose(convolution_kernel(bank, bands=[5]).taps[0], kernel.taps[1], atol=1e-15)


def test_refuses_unstable_filters_and_foreign_coefficients():
    with pytest.raises(ValueError, match="stable"):
        arma_kernel(Mdct(16), [1], [1, -1.01])
    with pytest.raises(ValueError, match="16 bins"):
        convolution_kernel(Mdct(16)).apply(np.zeros((4, 8)))
