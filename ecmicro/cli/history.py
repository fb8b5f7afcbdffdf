"""Options of the commands that read use with its weather."""

from pathlib import Path
from typing import Annotated

import typer

from ecmicro.cli.common import option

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
