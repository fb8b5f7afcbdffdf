"""Weather in a NetCDF file."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ecmicro.errors import InputError, quote_some
from ecmicro.io.netcdf import find_variable, open_netcdf, series_at_cells
from ecmicro.io.units import to_celsius, to_millimetres
from ecmicro.io.weather_tables import Records, WeatherOptions

if TYPE_CHECKING:
    import xarray as xr

VARIABLES = {
    "temperature": (
        "tas", "tmean", "tmean_c", "tavg", "t2m", "tg", "tmp", "air", "temp", "temperature",
    ),
    "tmin": ("tasmin", "tmin", "tn"),
    "tmax": ("tasmax", "tmax", "tx"),
    "precipitation": (
        "pr", "precip", "precip_mm", "prcp", "ppt", "tp", "rr", "pre", "precipitation",
    ),
}  # fmt: skip


def netcdf_records(path: Path, options: WeatherOptions, near: np.ndarray | None) -> Records:
    """Read the weather of the cells nearest to the ``lon, lat`` in ``near``."""
    values, places = {}, []
    with open_netcdf(path) as dataset:
        for role, variable in _variables(dataset, options, path.name).items():
            frame, lonlat = series_at_cells(dataset, variable, path.name, near)
            heading = f"{variable.name} {variable.attrs.get('units', '')}".strip()
            values[role] = _converted(frame, role, path.name, heading, options)
            places.append(lonlat)
    if "tmin" in values:
        values["temperature"] = (values.pop("tmin") + values.pop("tmax")) / 2
    names = {"temperature": "tmean_c", "precipitation": "precip_mm"}
    lonlat = pd.concat(places).groupby(level=0).first()
    return Records(path.name, {names[r]: v for r, v in values.items()}, "station", lonlat, [])


def _variables(
    dataset: xr.Dataset, options: WeatherOptions, source: str
) -> dict[str, xr.DataArray]:
    chosen = options.columns
    found = {
        role: variable
        for role, names in VARIABLES.items()
        if (variable := find_variable(dataset, [chosen[role]] if role in chosen else names))
        is not None
    }
    if "temperature" in found or not {"tmin", "tmax"} <= set(found):
        found = {role: found[role] for role in found if role not in ("tmin", "tmax")}
    if not found:
        raise InputError(
            f"{source}: no variable was recognised as mean temperature or precipitation among "
            f"{quote_some(dataset.data_vars, 12)}. Name it with --weather-column temperature=NAME."
        )
    return found


def _converted(
    frame: pd.DataFrame, role: str, source: str, heading: str, options: WeatherOptions
) -> pd.DataFrame:
    """Return one column for each day, or for each month if the steps are months."""
    days, months = frame.columns, frame.columns.asfreq("M")
    is_daily = days.nunique() > 1.5 * months.nunique()
    steps = len(days) / days.nunique()
    if role == "precipitation":
        span = 1 / steps if is_daily else months.days_in_month.to_numpy()
        values = steps * to_millimetres(frame, source, heading, options.precipitation_unit, span)
    else:
        values = to_celsius(
            frame, source, heading, options.temperature_unit, months.month.nunique() == 12
        )
    return (
        pd.DataFrame(values.T, days if is_daily else months, frame.index).groupby(level=0).mean().T
    )
