"""Stations' summer and winter temperature and elevation, as evidence about zones."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError
from ecmicro.weather.calendar import monthly_climatology
from ecmicro.weather.model import Weather
from ecmicro.weather.reading import Sources, read_parts, surface_weather
from ecmicro.weather.settings import Reading
from ecmicro.weather.variables import AIR_TEMPERATURES

# Shares of variance do not depend on the unit, so none is required.
NORMALS = Reading(wanted=AIR_TEMPERATURES.__contains__, required=(), normals=True, option=None)


def station_normals(
    source: Weather | Sources, summer: Sequence[int]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return ``lon``, ``lat`` and each variable by station, and each variable's unit.

    ``summer`` lists its calendar months. Winter is five months later, as December is from July.
    """
    if isinstance(source, Weather):
        weather = source
    else:
        parts = read_parts(source, NORMALS)
        weather = surface_weather([part for part in parts if part.keyed_by == "station"] or parts)
    tas = weather.monthly.get("tas")
    lonlat = weather.sites.filter(["lon", "lat"]) if tas is None else tas.lonlat
    if lonlat is None or lonlat.empty or (tas is None and "elevation" not in weather.sites):
        raise InputError(f"{weather.source}: stations need lon, lat, and tmean_c or elevation_m.")
    columns, units = {}, {}
    if tas is not None:
        months, warm = tas.values.index.month, np.array(summer)
        normals = pd.DataFrame(
            monthly_climatology(tas.values.T, months), lonlat.index, range(1, 13)
        )
        seasons = {"summer temperature": warm, "winter temperature": (warm + 4) % 12 + 1}
        for name, season in seasons.items() if len(months) > 1 else [("temperature", months)]:
            columns[name] = normals[season].mean(axis=1)
            units[name] = tas.unit or "the file's unit"
    if "elevation" in weather.sites:
        columns["elevation"], units["elevation"] = weather.sites.elevation, "m"
    rows = lonlat.join(pd.DataFrame(columns))
    return rows.groupby(["lon", "lat"], as_index=False).mean().dropna(axis=1, how="all"), units
