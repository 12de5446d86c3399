"""The coupled magnitude model: X1 ≈ D·B·F, with the kit (X2) tied to D and the MIDI (X3) to F."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from drumsep.backend import Array, like, moving_average, namespace, to_numpy
from drumsep.drums.hits_model.bands import Bands
from drumsep.drums.hits_model.kit_coupling import KitCoupling
from drumsep.drums.hits_model.midi_coupling import MidiCoupling
from drumsep.drums.hits_model.placement import TAP_SHARES, Placement
from drumsep.drums.hits_model.settings import HitsSettings
from drumsep.drums.hits_model.voices import Voice
from drumsep.factor.solvers import multiplicative_step
from drumsep.factor.tweedie import divergence, estimate_dispersion, gradient_parts

from drumsep.drums.hits_model.tune import o

FLOOR = 1e-9


@dataclass(frozen=True)
class Design:
    """What differs between the fits of one block."""

    power: float
    kit_weight: float
    """Neighbouring cells are not independent, so each coupling's φ1/φ is scaled by an effective count."""
    midi_weight: float
    head_start: float
    """How much of each background spectrum starts as a moment of the mixture, the rest being its mean."""
    smoothing: int = 11
    """Frames over which the background's activations are averaged. This is what leaves it no attacks."""
    exponent: float = 1.0
    loc: float = 0
    balance: float = 0
    rank: float = 1
    g0: float = 0.6


