"""Giving the cold and the hot days of a bill more of its use."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from ecmicro.bills.calendarisation import Calendar, DayWeights
from ecmicro.core.crs import centres_lonlat
from ecmicro.core.errors import InputError
from ecmicro.core.findings import Finding
from ecmicro.io.ids import match_ids
from ecmicro.weather.aggregation import nearest_places
from ecmicro.weather.model import Weather

if TYPE_CHECKING:
    import geopandas as gpd

# 60 and 65 °F.
HEATING_BELOW_C, COOLING_ABOVE_C = 15.5, 18.3
LEAST_COVERED = 0.9


def day_weights(
    bills: np.ndarray,
    calendar: Calendar,
    area_ids: pd.Index,
    weather: Weather,
    areas: gpd.GeoDataFrame | None,
) -> tuple[DayWeights, Finding]:
    """Weigh a day as 1 plus its degree days, with the slopes that these reconciled bills show."""
    if weather.daily_c is None:
        raise InputError("Weighting days by degree days needs daily weather, and this is monthly.")
    days = pd.PeriodIndex.from_ordinals(np.arange(*calendar.edges[[0, -1]]), freq="D")
    tmean_c = weather.daily_c.reindex(columns=days)
    billed = slice(bills["start"].min() - calendar.edges[0], bills["end"].max() - calendar.edges[0])
    tmean_c = tmean_c[tmean_c.iloc[:, billed].notna().mean(axis=1) >= LEAST_COVERED]
    if tmean_c.empty:
        raise InputError(
            f"No place has weather on {LEAST_COVERED:.0%} of the billed days, {days[billed][0]} to "
            f"{days[billed][-1]}. Add those days."
        )
    values = tmean_c.T.reset_index(drop=True).interpolate(limit_direction="both").to_numpy().T
    # Areas that cannot be placed take the mean of all places.
    values = np.vstack([values, values.mean(axis=0)])
    terms = [values * 0 + 1, (HEATING_BELOW_C - values).clip(0), (values - COOLING_ABOVE_C).clip(0)]
    totals = np.pad(np.cumsum(terms, axis=2), [(0, 0), (0, 0), (1, 0)])
    place_of = _places(area_ids, tmean_c.index, weather, areas)
    place, start, end = (
        place_of[bills["area"]],
        *(bills[side] - calendar.edges[0] for side in ("start", "end")),
    )
    means = (totals[:, place, end] - totals[:, place, start]) / (end - start)
    daily = pd.Series(bills["usage"] / (end - start))
    relative = (daily / daily.groupby(bills["account"].copy()).transform("mean")).to_numpy()
    usual = (relative > 0) & (relative < 10)
    base, *slopes = nnls(means.T[usual], relative[usual])[0] if usual.any() else (1.0, 0.0, 0.0)
    heating, cooling = np.array(slopes) / max(base, 0.05)
    finding = Finding(
        "days_weighted",
        1,
        "Bills were spread over their days by degree days.",
        f"A day weighs {heating:.1%} more for each °C below {HEATING_BELOW_C}, and "
        f"{cooling:.1%} for each above {COOLING_ABOVE_C}, as fitted to the bills.",
    )
    return DayWeights(place_of, np.tensordot([1, heating, cooling], totals, 1)), finding


def _places(
    area_ids: pd.Index, places: pd.Index, weather: Weather, areas: gpd.GeoDataFrame | None
) -> np.ndarray:
    if weather.keyed_by != "station" or len(places) == 1:
        own = places.get_indexer(match_ids(area_ids, places).reindex(area_ids))
        return np.where(own < 0, len(places), own)
    if areas is None or weather.lonlat is None:
        raise InputError(
            "Weather at stations needs their lon and lat, and the areas. Give --areas."
        )
    matches, place_of = match_ids(area_ids, areas.index), np.full(len(area_ids), len(places))
    if len(matches):
        nearest = nearest_places(
            weather.lonlat.loc[places].to_numpy(), centres_lonlat(areas.loc[matches]), 1
        )[1]
        place_of[area_ids.get_indexer(matches.index)] = nearest[:, 0]
    return place_of
