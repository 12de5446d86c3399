"""drumsep.json: what a batch leaves with each song's stems, by which a rerun knows them."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import Any

from drumsep import __version__
from drumsep.batch.jobs import Job
from drumsep.errors import DrumsepError
from drumsep.files.outputs import OutputPlan
from drumsep.files.safe import is_ours, read_file
from drumsep.limits import MAX_KIT_FILES
from drumsep.songs import AUDIO_SUFFIXES

RECORD = "drumsep.json"
_KIT_SUFFIXES = (*AUDIO_SUFFIXES, ".xml", ".sfz", ".toml")

Stamp = list[int]
"""A file's size and the time it was changed, or nothing if it is missing."""


@dataclass(frozen=True)
class Record:
    """Paths are relative to the record, so that a project can move as a whole."""

    song: str
    config: str | None
    """The batch file, followed by any options of the command that beat it."""
    fingerprint: str
    """Of drumsep's version, the options, and the stamp of every input."""
    run: str
    found: dict[str, Any] = field(default_factory=dict)
    """As `Findings.summary` gives it."""
    stamps: dict[str, Stamp] = field(default_factory=dict)
    """Of the files as they were written. Filled in just after they and the record appear together."""

    def encode(self) -> bytes:
        return json.dumps({"drumsep": __version__, **asdict(self)}, indent=2).encode()

    def stamped(self, folder: Path, files: Iterable[Path]) -> "Record":
        return replace(self, stamps={relative(path, folder): stamp(path) for path in files})

    def files(self, folder: Path) -> list[Path]:
        return [Path(os.path.normpath(folder / name)) for name in self.stamps]

    def vouches_for(self, folder: Path, path: Path) -> bool:
        """Whether `path` is still what the recorded run wrote."""
        return self.stamps.get(relative(path, folder)) == stamp(path) if self.stamps else is_ours(path)


def written_files(plan: OutputPlan) -> list[Path]:
    """The files of a finished run, without its record. A kit has samples only of what was played."""
    samples = set(plan.kit_samples.values())
    return [
        path
        for path in plan.targets
        if path != plan.extras[RECORD] and (path not in samples or path.exists())
    ]


def read_record(path: Path) -> Record | None:
    """None if there is none, or if it is not one of ours."""
    try:
        fields = json.loads(read_file(path, 2**20))
        del fields["drumsep"]
        record = Record(**fields)
    except (DrumsepError, ValueError, TypeError, KeyError):
        return None
    return record if isinstance(record.stamps, dict) and isinstance(record.found, dict) else None


def relative(path: Path, folder: Path) -> str:
    try:
        return os.path.relpath(path, folder).replace(os.sep, "/")
    except ValueError:  # On another Windows drive.
        return str(path.absolute())


def stamp(path: Path | str) -> Stamp:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return []
    return [status.st_size, status.st_mtime_ns]


class Fingerprints:
    """Fingerprints of jobs. Each kit is walked once."""

    def __init__(self) -> None:
        self._kits: dict[tuple[Path, Path], str] = {}

    def of(self, job: Job, folder: Path) -> str:
        options = job.options
        described = {name: value for name, value in vars(options).items() if name not in ("out", "overwrite")}
        if options.drums:
            if (key := (options.drums, options.out)) not in self._kits:
                self._kits[key] = _digest(sorted(islice(_kit_stamps(*key), MAX_KIT_FILES)))
            described["drums"] = [relative(options.drums, folder), self._kits[key]]

        def describe(value: object) -> object:
            return [relative(value, folder), stamp(value)] if isinstance(value, Path) else repr(value)

        return _digest([__version__, job.song, described], default=describe)


def _digest(data: object, **how: Any) -> str:
    return sha256(json.dumps(data, **how).encode()).hexdigest()


def _kit_stamps(kit: Path, out: Path) -> Iterator[tuple[str, Stamp]]:
    """Every sample and description in the kit's folder, but no output that lies within it."""
    root, out = (kit if kit.is_dir() else kit.parent).resolve(), out.resolve()
    yield "", stamp(kit) if kit.is_file() else []
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if Path(folder, name) != out and name[0] != "."]
        for name in names:
            if name.lower().endswith(_KIT_SUFFIXES):
                yield relative(path := Path(folder, name), root), stamp(path)
