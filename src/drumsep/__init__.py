"""Split a song into drums and background."""
