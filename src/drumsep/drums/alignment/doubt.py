"""Whether an aligned score is this recording's.

An aligner that may change the tempo, jump and learn the drums' sounds makes most rock beats fit most rock songs
somehow. So the test is a transcription that never saw the score.
"""

import numpy as np

from drumsep.drums.alignment.evidence import FAMILY_OF_NOTE, loudness
from drumsep.drums.alignment.search import Alignment
from drumsep.drums.hits import Hits

TOLERANCE_S = 0.05
CERTAIN = 38
"""Information a second, in nats, that another song's score does not reach in one piece."""
EXCERPTS, EXCERPT_S = 3, 10.0
LEAST_HEARD = 0.25
"""A transcription with fewer hits than this share of the score's cannot judge it: the drums are faint or absent."""
LEAST_AGREEMENT = 0.6
LEAST_AGREEMENT_IN_ONE_PIECE = 0.5


def is_in_doubt(alignment: Alignment) -> bool:
    """False if the alignment itself shows that the score is right, which saves transcribing."""
    if len(alignment.passages) == 1 and alignment.passages[0].is_as_written:
        return False
    listed_s = len(np.unique(alignment.hits.time_s // 1))
    return not (_is_in_one_piece(alignment) and alignment.evidence.information > CERTAIN * listed_s)


def excerpts(alignment: Alignment) -> list[tuple[float, float]]:
    """The spans to transcribe: all of a short recording, or a few spread over a long one's hits."""
    duration_s, time_s = alignment.evidence.features.duration_s, alignment.hits.time_s
    if duration_s < 1.5 * EXCERPTS * EXCERPT_S:
        return [(0.0, duration_s)]
    shares = (np.arange(EXCERPTS) + 0.5) / EXCERPTS
    centres_s = np.quantile(time_s, shares, method="nearest") if len(time_s) else shares * duration_s
    starts_s = np.clip(centres_s - EXCERPT_S / 2, 0, duration_s - EXCERPT_S)
    stops_s = np.minimum(starts_s + EXCERPT_S, np.append(starts_s[1:], np.inf))
    return [
        (start_s, stop_s) for start_s, stop_s in zip(starts_s, stops_s, strict=True) if stop_s > start_s + 1
    ]


def is_wrong(alignment: Alignment, heard: Hits, spans: list[tuple[float, float]]) -> bool:
    """Whether the hits `heard` in `spans` show the score to be another song's."""
    listed = Hits.join([alignment.hits.between(*span) for span in spans])
    if len(heard) <= LEAST_HEARD * len(listed):
        return False
    least = LEAST_AGREEMENT_IN_ONE_PIECE if _is_in_one_piece(alignment) else LEAST_AGREEMENT
    return agreement(listed, heard) < least


def agreement(listed: Hits, heard: Hits) -> float:
    """The F-measure over kicks, other drums and metal, in which soft hits count less."""
    shared = total = 0.0
    for one, other in ((listed, heard), (heard, listed)):
        apart_s = 1e6
        time_s = one.time_s + apart_s * FAMILY_OF_NOTE[one.note]
        others_s = np.sort(other.time_s + apart_s * FAMILY_OF_NOTE[other.note])
        matched = np.searchsorted(others_s, time_s + TOLERANCE_S) > np.searchsorted(
            others_s, time_s - TOLERANCE_S
        )
        shared, total = shared + loudness(one) @ matched, total + loudness(one).sum()
    return shared / total if total else 1.0


def _is_in_one_piece(alignment: Alignment) -> bool:
    """Whether the recording plays about all of the score once, with a break at most every minute."""
    hits, written = alignment.hits, alignment.score.hits
    breaks = len(alignment.passages) - 1
    return bool(0.85 < len(hits) / len(written) < 1.2 and breaks <= np.ptp(hits.time_s) / 60)
