"""Units and missing-value codes. Values are converted once, to °C, mm and Pa."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ecmicro.core.errors import InputError
from ecmicro.core.findings import Finding, finding_if_any, severity_of
from ecmicro.weather.variables import AIR_TEMPERATURES, is_temperature

CELSIUS, MM, MM_A_DAY = "°C", "mm", "mm/day"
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
TENTHS = r"\b(tenths?|0 1)\b"

# No mean of a day or a month lies outside the first, and no reading outside the second.
MEANS_C = (-85.0, 50.0)
EXTREMES_C = (-90.0, 60.0)
MOST_MM_A_DAY = 2_000.0
# The warmest month of the coldest town is above both of these.
COLDEST_SUMMER_C, COLDEST_SUMMER_F = 3.5, 38.0
# Codes that no variable takes as a value, and those that no temperature or precipitation does.
MISSING_CODES = (-99999.0, -9999.9, -9999.0, -999.9, -999.0, -99.99, -99.9)
MORE_MISSING_CODES = (-99.0, 999.9, 9999.0, 9999.9, 99999.0)
NETCDF_FILL = 1e19
ANY_TEMPERATURE = "temperature"


class Measured(NamedTuple):
    """Values with what is said of their unit: a heading, a ``units`` attribute or a symbol."""

    values: np.ndarray
    unit: str | None


@dataclass
class Converter:
    """Converts the variables of one table or file.

    Attributes
    ----------
    temperature_unit, precipitation_unit
        The user's, for variables that name none.
    required
        The variables that are refused if their unit is open, or `ANY_TEMPERATURE`. Others then
        keep their values.
    all_year
        Whether the values cover every season, without which °C cannot be told from a winter in °F.
    sub_daily
        Whether the values are readings within a day, which may pass any limit for means.
    """

    source: str
    temperature_unit: str | None = None
    precipitation_unit: str | None = None
    required: tuple[str, ...] = (*AIR_TEMPERATURES, "pr")
    all_year: bool = False
    sub_daily: bool = False
    to_pascals: bool = True
    findings: list[Finding] = field(default_factory=list)

    def __post_init__(self) -> None:
        require_temperature_unit(self.temperature_unit)
        require_depth_unit(self.precipitation_unit)

    def convert(self, raw: Mapping[str, Measured], days: ArrayLike = 1.0) -> dict[str, Measured]:
        """Return each variable in `CELSIUS`, `MM`, `MM_A_DAY` or Pa, or else with no unit.

        Missing-value codes and impossible values become NaN. ``days`` is the length of each step.

        Examples
        --------
        >>> raw = {"tas": Measured(np.array([50, -9999]), "tmean (degrees F)")}
        >>> Converter("a.csv").convert(raw)["tas"].values.tolist()
        [10.0, nan]
        """
        scales = {n: self._scale(n, each) for n, each in raw.items() if is_temperature(n)}
        # A maximum that names no unit is in that of the mean beside it.
        beside = {scale for scale in scales.values() if scale}
        shared = beside.pop() if len(beside) == 1 else None
        converted = {}
        for name, (given, heading) in raw.items():
            values, heading = _without_codes(given, MISSING_CODES), heading or ""
            if name in scales:
                converted[name] = self._temperature(name, values, heading, scales[name] or shared)
            elif name == "pr":
                converted[name] = self._precipitation(values, heading, days)
            elif re.fullmatch(r"ta\d*", name) and (unit := named_unit(heading, TEMPERATURE_UNITS)):
                converted[name] = Measured(in_celsius(values, unit), CELSIUS)
            elif self.to_pascals and re.search(r"(?i)hpa|\bmb(ar)?\b|millibar", heading):
                converted[name] = Measured(values * 100, "Pa")
            else:
                converted[name] = Measured(values, None)
        return converted

    def _scale(self, name: str, raw: Measured) -> str | None:
        """Return the unit of a temperature: its own, the user's, or the only one that fits."""
        heading, stated = raw.unit or "", self.temperature_unit
        values = _without_codes(raw.values, (*MISSING_CODES, *MORE_MISSING_CODES))
        if not named_unit(heading, TEMPERATURE_UNITS):
            return stated or only_possible_unit(values, self.all_year, self._limits(name)[1])
        if stated and named_unit(stated, TEMPERATURE_UNITS) != named_unit(
            heading, TEMPERATURE_UNITS
        ):
            if _too_many(self._impossible(name, in_celsius(values, heading)), values):
                return stated
            self._note_own_unit(heading)
        return ("tenths " * is_tenths(heading)) + str(named_unit(heading, TEMPERATURE_UNITS))

    def _temperature(
        self, name: str, values: np.ndarray, heading: str, unit: str | None
    ) -> Measured:
        # In tenths, -99 is a cold day.
        values = _without_codes(values, MORE_MISSING_CODES[is_tenths(unit or "") :])
        how = _how_to_state("temperature", "C, F, K or 'tenths C'", "tmean_c or tmean_f")
        if unit is None:
            problem = "names no unit, and its values leave it open"
        else:
            celsius = in_celsius(values, unit)
            impossible = self._impossible(name, celsius)
            if not _too_many(impossible, values):
                return Measured(np.where(impossible, np.nan, celsius), CELSIUS)
            kind = "mean temperatures" if self._limits(name) == MEANS_C else "temperatures"
            problem = f"has values such as {values[impossible][0]:g}, which cannot be {kind}"
            problem += f" in {unit}"
        if {name, ANY_TEMPERATURE} & {*self.required} and np.isfinite(values).any():
            raise InputError(f"{self.source}: {heading!r} {problem}. {how}")
        return Measured(values, None)

    def _precipitation(self, values: np.ndarray, heading: str, days: ArrayLike) -> Measured:
        values, stated = _without_codes(values, MORE_MISSING_CODES), self.precipitation_unit
        unit, own = stated or heading, named_unit(heading, DEPTH_UNITS)
        if stated and own and own != named_unit(stated, DEPTH_UNITS):
            unit = heading
            self._note_own_unit(heading)
        elif stated and own and (is_tenths(heading) or steps_a_day(heading)):
            unit = heading
        depth = named_unit(unit, DEPTH_UNITS)
        negative = values[values < -0.1]
        if len(negative) > 0.1 * np.isfinite(values).sum() and len(np.unique(negative)) > 2:
            return Measured(values, None)  # Anomalies, which have no dry days to keep.
        if depth is None and np.nan_to_num(values).any():
            if "pr" not in self.required:
                return Measured(values, None)
            raise InputError(
                f"{self.source}: {heading!r} names no unit, and could be in mm, tenths of a mm or "
                "inches. " + _how_to_state("precipitation", "mm or in", "precip_mm or precip_in")
            )
        rate = steps_a_day(unit)
        mm = values * mm_per_unit(unit)
        # An hour's downpour may run at many times the rate of the wettest day.
        most = MOST_MM_A_DAY * ((24 if self.sub_daily else 1) if rate else np.maximum(days, 1))
        # Models and interpolated grids give tiny negative amounts for none.
        mm = np.where((mm < -0.1) | (mm > most), np.nan, mm).clip(0)
        return Measured(mm, MM_A_DAY if rate else MM)

    def _limits(self, name: str) -> tuple[float, float]:
        return MEANS_C if name == "tas" and not self.sub_daily else EXTREMES_C

    def _impossible(self, name: str, celsius: np.ndarray) -> np.ndarray:
        lowest, highest = self._limits(name)
        return (celsius < lowest) | (celsius > highest)

    def _note_own_unit(self, heading: str) -> None:
        self.findings += finding_if_any(
            "own_weather_unit",
            [f"{self.source}: {heading}"],
            "Weather names another unit than the one that was stated.",
            "Its own unit was used. A stated unit is for variables that name none.",
            "major",
        )


