"""X3: how the MIDI holds the gains of the hits it lists, and keeps down those it does not."""

from collections.abc import Sequence

import numpy as np

from drumsep.drums.hits_model.voices import Voice
from drumsep.factor.tweedie import divergence, estimate_dispersion


class MidiCoupling:
    """X3 is scaled Poisson about the hits' gains, up to one level for each voice, with dispersion φ3."""

    def __init__(self, voices: Sequence[Voice], weight: float, dispersion: float) -> None:
        self.listed = np.concatenate([voice.level for voice in voices])
        ends = np.cumsum([len(voice.level) for voice in voices])
        self._spans = [slice(end - len(voice.level), end) for voice, end in zip(voices, ends, strict=True)]
        self._weight, self._learns = weight, not dispersion
        self.dispersions = np.full(len(voices), dispersion or 0.1)

    def pull(self, gains: np.ndarray, evidence: np.ndarray, mixture_dispersion: float) -> np.ndarray:
        """The gains' coupled update, from their update by the mixture alone.

        `evidence` is each hit's share of the mixture, in cells. With μ the voice's level and κ ∝ φ1/φ3,
        g = (n + κ·X3)/(n/g + κ/μ): towards μ·X3 for a listed hit, and towards zero for any other.
        """
        pulled = gains.copy()
        for index, span in enumerate(self._spans):
            listed, own, count = self.listed[span], gains[span], evidence[span] + 1e-12
            known = listed > 0
            if not known.any():
                continue
            level = own[known].sum() / listed.sum()
            if self._learns:
                distance = divergence(listed, own / level, 1)
                self.dispersions[index] = estimate_dispersion(distance, known.sum(), 1, a=1.5, b=0.25)
            strength = self._weight * mixture_dispersion / self.dispersions[index]
            pulled[span] = (count + strength * listed) / (count / own + strength / level)
        return pulled
