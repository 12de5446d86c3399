"""The files of a kit's folder. Every path that a kit names is looked up here, and none leads outside."""

import os
import posixpath
import re
from dataclasses import dataclass
from pathlib import Path

from drumsep.drums.pieces import Piece
from drumsep.errors import DrumsepError
from drumsep.files.outputs import fold_name
from drumsep.limits import MAX_KIT_DEPTH, MAX_KIT_FILES

AUDIO_SUFFIXES = (
    *(".wav", ".wave", ".flac", ".aif", ".aiff", ".aifc", ".ogg", ".oga", ".opus", ".mp3", ".m4a", ".aac"),
    *(".caf", ".w64", ".au", ".snd", ".wv", ".wma", ".ape"),
)


@dataclass
class Entry:
    """A sample that a kit lists, and what is known of it."""

    file: str
    """Its path within the kit, with forward slashes."""
    instrument: str = ""
    """The name that a description gives it."""
    keys: tuple[int, ...] = ()
    """The MIDI notes that it may be meant for, the likeliest first."""
    velocity: tuple[float, float] | None = None
    """Its layer's range, within 0 to 1."""
    span: tuple[int, int | None] = (0, None)
    """The samples of the file that it uses."""
    source: str = ""
    """The description that lists it."""
    piece: Piece | None = None
    reason: str = ""
    """Why it is that piece, or why it is skipped."""
    guessed: bool = False
    missing: bool = False


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts `2` before `10`, the same on every system."""
    parts = re.split(r"([0-9]{1,18})", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.files: list[str] = []
        self.outside: list[str] = []
        """Links that lead out of the kit, or nowhere."""
        self._real_root = Path(os.path.realpath(root))
        self._seen = 0
        self._listings: dict[str, dict[str, str]] = {}

    def scan(self) -> None:
        """List every visible file, in natural order."""
        self._scan("", 0)
        self.files.sort(key=natural_order)
        self._seen = 0

    def _scan(self, prefix: str, depth: int) -> None:
        if depth > MAX_KIT_DEPTH:
            raise DrumsepError(
                f"{self.root} has folders more than {MAX_KIT_DEPTH} deep, which is the limit. "
                "Give the kit's own folder."
            )
        for item in self._list(prefix):
            if item.name.startswith(".") or item.name == "__MACOSX":
                continue
            name = prefix + item.name
            if item.is_symlink() and not self._holds(Path(item.path)):
                self.outside.append(name)
            elif item.is_dir(follow_symlinks=False):
                self._scan(f"{name}/", depth + 1)
            elif item.is_file():
                self.files.append(name)

    def _list(self, prefix: str) -> list[os.DirEntry[str]]:
        items = []
        try:
            with os.scandir(self.root / prefix) as listing:
                for item in listing:
                    items.append(item)
                    self._seen += 1
                    if self._seen > MAX_KIT_FILES:
                        raise DrumsepError(
                            f"{self.root} holds more than {MAX_KIT_FILES:,} files, which is the limit. "
                            "Give one kit's folder."
                        )
        except OSError as error:
            raise DrumsepError(f"{self.root / prefix} cannot be read: {error.strerror}.") from error
        return items

    def _holds(self, path: Path) -> bool:
        try:
            return Path(os.path.realpath(path, strict=True)).is_relative_to(self._real_root)
        except (OSError, ValueError):
            return False

    def locate(self, source: str, written: str) -> tuple[str, str]:
        """The file that a description means, in any system's spelling, and the fault if there is none."""
        written = written.replace("\\", "/")
        if re.match(r"/|[A-Za-z]:", written):
            # Kits are saved with paths of their author's machine. The file of that name is here.
            written = posixpath.basename(written)
        name = posixpath.normpath(posixpath.join(posixpath.dirname(source), written))
        if name.split("/")[0] == "..":
            return name, "outside the kit; give a folder that holds both it and the description"
        found = ""
        for part in name.split("/"):
            listing = self._spellings(found)
            spelt = listing.get(part) or listing.get(fold_name(part))
            if spelt is None:
                return name, "missing"
            found = posixpath.join(found, spelt)
        if not self._holds(self.root / found):
            return name, "a link that leaves the kit"
        return found, "" if (self.root / found).is_file() else "missing"

    def _spellings(self, folder: str) -> dict[str, str]:
        if folder not in self._listings:
            path = self.root / folder
            names = (
                sorted(item.name for item in self._list(folder))
                if self._holds(path) and path.is_dir()
                else []
            )
            self._listings[folder] = {fold_name(name): name for name in names} | {
                name: name for name in names
            }
        return self._listings[folder]

    def entry(self, source: str, written: str) -> Entry:
        file, fault = self.locate(source, written)
        return Entry(file, source=source, reason=fault, missing=bool(fault))
