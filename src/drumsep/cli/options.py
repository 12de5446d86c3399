"""The options of `drumsep.settings`, as click options."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from drumsep.settings import OPTIONS, dashed, read_options

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
path_type = click.Path(path_type=Path, readable=False)


def with_options(*names: str, negatable: bool = False) -> Callable[[Callable], Callable]:
    """Add the named options to a command, which gets the checked values of those given, as keywords.

    With `negatable`, each flag has a `--no-` form, to override a batch file.
    """

    def decorate(command: Callable) -> Callable:
        @functools.wraps(command)
        def checked(**parameters: Any) -> Any:
            typed = {name: parameters.pop(name) for name in names}
            given = {name: value for name, value in typed.items() if value != ()}
            return command(**parameters, **read_options(given, spell=dashed))

        for name in reversed(names):
            option, spelling = OPTIONS[name], dashed(name)
            if option.metavar is None and negatable:
                spelling += "/" + dashed(f"no_{name}")
            click.option(
                spelling,
                *["-o"] * (name == "out"),
                is_flag=option.metavar is None or None,
                default=None,
                multiple=option.repeatable,
                metavar=option.metavar,
                help=option.help,
            )(checked)
        return checked

    return decorate


class SectionedCommand(click.Command):
    """A command whose help lists its options under the headings of their groups."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                group = OPTIONS[parameter.name].group if parameter.name in OPTIONS else "Running"
                sections.setdefault(group, []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)
