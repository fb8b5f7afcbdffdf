"""Options of the commands that read use with its weather."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ecmicro.cli.common import option
from ecmicro.errors import InputError

if TYPE_CHECKING:
    from ecmicro.projection.scenarios import Scenarios

By = Annotated[str | None, option("--by", "COL", "The column that tells regions apart.")]
Covariates = Annotated[
    list[str] | None,
    option("--covariate", "COL", "A column to hold as observed; income and population by default."),
]
PerHousehold = Annotated[
    bool | None,
    typer.Option(
        "--per-household/--total",
        help="Whether the target is an average; by default its name decides.",
        show_default=False,
    ),
]
Columns = Annotated[
    list[str] | None,
    option(
        "--column",
        "ROLE=NAME",
        "The column for month, year, temperature, precipitation, households, lon or lat.",
    ),
]
TemperatureUnit = Annotated[
    str | None, option("--temperature-unit", "UNIT", "C, F or K, if the header does not say.")
]
PrecipitationUnit = Annotated[
    str | None, option("--precipitation-unit", "UNIT", "mm or in, if the header does not say.")
]
Sheet = Annotated[str | None, option("--sheet", "NAME", "The sheet to read.")]
Models = Annotated[
    list[str] | None,
    option("--regressor", "NAME", "A candidate, in place of the usual eight. Repeatable."),
]
Periods = Annotated[
    list[str] | None,
    option("--period", "YEARS", "Years to project to, such as 2036-2045. Repeatable."),
]
Paths = Annotated[
    Path | None,
    option("--paths", "FILE", "Population, GDP or carbon intensity by year, to scale by."),
]
MonthlyFile = Annotated[
    Path, typer.Argument(metavar="FILE", help="Monthly use with temperature and precipitation.")
]


def scenarios(files: list[str], **options: Any) -> Scenarios:
    """Read runs, with a unit stated for the history only if they name none of their own.

    A stated unit overrules a heading, so the history's °F would misread a run in ``tmean_c``.
    """
    from ecmicro.projection.scenarios import read_scenarios

    names = ("temperature_unit", "precipitation_unit")
    stated = {name: unit for name in names if (unit := options.pop(name, None))}
    while True:
        try:
            return read_scenarios(files, **options)
        except InputError as error:
            wanted = [name for name in stated if name in str(error)]
            if not wanted:
                raise
            options[wanted[0]] = stated.pop(wanted[0])
