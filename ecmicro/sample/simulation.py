"""The invented city's use of electricity, and its weather stations."""

from __future__ import annotations

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ecmicro.core.errors import InputError, count_of
from ecmicro.core.limits import MOST_AREAS
from ecmicro.sample import publishing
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
    solar: float = 0.0,
    two_month: float = 0.0,
    spikes: float = 0.0,
    coverage: float = 1.0,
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
        Add suppressed cells, gaps, gross errors and negative months.
    solar
        The share of homes with rooftop solar, from 0 to 1. It varies over the map with no regard
        to climate, use is net of its output, and the areas get a column ``solar_share``.
    two_month
        The share of the map that is read every two months, along routes of odd or even months,
        with use booked in the month billed.
    spikes
        The share of cells that are from 1.5 to 3 times too high.
    coverage
        The share of the customers that one quarter in four holds.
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
    if not all(0 <= share <= 1 for share in (solar, two_month, spikes, coverage)):
        raise InputError("solar, two_month, spikes and coverage are shares from 0 to 1.")
    layout_rng, weather_rng, use_rng, defect_rng, *others = np.random.default_rng(seed).spawn(8)
    areas, xy = lay_out_areas(size, layout_rng)
    weather = draw_weather(pd.period_range(FIRST_MONTH, periods=months, freq="M"), weather_rng)
    hec = _use_per_household(areas, xy, weather, noise, contrast, use_rng)
    if solar:
        areas["solar_share"], hec = _net_of_solar(hec, xy, weather.months, solar, others[0])
    growth = np.outer(use_rng.normal(0.005, 0.005, size), np.arange(months) / 12)
    households = np.round(areas.households.to_numpy()[:, None] * (1 + growth))
    kwh = hec * households
    publishing.thin_out(kwh, households, coverage, others[1])
    on_schedule = publishing.book_by_route(kwh, xy, two_month, others[2])
    publishing.add_spikes(kwh, spikes, others[3])
    kwh = np.round(kwh)
    published = on_schedule & (
        publishing.add_defects(kwh, households, defect_rng) if defects else True
    )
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
    solar = noise * 0.004 * rng.exponential(size=(size, 1)) * np.arange(len(months)) / 12
    daily *= np.exp(-solar * _sunshine(months))
    daily[:, 1:] = (1 - BILLING_LAG) * daily[:, 1:] + BILLING_LAG * daily[:, :-1]
    sampling = 0.35 / np.sqrt(areas.households.to_numpy())[:, None]
    wobble = sampling * rng.normal(size=daily.shape) + 0.008 * smooth_noise(xy, 5, rng, len(months))
    return base * daily * 10 ** (noise * wobble) * months.days_in_month.to_numpy()


def _net_of_solar(
    hec: np.ndarray, xy: np.ndarray, months: pd.PeriodIndex, share: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return each area's share of solar homes, and use net of panels that offset most of a year."""
    adoption = np.exp(0.7 * smooth_noise(xy, 8, rng) + 0.3 * rng.normal(size=(len(xy), 1)))
    shares = np.minimum(share * adoption / adoption.mean(), 0.9).round(3)
    output = 0.9 * _sunshine(months) * months.days_in_month.to_numpy() / 30.4
    return shares[:, 0], hec - shares * hec.mean(axis=1, keepdims=True) * output


def _sunshine(months: pd.PeriodIndex) -> np.ndarray:
    return 1 + 0.45 * np.cos(2 * np.pi * (months.month.to_numpy() - 6.3) / 12)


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
