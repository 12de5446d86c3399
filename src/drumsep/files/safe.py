"""File access that fails in one plain line, and never leaves half a file or harms an input."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from zlib import crc32

from drumsep.errors import DrumsepError

SIGNATURE = "drumsep"
"""Stands in the tags of every stem and near the top of a report, which tells them from a user's files."""


def open_input(path: Path) -> BinaryIO:
    """Open a regular, non-empty file. A pipe or device could block for ever."""
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise DrumsepError(f"{path} is a folder. Give a file.")
        if not stat.S_ISREG(status.st_mode):
            raise DrumsepError(f"{path} is a pipe or device. Save it as a file first.")
        if status.st_size == 0:
            raise DrumsepError(f"{path} is empty (0 bytes). Export or copy it again.")
        return path.open("rb", buffering=0)
    except FileNotFoundError:
        raise DrumsepError(f"{path} does not exist. Check its name and folder.") from None
    except OSError as error:
        raise DrumsepError(f"{path} cannot be read: {error.strerror}.") from error


def read_file(path: Path, max_bytes: int) -> bytes:
    with open_input(path) as file:
        size = os.fstat(file.fileno()).st_size
        if size > max_bytes:
            raise DrumsepError(
                f"{path} is {size / 2**20:,.1f} MB; the limit for this kind of file is "
                f"{max_bytes // 2**20} MB. Check that it is the right file."
            )
        return file.read()


def is_ours(path: Path) -> bool:
    """Whether drumsep wrote this file."""
    try:
        with open_input(path) as file:
            return SIGNATURE.encode() in file.read(2**16)
    except DrumsepError:
        return False


def check_target(path: Path, *, inputs: Iterable[Path] = (), overwrite: bool = False) -> None:
    """Refuse to write over an input or, unless asked, over anything. An input may be a kit's folder."""
    with writing(path):
        parent = next(folder for folder in path.absolute().parents if folder.exists())
        if not parent.is_dir():
            raise DrumsepError(f"Cannot write {path}: {parent} is a file. Choose another --out.")
        if not path.exists():
            return
        if path.is_dir():
            raise DrumsepError(f"Cannot write {path}: it is a folder. Choose another --out.")
        for source in filter(Path.exists, inputs):
            in_kit = source.is_dir() and any(map(source.samefile, path.resolve().parents))
            if source.samefile(path) or (in_kit and not is_ours(path)):
                raise DrumsepError(f"{path} is an input and is never overwritten. Choose another --out.")
    if not overwrite:
        raise DrumsepError(f"{path} already exists. Pass --overwrite to replace it, or choose another --out.")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report a failure of the system, such as a full disk, as a failure to write `path`."""
    try:
        yield
    except OSError as error:
        raise DrumsepError(
            f"Cannot write {path}: {error.strerror or error}. Check the space and permissions there, "
            "or choose another --out."
        ) from error


def _partial_prefix(path: Path) -> str:
    # A checksum in place of the name, which may already be as long as the system allows.
    return f".drumsep-{crc32(os.fsencode(path.name)):08x}-"


def remove_partials(path: Path) -> None:
    """Delete what killed runs left on their way to `path`."""
    for leftover in path.parent.glob(f"{_partial_prefix(path)}*.partial"):
        with suppress(OSError):
            leftover.unlink()


def partial_name(path: Path) -> Path:
    """A hidden name beside `path`, unique to this call."""
    return path.with_name(f"{_partial_prefix(path)}{os.urandom(4).hex()}.partial")


def new_partial(path: Path) -> Path:
    """Prepare a place to write to and then rename to `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    remove_partials(path)
    return partial_name(path)


def write_file(path: Path, data: bytes) -> None:
    """Create or replace a file in one step: a reader finds the old one or the whole new one."""
    with writing(path):
        if path.exists() and not path.is_file():
            raise DrumsepError(f"Cannot write {path}: it is not a regular file. Choose another --out.")
        partial = new_partial(path)
        try:
            partial.write_bytes(data)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
