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
UNIT_NAMES = {"tmean_c": "°C", "elevation_m": "m"}
ELEVATION = (r"(elevation|elev|altitude|alt)(m|ft|feet|meters|metres)?",)


def read_station_climate(
    source: PathLike | pd.DataFrame, summer: Sequence[int]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return ``lon``, ``lat`` and each variable by station, and each variable's heading.

    Values stay in the file's own unit, since shares of variance do not depend on it.
    """
    return max(read_each(source, lambda table: _climate(table, summer)), key=lambda c: len(c[0]))


def _climate(table: Table, summer: Sequence[int]) -> tuple[pd.DataFrame, dict[str, str]]:
    roles = {"lon": LON, "lat": LAT, "temperature": TEMPERATURE, "elevation": ELEVATION}
    found = {role: find_column(table, role, patterns) for role, patterns in roles.items()}
    rows = pd.DataFrame({role: table.numbers(column) for role, column in found.items() if column})
    if not {"lon", "lat"} < set(rows):
        raise NotThisTable(
            f"{table.source}: stations need lon, lat, and tmean_c or elevation_m. "
            f"{list_columns(table)}"
        )
    require_degrees(rows.lon, rows.lat, table.source)
    if "temperature" in rows and (month := find_column(table, "month", MONTH)):
        of_year = _months_of_year(table, month)
        temperature = rows.pop("temperature")
        rows.insert(2, "summer temperature", temperature.where(np.isin(of_year, summer)))
        winter = (np.array(summer) + 4) % 12 + 1
        rows.insert(3, "winter temperature", temperature.where(np.isin(of_year, winter)))
    stations = rows.groupby(["lon", "lat"], as_index=False).mean().dropna(axis=1, how="all")
    headings = {name: table.heading(str(found[name.split()[-1]])) for name in stations}
    return stations, {name: UNIT_NAMES.get(heading, heading) for name, heading in headings.items()}


def _months_of_year(table: Table, column: str) -> np.ndarray:
    codes, distinct = pd.factorize(table.text(column))
    of_year = np.array([dates.month_of_year(text) for text in distinct], float)
    if np.isnan(of_year).all():
        of_year = np.array(dates.to_months(distinct, table.source), float) % 12 + 1
    if (unread := np.isnan(of_year) & (distinct != "")).any():
        raise table.cell_error(column, distinct[unread][0], "is not a month. Write it as YYYY-MM.")
    return of_year[codes]
