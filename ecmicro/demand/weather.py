"""Bringing weather to zones, with household weights."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse

from ecmicro.errors import InputError, quote_some
from ecmicro.findings import Finding, finding_if_any
from ecmicro.geometry.projection import centres_lonlat
from ecmicro.io.ids import match_ids, unmatched_error
from ecmicro.io.netcdf import nearest_places
from ecmicro.io.weather import Weather

if TYPE_CHECKING:
    import geopandas as gpd

NEAREST_STATIONS = 4
FAR_KM, TOO_FAR_KM = 100, 400


def zone_labels(zones: pd.Series) -> pd.Index:
    """Return the distinct zones in alphabetical order, but with 10 after 9."""

    def spelling(zone: object) -> str:
        return re.sub(r"\d+", lambda number: number[0].zfill(12), str(zone)).casefold()

    return pd.Index(sorted(zones.unique(), key=spelling), name="zone")


def weather_by_zone(
    weather: Weather,
    zones: pd.Series,
    households: pd.Series | None = None,
    areas: gpd.GeoDataFrame | None = None,
) -> Weather:
    """Return each zone's weather: the mean over its households.

    An area takes its four nearest stations or cells, weighted by inverse squared distance. Where a
    place has a gap, the others supply the departure from its normal, so that a cold station
    falling silent does not warm the zone.

    Parameters
    ----------
    zones, households
        By ``area_id``. Areas count equally without households.
    areas
        Needed for stations and grids.
    """
    labels = zone_labels(zones)
    counts = pd.Series(1.0, zones.index) if households is None else households.reindex(zones.index)
    # The trace of weight lets a zone without any counts average its areas equally.
    members = sparse.csr_array(
        (counts.fillna(0).to_numpy() + 1e-9, (labels.get_indexer(zones), np.arange(len(zones))))
    )
    findings = list(weather.findings)
    frames = []
    for values in (weather.tmean_c, weather.precip_mm, weather.daily_c):
        if values is None or values.isna().all(axis=None):
            frames.append(None if values is None else pd.DataFrame(np.nan, labels, values.columns))
            continue
        # A place that lacks a season has no normal for it.
        seasons = values.notna().T.groupby(values.columns.month).any().sum()
        values = values[seasons == seasons.max()] if weather.keyed_by == "station" else values
        shares, noticed = _shares(weather, values.index, zones, areas)
        weights = members @ shares
        if not frames:
            findings += noticed
            _require_every_zone(weights, labels, weather)
        frames.append(weighted_mean(weights, values).set_axis(labels))
    tmean_c, precip_mm, daily_c = frames
    assert tmean_c is not None and precip_mm is not None
    return Weather(tmean_c, precip_mm.clip(lower=0), daily_c, "zone", None, tuple(findings))


def _shares(
    weather: Weather, places: pd.Index, zones: pd.Series, areas: gpd.GeoDataFrame | None
) -> tuple[sparse.csr_array, list[Finding]]:
    """Return the share of each place in the weather of each area."""
    located = weather.lonlat is not None and areas is not None
    if weather.keyed_by == "station" and located:
        return _by_distance(weather, places, zones.index, areas)
    if weather.keyed_by in ("station", "region") and len(weather.places) == 1:
        return sparse.csr_array(np.ones((len(zones), 1))), []
    keys = {"area": zones.index.to_series(), "zone": zones.astype(str)}
    if weather.keyed_by == "zone":
        del keys["area"]
    for key in keys.values() if weather.keyed_by != "station" or weather.lonlat is None else ():
        matches = match_ids(pd.Index(key.unique()).astype(str), places.astype(str))
        place = places.astype(str).get_indexer(key.map(matches))
        if (found := np.flatnonzero(place >= 0)).size:
            if located and len(found) < len(zones):
                return _by_distance(weather, places, zones.index, areas)
            shares = sparse.csr_array(
                (np.ones(len(found)), (found, place[found])), (len(zones), len(places))
            )
            return shares, _without_weather(zones.index[place < 0])
    if located:
        return _by_distance(weather, places, zones.index, areas)
    if weather.keyed_by != "station":
        ours = zones.unique() if weather.keyed_by == "zone" else zones.index
        raise InputError(
            f"The weather is for {weather.keyed_by}s such as {quote_some(places)}, but the "
            f"study has {quote_some(ours)}. Use the same ids in both."
        )
    raise InputError(
        "The weather stations have no coordinates. Add lon and lat columns, or key the weather by "
        "area_id or zone."
        if weather.lonlat is None
        else "Weather at stations or on a grid needs the areas' locations. Give them with --areas."
    )


def _by_distance(
    weather: Weather, places: pd.Index, ids: pd.Index, areas: gpd.GeoDataFrame | None
) -> tuple[sparse.csr_array, list[Finding]]:
    assert weather.lonlat is not None and areas is not None
    matches = match_ids(ids, areas.index)
    if matches.empty:
        raise unmatched_error("the zones", ids, "the areas", areas.index)
    lonlat = weather.lonlat.loc[places].to_numpy()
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
    return shares, _without_weather(ids.difference(matches.index)) + finding_if_any(
        "far_from_weather",
        matches.index[km[:, 0] > FAR_KM],
        f"Areas are over {FAR_KM} km from the nearest station or grid cell.",
        "They take its weather all the same.",
    )


def _without_weather(ids: pd.Index) -> list[Finding]:
    return finding_if_any(
        "no_weather",
        ids,
        "Areas have no weather, or no location to look it up by.",
        "Their zone's weather comes from its other areas.",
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
    normal = values.T.groupby(values.columns.month).transform("mean").to_numpy().T

    def mean(cells: np.ndarray) -> np.ndarray:
        total = weights @ np.isfinite(cells).astype(float)
        return weights @ np.nan_to_num(cells) / np.where(total > 0, total, np.nan)

    return pd.DataFrame(mean(normal) + mean(values.to_numpy() - normal), columns=values.columns)
