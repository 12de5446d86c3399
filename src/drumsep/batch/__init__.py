"""Many songs in one run: from a batch file or a list, on this machine's cores or on a Dask cluster."""
