from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of real recordings, kits and MIDI files described in data/README.md."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no real data beside the checkout")
    return folder
