"""A batch as a list of jobs, each one song with all of its options settled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from drumsep.errors import DrumsepError
from drumsep.settings import Options
from drumsep.songs import ScoreFinder, audio_files, midi_folder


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
        raise DrumsepError(f"{where} no audio files. Subfolders need a pattern such as '**/*.wav'.")
    return songs


def batch_of_songs(songs: Sequence[Path], options: Mapping[str, Any]) -> Batch:
    """Songs and folders of songs, all with the same checked options."""
    finder, jobs = ScoreFinder(), {}
    for path in songs:
        for song in matching_songs("*", path, options) if path.is_dir() else [path]:
            pair = len(songs) > 1 or song != path
            jobs[song.absolute()] = make_job(song, options, finder, listed=song == path, pair=pair)
    return Batch(list(jobs.values()), summary_path(options))
