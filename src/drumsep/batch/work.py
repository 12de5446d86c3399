"""One song of a batch, as any kind of worker runs it."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from drumsep.batch.record import RECORD, Record, read_record, written_files
from drumsep.errors import describe
from drumsep.files.safe import write_file
from drumsep.layout import plan_files
from drumsep.settings import Options

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Task:
    song: Path
    options: Options
    record: Record
    size: int
    """Of the song's file, in bytes: a guess at how long it will take."""


@dataclass(frozen=True)
class Outcome:
    """How a song went."""

    song: Path
    status: Literal["done", "skipped", "failed", "pending"]
    """"pending" is a song that a check found ready, or that an interrupted run did not finish."""
    error: str | None = None
    warnings: list[str] = field(default_factory=list)
    elapsed_s: float = 0.0
    found: dict[str, Any] = field(default_factory=dict)
    """As `Findings.summary` gives it."""
    files: list[Path] = field(default_factory=list)
    midi: tuple[Path, ...] = ()


def work(task: Task, threads: int, advance: Callable[[float], None] = lambda fraction: None) -> Outcome:
    """Separate a song on `threads` threads, telling `advance` how far it is. A failure is an outcome too."""
    from drumsep.backend import limit_threads
    from drumsep.export import export

    started, record = time.perf_counter(), task.record
    with _collected_warnings() as warnings:
        try:
            plan = plan_files(task.song, task.options, RECORD)
            path, earlier = plan.extras[RECORD], read_record(plan.extras[RECORD])
            # A cluster runs a task again if its worker dies before it has reported.
            if earlier and earlier.run == record.run and not plan.marker.exists():
                record = earlier
            else:
                with limit_threads(threads):
                    result = export(
                        task.song,
                        task.options,
                        plan,
                        lambda stage, fraction: advance(_share(stage, fraction)),
                        lambda findings: {RECORD: replace(record, found=findings.summary()).encode()},
                    )
                found = {name: value for name, value in result.summary().items() if name != "files"}
                record = replace(record, found=found)
            files = written_files(plan)
            write_file(path, record.stamped(path.parent, files).encode())
        except Exception as error:
            log.debug("%s failed", task.song, exc_info=True)
            return Outcome(task.song, "failed", describe(error), warnings, time.perf_counter() - started)
    return Outcome(task.song, "done", None, warnings, time.perf_counter() - started, record.found, files)


def _share(stage: str, fraction: float) -> float:
    """Roughly how much of a song is done. Separating takes most of the time, and writing comes last."""
    return {"Separating": 0.15 + 0.8 * fraction, "Writing": 0.95}.get(stage, 0.15 * fraction)


_working_threads: set[int] = set()


@contextmanager
def _collected_warnings() -> Iterator[list[str]]:
    """The warnings of this song: all but those of other songs' threads, which a Dask worker may have."""
    messages: list[str] = []
    thread = threading.get_ident()

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread or record.thread not in _working_threads:
                messages.append(record.getMessage())

    logger, handler = logging.getLogger("drumsep"), Collector(logging.WARNING)
    _working_threads.add(thread)
    logger.addHandler(handler)
    try:
        yield messages
    finally:
        logger.removeHandler(handler)
        _working_threads.discard(thread)
