"""What outputs are called, and whether they may be written, decided before the slow part."""

import os
import re
import string
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from drumsep.drums.pieces import STEMS
from drumsep.errors import DrumsepError
from drumsep.files.safe import check_target, is_ours, writing

DEFAULT_TEMPLATE = "{track}/{stem}.{ext}"
FORMATS: dict[str, tuple[int, ...]] = {"wav": (32, 16, 24), "flac": (24, 16), "mp3": ()}
"""The bit depths of each format, the default first. 32 is floating point."""

_MAIN_STEMS = ("drums", "background")
_ALL_STEMS = (*_MAIN_STEMS, "practice", *STEMS)
_ALL_EXTRAS = ("report.html", "drums.mid")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com[1-9]|lpt[1-9])(?=\.|$)", re.I)


@dataclass(frozen=True)
class Plan:
    """The files of one song's run."""

    source: Path
    stems: dict[str, Path]
    extras: dict[str, Path]
    family: tuple[Path, ...]
    """Everything that a run with other options could have written in the same format."""
    marker: Path
    """Exists while old files are being swapped for new ones, and so after a run that was killed then."""
    format: str = "wav"
    bits: int | None = 32

    @property
    def targets(self) -> list[Path]:
        return [*self.stems.values(), *self.extras.values()]

    @property
    def finished(self) -> bool:
        """Whether an earlier run completed. It may have left out the stems of pieces that were not played."""
        pieces = [path for name, path in self.stems.items() if name in STEMS]
        needed = [path for path in self.targets if path not in pieces]
        with writing(self.marker):
            complete = all(map(Path.is_file, needed)) and (not pieces or any(map(Path.is_file, pieces)))
            return complete and not self.marker.exists()

    def earlier(self) -> list[Path]:
        """The files that this run replaces, and those of an earlier run that would not match its stems."""
        others = [path for path in self.family if path not in self.targets and is_ours(path)]
        replaced = [path for path in self.targets if os.path.lexists(path)]
        # A report alone, or beside stems in another format, belongs to another run.
        redone = self.marker.exists() or any(
            path.suffix == f".{self.format}" for path in (*replaced, *others)
        )
        return [*replaced, *others] if redone else replaced


def plan_outputs(
    song: Path,
    stems: Iterable[str],
    *,
    out: Path,
    template: str = DEFAULT_TEMPLATE,
    format: str = "wav",
    bits: int | None = None,
    extras: Iterable[str] = (),
) -> Plan:
    """Name a song's stems, and further files such as `report.html`, which fill `{stem}.{ext}` likewise."""
    check_template(template)
    check_format(format, bits)

    def path(file: str) -> Path:
        stem, _, ext = file.rpartition(".")
        parts = re.split(r"[/\\]", template)
        return out.joinpath(*(_portable(part.format(track=song.stem, stem=stem, ext=ext)) for part in parts))

    marker = path("drums.unfinished")
    return Plan(
        source=song,
        stems={stem: path(f"{stem}.{format}") for stem in stems},
        extras={file: path(file) for file in extras},
        family=tuple(map(path, [*(f"{stem}.{format}" for stem in _ALL_STEMS), *_ALL_EXTRAS])),
        marker=marker.with_name(f".{marker.stem}.{format}-unfinished"),
        format=format,
        bits=bits or next(iter(FORMATS[format]), None),
    )


def check_format(format: str, bits: int | None) -> None:
    if format not in FORMATS:
        raise DrumsepError(f"{format!r} is not an output format. Choose one of {', '.join(FORMATS)}.")
    if bits is not None and bits not in FORMATS[format]:
        depths = " or ".join(map(str, sorted(FORMATS[format])))
        advice = f"Choose {depths}." if depths else "Leave out --bits."
        raise DrumsepError(f"{format.upper()} cannot be written with {bits} bits. {advice}")


def check_template(template: str) -> None:
    try:
        fields = [field[1:] for field in string.Formatter().parse(template) if field[1] is not None]
    except ValueError:
        fault = "has an unmatched brace"
    else:
        unknown = [
            name
            for name, spec, conversion in fields
            if name not in ("track", "stem", "ext") or spec or conversion
        ]
        if unknown:
            fault = f"has an unknown field or format in {{{unknown[0]}}}; the fields are {{track}}, {{stem}} and {{ext}}"
        elif all(name != "stem" for name, _, _ in fields) or not template.endswith(".{ext}"):
            fault = "must hold {stem} and end in .{ext}"
        elif any(
            part in ("", ".", "..") or re.search(r'[\0-\x1f<>:"|?*]', part)
            for part in re.split(r"[/\\]", template)
        ):
            fault = 'must be a path within --out, without any of <>:"|?*'
        else:
            return
    raise DrumsepError(f"The template {template!r} {fault}. The default is {DEFAULT_TEMPLATE}.")


def _portable(name: str) -> str:
    """Windows drops trailing dots and spaces, and takes some names for devices."""
    name = name.rstrip(". ") or "_"
    return f"_{name}" if _WINDOWS_DEVICE.match(name) else name


def _identity(path: Path) -> str:
    """The same for all names of one file, even on the systems that ignore case and accents' encoding."""
    return unicodedata.normalize("NFC", os.path.realpath(path)).casefold()


def check_outputs(plans: Sequence[Plan], *, inputs: Iterable[Path] = (), overwrite: bool = False) -> None:
    """Refuse to replace an input, to replace anything unasked, or to write one file for two songs."""
    inputs = [Path(source) for source in inputs]
    owners: dict[str, Plan] = {}
    for plan in plans:
        for path in plan.targets:
            if (other := owners.setdefault(_identity(path), plan)) is not plan:
                raise DrumsepError(
                    f"{other.source} and {plan.source} would both be written to {path}. Rename one, or give it another --out."
                )
    for plan in plans:
        with writing(plan.marker.parent):
            resumed = plan.marker.exists()
            for path in dict.fromkeys([*plan.targets, *plan.earlier()]):
                check_target(path, inputs=inputs, overwrite=overwrite or (resumed and is_ours(path)))
                if not overwrite and not resumed:
                    _refuse_other_case(path)


def _refuse_other_case(path: Path) -> None:
    """`Song/` and `song/` are one folder on Windows and macOS, and merge when they are copied there."""
    base = next(folder for folder in path.absolute().parents if folder.exists())
    found = [base]
    for part in path.absolute().relative_to(base).parts:
        wanted = part.casefold()
        found = [
            item
            for folder in found
            if folder.is_dir()
            for item in folder.iterdir()
            if item.name.casefold() == wanted
        ]
    if found:
        raise DrumsepError(
            f"{found[0]} already exists, and differs from {path} only in case. Pass --overwrite, or choose another --out."
        )
