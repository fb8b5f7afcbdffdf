"""The ecmicro command. Commands import their work only when they run, so that help is instant."""

import logging
import sys
from typing import Annotated

import typer

from ecmicro import __version__
from ecmicro.cli import analyses, studies
from ecmicro.cli.flags import StrictCommand, typer_function
from ecmicro.core.errors import InputError

COMMANDS = {command.name: command for command in (*studies.COMMANDS, *analyses.COMMANDS)}

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for name, command in COMMANDS.items():
    function = typer_function(command, command.argument, command.options)
    app.command(name, cls=StrictCommand, help=command.help)(function)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"ecmicro {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Turn utility billing data into microclimate zones, and model each zone.

    \b
    Example:
      ecmicro sample city
      ecmicro run city/study.toml --out results
    """


def main(arguments: list[str] | None = None) -> None:
    """Run the command. Bad input ends it with one message and exit status 2."""
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")
    # Notices, such as of an edited file, reach the terminal however logging is set up.
    logging.getLogger("ecmicro").addHandler(logging.lastResort or logging.NullHandler())
    try:
        app(sys.argv[1:] if arguments is None else arguments, prog_name="ecmicro")
    except InputError as error:
        print(f"ecmicro: {error}", file=sys.stderr)
        sys.exit(2)
