"""A kit: one-shot samples by piece, loaded only when a model asks for them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from drumsep.drums.pieces import Piece


@dataclass(frozen=True)
class Sample:
    name: str
    """What users are shown, such as the path within the kit."""
    load: Callable[[int], np.ndarray | None]
    """The sound at a given rate: float32 (channels, samples), starting at its attack. None if it proves
    unusable (silent, a loop or undecodable)."""


@dataclass(frozen=True)
class Kit:
    samples: Mapping[Piece, tuple[Sample, ...]] = field(default_factory=dict)
    """Each piece's layers or candidates, the most typical (a medium or hard stroke) first."""
