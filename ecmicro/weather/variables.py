"""The names of weather variables. A `Weather` uses those of CMIP, such as ``tas`` and ``pr``."""

import re

from ecmicro.io.columns import key

DEGREES = r"(in)?(01|tenths(of)?)?(deg(rees?)?)?(o?[cfk]|celsius|fahrenheit|kelvin)?"
DEPTH = r"(in)?(01|tenths(of)?)?(mm|cm|in|inch(es)?|millimet(er|re)s)?((per)?(day|d|month|h|hour))?"
_TEMP = r"(air|drybulb)?temp(erature)?(2m)?"
_RAIN = r"precip(itation)?|prcp|ppt|pr|rr|tp|prectot(corr)?"


def _temperature(short: str, word: str) -> str:
    return rf"(daily|monthly)?({short}|({word})(daily|monthly)?{_TEMP}|{_TEMP}({word})){DEGREES}"


# The patterns for a column's key, the surest first.
PATTERNS = {
    "tas": (
        _temperature("tmean|tavg|tave|tas|t2m|tg", "mean|avg|average"),
        f"(hourly)?{_TEMP}{DEGREES}",
        r".*tavgnormal",
    ),
    "tasmax": (_temperature("tmax|tasmax|tx|tmmx|mx2t|t2mmax", "max|maximum|high"),),
    "tasmin": (_temperature("tmin|tasmin|tn|tmmn|mn2t|t2mmin", "min|minimum|low"),),
    "d2m": (
        rf"(hourly|mean|avg)?(dew(p|point)?(temp(erature)?)?(2m)?|td|tdps|d2m|t2mdew){DEGREES}",
    ),
    "pr": tuple(
        rf"(total|hourly|daily|monthly)*({name})(sum|total|amount)?{DEPTH}"
        for name in (_RAIN, "rain(fall)?")
    ),
}
# What options call each variable, and what tables of results call it.
ROLES = {
    "temperature": "tas", "tmin": "tasmin", "tmax": "tasmax", "dewpoint": "d2m",
    "precipitation": "pr",
}  # fmt: skip
COLUMNS = {
    "tas": "tmean_c", "tasmax": "tmax_c", "tasmin": "tmin_c", "d2m": "dewpoint_c",
    "pr": "precip_mm",
}  # fmt: skip
AIR_TEMPERATURES = ("tas", "tasmax", "tasmin")
# What ERA5, E-OBS and CMIP call the other surface variables.
SURFACE = {
    "pressure": ("sp", "ps"),
    "humidity": ("hurs", "rh", "hu"),
    "wind": ("sfcwind", "si10", "fg"),
    "radiation": ("ssrd", "rsds", "qq"),
}
WIND_COMPONENTS = (("u10", "v10"), ("uas", "vas"))
_OTHER_WEATHER = r".*(humid|wind|pressure|radiation|cloud).*|rh2m|ws(2|10)m|wdsp|awnd|[uv](10|as)"
_GRID_NAMES = {"tmp": "tas", "air": "tas", "pre": "pr", "prate": "pr"}
_GRID_NAMES |= dict.fromkeys(("msl", "slp", "mslp", "prmsl"), "psl")
_UPPER_AIR = {"t": "ta", "air": "ta", "q": "hus", "shum": "hus", "r": "hur", "z": "zg"}
_UPPER_AIR |= {"hgt": "zg", "u": "ua", "uwnd": "ua", "v": "va", "vwnd": "va"}
_THERMAL = r"temp(?!o)|tmean|tavg|tmax|tmin|t2m|dew|drybulb|wetbulb"
_NOT_A_LEVEL = r"range|diff|anom|delta|spread|std|sd$|flag|quality|attempt"


def variable_name(name: str) -> str:
    """Return a variable's name as climate models spell it.

    >>> [variable_name(name) for name in ("T2M", "Max Temp (F)", "t850", "Wind")]
    ['tas', 'tasmax', 'ta850', 'wind']
    """
    if level := re.fullmatch(r"([a-z]+)_?(\d{3,4})", name.lower()):
        return _UPPER_AIR.get(level[1], level[1]) + level[2]
    known = (v for v, patterns in PATTERNS.items() if re.fullmatch("|".join(patterns), key(name)))
    return next(known, _GRID_NAMES.get(name.lower(), name.lower()))


def is_temperature(name: str) -> bool:
    """Say whether a variable is a temperature near the ground, and not a difference of two."""
    thermal = re.search(_THERMAL, key(name)) or name.endswith("_c")
    named = name in (*AIR_TEMPERATURES, "d2m")
    return named or bool(thermal and not re.search(_NOT_A_LEVEL, key(name)))


def is_surface_weather(name: str) -> bool:
    """Say whether a variable is one that `read_weather` reads without being asked."""
    named = (*PATTERNS, *(each for names in SURFACE.values() for each in names))
    return name.lower() in named or bool(re.fullmatch(_OTHER_WEATHER, key(name)))
