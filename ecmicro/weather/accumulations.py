"""ERA5's accumulated variables, whose ``units`` do not say what time they accumulate over.

The rules are those of ECMWF's conversion table for accumulated variables.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError
from ecmicro.weather.settings import Reading
from ecmicro.weather.units import DEPTH_UNITS, named_unit

if TYPE_CHECKING:
    import xarray as xr

ACCUMULATED = ("tp", "ssrd", "strd", "ssr", "sf")
# The wettest place on earth averages less.
WETTEST_M_A_DAY = 0.04
# Packing makes a running total dip by about this share of its largest value.
PACKING_ERROR = 1e-3


def is_accumulation(variable: xr.DataArray) -> bool:
    """Say whether a variable is stamped with the end of the time that it accumulates over."""
    step_type = variable.attrs.get("GRIB_stepType")
    return step_type == "accum" or (step_type is None and variable.name in ACCUMULATED)


def accumulation_unit(
    variable: xr.DataArray, steps: pd.DataFrame, per_day: int, reading: Reading, source: str
) -> str:
    """Return the unit of precipitation, with the time that ERA5 leaves out of it.

    ``per_day`` counts the steps in a day, and is 0 for months.
    """
    unit, step_type = str(variable.attrs.get("units", "")), variable.attrs.get("GRIB_stepType")
    summed = "time: sum" in variable.attrs.get("cell_methods", "")
    if unit != "m" or summed or not (step_type or variable.name == "tp"):
        return unit
    if per_day > 1:
        # Every third hour of the hourly product still holds one hour's rain.
        ensemble = variable.attrs.get("GRIB_stream") == "enda"
        hourly = step_type == "accum" and not ensemble and not _is_running_total(steps, per_day)
        return "m/hour" if hourly and per_day < 24 else unit
    if step_type == "accum" or (not per_day and steps.mean(axis=None) > WETTEST_M_A_DAY):
        if named_unit(reading.precipitation_unit or "", DEPTH_UNITS) == "m":
            return unit
        if "pr" not in reading.required:
            return ""
        raise InputError(
            f"{source}: {variable.name!r} is ERA5's precipitation at one value a "
            f"{'day' if per_day else 'month'}, which may be a total or an hourly mean. State m for "
            "a total or m/hour with --precipitation-unit, or "
            "give a total the cell_methods 'time: sum'."
        )
    return "m/day"


def deaccumulated(steps: pd.DataFrame, per_day: int) -> pd.DataFrame:
    """Return the amount within each step, stamped with the step's middle."""
    step = pd.Timedelta(days=1) / per_day
    if _is_running_total(steps, per_day):
        before = steps.reindex(steps.index - step).set_axis(steps.index)
        before.loc[_starts_day(steps.index, step)] = 0.0
        steps = (steps - before).clip(lower=0)
    return steps.set_axis(steps.index - step / 2)


def _is_running_total(steps: pd.DataFrame, per_day: int) -> bool:
    """ERA5-Land counts up from midnight UTC, so that it falls at a day's first step alone."""
    falls = (steps.diff() < -PACKING_ERROR * np.nanmax(steps.to_numpy(), initial=0)).any(axis=1)
    first = _starts_day(steps.index, pd.Timedelta(days=1) / per_day)
    after_gap = steps.index.to_series().diff() > pd.Timedelta(days=1) / per_day
    return bool(falls[first].any() and not falls[~first & ~after_gap].any())


def _starts_day(stamps: pd.DatetimeIndex, step: pd.Timedelta) -> np.ndarray:
    return stamps - stamps.normalize() == step
