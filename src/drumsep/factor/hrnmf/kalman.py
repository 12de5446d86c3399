"""The exact posterior and log-likelihood by Kalman smoothing (Badeau, 2011).

A band's state holds z_s(t − τ) for τ = 0…Q and every source. Without spread the bands are independent
groups, all smoothed at once. With spread they form one group, which only tiny problems can afford.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drumsep.factor.hrnmf.model import Model, Observation
from drumsep.factor.hrnmf.posterior import Posterior, Taps, mixing_taps
from drumsep.tf.stft import power

MAX_COUPLED_STATE = 256


@dataclass(frozen=True)
class _States:
    """Where each z_s(t − τ, f) lies in arrays shaped (groups, size)."""

    bins: int
    sources: int
    depth: int
    groups: int

    @property
    def size(self) -> int:
        return self.bins // self.groups * self.sources * self.depth

    def locate(self, taps: Taps) -> tuple[np.ndarray, np.ndarray]:
        """Each tap's place in its group's state, and whether its band exists: (bins, taps) each."""
        source, shift, lag = np.array(taps).T
        band = np.arange(self.bins)[:, None] - shift
        place = (band % (self.bins // self.groups) * self.sources + source) * self.depth + lag
        return place, (band >= 0) & (band < self.bins)

    def rows(self, taps: Taps, filters: np.ndarray) -> np.ndarray:
        """Filters (..., taps, bins) as rows that act on the state: (bins, ..., size)."""
        place, exists = self.locate(taps)
        chosen = (place[..., None] == np.arange(self.size)) & exists[..., None]
        return np.einsum("...kf,fkn->f...n", filters, chosen)

    def newest(self, states: np.ndarray) -> np.ndarray:
        """The τ = 0 entries of (frames, groups, size), as (sources, frames, bins)."""
        entries = states[..., :: self.depth].reshape(len(states), self.bins, self.sources)
        return np.ascontiguousarray(entries.transpose(2, 0, 1))


@dataclass(frozen=True)
class Smoothed(Posterior):
    """The exact posterior."""

    log_likelihood: float
    rising: np.ndarray
    """p = |x̂|²/v², (sources, frames, bins). The gradient of ℓ in v is κ·(p − q)."""
    falling: np.ndarray
    """q = (v − Var[x|y])/v²."""
    _states: _States
    _predicted: np.ndarray
    _information: np.ndarray

    @cached_property
    def _covariances(self) -> np.ndarray:
        """Π − ΠNΠ: (frames, groups, size, size). Found on demand, as multiplicative steps do without."""
        result = np.empty_like(self._predicted)
        for frame, predicted in enumerate(self._predicted):
            result[frame] = predicted - predicted @ self._information[frame] @ predicted
        return result

    @property
    def variances(self) -> np.ndarray:
        """Var(z), (sources, frames, bins)."""
        return self._states.newest(np.einsum("tgii->tgi", self._covariances).real)

    def summed_covariance(self, taps: Taps, weights: np.ndarray) -> np.ndarray:
        states = self._states
        place, exists = states.locate(taps)
        weights = weights.reshape(len(weights), states.groups, -1).astype(self.means.dtype)
        total = weights.transpose(1, 2, 0) @ self._flat_covariances()
        total = total.reshape(states.bins, states.size, states.size)
        chosen = total[np.arange(states.bins)[:, None, None], place[:, None, :], place[:, :, None]]
        return chosen * (exists[:, None, :] & exists[:, :, None])

    def variance(self, taps: Taps, filters: np.ndarray) -> np.ndarray:
        states = self._states
        rows = states.rows(taps, filters)
        products = (rows[:, :, None] * rows[:, None, :].conj()).reshape(states.groups, -1, states.size**2)
        result = (products @ self._flat_covariances().swapaxes(1, 2)).real
        return np.maximum(result.reshape(states.bins, -1).T, 0)

    def _flat_covariances(self) -> np.ndarray:
        return self._covariances.reshape(*self._covariances.shape[:2], -1).swapaxes(0, 1)


def smooth(data: Observation, model: Model) -> Smoothed:
    """Filter forwards and smooth backwards, in the form that never inverts a state covariance.

    Forward, with innovation e = y − Cξ:   Σ = CΠCᴴ + σ²I,  Λ = Φ(I − ΠCᴴΣ⁻¹C),  Π ← ΛΠΦᴴ + Ω.
    Backward:   r ← CᴴΣ⁻¹e + Λᴴr,  N ← CᴴΣ⁻¹C + ΛᴴNΛ.   The mean is ξ + Πr, the covariance Π − ΠNΠ.
    """
    model.check(data)
    states, transition, observer = _state_space(model)
    channels, frames, bins = data.values.shape
    groups, size, dtype = states.groups, states.size, data.values.dtype

    def by_group(array: np.ndarray) -> np.ndarray:
        return array.transpose(1, 2, 0).reshape(frames, groups, -1, 1)

    values, mask, driving = by_group(data.values), by_group(data.mask), by_group(model.variances)
    newest = np.arange(0, size, states.depth)
    noise = model.noise * np.eye(observer.shape[1])
    transition_adjoint = _adjoint(transition)

    means = np.zeros((frames + 1, groups, size, 1), dtype)
    predicted = np.zeros((frames + 1, groups, size, size), dtype)
    steps = []
    # A missing coefficient has a zero row in C, which adds ln σ² to ln det Σ and nothing else.
    cost = -(channels * frames * bins - data.count) * np.log(model.noise)
    for t in range(frames):
        predicted[t][:, newest, newest] += driving[t, ..., 0]
        seen = observer * mask[t]
        error = values[t] - seen @ means[t]
        cross = predicted[t] @ _adjoint(seen)
        precision, log_determinant = _invert(seen @ cross + noise)
        gain = cross @ precision
        weighted = precision @ error
        cost += log_determinant + np.vdot(error, weighted).real
        means[t + 1] = transition @ (means[t] + cross @ weighted)
        following = transition @ (predicted[t] - _outer(gain, _adjoint(cross))) @ transition_adjoint
        predicted[t + 1] = (following + _adjoint(following)) / 2
        steps.append((seen, precision, weighted, transition @ gain))

    scores, information = np.zeros_like(means), np.zeros_like(predicted)
    for t, (seen, precision, weighted, gain) in reversed(list(enumerate(steps))):
        closed_loop = transition - _outer(gain, seen)
        back = _adjoint(closed_loop)
        scores[t] = _outer(_adjoint(seen), weighted) + back @ scores[t + 1]
        information[t] = _outer(_adjoint(seen), precision @ seen) + back @ information[t + 1] @ closed_loop
    means += predicted @ scores
    falling = states.newest(np.einsum("tgii->tgi", information[:-1]).real)
    reliable = falling > 0  # Rounding can make q negative once the variances have collapsed.
    return Smoothed(
        means=states.newest(means[:-1, ..., 0]),
        log_likelihood=float(-data.kappa * (cost + data.count * np.log(np.pi / data.kappa))),
        rising=reliable * power(states.newest(scores[:-1, ..., 0])),
        falling=reliable * falling,
        _states=states,
        _predicted=predicted[:-1],
        _information=information[:-1],
    )


def _state_space(model: Model) -> tuple[_States, np.ndarray, np.ndarray]:
    """The layout, the block-companion transition Φ (groups, size, size) and C (groups, outputs, size)."""
    orders, bins = model.orders, model.mixing.shape[-1]
    states = _States(bins, model.sources, orders.memory + 1, 1 if orders.spread else bins)
    if orders.spread and states.size > MAX_COUPLED_STATE:
        raise ValueError(
            f"spread couples all bands into one state of {states.size} values, and exact inference "
            f"handles {MAX_COUPLED_STATE}; use the variational estimator"
        )
    blocks = np.tile(np.eye(states.depth, k=-1, dtype=model.mixing.dtype), (bins, model.sources, 1, 1))
    blocks[:, :, 0, : orders.poles] = -model.predictors[:, 1:].transpose(2, 0, 1)
    blocks = blocks.reshape(states.groups, -1, states.depth, states.depth)
    transition = np.einsum("gbij,bc->gbicj", blocks, np.eye(blocks.shape[1]))
    observer = states.rows(mixing_taps(model), model.mixing.reshape(len(model.mixing), -1, bins))
    shape = (states.groups, -1, states.size)
    return states, np.ascontiguousarray(transition.reshape(shape)), observer.reshape(shape)


def _adjoint(matrices: np.ndarray) -> np.ndarray:
    return np.conj(matrices.swapaxes(-1, -2), order="C")


def _outer(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """left @ right, which broadcasting does several times faster when there is one channel."""
    return left * right if left.shape[-1] == 1 else left @ right


def _invert(matrices: np.ndarray) -> tuple[np.ndarray, float]:
    """The inverses of positive-definite matrices, and the sum of their log-determinants."""
    if matrices.shape[-1] == 1:
        return 1 / matrices.real, float(np.log(np.abs(matrices.real)).sum())
    return np.linalg.inv(matrices), float(np.linalg.slogdet(matrices).logabsdet.sum())
