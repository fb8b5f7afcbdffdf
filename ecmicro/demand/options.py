"""The options of forecasts, of the impact of climate, and of the daily model."""

from pathlib import Path

from ecmicro.core.options import Files, Names, Option, Options
from ecmicro.io.options import DECIMAL, SHEET, columns
from ecmicro.weather.options import PRECIPITATION_UNIT, TEMPERATURE_UNIT, TIMEZONE

BY = Option("by", str, "The column that tells regions apart.", "COL")

# A study makes its history from the zones, so only commands read one.
HISTORY = Options(
    "history",
    Option("file", Path, "Monthly use with temperature and precipitation."),
    Option("target", str, "The column of use.", "COL", required=True),
    BY,
    Option(
        "per_household",
        bool,
        "Whether the target is an average; by default its name decides.",
        negative="--total",
    ),
    columns("The column for month, year, temperature, precipitation, households, lon or lat."),
    Option("unit", str, "Such as kWh or therms, if the file does not say.", "UNIT"),
    TEMPERATURE_UNIT,
    PRECIPITATION_UNIT,
    SHEET,
    DECIMAL,
)
COVARIATES = Options(
    "history",
    Option(
        "covariates",
        Names,
        "A column to hold as observed; income and population by default.",
        "COL",
        flag="--covariate",
    ),
)
FORECAST = Options(
    "forecast",
    Option("months", int, "How far ahead.", default=12, at_least=1, at_most=120),
    Option("normal_weather", bool, "Ignore weather later than the use.", default=False),
    Option("scenario", Files, "Other weather for the months ahead.", excludes=("normal_weather",)),
    Option("normal_years", int, "The years that make normal weather.", default=20, at_least=1),
)
IMPACT = Options(
    "impact",
    Option(
        "protocol",
        str,
        "Hold out whole years or, as the paper does, random months.",
        default="years",
        choices=("years", "paper"),
    ),
    Option(
        "models",
        Names,
        "A candidate, in place of the usual eight.",
        flag="--regressor",
        check="learn.regressors:models_by_label",
    ),
    Option("repeats", int, "Of the cross-validation: 3, or 100 for paper.", at_least=1),
    Option(
        "draws",
        int,
        "Resamples behind the intervals, or 0 for none.",
        default=50,
        at_least=10,
        off=0,
    ),
    Option(
        "cold_months",
        list[int],
        "1 to 12; the four coldest by default.",
        flag="--cold-month",
        at_least=1,
        at_most=12,
    ),
)
DAYS = Options(
    "daily",
    Option("files", Files, "Demand by day or hour. Other columns are features."),
    Option("target", str, "The column of demand.", "COL", required=True, study_default="demand"),
    BY,
    Option("zones", Names, "Read only this one of --by.", flag="--zone"),
    Option("weather", Files, "Tables or NetCDF of weather."),
    Option("population", Path, "Points or a GeoTIFF to weight the weather by."),
    Option("country", str, "Such as FR or US-CA, for holidays and activity.", "CODE"),
    Option("stringency", Path, "Oxford's COVID stringency index."),
    Option("mobility", Path, "Google's Community Mobility Report."),
    Option("gdp", Path, "GDP by quarter."),
    Option("carbon_intensity", str, "Also model this column, and emissions.", "COL"),
    Option("features", Names, "Use only these columns.", "COL", flag="--feature"),
    Option("ignore", Names, "A column not to use.", "COL"),
    columns("The column for date, hour, temperature, holiday, ..."),
    Option(
        "unit",
        str,
        "Such as MW or MWh, if the header does not say.",
        "UNIT",
        check="demand.daily.emissions:stated_unit",
    ),
    TEMPERATURE_UNIT,
    TIMEZONE,
    Option("hour_ending", bool, "Times mark the end of their step.", default=False),
    Option("first_day", str, "Leave out earlier days.", "DATE", check="io.days:parse_day"),
    Option("last_day", str, "Leave out later days.", "DATE", check="io.days:parse_day"),
    SHEET,
    DECIMAL,
)
DAILY_MODEL = Options(
    "daily",
    Option(
        "quantiles",
        list[float],
        "Levels to predict.",
        "Q",
        (0.01, 0.99),
        flag="--quantile",
        at_least=0.001,
        at_most=0.999,
    ),
    Option(
        "draws",
        int,
        "Candidates for each of four rival models, or 0 for no rivals.",
        default=10,
        at_least=0,
        excludes=("test",),
        off=0,
    ),
    Option(
        "test", bool, "Validate the models on held-out days.", default=True, negative="--no-test"
    ),
)
