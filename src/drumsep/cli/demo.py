"""`drumsep demo`."""

from pathlib import Path

import click

from drumsep.cli.evaluate import evaluate_command
from drumsep.cli.options import path_type, with_options
from drumsep.cli.separate import separate_command
from drumsep.cli.terminal import printable


@click.command("demo", short_help="Generate a song with its kit and MIDI, separate it and score it.")
@click.argument("folder", type=path_type, default="demo")
@with_options("overwrite")
def demo_command(folder: Path, overwrite: bool = False) -> None:
    """Generate a short song with its kit, MIDI file and true stems in FOLDER (default: demo), separate
    it, and score the result."""
    from drumsep.demo import make_song, write_demo

    write_demo(folder, make_song(), overwrite=overwrite)
    out = folder / "result"
    guides = ["--drums", folder / "kit", "--midi", folder / "song.mid"]
    _run(
        separate_command, folder / "song.wav", *guides, "--out", out, "--report", *["--overwrite"] * overwrite
    )
    _run(evaluate_command, out / "song", folder / "truth", "--no-bss")
    click.echo(f"Listen in a browser: {(out / 'song' / 'report.html').resolve().as_uri()}")


def _run(command: click.Command, *arguments: object) -> None:
    """Show a command as it would be typed, and run it."""
    words = list(map(str, arguments))
    click.echo(printable(" ".join([f"$ drumsep {command.name}", *words])))
    with command.make_context(command.name, words) as context:
        command.invoke(context)
    click.echo()
