import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))


@pytest.fixture(scope="session")
def take():
    """A generated song of 80 s at 128 BPM, with its hits."""
    from benchmarks.alignment import generated_take

    return generated_take("tests", 80, 128)


@pytest.fixture(scope="session")
def clip(take):
    """Its first eight bars."""
    return take.song.head(15)