def in_celsius(values: np.ndarray, unit: str) -> np.ndarray:
    """Convert from the unit of temperature that a heading names."""
    offset, factor = TO_CELSIUS[str(named_unit(unit, TEMPERATURE_UNITS))]
    return (values / (10 if is_tenths(unit) else 1) + offset) * factor


def from_celsius(celsius: Any, unit: str) -> Any:
    """Undo `in_celsius`."""
    offset, factor = TO_CELSIUS[str(named_unit(unit, TEMPERATURE_UNITS))]
    return (celsius / factor - offset) * (10 if is_tenths(unit) else 1)


def mm_per_unit(unit: str) -> float:
    """Return the mm in one unit of the depth that a heading names; for a rate, the mm a day.

    >>> mm_per_unit("precip_in"), mm_per_unit("RR (0.1 mm)"), mm_per_unit("kg m-2 s-1")
    (25.4, 0.1, 86400.0)
    """
    depth = TO_MM[named_unit(unit, DEPTH_UNITS) or "mm"]
    return depth * (steps_a_day(unit) or 1) / (10 if is_tenths(unit) else 1)


def only_possible_unit(
    values: np.ndarray, all_year: bool, highest_c: float = MEANS_C[1]
) -> str | None:
    """Return C, F or K if the range of these temperatures rules out every other unit.

    Whole numbers may be tenths of °C, as archives of station data store them.

    >>> [only_possible_unit(np.array(v), True) for v in ([281.5, 295.0], [228, 293], [41, 86])]
    ['K', None, 'F']
    """
    known = values[np.isfinite(values)]
    if not len(known):
        return None
    low, high = np.quantile(known, [0.01, 0.99])
    whole = bool((known == known.round()).all())
    if low > 200 and high < 335:
        return None if whole else "K"
    if highest_c < high < 135:
        # In tenths, a whole year that stays under 12 °C is polar.
        return "F" if not whole or (all_year and high < 120) else None
    return "C" if all_year and COLDEST_SUMMER_C < high < COLDEST_SUMMER_F else None


