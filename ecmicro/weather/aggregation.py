"""Bringing weather to zones, with household weights."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pandas as pd
from scipy import sparse

from ecmicro.core.crs import centres_lonlat, local_crs, project
from ecmicro.core.errors import InputError, quote_some, require_type
from ecmicro.core.findings import Finding, finding_if_any, severity_of
from ecmicro.core.spelling import takes
from ecmicro.io.attributes import attribute
from ecmicro.io.ids import match_ids, unmatched_error
from ecmicro.weather.calendar import monthly_climatology
from ecmicro.weather.model import Field, Weather

if TYPE_CHECKING:
    import geopandas as gpd

NEAREST_STATIONS = 4
FAR_KM, TOO_FAR_KM = 100, 400


class HasZones(Protocol):
    """A `Zoning`, or anything else that gives each area's zone."""

    @property
    def zones(self) -> pd.Series: ...


def nearest_places(
    places: np.ndarray, points: np.ndarray, count: int, around: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the km to, and the positions of, the places nearest to each ``lon, lat``.

    Distances are truest about the middle of the points, or of those ``around``.
    """
    from scipy.spatial import KDTree

    plane = local_crs(*(points if around is None else around).T)
    tree = KDTree(np.nan_to_num(project(places[:, 0], places[:, 1], plane), nan=1e6, posinf=1e6))
    return tree.query(
        np.nan_to_num(project(points[:, 0], points[:, 1], plane), nan=1e7, posinf=1e7),
        list(range(1, min(count, len(places)) + 1)),
    )


def zone_labels(zones: pd.Series) -> pd.Index:
    """Return the distinct zones in alphabetical order, but with 10 after 9."""

    def spelling(zone: object) -> str:
        return re.sub(r"\d+", lambda number: number[0].zfill(12), str(zone)).casefold()

    return pd.Index(sorted(zones.unique(), key=spelling), name="zone")


@takes()
def weather_by_zone(
    weather: Weather,
    zones: pd.Series | Mapping[str, object] | str | HasZones,
    households: pd.Series | None = None,
    areas: gpd.GeoDataFrame | None = None,
) -> Weather:
    """Return each zone's weather: the mean over its households.

    An area takes its four nearest stations or cells, weighted by inverse squared distance. Where a
    place has a gap, the others supply the departure from its normal, so that a cold station
    falling silent does not warm the zone.

    Parameters
    ----------
    weather
        From `read_weather`.
    zones, households
        By ``area_id``; a `Zoning` or a column of ``areas`` gives the zones too. Areas count
        equally without households.
    areas
        Needed for stations and grids. A `Zoning` brings its own.

    Returns
    -------
    Weather
        Every variable by zone, with its days where it has any.

    References
    ----------
    Shepard (1968), A two-dimensional interpolation function for irregularly-spaced data,
    Proceedings of the 23rd ACM National Conference.

    Examples
    --------
    >>> import ecmicro as ec
    >>> rows = pd.DataFrame({"area_id": ["a", "b"], "month": "2020-07", "tmean_c": [20, 30]})
    >>> zones, households = pd.Series({"a": 1, "b": 1}), pd.Series({"a": 300, "b": 100})
    >>> ec.weather_by_zone(ec.read_weather(rows), zones, households).tmean_c.round(1).to_numpy()
    array([[22.5]])
    """
    require_type(weather, Weather, "weather", "read_weather")
    zones, areas = _labels_and_areas(zones, areas)
    labels = zone_labels(zones)
    counts = pd.Series(1.0, zones.index) if households is None else households.reindex(zones.index)
    # The trace of weight lets a zone without any counts average its areas equally.
    members = sparse.csr_array(
        (counts.fillna(0).to_numpy() + 1e-9, (labels.get_indexer(zones), np.arange(len(zones))))
    )
    findings, tas = list(weather.findings), weather.require_temperature()

    def by_zone(name: str, field: Field) -> Field:
        values = field.values.dropna(axis=1, how="all").T
        if values.empty:
            return Field(pd.DataFrame(np.nan, field.values.index, labels), None, field.unit)
        if weather.keyed_by == "station":
            # A place that lacks a season has no normal for it.
            seasons = np.isfinite(monthly_climatology(values, values.columns.month)).sum(axis=1)
            values = values[seasons == seasons.max()]
        shares, noticed = _shares(weather, field, values.index, zones, areas)
        weights = members @ shares
        if field is tas:
            findings.extend(noticed)
            _require_every_zone(weights, labels, weather)
        means = weighted_mean(weights, values).set_axis(labels).T
        return Field(means.clip(lower=0) if name == "pr" else means, None, field.unit)

    monthly, daily = (
        {name: by_zone(name, field) for name, field in step.items()}
        for step in (weather.monthly, weather.daily)
    )
    return Weather(monthly, daily, findings=tuple(findings), source=weather.source)


def _labels_and_areas(
    zones: Any, areas: gpd.GeoDataFrame | None
) -> tuple[pd.Series, gpd.GeoDataFrame | None]:
    if isinstance(zones, Mapping):
        zones = pd.Series(zones).rename(str)
    elif isinstance(zones, str) and areas is not None:
        zones = attribute(areas, zones).dropna()
    elif not isinstance(zones, pd.Series):
        areas = getattr(zones, "areas", None) if areas is None else areas
        zones = getattr(zones, "zones", zones)
    require_type(zones, pd.Series, "zones", "find_zones or read_zone_table")
    return zones, areas


def _shares(
    weather: Weather,
    field: Field,
    places: pd.Index,
    zones: pd.Series,
    areas: gpd.GeoDataFrame | None,
) -> tuple[sparse.csr_array, list[Finding]]:
    """Return the share of each place in the weather of each area."""
    located = field.lonlat is not None and areas is not None
    if weather.keyed_by == "station" and located:
        return _by_distance(field, places, zones.index, areas)
    if weather.keyed_by in ("station", "region") and len(weather.places) == 1:
        return sparse.csr_array(np.ones((len(zones), 1))), []
    keys = {"area": zones.index.to_series(), "zone": zones.astype(str)}
    if weather.keyed_by == "zone":
        del keys["area"]
    for key in keys.values() if weather.keyed_by != "station" or field.lonlat is None else ():
        matches = match_ids(pd.Index(key.unique()).astype(str), places.astype(str))
        place = places.astype(str).get_indexer(key.map(matches))
        if (found := np.flatnonzero(place >= 0)).size:
            if located and len(found) < len(zones):
                return _by_distance(field, places, zones.index, areas)
            shares = sparse.csr_array(
                (np.ones(len(found)), (found, place[found])), (len(zones), len(places))
            )
            return shares, _without_weather(zones.index, zones.index[place >= 0])
    if located:
        return _by_distance(field, places, zones.index, areas)
    if weather.keyed_by != "station":
        ours = zones.unique() if weather.keyed_by == "zone" else zones.index
        raise InputError(
            f"The weather is for {weather.keyed_by}s such as {quote_some(places)}, but the "
            f"study has {quote_some(ours)}. Use the same ids in both."
        )
    raise InputError(
        "The weather stations have no coordinates. Add lon and lat columns, or key the weather by "
        "area_id or zone."
        if field.lonlat is None
        else "Weather at stations or on a grid needs the areas' locations. Give them with --areas."
    )


def _by_distance(
    field: Field, places: pd.Index, ids: pd.Index, areas: gpd.GeoDataFrame | None
) -> tuple[sparse.csr_array, list[Finding]]:
    assert field.lonlat is not None and areas is not None
    matches = match_ids(ids, areas.index)
    if matches.empty:
        raise unmatched_error("the zones", ids, "the areas", areas.index)
    lonlat = field.lonlat.loc[places].to_numpy()
    km, nearest = nearest_places(lonlat, centres_lonlat(areas.loc[matches]), NEAREST_STATIONS)
    if (typical := np.median(km[:, 0])) > TOO_FAR_KM:
        raise InputError(
            f"The nearest weather is typically {typical:,.0f} km from an area. Check that it is "
            "for this region, and that longitudes west of Greenwich are negative."
        )
    closeness = np.maximum(km, 1.0) ** -2.0
    closeness /= closeness.sum(axis=1, keepdims=True)
    rows = ids.get_indexer(matches.index).repeat(km.shape[1])
    shares = sparse.csr_array((closeness.ravel(), (rows, nearest.ravel())), (len(ids), len(places)))
    return shares, _without_weather(ids, matches.index) + finding_if_any(
        "far_from_weather",
        matches.index[km[:, 0] > FAR_KM],
        f"Areas are over {FAR_KM} km from the nearest station or grid cell.",
        "They take its weather all the same.",
        severity_of((km[:, 0] > FAR_KM).mean()),
    )


def _without_weather(ids: pd.Index, matched: pd.Index) -> list[Finding]:
    lacking = ids.difference(matched)
    return finding_if_any(
        "no_weather",
        lacking,
        "Areas have no weather, or no location to look it up by.",
        "Their zone's weather comes from its other areas.",
        severity_of(len(lacking) / len(ids)),
    )


def _require_every_zone(weights: sparse.csr_array, labels: pd.Index, weather: Weather) -> None:
    if len(bare := labels[weights.sum(axis=1) == 0]):
        lacking = "a location" if weather.keyed_by == "station" else "weather"
        raise InputError(
            f"No area of zone {quote_some(bare)} has {lacking}. Add it, or take the zone out of "
            "the zone table."
        )


def weighted_mean(weights: sparse.csr_array, values: pd.DataFrame) -> pd.DataFrame:
    """Average the places' normals and their departures apart, each over those that have one."""
    used = np.flatnonzero(weights.sum(axis=0))
    weights, values = weights[:, used], values.iloc[used]
    normal = monthly_climatology(values, values.columns.month)[:, values.columns.month - 1]

    def mean(cells: np.ndarray) -> np.ndarray:
        total = weights @ np.isfinite(cells).astype(float)
        return weights @ np.nan_to_num(cells) / np.where(total > 0, total, np.nan)

    return pd.DataFrame(mean(normal) + mean(values.to_numpy() - normal), columns=values.columns)
