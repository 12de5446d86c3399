import sys
from pathlib import Path

import pytest

from drumsep.demo import make_song

# benchmarks/ is not installed with the package.
sys.path.insert(0, str(Path(__file__).resolve().parents[2]))


@pytest.fixture(scope="session")
def song():
    return make_song(8)
