"""Notes of any instrument: what a score lists, and what a transcription finds."""

from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class Note:
    start_s: float
    stop_s: float
    pitch: int
    """The MIDI note number: 69 is A at 440 Hz. For a drum, its General MIDI note."""
    velocity: int = 80
    instrument: str = "piano"
    """The name of the stem that it belongs to."""
    drum: bool = False
