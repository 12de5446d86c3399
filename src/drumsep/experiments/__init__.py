"""The sources' experiments: `python -m drumsep.experiments`. One module and one settings file each."""
