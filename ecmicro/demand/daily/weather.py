"""Where people live, and each zone's daily weather weighted by that."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from ecmicro.core.crs import require_degrees
from ecmicro.core.errors import InputError, quote_some
from ecmicro.core.findings import Finding, finding_if_any
from ecmicro.demand.daily.features import FeatureChoice, as_features
from ecmicro.io.columns import LAT, LON, find_column, key, missing_column
from ecmicro.io.files import PathLike
from ecmicro.io.ids import match_ids, read_ids
from ecmicro.io.tables import Table, read_each
from ecmicro.weather.aggregation import TOO_FAR_KM, nearest_places, weighted_mean
from ecmicro.weather.model import Field, Weather
from ecmicro.weather.reading import combine, with_mean_temperature
from ecmicro.weather.tables import PEOPLE
from ecmicro.weather.variables import PATTERNS

# Far finer than any weather grid.
MOST_RASTER_CELLS = 250_000


class PopulationWeights:
    """Brings weather to some zones.

    Parameters
    ----------
    people
        ``lon, lat, population`` and, for several zones, ``zone``.

    Attributes
    ----------
    places
        ``zone, lon, lat, weight`` of the stations or cells that gave the temperature, if known.
    """

    def __init__(self, zones: pd.Index, by: str | None, people: pd.DataFrame | None) -> None:
        self.zones, self.by, self.people = zones, by, people
        self.findings: list[Finding] = []
        self.places: pd.DataFrame | None = None

    def features(self, parts: Sequence[Weather], choice: FeatureChoice | None) -> pd.DataFrame:
        """Return features by ``place`` and ``date``. Where parts overlap, the later one wins.

        ``choice`` picks among variables that were read without it.
        """
        tables = []
        for weather in _networks(parts):
            # Boosting depends on the order of the features, which must not be the files'.
            names = dict.fromkeys([*(n for n in PATTERNS if n in weather.daily), *weather.daily])
            fields = {n: weather.daily[n] for n in names if not choice or choice.takes(n)}
            if not fields:
                raise InputError(f"{weather.source} has no weather that is to be used.")
            rows = pd.DataFrame({name: self._by_zone(weather, f) for name, f in fields.items()})
            units = {name: field.unit for name, field in fields.items()}
            rows, guessed = as_features(rows, units, of_grid=weather.sites.index.empty)
            self.findings += [*weather.findings, *guessed]
            tables.append(rows)
        self.findings = list(dict.fromkeys(self.findings))
        return pd.concat(tables).groupby(level=[0, 1]).last()

    def _by_zone(self, weather: Weather, field: Field) -> pd.Series:
        values = field.values.dropna(axis=1, how="all").T
        places = weather.sites.filter(["zone", "population"]).reindex(values.index)
        if weather.keyed_by == "zone":
            places["zone"] = places.index.astype(str)
        if field.lonlat is not None:
            places = places.join(field.lonlat)
            if weather.sites.index.empty:
                places["area"] = np.cos(np.radians(places.lat))
        weights = self._weights(places, weather.source)
        if field is weather.daily.get("tas") and field.lonlat is not None:
            cells = weights.tocoo()
            located = places.iloc[cells.col][["lon", "lat"]].reset_index(drop=True)
            self.places = located.assign(zone=self.zones[cells.row], weight=cells.data).dropna()
        means = weighted_mean(weights, values).set_axis(self.zones)
        means.columns = means.columns.to_timestamp().as_unit("us")
        return means.stack().rename_axis(["place", "date"])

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
                "major",
            )
        sizes = places.get("population", places.get("area", pd.Series(1.0, places.index)))
        return sparse.csr_array(members * sizes.fillna(0).clip(1e-9).to_numpy())

    def _by_population(
        self, places: pd.DataFrame, people: pd.DataFrame, source: str
    ) -> sparse.csr_array:
        """Give each place the people to whom it is the nearest."""
        lonlat = places[["lon", "lat"]].to_numpy()
        km, nearest = nearest_places(lonlat, people[["lon", "lat"]].to_numpy(), 1)
        nearby = people.population.to_numpy() * (km[:, 0] <= TOO_FAR_KM)
        members = self._members(people, "The population")
        weights = np.array([np.bincount(nearest[:, 0], nearby * m, len(places)) for m in members])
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


def _networks(parts: Sequence[Weather]) -> list[Weather]:
    """Join the files that describe their places alike, so that all their stations are weighted."""
    alike: dict[tuple, list[Weather]] = {}
    for part in parts:
        if not part.daily:
            raise InputError(f"{part.source} is monthly, and a daily model needs days.")
        known = part.sites.filter(["lon", "zone", "population"]).columns
        alike.setdefault((part.keyed_by, *known), []).append(with_mean_temperature(part))
    return [with_mean_temperature(combine(each)) for each in alike.values()]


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


def read_population(source: PathLike | pd.DataFrame, by: str | None = None) -> pd.DataFrame:
    """Read ``lon, lat, population`` and any ``zone``, from a table or a GeoTIFF of counts."""
    if not isinstance(source, pd.DataFrame) and Path(source).suffix.lower() in (".tif", ".tiff"):
        people = _raster_cells(Path(source))
    else:
        people = pd.concat(read_each(source, lambda table: _points(table, by)))
    people = people[people.population > 0].dropna()
    if people.empty:
        raise InputError("The population has no place with coordinates and a count above 0.")
    return people


def _points(table: Table, by: str | None) -> pd.DataFrame:
    table.option = None
    columns = {}
    for role, patterns in {"lon": LON, "lat": LAT, "population": PEOPLE}.items():
        if (column := find_column(table, role, patterns)) is None:
            raise missing_column(table, role, role)
        columns[role] = table.numbers(column)
    require_degrees(columns["lon"], columns["lat"], table.source)
    if zone := find_column(table, "zone", (key(by or "zone"), "zone")):
        columns["zone"] = read_ids(table, zone).astype(str)
    return pd.DataFrame(columns)


def _raster_cells(path: Path) -> pd.DataFrame:
    import rasterio
    from pyproj import Transformer

    try:
        with rasterio.open(path, driver="GTiff") as raster:
            counts, crs, transform = (
                raster.read(1, masked=True).filled(0),
                raster.crs,
                raster.transform,
            )
    except rasterio.RasterioIOError:
        raise InputError(f"{path.name}: cannot be read as a GeoTIFF.") from None
    if crs is None:
        raise InputError(f"{path.name} names no coordinate system. Assign one to it.")
    step = int(np.sqrt(counts.size / MOST_RASTER_CELLS)) + 1
    counts = np.nan_to_num(counts).clip(0)
    for axis in (0, 1):
        counts = np.add.reduceat(counts, np.arange(0, counts.shape[axis], step), axis, float)
    rows, columns = np.nonzero(counts)
    x, y = rasterio.transform.xy(
        transform, (rows + 0.5) * step, (columns + 0.5) * step, offset="ul"
    )
    lon, lat = Transformer.from_crs(crs, 4326, always_xy=True).transform(x, y)
    return pd.DataFrame({"lon": lon, "lat": lat, "population": counts[rows, columns]})
