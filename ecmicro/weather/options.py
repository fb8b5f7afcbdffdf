"""The options for reading weather."""

from dataclasses import replace

from ecmicro.core.options import Files, Option, Options
from ecmicro.io.options import DECIMAL, SHEET, columns

TEMPERATURE_UNIT = Option(
    "temperature_unit",
    str,
    "C, F or K, if the file does not say.",
    "UNIT",
    check="weather.units:require_temperature_unit",
)
PRECIPITATION_UNIT = Option(
    "precipitation_unit",
    str,
    "mm or in, if the file does not say.",
    "UNIT",
    check="weather.units:require_depth_unit",
)
TIMEZONE = Option(
    "timezone",
    str,
    "Such as Europe/Paris, for times in UTC.",
    "ZONE",
    check="io.hours:timezone_named",
)

WEATHER = Options(
    "weather",
    Option("files", Files, "Weather by station, grid, area or zone.", flag="--weather"),
    columns(
        "The weather's column for station_id, area_id, zone, lon, lat, date, year, month, day, "
        "temperature, tmin, tmax or precipitation.",
        "--weather-column",
    ),
    TEMPERATURE_UNIT,
    PRECIPITATION_UNIT,
    TIMEZONE,
    replace(SHEET, flag="--weather-sheet", help="The sheet that holds the weather."),
    DECIMAL,
)
