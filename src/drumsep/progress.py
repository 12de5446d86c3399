"""How long-running library code reports progress without printing."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with a stage's name and the fraction of that stage that is done."""


def quiet(stage: str, fraction: float) -> None:
    """The default callback, which ignores progress."""
