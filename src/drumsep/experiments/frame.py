"""What an experiment's `run(settings, data, output)` is given."""

from drumsep.experiments.data import Data, Song
from drumsep.experiments.output import Output, write_index

__all__ = ["Data", "Output", "Song", "write_index"]
