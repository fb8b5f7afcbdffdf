"""The ecmicro command. Commands import their work only when they run, so that help is instant."""

import logging
import sys
from typing import Annotated

import typer

from ecmicro import __version__
from ecmicro.cli import (
    daily,
    downscale,
    forecast,
    impact,
    krige,
    panel,
    project,
    rates,
    study,
    zones,
)
from ecmicro.cli.checking import CheckedCommand
from ecmicro.errors import InputError

MANY_FILES = ("--predictors", "--scenarios")

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
command = app.command(cls=CheckedCommand)
command(study.sample)
command(study.init)
command(study.run)
command(panel.panel)
command(zones.zones)
command(krige.krige)
command(forecast.forecast)
command(impact.impact)
command(daily.daily)
command(downscale.downscale)
command(project.project)
command(rates.rates)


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


def _repeated(arguments: list[str]) -> list[str]:
    """Repeat an option before each of its files, since a shell expands a glob into several.

    >>> _repeated(["--predictors", "a.nc", "b.nc", "--out", "c"])
    ['--predictors', 'a.nc', '--predictors', 'b.nc', '--out', 'c']
    """
    spelled: list[str] = []
    for word in arguments:
        if len(spelled) > 1 and spelled[-2] in MANY_FILES and not word.startswith("-"):
            spelled.append(spelled[-2])
        spelled.append(word)
    return spelled


def main(arguments: list[str] | None = None) -> None:
    """Run the command. Bad input ends it with one message and exit status 2."""
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")
    # Notices, such as of an edited file, reach the terminal however logging is set up.
    logging.getLogger("ecmicro").addHandler(logging.lastResort or logging.NullHandler())
    try:
        app(_repeated(sys.argv[1:] if arguments is None else arguments), prog_name="ecmicro")
    except InputError as error:
        print(f"ecmicro: {error}", file=sys.stderr)
        sys.exit(2)
