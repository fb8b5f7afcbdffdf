"""The invented city's use of electricity, and the defects of its published figures."""

from __future__ import annotations

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ecmicro.core.errors import InputError, count_of
from ecmicro.core.limits import MOST_AREAS
from ecmicro.sample.city import lay_out_areas, smooth_noise, terrain, to_lonlat
from ecmicro.sample.climate import Weather, degrees_above, draw_weather

FIRST_MONTH = "2019-01"
FEWEST_AREAS = 30
MOST_STATIONS = 40
INCOME_ELASTICITY = 0.5
HEATING_BALANCE_C, COOLING_BALANCE_C = 15.5, 20.0
# Shares of base use for each degree past the balance point.
HEATING_SLOPE, COOLING_SLOPE = 0.055, 0.085
# The share of a month's bills that is the previous month's use.
BILLING_LAG = 0.3


@dataclass(frozen=True, repr=False, eq=False)
class SimulatedCity:
    """A simulated city. Nothing in it describes a real place.

    Attributes
    ----------
    areas
        Polygons with ``income``, ``households``, ``elevation_m``, ``district``, a crude
        ``official_zone`` and the planted ``true_zone``.
    usage
        ``area_id, month, households, kwh``, as a utility would publish it.
    stations
        ``station_id, lon, lat, elevation_m, month, tmean_c, precip_mm``.
    centres
        The point, in the city's own km, at which each area's weather is taken.
    hec
        The true use per household, as areas by months.
    """

    areas: gpd.GeoDataFrame
    usage: pd.DataFrame
    stations: pd.DataFrame
    centres: np.ndarray
    weather: Weather
    hec: np.ndarray

    def __repr__(self) -> str:
        months = count_of(len(self.weather.months), "month")
        return f"Simulated city of {count_of(len(self.areas), 'area')} over {months}"


def simulate_city(
    size: int = 600,
    *,
    months: int = 72,
    noise: float = 1.0,
    contrast: float = 1.0,
    defects: bool = True,
    seed: int = 0,
) -> SimulatedCity:
    """Simulate a coastal city with four microclimates.

    Parameters
    ----------
    size
        The number of areas.
    months
        The length of the record.
    noise
        Scales all that blurs the zones: differences in heating and cooling equipment, rooftop
        solar, and random variation from month to month.
    contrast
        Scales the differences in climate. At 0 the city has no zones.
    defects
        Add suppressed cells, gaps, gross errors and net-metered areas.
    seed
        The same seed gives the same city.

    Returns
    -------
    SimulatedCity
        Its ``areas``, ``usage`` in kWh and ``stations``, and the truth that was planted.

    Examples
    --------
    >>> city = simulate_city(40, months=24)
    >>> city
    Simulated city of 40 areas over 24 months
    >>> city.usage.columns.tolist()
    ['area_id', 'month', 'households', 'kwh']
    """
    if not FEWEST_AREAS <= size <= MOST_AREAS:
        raise InputError(f"A sample has from {FEWEST_AREAS} to {MOST_AREAS:,} areas, not {size:,}.")
    if seed < 0:
        raise InputError("The seed cannot be negative.")
    layout_rng, weather_rng, use_rng, defect_rng = np.random.default_rng(seed).spawn(4)
    areas, xy = lay_out_areas(size, layout_rng)
    weather = draw_weather(pd.period_range(FIRST_MONTH, periods=months, freq="M"), weather_rng)
    hec = _use_per_household(areas, xy, weather, noise, contrast, use_rng)
    growth = np.outer(use_rng.normal(0.005, 0.005, size), np.arange(months) / 12)
    households = np.round(areas.households.to_numpy()[:, None] * (1 + growth))
    kwh = np.round(hec * households)
    published = _add_defects(kwh, households, defect_rng) if defects else np.ones(hec.shape, bool)
    rows, columns = np.nonzero(published)
    usage = pd.DataFrame({
        "area_id": areas.index[rows],
        "month": weather.months.astype(str)[columns],
        "households": households[published].astype(int),
        "kwh": kwh[published].astype(int),
    })  # fmt: skip
    return SimulatedCity(
        areas, usage, _stations(xy, weather, contrast, weather_rng), xy, weather, hec
    )


def _use_per_household(
    areas: gpd.GeoDataFrame,
    xy: np.ndarray,
    weather: Weather,
    noise: float,
    contrast: float,
    rng: np.random.Generator,
) -> np.ndarray:
    size, months = len(areas), weather.months

    def varying(own_sd: float, shared_sd: float) -> np.ndarray:
        return own_sd * rng.normal(size=(size, 1)) + shared_sd * smooth_noise(xy, 3, rng)

    income = areas.income.to_numpy()[:, None]
    base = 13 * (income / 60_000) ** INCOME_ELASTICITY * 10 ** varying(0.035, 0.05)
    tmean = weather.tmean_c(xy, contrast)
    heating, cooling = (
        slope * np.exp(noise * varying(0.22, 0.08 * contrast))
        for slope in (HEATING_SLOPE, COOLING_SLOPE)
    )
    daily = 1 + heating * degrees_above(-tmean, -HEATING_BALANCE_C)
    daily += cooling * degrees_above(tmean, COOLING_BALANCE_C)
    sun = 1 + 0.45 * np.cos(2 * np.pi * (months.month.to_numpy() - 6.3) / 12)
    solar = noise * 0.004 * rng.exponential(size=(size, 1)) * np.arange(len(months)) / 12
    daily *= np.exp(-solar * sun)
    daily[:, 1:] = (1 - BILLING_LAG) * daily[:, 1:] + BILLING_LAG * daily[:, :-1]
    sampling = 0.35 / np.sqrt(areas.households.to_numpy())[:, None]
    wobble = sampling * rng.normal(size=daily.shape) + 0.008 * smooth_noise(xy, 5, rng, len(months))
    return base * daily * 10 ** (noise * wobble) * months.days_in_month.to_numpy()


def _add_defects(kwh: np.ndarray, households: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Spoil the figures in place, and return which cells are published at all."""
    size, months = kwh.shape
    count = size // 100 + 1
    withheld, patchy, late, mistyped, solar = rng.permutation(size)[: 5 * count].reshape(5, count)
    published = np.ones(kwh.shape, bool)
    hidden = np.zeros(kwh.shape, bool)
    hidden[withheld] = True
    hidden[patchy] = rng.random((count, months)) < 0.3
    published[late] = np.arange(months) >= rng.integers(0, months // 2 + 1, (count, 1))
    kwh[mistyped, rng.integers(0, months, count)] *= rng.choice([10, 100], count)
    kwh[solar, rng.integers(0, months, count)] *= -0.05
    kwh[hidden] = households[hidden] = 0
    return published


def _stations(
    xy: np.ndarray, weather: Weather, contrast: float, rng: np.random.Generator
) -> pd.DataFrame:
    sites = xy[: min(MOST_STATIONS, len(xy) // 2)]
    places = to_lonlat(shapely.points(sites))
    tmean = weather.tmean_c(sites, contrast)
    tmean += rng.normal(0, 0.4, (len(sites), 1)) + rng.normal(0, 0.2, tmean.shape)
    stations = pd.DataFrame({
        "station_id": [f"SIM{number:02}" for number in range(1, len(sites) + 1)],
        "lon": places.x,
        "lat": places.y,
        "elevation_m": terrain(sites).elevation_m,
    })  # fmt: skip
    return stations.merge(pd.Series(weather.months.astype(str), name="month"), how="cross").assign(
        tmean_c=tmean.ravel().round(2), precip_mm=weather.precip_mm(sites).ravel().round(1)
    )
