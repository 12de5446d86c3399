import numpy as np
import pytest
from scipy.linalg import toeplitz

from drumsep.tf.filterbanks import Gdft, Mdct, RealGdft, frames_touching
from drumsep.tf.stft import Stft

BANKS = [Mdct(16), Gdft(16), Gdft(16, 0.5, 2.25), RealGdft(16), Stft(16, 4, "hann")]


def noise(bank, *shape):
    rng = np.random.default_rng(0)
    real = rng.standard_normal(shape)
    return real + 1j * rng.standard_normal(shape) if isinstance(bank, Gdft) else real


@pytest.mark.parametrize("bank", BANKS, ids=repr)
@pytest.mark.parametrize("length", [1, 15, 160, 203])
def test_reconstructs(bank, length):
    signal = noise(bank, 2, length)
    coefficients = bank.forward(signal)
    assert coefficients.shape == (2, bank.frames(length), bank.bins)
    assert np.abs(bank.inverse(coefficients, length) - signal).max() < 1e-14


@pytest.mark.parametrize("bank", BANKS[:3], ids=repr)
def test_fft_matches_the_filters(bank):
    signal = noise(bank, 100)
    outputs = [np.convolve(taps, np.pad(signal, (0, bank.hop))) for taps in bank.filters(np.arange(16))]
    expected = np.array(outputs)[:, bank.hop - 1 :: bank.hop].T[: bank.frames(100)]
    np.testing.assert_allclose(bank.forward(signal), expected, atol=1e-13, rtol=0)


@pytest.mark.parametrize("bank", BANKS[:4], ids=repr)
def test_atoms_are_orthonormal(bank):
    atoms = bank.forward(np.eye(96))[:, 1:-1].reshape(96, -1)
    scale = 2 if isinstance(bank, RealGdft) else 1
    assert np.abs(atoms.conj().T @ atoms / scale - np.eye(atoms.shape[1])).max() < 1e-14


def test_real_white_noise_gives_circular_coefficients():
    atoms = RealGdft(16).forward(np.eye(64)).reshape(64, -1)
    assert np.abs(atoms.T @ atoms).max() < 1e-14


@pytest.mark.parametrize(
    ("autocorrelation", "expected", "tolerance"),
    [(0.5 ** np.arange(384), 0.016, 0.001), (np.cos(0.7 * np.arange(384)), 1.0, 0.005)],
    ids=["smooth spectrum", "sinusoid"],
)
def test_mdct_decorrelates_smooth_spectra_but_not_sinusoids(autocorrelation, expected, tolerance):
    atoms = Mdct(64).forward(np.eye(384))[:, 1:-1].reshape(384, -1)
    covariance = atoms.T @ toeplitz(autocorrelation) @ atoms
    deviations = np.sqrt(np.diag(covariance))
    correlation = covariance / np.outer(deviations, deviations) - np.eye(len(covariance))
    assert np.abs(correlation).max() == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("bank", [Mdct(16), RealGdft(16)], ids=repr)
def test_keeps_single_precision(bank):
    assert bank.inverse(bank.forward(np.ones(50, np.float32)), 50).dtype == np.float32


@pytest.mark.parametrize("bank", BANKS, ids=repr)
@pytest.mark.parametrize(("start", "stop"), [(0, 1), (32, 48), (31, 49)])
def test_frames_touching(bank, start, stop):
    signal = np.zeros(100)
    signal[start:stop] = 1
    touched = np.flatnonzero(np.abs(bank.forward(signal)).sum(axis=-1))
    assert frames_touching(bank, start, stop) == slice(touched[0], touched[-1] + 1)


@pytest.mark.parametrize("make", [Mdct, RealGdft])
def test_refuses_odd_sizes(make):
    with pytest.raises(ValueError, match="even"):
        make(15)
