"""Scores of an estimate against the true signal, in decibels. Higher is better."""

from dataclasses import dataclass

import numpy as np

from drumsep.backend import irfft, pad, rfft, windows

LIMIT_DB = 150.0
"""Scores are held within ± this, so that perfect and silent signals still give finite numbers."""

MAX_REFERENCES = 24
"""Sources times channels in `bss_eval`, whose memory grows with the square of it: 1.2 GB at the limit."""


def decibels(wanted: float, unwanted: float) -> float:
    """10·log₁₀ of a ratio of energies. Where both are zero nothing is wrong, and the score is the limit."""
    if unwanted <= 0:
        return LIMIT_DB
    if wanted <= 0:
        return -LIMIT_DB
    return float(np.clip(10 * (np.log10(wanted) - np.log10(unwanted)), -LIMIT_DB, LIMIT_DB))


def sdr(truth: np.ndarray, estimate: np.ndarray) -> float:
    """‖s‖²/‖s − ŝ‖² over all channels together. The arrays may be real or complex."""
    _check_shapes(truth, estimate)
    error = truth - estimate
    return decibels(_inner(truth, truth), _inner(error, error))


def si_sdr(truth: np.ndarray, estimate: np.ndarray) -> float:
    """The SDR against the multiple of the truth that is nearest to the estimate (Le Roux et al., 2019)."""
    _check_shapes(truth, estimate)
    energy = _inner(truth, truth)
    if energy > 0 and not estimate.any():
        return -LIMIT_DB
    return sdr(truth * (_inner(truth, estimate) / energy if energy > 0 else 0.0), estimate)


@dataclass(frozen=True, eq=False)
class BssScores:
    """One entry for each true source. The scores of a source that is silent are NaN."""

    sdr: np.ndarray
    """Target against interference plus artefacts."""
    sir: np.ndarray
    """Target against interference from the other sources."""
    sar: np.ndarray
    """Target plus interference against artefacts."""
    order: np.ndarray
    """Which estimate was scored against it."""


def bss_eval(
    truths: np.ndarray, estimates: np.ndarray, *, permute: bool = False, taps: int = 512
) -> BssScores:
    """BSS Eval (Vincent, Gribonval and Févotte, 2006) of (sources, samples) or (sources, channels, samples).

    An estimate's target is its projection on `taps` delays of its true source's channels. Its projection
    on every source adds the interference, and the rest is artefacts. `permute` pairs estimates with
    sources so as to give the highest mean SIR.
    """
    truths, estimates = np.asarray(truths), np.asarray(estimates)
    _check_shapes(truths, estimates)
    if truths.ndim not in (2, 3) or not truths.size:
        raise ValueError(f"expected (sources, samples) or (sources, channels, samples); got {truths.shape}")
    sources, length = len(truths), truths.shape[-1]
    references = truths.reshape(-1, length)
    count, channels = len(references), len(references) // sources
    if count > MAX_REFERENCES:
        raise ValueError(f"BSS Eval takes {MAX_REFERENCES} channels of sources in all; got {count}")
    among, across = np.split(_correlations(references, estimates.reshape(-1, length), taps), 2, axis=1)

    def projected(rows: slice) -> np.ndarray:
        return _projected_energy(among[rows, rows], across[rows]).reshape(sources, channels).sum(axis=1)

    total = np.array([_inner(estimate, estimate) for estimate in estimates])
    explained = projected(slice(None))
    scores = np.full((3, sources, sources), -LIMIT_DB)
    for source in range(sources):
        target = projected(slice(source * channels, (source + 1) * channels))
        for index in np.flatnonzero(total):
            scores[:, source, index] = (
                decibels(target[index], total[index] - target[index]),
                decibels(target[index], explained[index] - target[index]),
                decibels(explained[index], total[index] - explained[index]),
            )
    order = np.arange(sources)
    if permute:
        from scipy.optimize import linear_sum_assignment

        order = linear_sum_assignment(scores[1], maximize=True)[1]
    chosen = scores[:, np.arange(sources), order]
    chosen[:, ~truths.reshape(sources, -1).any(axis=1)] = np.nan
    return BssScores(chosen[0], chosen[1], chosen[2], order)


def _correlations(references: np.ndarray, estimates: np.ndarray, taps: int) -> np.ndarray:
    """r[i, j, τ] = Σ x_i(n)·y_j(n + τ), for references x and y running over references, then estimates.

    Cross-spectra of short blocks are summed, so a whole song needs no long FFT and no copy.
    """
    size = 16 * taps
    hop = size - taps
    spectra = np.zeros((size // 2 + 1, len(references), 2 * len(references)), complex)
    for start in range(0, references.shape[1], 32 * hop):
        span = slice(start, start + 32 * hop + taps)
        signals = np.concatenate([references[:, span], estimates[:, span]], dtype=float)
        blocks = min(-(-signals.shape[1] // hop), 32)
        stretches = windows(pad(signals, 0, blocks * hop + taps - signals.shape[1]), size, hop)
        heads = rfft(stretches[: len(references), :, :hop], size).conj()
        spectra += heads.transpose(2, 0, 1) @ rfft(stretches).transpose(2, 1, 0)
    return irfft(spectra.transpose(1, 2, 0), size)[..., :taps]


def _projected_energy(among: np.ndarray, across: np.ndarray) -> np.ndarray:
    """dᵀG⁻¹d for each estimate: the energy of its projection on the delayed references."""
    from scipy.linalg import solve_triangular
    from scipy.linalg.lapack import dpstrf

    count, _, taps = among.shape
    norms = np.sqrt(np.abs(np.diagonal(among[..., 0])))
    norms[norms == 0] = 1
    among = among / np.outer(norms, norms)[..., None]
    two_sided = np.concatenate([among[..., :0:-1], among.transpose(1, 0, 2)], axis=-1)
    gram = windows(two_sided, taps, 1)[:, :, ::-1].transpose(0, 2, 1, 3).copy().reshape(count * taps, -1)
    # Pivoting drops what is redundant, as with silent sources or the same signal on two channels.
    factor, pivots, rank, _ = dpstrf(gram.T, lower=True, overwrite_a=True)
    inner = (across / norms[:, None, None]).transpose(0, 2, 1).reshape(count * taps, -1)[pivots[:rank] - 1]
    return np.sum(solve_triangular(factor[:rank, :rank], inner, lower=True) ** 2, axis=0)


def _inner(left: np.ndarray, right: np.ndarray) -> float:
    """Summed in double precision, without a double-precision copy of a whole song."""
    axes = list(range(left.ndim))
    return float(np.einsum(left.conj(), axes, right, axes, [], dtype=np.result_type(left, right, float)).real)


def _check_shapes(truth: np.ndarray, estimate: np.ndarray) -> None:
    if truth.shape != estimate.shape:
        raise ValueError(f"the truth has shape {truth.shape} but the estimate has shape {estimate.shape}")
