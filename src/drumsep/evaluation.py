"""Scores of stems on disk against true ones."""

import logging
import math
import os
from pathlib import Path

import numpy as np

from drumsep import values
from drumsep.drums.pieces import STEMS
from drumsep.errors import DrumsepError
from drumsep.files.audio import read_audio
from drumsep.metrics import bss_eval, sdr, si_sdr
from drumsep.progress import Progress, quiet
from drumsep.songs import audio_files

log = logging.getLogger(__name__)

Scores = dict[str, float | None]
"""Decibels by measure. None where the true stem is silent, which leaves them undefined."""


def evaluate(
    estimates: str | os.PathLike[str],
    truth: str | os.PathLike[str],
    *,
    bss: bool = True,
    progress: Progress = quiet,
) -> dict[str, dict[str, Scores]]:
    """Scores by song and stem: "sdr", "si_sdr" and, with `bss`, BSS Eval's "bss_sdr", "sir" and "sar".

    The arguments are two files, two folders of stems, or two folders of such folders. Stems are
    paired by their path, whatever their extension.
    """
    paths = (values.checked("What is scored", values.path, given) for given in (estimates, truth))
    songs, scores = _pair(*paths), {}
    for done, (song, files) in enumerate(songs.items()):
        progress("Scoring", done / len(songs))
        scores[song] = _score({stem: _read(*pair) for stem, pair in files.items()}, bss)
    progress("Scoring", 1.0)
    return scores


def mean_scores(songs: dict[str, dict[str, Scores]]) -> dict[str, Scores]:
    """Each stem's scores, averaged over the songs where they are defined."""
    columns: dict[str, dict[str, list[float]]] = {}
    for stems in songs.values():
        for stem, scores in stems.items():
            for measure, score in scores.items():
                columns.setdefault(stem, {}).setdefault(measure, []).extend([] if score is None else [score])
    return {
        stem: {measure: sum(column) / len(column) if column else None for measure, column in measures.items()}
        for stem, measures in columns.items()
    }


def _pair(estimates: Path, truth: Path) -> dict[str, dict[str, tuple[Path, Path]]]:
    for path in (estimates, truth):
        if not path.exists():
            raise DrumsepError(f"{path} does not exist. Check its name and folder.")
    if estimates.is_dir() != truth.is_dir():
        raise DrumsepError(f"Only one of {estimates} and {truth} is a folder. Give two files or two folders.")
    if not truth.is_dir():
        return {estimates.absolute().parent.name: {estimates.stem: (estimates, truth)}}
    found, true = _stem_files(estimates), _stem_files(truth)
    songs: dict[str, dict[str, tuple[Path, Path]]] = {}
    for key in filter(true.__contains__, found):
        for first, *others in (found[key], true[key]):
            if others:
                raise DrumsepError(f"{first} and {others[0]} are the same stem. Move one away.")
        song = key.parent.as_posix() if key.parent.parts else estimates.resolve().name
        songs.setdefault(song, {})[key.name] = found[key][0], true[key][0]
    if not songs:
        raise DrumsepError(
            f"{estimates} and {truth} have no stem in common. Both need the same names, such as drums.wav, "
            "in the same subfolders."
        )
    if missing := sorted({key.parent for key in true} - {key.parent for key in found}):
        log.warning("No estimates for %d of the true songs, such as %s.", len(missing), truth / missing[0])
    return songs


def _stem_files(folder: Path) -> dict[Path, list[Path]]:
    files: dict[Path, list[Path]] = {}
    for path in audio_files("**/*", folder):
        files.setdefault(path.relative_to(folder).with_name(path.stem.lower()), []).append(path)
    return files


def _read(estimate: Path, truth: Path) -> tuple[np.ndarray, np.ndarray]:
    """The truth's samples and the estimate's."""
    with read_audio(estimate) as ours, read_audio(truth) as true:
        forms = [f"{one.channels} x {one.length:,} samples at {one.sample_rate} Hz" for one in (ours, true)]
        if forms[0] != forms[1]:
            raise DrumsepError(f"{estimate} has {forms[0]}, but {truth} has {forms[1]}. They must agree.")
        return true.read(0, true.length), ours.read(0, ours.length)


def _score(stems: dict[str, tuple[np.ndarray, np.ndarray]], bss: bool) -> dict[str, Scores]:
    scores = {name: {"sdr": sdr(*pair), "si_sdr": si_sdr(*pair)} for name, pair in stems.items()}
    # The pieces add up to the drums, so they cannot be sources beside them.
    pieces = [name for name in stems if name in STEMS]
    others = [name for name in stems if name not in (*STEMS, "drums", "practice", "mix", "mixture")]
    wholes = [name for name in stems if name == "drums"] + others
    for sources, scored in ((wholes, wholes), (pieces + others, pieces)):
        if bss and scored and len(sources) > 1 and len({stems[name][0].shape for name in sources}) == 1:
            found = bss_eval(*(np.stack([stems[name][side] for name in sources]) for side in (0, 1)))
            for name, *row in zip(scored, found.sdr, found.sir, found.sar, strict=False):
                scores[name] |= dict(zip(("bss_sdr", "sir", "sar"), map(float, row), strict=True))
    return {
        name: {
            key: score if stems[name][0].any() and math.isfinite(score) else None
            for key, score in row.items()
        }
        for name, row in scores.items()
    }
