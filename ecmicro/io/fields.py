"""Any large-scale variable over places and time, from NetCDF or from a table."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ecmicro.errors import InputError
from ecmicro.io.columns import find_column, key
from ecmicro.io.days import read_days
from ecmicro.io.netcdf import open_netcdf, series_at_cells
from ecmicro.io.tables import Table
from ecmicro.io.units import TEMPERATURE_UNITS, TO_CELSIUS, named_unit, to_millimetres
from ecmicro.io.weather_grids import VARIABLES
from ecmicro.io.weather_tables import MOST_CONFLICTS, places_of

if TYPE_CHECKING:
    import xarray as xr

# Reanalyses and climate models name the same things differently. These are the models' names.
NAMES = {
    **dict.fromkeys(VARIABLES["temperature"], "tas"),
    **dict.fromkeys((*VARIABLES["tmin"], "tmin_c"), "tasmin"),
    **dict.fromkeys((*VARIABLES["tmax"], "tmax_c"), "tasmax"),
    **dict.fromkeys(VARIABLES["precipitation"], "pr"),
    **dict.fromkeys(("msl", "slp", "mslp", "prmsl"), "psl"),
}
UPPER_AIR = {"t": "ta", "air": "ta", "q": "hus", "shum": "hus", "r": "hur", "z": "zg", "hgt": "zg"}
UPPER_AIR |= {"u": "ua", "uwnd": "ua", "v": "va", "vwnd": "va"}
LEVELS = r"plev|lev(el)?|pressure(level)?|isobaric.*"
NOT_A_FIELD = r"year|yr|month|day|hour|date|time|datetime|timestamp|zone|elevation.*|altitude.*"


@dataclass(frozen=True, eq=False)
class Field:
    """One variable.

    Attributes
    ----------
    values
        Days or months by places. Where the file names a unit, temperatures are in °C, pressure in
        Pa and precipitation in mm a day.
    lonlat
        By place; None for a series that has no location.
    """

    values: pd.DataFrame
    lonlat: pd.DataFrame | None

    @property
    def is_daily(self) -> bool:
        return self.values.index.freqstr == "D"

    def monthly(self) -> Field:
        """Return the means of the months that have most of their days."""
        if not self.is_daily:
            return self
        months = self.values.groupby(self.values.index.asfreq("M"))
        return replace(self, values=months.mean().where(months.count() >= 22).dropna(how="all"))


def field_name(name: str) -> str:
    """Return a variable's name as climate models spell it.

    >>> [field_name(name) for name in ("T2M", "t850", "wind")]
    ['tas', 'ta850', 'wind']
    """
    if level := re.fullmatch(r"([a-z]+)_?(\d{3,4})", name.lower()):
        return UPPER_AIR.get(level[1], level[1]) + level[2]
    return NAMES.get(name.lower(), name.lower())


def netcdf_fields(
    path: Path, keep: Callable[[np.ndarray], np.ndarray] | None = None
) -> Iterator[tuple[str, Field]]:
    """Yield every variable that runs over time, one for each pressure level.

    ``keep`` marks the rows of ``lon, lat`` to load.
    """
    found = False
    with open_netcdf(path) as dataset:
        for name, variable in _by_level(dataset):
            cells, lonlat = series_at_cells(dataset, variable, path.name, keep=keep)
            values = _converted(cells.T, name, str(variable.attrs.get("units", "")), path.name)
            found = True
            yield name, Field(_by_period(values), lonlat)
    if not found:
        raise InputError(f"{path.name} has no variable with a time axis.")


def _by_level(dataset: xr.Dataset) -> Iterator[tuple[str, xr.DataArray]]:
    for name, variable in dataset.data_vars.items():
        timed = any("time" in str(dim).lower() for dim in variable.dims)
        if not timed or re.search("bnds|bounds", str(name)) or variable.dtype.kind not in "fiu":
            continue
        axis = next((c for c in variable.coords if re.fullmatch(LEVELS, key(str(c)))), None)
        if axis is None or re.search(r"\d{3}$", str(name)) or variable[axis].max() < 100:
            yield field_name(str(name)), variable
            continue
        for level in np.atleast_1d(variable[axis].values):
            hpa = round(float(level) / (100 if variable[axis].max() > 1_100 else 1))
            yield (
                field_name(f"{name}{hpa}"),
                variable.sel({axis: level}) if variable[axis].ndim else variable,
            )


def _converted(values: pd.DataFrame, name: str, units: str, source: str) -> pd.DataFrame:
    values = values.astype(float)
    if name == "pr" and units and values.min(axis=None) > -0.1:
        steps = len(values) / values.index.nunique()
        is_daily = values.index.nunique() > 1.5 * values.index.asfreq("M").nunique()
        days = (
            np.full(len(values), 1 / steps) if is_daily else values.index.days_in_month.to_numpy()
        )
        depth = to_millimetres(values, source, f"pr {units}", days=days[:, None])
        return pd.DataFrame(depth / days[:, None], values.index, values.columns)
    if re.match("ta|d2m", name) and (unit := named_unit(units, TEMPERATURE_UNITS)):
        return (values + TO_CELSIUS[unit][0]) * TO_CELSIUS[unit][1]
    return values * 100 if re.search(r"(?i)hpa|\bmb(ar)?\b|millibar", units) else values


def _by_period(values: pd.DataFrame) -> pd.DataFrame:
    """Average the steps within a day, and make months of steps that are a month apart."""
    months = values.index.asfreq("M")
    is_daily = values.index.nunique() > 1.5 * months.nunique()
    return values.groupby(values.index if is_daily else months).mean()


def table_fields(
    table: Table, only: Sequence[str] = (), without: Sequence[str] = ()
) -> Iterator[tuple[str, Field]]:
    """Yield each column of numbers, or ``only`` these, by its own name and in its own unit."""
    _, places, lonlat, taken = places_of(table, {}, np.ones(len(table.frame), bool))
    taken = [*taken, *without, find_column(table, "date", (r".*(date|month|time)",))]
    free = [c for c in table.frame if c not in taken and not re.fullmatch(NOT_A_FIELD, key(c))]
    names = only or [c for c in free if table.text(c).str.match(r"[-+−.,]*\d").mean() > 0.2]
    values = pd.DataFrame({name: table.numbers(name) for name in names}).dropna(how="all")
    if values.empty:
        raise InputError(f"{table.source}: no column holds values beside the dates and places.")
    days, clock = read_days(table, table.frame.index.isin(values.index))
    when = pd.DataFrame({"day": days, "place": places, "clock": clock}).loc[values.index]
    distinct = ~pd.concat([when, values], axis=1, ignore_index=True).duplicated()
    when, values = when[distinct], values[distinct]
    if (overruled := when.duplicated(keep="last")).sum() > max(1, MOST_CONFLICTS * len(when)):
        raise InputError(
            f"{table.source}, row {overruled.idxmax()}: many dates have several rows with other "
            "values. Name the column that tells places apart station_id."
        )
    means = values[~overruled].groupby([when.day.dt.to_period("D"), when.place]).mean()
    for name in names:
        wide = _by_period(means[name].unstack())
        yield name, Field(wide, None if lonlat is None else lonlat.reindex(wide.columns))


def in_model_units(table: Table, column: str, field: Field) -> tuple[str, Field]:
    """Rename and convert one of a table's fields, as far as its heading allows."""
    name, heading = field_name(column), table.heading(column)
    states_depth = name != "pr" or re.search(r"(?i)mm|inch|\bin\b", heading)
    values = _converted(field.values, name, heading if states_depth else "", table.source)
    return name, replace(field, values=values)


def joined(name: str, parts: Sequence[Field]) -> Field:
    """Join a variable's files, which may split it by time or by place. The later one wins."""
    if len({part.is_daily for part in parts}) > 1:
        raise InputError(f"{name!r} is daily in one file and monthly in another. Give one kind.")
    if len(parts) == 1:
        return parts[0]
    values = pd.concat([part.values for part in parts]).groupby(level=0).last()
    located = [part.lonlat for part in parts if part.lonlat is not None]
    lonlat = pd.concat(located).groupby(level=0).last().reindex(values.columns) if located else None
    return Field(values, lonlat)
