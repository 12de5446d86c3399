"""Repairing a transcription against the recording."""

from dataclasses import dataclass, field

import numpy as np

from drumsep.backend import Array
from drumsep.drums.hits import Hits
from drumsep.drums.hits_model.settings import HitsSettings
from drumsep.drums.kit import Kit


@dataclass(frozen=True)
class Repair:
    hits: Hits
    added: Hits = field(default_factory=Hits.of)
    dropped: Hits = field(default_factory=Hits.of)
    dispersions: np.ndarray = field(default_factory=lambda: np.zeros(0))
    """φ3 after each sweep."""


def repair(spectrogram: Array, sample_rate: int, hits: Hits, kit: Kit, settings: HitsSettings) -> Repair:
    """The hits that a block's spectrogram, on the grid of `stft_for`, really holds."""
    return Repair(hits)
