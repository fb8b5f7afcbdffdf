"""The options of projections."""

from dataclasses import replace
from pathlib import Path

from ecmicro.core.options import Files, Names, Option, Options, pairs
from ecmicro.demand.options import BY
from ecmicro.io.options import DECIMAL, columns
from ecmicro.weather.options import PRECIPITATION_UNIT, TEMPERATURE_UNIT

SCENARIOS = Options(
    "projection",
    Option("scenarios", Files, "Climate-model runs, as tables or NetCDF."),
    columns(
        "The runs' column for scenario, model, month, ...", "--scenario-column", ("scenarios",)
    ),
    replace(TEMPERATURE_UNIT, needs=("scenarios",)),
    replace(PRECIPITATION_UNIT, needs=("scenarios",)),
    replace(BY, key=False),
    DECIMAL,
)
PROJECTION = Options(
    "projection",
    Option(
        "periods",
        Names,
        "Years to project to, such as 2036-2045.",
        "YEARS",
        study_default=["2036-2045"],
        flag="--period",
        check="weather.periods:parse_periods",
    ),
    Option("paths", Path, "Population, GDP or carbon intensity by year, to scale by."),
    Option("income_elasticity", float, "Of use to GDP per head.", "E", 0.3, needs=("paths",)),
)
MONTHLY_PROJECTION = Options(
    "projection",
    Option(
        "method",
        str,
        "The fitted response extrapolates, and the paper's method does not.",
        default="response",
        choices=("response", "paper"),
    ),
    Option(
        "bias",
        str,
        "How to adjust each run.",
        default="mean",
        choices=("mean", "quantile", "delta", "none"),
    ),
    Option(
        "adapt",
        dict[str, str | int] | str,
        "Take on a hotter zone's cooling, or auto.",
        "ZONE=HOTTER",
        choices=("auto",),
        when=("method", "response"),
        from_words=lambda words: "auto" if words == ["auto"] else pairs(words),
    ),
    Option(
        "response",
        Path,
        "A saved weather response, in place of a new fit.",
        "ZIP",
        key=False,
        when=("method", "response"),
    ),
)
