"""A batch as a list of jobs, each one song with all of its options settled."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from drumsep.errors import DrumsepError
from drumsep.settings import Options
from drumsep.songs import SCORE_SUFFIXES, ScoreFinder, audio_files, is_pattern, midi_folder, song_path


@dataclass(frozen=True)
class Job:
    song: Path
    options: Options
    listed: bool = True
    """False for a song that a folder or a pattern brought in."""


@dataclass(frozen=True)
class Batch:
    jobs: list[Job]
    summary: Path
    """Where the JSON summary goes."""
    config: Path | None = None
    workers: int | None = None
    overrides: str = ""
    """What the command changed in the batch file's options."""


def summary_path(options: Mapping[str, Any]) -> Path:
    return options.get("out", Options.out) / "drumsep-batch.json"


def make_job(
    song: Path, options: Mapping[str, Any], finder: ScoreFinder, *, listed: bool, pair: bool = True
) -> Job:
    """With `pair`, and no `midi` among the options, the song takes the MIDI file of its name beside it."""
    folder = midi_folder(options.get("midi", ()))
    if folder or (pair and "midi" not in options):
        found = finder.find(song, folder or song.parent)
        options = {**options, "midi": (found,) if found else ()}
    return Job(song, Options(**options), listed)


def matching_songs(pattern: str, folder: Path, options: Mapping[str, Any]) -> list[Path]:
    """The songs that a pattern matches, without the kit's samples and the stems of earlier runs."""
    root, songs = folder.resolve(), audio_files(pattern, folder)
    for other in filter(None, (options.get("drums"), options.get("out", Options.out))):
        if not root.is_relative_to(other := other.resolve()):
            inside = {
                parent: parent.resolve().is_relative_to(other) for parent in {song.parent for song in songs}
            }
            songs = [song for song in songs if not inside[song.parent]] or songs
    if not songs:
        where = f"The folder {folder} has" if pattern == "*" else f"{folder / pattern} matches"
        deep = folder / "**" / "*" if pattern == "*" else "**/*.wav"
        raise DrumsepError(f'{where} no audio files. Subfolders need a pattern such as "{deep}".')
    return songs


def batch_of_songs(songs: Sequence[Path], options: Mapping[str, Any]) -> Batch:
    """Songs, folders and patterns, all with the same checked options.

    The songs' own MIDI files may be among them, as they are in a shell's `album/*`.
    """
    finder, jobs, scores = ScoreFinder(), {}, []
    for path in songs:
        if is_pattern(path):
            found = matching_songs(str(path), Path(), options)
        elif os.path.isdir(path):  # noqa: PTH112 (Path's own can raise)
            found = matching_songs("*", path, options)
        elif path.suffix.lower() in SCORE_SUFFIXES:
            scores.append(path)
            continue
        else:
            found = [song_path(path)]
        for song in found:
            pair = len(songs) > 1 or song != path
            jobs[song.absolute()] = make_job(song, options, finder, listed=song == path, pair=pair)
    used = {midi.absolute() for job in jobs.values() for midi in job.options.midi}
    for score in scores:
        if score.absolute() not in used:
            raise DrumsepError(f"{score} is a drum part, and no song takes it by name. Give it as --midi.")
    if not jobs:
        raise DrumsepError("No song was given.")
    return Batch(list(jobs.values()), summary_path(options))
