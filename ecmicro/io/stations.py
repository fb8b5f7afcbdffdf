"""Stations' summer and winter temperature and elevation, as evidence about zones."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ecmicro.geometry.projection import require_degrees
from ecmicro.io import dates
from ecmicro.io.columns import LAT, LON, find_column, list_columns
from ecmicro.io.files import PathLike
from ecmicro.io.tables import NotThisTable, Table, read_each
from ecmicro.io.usage_columns import MONTH

TEMPERATURE = (
    r"(tmean|tavg|tas|(mean|avg|average)temp(erature)?|temp(erature)?(mean|avg)?)(deg(rees)?)?[cfk]?",
    r".*tavgnormal",
)
ELEVATION = (r"(elevation|elev|altitude|alt)(m|ft|feet|meters|metres)?",)


def read_station_climate(source: PathLike | pd.DataFrame, summer: Sequence[int]) -> pd.DataFrame:
    """Return one row per station: ``lon``, ``lat`` and each variable, in the file's own unit."""
    return max(read_each(source, lambda table: _climate(table, summer)), key=len)


def _climate(table: Table, summer: Sequence[int]) -> pd.DataFrame:
    roles = {"lon": LON, "lat": LAT, "temperature": TEMPERATURE, "elevation": ELEVATION}
    found = {role: find_column(table, role, patterns) for role, patterns in roles.items()}
    rows = pd.DataFrame({role: table.numbers(column) for role, column in found.items() if column})
    if not {"lon", "lat"} < set(rows):
        raise NotThisTable(
            f"{table.source}: stations need lon, lat, and tmean_c or elevation_m. {list_columns(table)}"
        )
    require_degrees(rows.lon, rows.lat, table.source)
    if "temperature" in rows and (month := find_column(table, "month", MONTH)):
        of_year = _months_of_year(table, month)
        temperature = rows.pop("temperature")
        rows.insert(2, "summer temperature", temperature.where(np.isin(of_year, summer)))
        winter = (np.array(summer) + 4) % 12 + 1
        rows.insert(3, "winter temperature", temperature.where(np.isin(of_year, winter)))
    return rows.groupby(["lon", "lat"], as_index=False).mean().dropna(axis=1, how="all")


def _months_of_year(table: Table, column: str) -> np.ndarray:
    codes, distinct = pd.factorize(table.text(column))
    of_year = np.array([dates.month_of_year(text) for text in distinct], float)
    if np.isnan(of_year).all():
        of_year = np.array(dates.to_months(distinct, table.source), float) % 12 + 1
    if (unread := np.isnan(of_year) & (distinct != "")).any():
        raise table.cell_error(column, distinct[unread][0], "is not a month. Write it as YYYY-MM.")
    return of_year[codes]
