"""Which files the options of a separation ask for."""

from pathlib import Path

from drumsep.files.outputs import KIT, OutputPlan, plan_outputs
from drumsep.settings import Options

REPORT = "report.html"
MIDI = "drums.mid"


def plan_files(song: Path, options: Options, *more_extras: str) -> OutputPlan:
    wanted = {REPORT: options.report, MIDI: options.export_midi, KIT: options.export_kit}
    return plan_outputs(
        song,
        options.stem_names,
        out=options.out,
        template=options.template,
        format=options.format,
        bits=options.bits,
        extras=[*filter(wanted.get, wanted), *more_extras],
    )
