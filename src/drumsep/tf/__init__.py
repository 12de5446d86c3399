"""Time-frequency transforms and filters."""
