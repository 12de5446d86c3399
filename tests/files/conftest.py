import sys
from pathlib import Path

import pytest

from drumsep.demo import make_song, write_demo

# benchmarks/ and fuzz/ are not installed with the package.
sys.path.insert(0, str(Path(__file__).resolve().parents[2]))


@pytest.fixture(scope="session")
def short_song():
    """Four seconds of stereo with known stems."""
    return make_song(2, bpm=170, sample_rate=22050)


@pytest.fixture
def inputs(short_song, tmp_path, monkeypatch):
    """The current folder, with song.wav, song.mid and kit/."""
    write_demo(tmp_path, short_song)
    monkeypatch.chdir(tmp_path)
    return tmp_path
