"""Daily weather of any kind for each zone, from tables, stations or grids."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from ecmicro.demand.weather import TOO_FAR_KM, weighted_mean
from ecmicro.errors import InputError, quote_some
from ecmicro.findings import Finding, finding_if_any
from ecmicro.io.columns import LAT, LON, find_column, key
from ecmicro.io.daily_tables import DailyOptions, daily_rows
from ecmicro.io.ids import match_ids, read_ids
from ecmicro.io.netcdf import (
    NETCDF_SUFFIXES,
    nearest_places,
    open_netcdf,
    series_at_cells,
)
from ecmicro.io.population import PEOPLE
from ecmicro.io.tables import Table, read_each
from ecmicro.io.units import to_millimetres
from ecmicro.io.weather_grids import VARIABLES
from ecmicro.io.weather_tables import STATION

# What ERA5 and CMIP call the variables that have no role of their own.
GRID_NAMES = {
    "pressure": ("sp", "ps"),
    "humidity": ("hurs", "rh", "hu"),
    "wind": ("sfcwind", "si10", "fg"),
    "radiation": ("ssrd", "rsds", "qq"),
    "temperature": VARIABLES["temperature"],
}
WIND_COMPONENTS = (("u10", "v10"), ("uas", "vas"))


class WeatherReader:
    """Gathers weather for some zones, weighted by where their people live.

    Parameters
    ----------
    people
        ``lon, lat, population`` and, for several zones, ``zone``.
    """

    def __init__(
        self, zones: pd.Index, by: str | None, people: pd.DataFrame | None, options: DailyOptions
    ) -> None:
        self.zones, self.by, self.people, self.options = zones, by, people, options
        self.findings: list[Finding] = []

    def read(self, sources: Sequence[Path | pd.DataFrame]) -> pd.DataFrame:
        """Return the weather by ``place`` and ``date``. Where files overlap, the later one wins."""
        parts = []
        for source in sources:
            if isinstance(source, Path) and source.suffix.lower() in NETCDF_SUFFIXES:
                parts.append(self._from_grid(source))
            else:
                parts += read_each(source, self._from_table)
        return pd.concat(parts).groupby(level=[0, 1]).last()

    def _from_table(self, table: Table) -> pd.DataFrame:
        roles: dict[str, Sequence[str]] = {
            "zone": (key(self.by or "zone"), "zone"),
            "station": STATION,
        }
        roles |= {"lon": LON, "lat": LAT, "population": PEOPLE}
        found = {role: find_column(table, role, patterns) for role, patterns in roles.items()}
        columns = {role: column for role, column in found.items() if column}
        about = pd.DataFrame(index=table.frame.index)
        for role, column in columns.items():
            is_label = role in ("zone", "station")
            about[role] = read_ids(table, column).astype(str) if is_label else table.numbers(column)
        labels = about.filter(["zone", "station", "lon", "lat"])
        places = pd.Series(0, about.index)
        if labels.shape[1]:
            places = labels.groupby([*labels], dropna=False).ngroup()
        rows = daily_rows(table, places, self.options, taken=[*columns.values()])
        self.findings += table.findings
        about = about.groupby(places).first().reindex(rows.index.unique("place"))
        weights = self._weights(about, table.source)
        return self._stacked({name: weighted_mean(weights, rows[name].unstack()) for name in rows})

    def _from_grid(self, path: Path) -> pd.DataFrame:
        near = None if self.people is None else self.people[["lon", "lat"]].to_numpy()
        series, headings = {}, {}
        with open_netcdf(path) as dataset:
            variables = {
                str(n): v for n, v in dataset.data_vars.items() if "bnd" not in key(str(n))
            }
            for east, north in WIND_COMPONENTS:
                if east in variables and north in variables:
                    variables["wind"] = (
                        variables.pop(east) ** 2 + variables.pop(north) ** 2
                    ) ** 0.5
            for own, variable in variables.items():
                if not any("time" in str(dim) for dim in variable.dims) or "bounds" in own:
                    continue
                cells, lonlat = series_at_cells(dataset, variable, path.name, near)
                area = lonlat.assign(area=np.cos(np.radians(lonlat.lat)))
                means = weighted_mean(self._weights(area, path.name), cells).T
                name = next((n for n, names in GRID_NAMES.items() if own.lower() in names), own)
                heading = f"{name} {variable.attrs.get('units', '')}"
                for each, values in _grid_days(name, heading, means, path.name).items():
                    series[each] = values.to_timestamp().T
                    headings[each] = each if each == "precip_mm" else heading
        if not series:
            raise InputError(f"{path.name} has no variable with a time axis.")
        rows = self._stacked(series).reset_index()
        table = Table.from_frame(rows, path.name)
        table.headings = headings
        table.frame[[*headings]] = table.frame[[*headings]].astype(str).fillna("")
        rows = daily_rows(table, table.frame.place, self.options, taken=["place"])
        self.findings += table.findings
        return rows

    def _weights(self, places: pd.DataFrame, source: str) -> sparse.csr_array:
        """Return zones by places."""
        if self.people is not None and {"lon", "lat"} <= set(places) and len(places) > 1:
            return self._by_population(places, self.people, source)
        members = self._members(places, source)
        if "population" not in places and members.sum(axis=1).max() > 1:
            self.findings += finding_if_any(
                "weather_not_weighted",
                [source],
                "Weather comes from several stations or cells, and no population was given.",
                "All were averaged. Give the population to weight them by it.",
            )
        sizes = places.get("population", places.get("area", pd.Series(1.0, places.index)))
        return sparse.csr_array(members * sizes.fillna(0).clip(1e-9).to_numpy())

    def _by_population(
        self, places: pd.DataFrame, people: pd.DataFrame, source: str
    ) -> sparse.csr_array:
        """Give each place the people to whom it is the nearest."""
        lonlat = places[["lon", "lat"]].to_numpy()
        km, nearest = nearest_places(lonlat, people[["lon", "lat"]].to_numpy(), 1)
        reached = people.population.to_numpy() * (km[:, 0] <= TOO_FAR_KM)
        members = self._members(people, "The population")
        weights = np.array([np.bincount(nearest[:, 0], reached * m, len(places)) for m in members])
        if len(bare := self.zones[weights.sum(axis=1) == 0]):
            raise InputError(
                f"{source} has no weather within {TOO_FAR_KM} km of the people of "
                f"{quote_some(bare)}. Check that longitudes west of Greenwich are negative."
            )
        return sparse.csr_array(weights)

    def _members(self, rows: pd.DataFrame, source: str) -> np.ndarray:
        """Return whether each row counts for each zone. Without a zone it counts for all."""
        if "zone" not in rows or self.by is None:
            return np.ones((len(self.zones), len(rows)), bool)
        matches = match_ids(self.zones, pd.Index(rows.zone.unique())).reindex(self.zones)
        if matches.isna().any():
            raise InputError(
                f"{source} has nothing for zone {quote_some(self.zones[matches.isna()])}; it has "
                f"{quote_some(rows.zone.unique())}. Use the same names in both."
            )
        return matches.to_numpy(object)[:, None] == rows.zone.to_numpy(object)

    def _stacked(self, variables: dict[str, pd.DataFrame]) -> pd.DataFrame:
        columns = {name: v.set_axis(self.zones).stack() for name, v in variables.items()}
        if not columns:
            raise InputError("A weather file has no column of weather that is to be used.")
        return pd.DataFrame(columns).rename_axis(["place", "date"])


def _grid_days(
    name: str, heading: str, steps: pd.DataFrame, source: str
) -> dict[str, pd.DataFrame]:
    """Bring one variable, as steps by zones, to days."""
    days, per_day = steps.groupby(level=0), len(steps) / steps.index.nunique()
    if name.lower() in VARIABLES["precipitation"]:
        depth = to_millimetres(days.mean(), source, heading, days=1 / per_day) * per_day
        return {"precip_mm": pd.DataFrame(depth, days.mean().index)}
    if name == "temperature" and per_day > 2:
        return {name: days.mean(), "tmax": days.max(), "tmin": days.min()}
    return {name: days.mean()}


def with_derived(weather: pd.DataFrame) -> pd.DataFrame:
    """Add the mean temperature from its extremes, and relative humidity from the dew point."""
    weather = weather.copy()
    if {"tmax_c", "tmin_c"} <= set(weather):
        midpoint = (weather.tmax_c + weather.tmin_c) / 2
        weather["tmean_c"] = weather.get("tmean_c", midpoint).fillna(midpoint)
    if {"tmean_c", "dewpoint_c"} <= set(weather) and not any("hum" in key(c) for c in weather):
        # The Magnus formula for the pressure of water vapour.
        dew, air = (17.625 * t / (243.04 + t) for t in (weather.dewpoint_c, weather.tmean_c))
        weather["humidity"] = (100 * np.exp(dew - air)).clip(upper=100)
    return weather