def named_unit(text: str, units: dict[str, str]) -> str | None:
    """Return the one of these units that a heading names, if any."""
    words = _words(text)
    return next((u for u, pattern in units.items() if re.search(rf"\b({pattern})\b", words)), None)


def is_tenths(text: str) -> bool:
    """Say whether a heading counts in tenths, as ``TG (0.1 °C)`` does."""
    return bool(re.search(TENTHS, _words(text)))


def impossible_finding(cases: list[str], values: int) -> list[Finding]:
    """Report those of so many ``values`` that a `Converter` took for missing."""
    return finding_if_any(
        "impossible_weather",
        cases,
        "Weather values are impossible, or are codes for a missing value.",
        "They were read as missing.",
        severity_of(len(cases) / max(values, 1)),
    )


def steps_a_day(unit: str) -> float | None:
    """Return how many of a rate's units of time make a day; None for a depth."""
    depths = "|".join(DEPTH_UNITS.values())
    for period, count in PER_DAY.items():
        if re.search(rf"\b({depths}) (per )?({period})\b", _words(unit)):
            return count
    return None


def _too_many(impossible: np.ndarray, values: np.ndarray) -> bool:
    return bool(impossible.sum() > max(1, 0.02 * np.isfinite(values).sum()))


def _without_codes(values: ArrayLike, codes: tuple[float, ...]) -> np.ndarray:
    values = np.asarray(values, float)
    return np.where(np.isin(values.round(3), codes) | (abs(values) > NETCDF_FILL), np.nan, values)


def _words(text: str) -> str:
    """Split a heading into words, also where only case or a digit divides them."""
    text = unicodedata.normalize("NFKC", text.replace("º", "°"))
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()
    text = re.sub(
        r"^(tmean|tavg|tmin|tmax|temp|precip|prcp|rain)(?=(deg)?[cfk]$|mm$|in$)", r"\1 ", text
    )
    return " ".join(re.findall(r"[a-z]+|\d+", text))


def _how_to_state(quantity: str, units: str, names: str) -> str:
    return f"State the unit ({units}) with --{quantity}-unit, or by naming the column {names}."


def require_temperature_unit(unit: str | None) -> None:
    """Refuse a stated unit that is none of temperature."""
    if unit and not named_unit(unit, TEMPERATURE_UNITS):
        raise InputError(f"{unit!r} is not a unit of temperature. Use C, F or K.")


def require_depth_unit(unit: str | None) -> None:
    """Refuse a stated unit that is none of precipitation."""
    if unit and not named_unit(unit, DEPTH_UNITS):
        raise InputError(f"{unit!r} is not a unit of precipitation. Use mm, cm, in or mm/day.")
