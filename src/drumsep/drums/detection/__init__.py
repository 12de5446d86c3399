"""Finding the drum hits of a recording that has no MIDI. docs/transcription.md describes the method."""

from itertools import pairwise

import numpy as np

from drumsep.audio import Audio
from drumsep.drums.detection.levels import Levels
from drumsep.drums.detection.passage import Passage
from drumsep.drums.hits import Hits
from drumsep.drums.hits_model.bands import stft_for
from drumsep.drums.kit import Kit
from drumsep.drums.onsets import read_mono
from drumsep.progress import Progress, quiet
from drumsep.threads import thread_map

PASSAGE_S = 30.0
"""The longest stretch that shares its filters."""
MARGIN_S = 1.0


def detect(audio: Audio, kit: Kit, *, progress: Progress = quiet) -> Hits:
    """The hits of `audio`, at their attacks."""
    rate = audio.sample_rate
    count = max(1, int(np.ceil(audio.length / rate / PASSAGE_S)))
    stft, margin = stft_for(rate), round(MARGIN_S * rate)

    def transcribe(span: tuple[int, int]) -> Hits:
        first, last = max(0, span[0] - margin), min(audio.length, span[1] + margin)
        levels = Levels(stft.forward(read_mono(audio, first, last)), rate)
        hits = Passage(levels).hits()
        return hits.shifted(first / rate).between(span[0] / rate, span[1] / rate)

    parts = []
    with thread_map(count) as mapper:
        for hits in mapper(transcribe, pairwise(np.linspace(0, audio.length, count + 1).astype(int).tolist())):
            parts.append(hits)
            progress("Transcribing", len(parts) / count)
    return Hits.join(parts)
