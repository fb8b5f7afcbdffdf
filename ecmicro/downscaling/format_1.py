"""Predictors as ecmicro 0.1 read them, for the models that it saved.

That release knew fewer names and units: ``precip_in`` kept its name and its inches. Its models
hold their climatologies in those terms, so today's fields are put back into them.
"""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from ecmicro.downscaling.predictors import Fields
from ecmicro.weather import units
from ecmicro.weather.model import Field, Origin

# These are the names of that release: they do not follow today's reader.
SPELLINGS = {
    "tas": "tas tmean tmean_c tavg t2m tg tmp air temp temperature",
    "tasmin": "tasmin tmin tn tmin_c",
    "tasmax": "tasmax tmax tx tmax_c",
    "pr": "pr precip precip_mm prcp ppt tp rr pre precipitation",
    "psl": "psl msl slp mslp prmsl",
}
NAMES = {spelling: name for name, known in SPELLINGS.items() for spelling in known.split()}


def as_format_1(fields: Fields) -> dict[str, Field]:
    """Return the fields, and over them each one under the name and in the unit that 0.1 gave it."""
    earlier = {}
    for name, field in fields.items():
        # Variables on pressure levels are read as they always were.
        if (origin := field.origin) and not re.fullmatch(r"[a-z]+\d{3,4}", name):
            old = NAMES.get(origin.name.lower(), origin.name.lower())
            earlier[old] = _in_earlier_unit(old, field, origin)
    return {**fields, **earlier}


def _in_earlier_unit(name: str, field: Field, origin: Origin) -> Field:
    if field.unit == units.MM_A_DAY:
        return Field(_precipitation(name, field.values, origin), field.lonlat)
    values = field.values
    if field.unit == units.CELSIUS:
        if not units.named_unit(origin.read_as, units.TEMPERATURE_UNITS):
            # The model's own climatology tells the unit of a temperature that named none.
            return field
        values = units.from_celsius(values, origin.read_as)
    if re.match("ta|d2m", name) and (
        unit := units.named_unit(origin.stated, units.TEMPERATURE_UNITS)
    ):
        return replace(field, values=units.in_celsius(values, unit), unit=None)
    return replace(field, values=values, unit=None)


def _precipitation(name: str, mm_a_day: pd.DataFrame, origin: Origin) -> pd.DataFrame:
    steps = origin.steps_a_day or 1 / mm_a_day.index.days_in_month.to_numpy()[:, None]

    def to_mm_a_day(unit: str) -> float | np.ndarray:
        return units.mm_per_unit(unit) * (1 if units.steps_a_day(unit) else steps)

    given = mm_a_day / to_mm_a_day(origin.read_as)
    if name != "pr" or not units.named_unit(origin.stated, units.DEPTH_UNITS):
        return given
    # Tenths passed for whole units.
    return given * to_mm_a_day(origin.stated) * (10 if units.is_tenths(origin.stated) else 1)
