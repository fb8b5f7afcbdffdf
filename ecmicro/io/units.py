"""Units of temperature and precipitation, converted once to °C and mm."""

import re
import unicodedata

import numpy as np
from numpy.typing import ArrayLike

from ecmicro.errors import InputError

DEGREES = r"(deg(rees?)?|°) ?"
TEMPERATURE_UNITS = {
    "C": rf"({DEGREES})?(c|celsius|centigrade)",
    "F": rf"({DEGREES})?(f|fahrenheit)",
    "K": rf"({DEGREES})?(k|kelvins?)",
}
# The offset, and then the factor, that lead to °C.
TO_CELSIUS = {"C": (0.0, 1.0), "F": (-32.0, 5 / 9), "K": (-273.15, 1.0)}
DEPTH_UNITS = {
    "mm": r"mm|millimet(er|re)s?|kg m 2",
    "cm": r"cm|centimet(er|re)s?",
    "in": r"in|inch(es)?",
    "m": r"m|met(er|re)s?",
}
TO_MM = {"mm": 1.0, "cm": 10.0, "in": 25.4, "m": 1000.0}
PER_DAY = {r"s|sec|second": 86_400.0, r"h|hr|hour": 24.0, r"d|day": 1.0}

# No mean of a day or a month in an inhabited place lies outside these.
PLAUSIBLE_C = (-65.0, 48.0)
# No day anywhere has been outside these.
EXTREMES_C = (-90.0, 60.0)
MOST_MM_A_DAY = 2_000.0
# The warmest month of the coldest town is above 38 °F, and no place averages 40 inches a month.
COLDEST_SUMMER_F = 38.0
WETTEST_MONTHLY_INCHES = 40.0
NO_VALUE_CODES = (-9999.9, -9999.0, -999.9, -999.0, -99.99, -99.9, -99.0, 999.9, 9999.0, 9999.9)


def to_celsius(
    values: ArrayLike,
    source: str,
    heading: str,
    stated: str | None = None,
    all_year: bool = False,
    is_mean: bool = True,
) -> np.ndarray:
    """Return temperatures in °C, with NaN for missing-value codes and impossible values.

    Parameters
    ----------
    heading
        The column's heading or the variable's ``units``, which may name the unit.
    stated
        The unit that the user gave, which comes first.
    all_year
        Whether the values cover every season, without which °C cannot be told from a winter in °F.

    Examples
    --------
    >>> to_celsius([32, 50], "a.csv", "tmean (degrees F)").tolist()
    [0.0, 10.0]
    """
    values = _without_codes(values)
    if stated is not None and named_unit(stated, TEMPERATURE_UNITS) is None:
        raise InputError(f"{stated!r} is not a unit of temperature. Use C, F or K.")
    unit = named_unit(stated or heading, TEMPERATURE_UNITS) or _certain_unit(values, all_year)
    how = _how_to_state("temperature", "C, F or K", "tmean_c or tmean_f")
    if unit is None:
        raise InputError(
            f"{source}: {heading!r} names no unit, and its values leave it open. {how}"
        )
    offset, factor = TO_CELSIUS[unit]
    celsius = (values + offset) * factor
    lowest, highest = PLAUSIBLE_C if is_mean else EXTREMES_C
    impossible = (celsius < lowest) | (celsius > highest)
    if impossible.sum() > max(1, 0.02 * np.isfinite(values).sum()):
        raise InputError(
            f"{source}: {heading!r} has values such as {values[impossible][0]:g}, which cannot be "
            f"mean temperatures in {unit}. {how}"
        )
    return np.where(impossible, np.nan, celsius)


def to_millimetres(
    values: ArrayLike, source: str, heading: str, stated: str | None = None, days: ArrayLike = 1.0
) -> np.ndarray:
    """Return precipitation in mm over each value's ``days``, from a depth or a rate.

    Examples
    --------
    >>> to_millimetres([2], "a.nc", "mm day-1", days=30).tolist()
    [60.0]
    """
    values, days = _without_codes(values), np.asarray(days, float)
    if stated is not None and named_unit(stated, DEPTH_UNITS) is None:
        raise InputError(f"{stated!r} is not a unit of precipitation. Use mm, cm, in or mm/day.")
    known = (values / days)[np.isfinite(values)]
    unit = named_unit(stated or heading, DEPTH_UNITS)
    if unit is None and known.any() and 30 * known.mean() <= WETTEST_MONTHLY_INCHES:
        raise InputError(
            f"{source}: {heading!r} names no unit, and could be in mm or in inches. "
            + _how_to_state("precipitation", "mm or in", "precip_mm or precip_in")
        )
    depth = values * TO_MM[unit or "mm"]
    for period, count in PER_DAY.items():
        if re.search(
            rf"\b({DEPTH_UNITS[unit or 'mm']}) (per )?({period})\b", _words(stated or heading)
        ):
            depth = depth * count * days
    # Models and interpolated grids give tiny negative amounts for none.
    return np.where(
        (depth < -0.1) | (depth > MOST_MM_A_DAY * np.maximum(days, 1)), np.nan, depth
    ).clip(0)


def _without_codes(values: ArrayLike) -> np.ndarray:
    values = np.asarray(values, float)
    return np.where(np.isin(values.round(2), NO_VALUE_CODES) | np.isinf(values), np.nan, values)


def _words(text: str) -> str:
    """Split a heading into words, also where only case or a digit divides them."""
    text = unicodedata.normalize("NFKC", text.replace("º", "°"))
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()
    text = re.sub(
        r"^(tmean|tavg|tmin|tmax|temp|precip|prcp|rain)(?=(deg)?[cfk]$|mm$|in$)", r"\1 ", text
    )
    return " ".join(re.findall(r"[a-z]+|\d+", text))


def named_unit(text: str, units: dict[str, str]) -> str | None:
    """Return the one of these units that a heading names, if any."""
    words = _words(text)
    return next((u for u, pattern in units.items() if re.search(rf"\b({pattern})\b", words)), None)


def _certain_unit(values: np.ndarray, all_year: bool) -> str | None:
    known = values[np.isfinite(values)]
    if not len(known):
        return "C"
    low, high = np.quantile(known, [0.01, 0.99])
    if low > 200 and high < 325:
        return "K"
    if PLAUSIBLE_C[1] < high < 120:
        return "F"
    return "C" if all_year and high < COLDEST_SUMMER_F else None


def _how_to_state(quantity: str, units: str, names: str) -> str:
    return (
        f"State the unit ({units}) with --{quantity}-unit, as {quantity}_unit in a study file, or "
        f"by naming the column {names}."
    )
