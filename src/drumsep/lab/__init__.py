"""Applications of the time-frequency models, from arrays to arrays."""

PHASE_METHODS = ("nmf-wiener", "nmf-gl", "nmf-lr", "cnmf", "cnmf-lr", "hr-nmf")
"""The methods of `drumsep.lab.phase`. They are named here, where the command line can read them cheaply."""
