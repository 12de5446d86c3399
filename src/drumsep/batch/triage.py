"""Before any work: which songs of a batch are finished, which cannot run, and which are to do."""

import os
from dataclasses import replace
from pathlib import Path

from drumsep.batch.jobs import Batch, Job
from drumsep.batch.record import RECORD, Fingerprints, Record, read_record, relative, written_files
from drumsep.batch.work import Outcome, Task
from drumsep.errors import DrumsepError
from drumsep.files.outputs import OutputPlan, check_clashes, check_outputs
from drumsep.layout import plan_files


def triage(batch: Batch) -> list[tuple[Job, Task | Outcome]]:
    """Each job with its task, or with its outcome if that is known. Raises if outputs are in the way."""
    planned = _without_own_outputs([(job, plan_files(job.song, job.options, RECORD)) for job in batch.jobs])
    inputs = {path for job, _ in planned for path in (job.song, *job.options.inputs)}
    check_clashes([plan for _, plan in planned], inputs)
    missing = {path for path in inputs if not os.path.exists(path)}  # noqa: PTH110 (Path's own can raise)
    run, fingerprints = os.urandom(8).hex(), Fingerprints()
    sorted_out: list[tuple[Job, Task | Outcome]] = []
    for job, plan in planned:
        if absent := [path for path in (job.song, *job.options.inputs) if path in missing]:
            error = f"{absent[0]} does not exist. Check its name and folder."
            sorted_out.append((job, Outcome(job.song, "failed", error)))
            continue
        folder = plan.extras[RECORD].parent
        config = f"{relative(batch.config, folder)} {batch.overrides}".strip() if batch.config else None
        record = Record(relative(job.song, folder), config, fingerprints.of(job, folder), run)
        sorted_out.append((job, _decide(job, plan, record)))
    return sorted_out


def _without_own_outputs(planned: list[tuple[Job, OutputPlan]]) -> list[tuple[Job, OutputPlan]]:
    """Outputs that lie among the songs are no songs, though a folder or pattern finds them on a rerun."""
    full = os.path.abspath
    outs = tuple({os.path.join(full(job.options.out), "") for job, _ in planned})  # noqa: PTH118
    if all(job.listed or not full(job.song).startswith(outs) for job, _ in planned):
        return planned
    outputs = {full(path) for _, plan in planned for path in (*plan.targets, *plan.family)}
    return [(job, plan) for job, plan in planned if job.listed or full(job.song) not in outputs]


def _decide(job: Job, plan: OutputPlan, record: Record) -> Task | Outcome:
    options, folder = job.options, plan.extras[RECORD].parent
    if any(map(os.path.lexists, plan.targets)):
        if not options.overwrite and (earlier := read_record(plan.extras[RECORD])):
            files = earlier.files(folder) or written_files(plan)
            unchanged = earlier.fingerprint == record.fingerprint
            if unchanged and not plan.marker.exists() and all(earlier.vouches_for(folder, f) for f in files):
                return Outcome(job.song, "skipped", found=earlier.found, files=files)
            # A batch file, run in the same way, keeps its own results up to date. Anything else is
            # replaced only on request.
            own = record.config and (earlier.config, earlier.song) == (record.config, record.song)
            if (unchanged or own) and _untouched(earlier, plan, folder):
                options = replace(options, overwrite=True)
            elif not unchanged and not plan.marker.exists():
                raise DrumsepError(
                    f"{plan.extras[RECORD]} already exists, with files made from other inputs or options. "
                    "Pass --overwrite to replace them, or choose another --out."
                )
        check_outputs([plan], inputs=[job.song, *options.inputs], overwrite=options.overwrite)
    return Task(job.song, options, record, job.song.stat().st_size)


def _untouched(earlier: Record, plan: OutputPlan, folder: Path) -> bool:
    """Whether every file that a new run would replace is as the recorded run left it."""
    present = {*plan.stale(), *filter(Path.exists, plan.targets)} - {plan.extras[RECORD]}
    return all(earlier.vouches_for(folder, path) for path in present)