class MagnitudeModel:
    """Drum templates and background spectra, fitted to the band magnitudes of a spectrogram."""

    def __init__(
        self, spectrogram: Array, bands: Bands, voices: Sequence[Voice], design: Design, settings: HitsSettings
    ) -> None:
        xp = self._xp = namespace(spectrogram)
        magnitudes = bands.magnitudes(spectrogram)
        self.bands, self.voices, self._design = bands, voices, design
        self._scale = float(xp.mean(magnitudes)) + 1e-20
        observed = self.observed = magnitudes / self._scale + 1e-4
        if design.exponent != 1:
            observed = self.observed = observed**design.exponent
        frames, columns = observed.shape
        self.placement = Placement(voices, bands, frames, observed)
        self.kit = KitCoupling(
            voices, bands, spectrogram.shape[0], design.kit_weight, settings.kit_dispersion, observed
        )
        self.kit.samples = self.kit.samples**design.exponent
        self.midi = MidiCoupling(voices, design.midi_weight, settings.midi_dispersion)

        rng, rank = np.random.default_rng(settings.seed), int(settings.rank * design.rank)
        moments = like(np.linspace(0, frames - 1, rank).astype(int), observed)
        mean = xp.mean(observed, axis=0)
        self._balance = mean ** (-design.balance)
        spectra = self._constant(rng.uniform(0.5, 1.5, (rank, columns))) * mean
        spectra += design.head_start * (xp.take(moving_average(observed, 9, 0), moments, axis=0) - spectra)
        if design.loc:
            f = np.log2(np.tile(bands.centres_hz, spectrogram.shape[0]) + 50)
            spectra *= self._constant(np.exp(-0.5 * ((f - rng.permutation(np.linspace(f[0], f[-1], rank))[:, None]) / design.loc) ** 2) + 0.02)
            spectra *= mean / xp.mean(spectra, axis=0)
        self.templates = xp.concat([self.kit.samples, spectra])
        """D: the drums' templates, then the background's spectra."""
        self.gains = self._constant(design.g0 * np.maximum(self.midi.listed, 0.1)[:, None] ** design.exponent * TAP_SHARES)
        self.activations = self._constant(rng.uniform(0.5, 1.5, (frames, rank)) / rank)
        """F: the hits' gains, and the background's activations."""
        self._drum_count = self.kit.samples.shape[0]
        self._placed = self._place()
        self.history: dict[str, list[float]] = {"mixture": [], "kit": [], "midi": []}

    def fit(self, sweeps: int) -> "MagnitudeModel":
        for _ in range(sweeps):
            self._update_activations()
            self._update_templates()
            hits = np.array([np.count_nonzero(voice.level) for voice in self.voices]) + 1e-9
            self.history["kit"].append(float(np.average(self.kit.dispersions, weights=hits)))
            self.history["midi"].append(float(np.average(self.midi.dispersions, weights=hits)))
        return self

    def drums(self, chosen: Sequence[int] | None = None) -> Array:
        """The predicted magnitudes of all voices, or of those with the chosen indices."""
        owners = self.placement.voice_of_template
        rows = np.flatnonzero(np.isin(owners, owners if chosen is None else chosen))
        return self._predict(like(rows, self.observed))

    def background(self) -> Array:
        return self._predict(slice(self._drum_count, None))

    def _predict(self, rows: Array | slice) -> Array:
        return (self._placed[:, rows] @ self.templates[rows]) ** (1 / self._design.exponent) * self._scale

    def _constant(self, values: np.ndarray) -> Array:
        return like(values.astype(np.float32), self.observed)

    def _smooth(self, activations: Array) -> Array:
        return moving_average(activations, self._design.smoothing, 0)

    def _place(self) -> Array:
        """B·F, (frames, templates)."""
        return self._xp.concat([self.placement.forward(self.gains), self._smooth(self.activations)], axis=1)

    def _gradient(self) -> tuple[Array, Array, Array]:
        """X̂1, and the negative and positive parts of the divergence's gradient in it."""
        prediction = self._placed @ self.templates
        prediction += 1e-7
        negative, positive = gradient_parts(self.observed, prediction, self._design.power)
        return prediction, negative, self._xp.ones_like(negative) if positive is None else positive

    def _update_activations(self) -> None:
        """F ← F ∘ Bᵀ(Q·Dᵀ) / Bᵀ(P·Dᵀ), with φ1 re-estimated first and the gains coupled to X3."""
        xp, drums, power = self._xp, self._drum_count, self._design.power
        prediction, negative, positive = self._gradient()
        # Frames overlap by three quarters, so every fourth one tells as much about φ1 as all do.
        sparse = self.observed[::4]
        mass = float(xp.mean(prediction[::4] * positive[::4]))
        distance = divergence(sparse, prediction[::4], power) / mass
        dispersion = estimate_dispersion(distance, sparse.shape[0] * sparse.shape[1], power)
        self.history["mixture"].append(dispersion)

        weighted = (self.templates * self._balance).T
        mass = float(xp.mean(prediction[::4] * positive[::4] * self._balance))
        up, down = negative @ weighted, positive @ weighted
        cost = self.placement.adjoint(down[:, :drums])
        gains = multiplicative_step(self.gains, self.placement.adjoint(up[:, :drums]), cost) + FLOOR
        totals = to_numpy(xp.sum(gains, axis=1)).astype(float)
        pulled = self.midi.pull(totals, to_numpy(xp.sum(gains * cost, axis=1)) / mass, dispersion)
        self.gains = gains * self._constant(pulled / totals)[:, None]
        up, down = self._smooth(up[:, drums:]), self._smooth(down[:, drums:])
        self.activations = multiplicative_step(self.activations, up, down) + FLOOR
        self._placed = self._place()

    def _update_templates(self) -> None:
        """D ← D ∘ (B·F)ᵀQ / (B·F)ᵀP, with the drums' rows coupled to X2."""
        xp, drums = self._xp, self._drum_count
        _, negative, positive = self._gradient()
        cost = self._placed.T @ positive
        self.templates = multiplicative_step(self.templates, self._placed.T @ negative, cost) + FLOOR
        mass = cost * self.templates
        evidence = mass[:drums] / (xp.sum(mass, axis=0) / self.observed.shape[0])
        self.templates[:drums] = self.kit.pull(self.templates[:drums], evidence, self.history["mixture"][-1])
