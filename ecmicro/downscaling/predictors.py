"""The predictors: a reanalysis to learn from, and climate-model runs to apply that to."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError, quote_some
from ecmicro.core.names import as_names
from ecmicro.core.spelling import takes
from ecmicro.downscaling.indices import parse_index
from ecmicro.downscaling.stations import Stations
from ecmicro.weather.aggregation import nearest_places
from ecmicro.weather.model import Field, Weather
from ecmicro.weather.reading import Sources, combine, read_parts, read_runs, with_mean_temperature
from ecmicro.weather.runs import Run
from ecmicro.weather.settings import Reading

# A `Weather`, or some of its variables.
Fields = Mapping[str, Field]

# Weather systems are about this wide. Cells farther from every station are not loaded.
SYNOPTIC_KM = 1_500
# The farthest that a station may be from the nearest cell: one spacing, within these limits.
OUTSIDE_KM = (50, 450)


@takes()
def read_predictors(
    source: Sources, stations: Stations | Weather | None = None, indices: str | Sequence[str] = ()
) -> Weather:
    """Read large-scale variables from CF NetCDF or tables. Files may split them in any way.

    Parameters
    ----------
    source
        Tables, NetCDF files, globs or a DataFrame.
    stations, indices
        Of a large grid, only the cells around these stations and in these indices' domains are
        loaded.

    Returns
    -------
    Weather
        Every variable, under the name that climate models give it. Hours become days in UTC.

    Examples
    --------
    >>> rows = pd.DataFrame({"month": ["2020-01", "2020-02"], "z500": 5600, "msl": 101_300})
    >>> list(read_predictors(rows))
    ['psl', 'zg500']
    """
    return _at_one_step(combine(read_parts(source, _large_scale(stations, indices))))


@takes()
def read_model_runs(
    source: Sources, stations: Stations | Weather | None = None, indices: str | Sequence[str] = ()
) -> dict[Run, Weather]:
    """Read climate-model runs as `read_predictors` does, by scenario and model.

    A NetCDF file names its run in its attributes, and a table in ``scenario`` and ``model``
    columns; failing those, the file's name is read.

    Parameters
    ----------
    source, stations, indices
        As for `read_predictors`.

    Returns
    -------
    dict
        From each scenario and model to its `Weather`. A historical run stands on its own.

    Examples
    --------
    >>> rows = pd.DataFrame({"month": "2050-07", "tmean_c": [27], "scenario": "rcp85", "gcm": "a"})
    >>> list(read_model_runs(rows))
    [Run(scenario='rcp85', model='a')]
    """
    runs = read_runs(source, _large_scale(stations, indices))
    return {run: _at_one_step(with_mean_temperature(weather)) for run, weather in runs.items()}


def _large_scale(stations: Stations | Weather | None, indices: str | Sequence[str]) -> Reading:
    places = None if stations is None else stations.lonlat

    def cells(lonlat: np.ndarray) -> np.ndarray:
        assert places is not None
        km = nearest_places(places.to_numpy(), lonlat, 1, around=places.to_numpy())[0][:, 0]
        # The nearest cell is always kept, so that a station outside the grid can be told so.
        near = km <= max(SYNOPTIC_KM, km.min())
        domains = [parse_index(text).holds(lonlat, 5) for text in as_names(indices)]
        return np.flatnonzero(np.any([near, *domains], axis=0))

    return Reading(
        timezone="UTC",
        wanted=lambda name: True,
        required=(),
        cells=None if places is None else cells,
        derive=False,
        option=None,
    )


def _at_one_step(weather: Weather) -> Weather:
    """Put the variables in order, and refuse one that has months beyond its days."""
    for name, field in weather.daily.items():
        if not weather.monthly[name].values.index.isin(field.values.index.asfreq("M")).all():
            raise mixed_steps(name)
    return replace(weather, monthly=dict(sorted(weather.monthly.items())))


def mixed_steps(name: str) -> InputError:
    """Return the error for a variable whose files differ in their step."""
    return InputError(f"{name!r} is daily in one file and monthly in another. Give one kind.")


def aligned(fields: Fields, daily: bool, source: str = "The predictors") -> dict[str, Field]:
    """Return the fields at the times that all have, without the places that mostly lack values."""
    if daily and (coarse := [name for name, field in fields.items() if not field.is_daily]):
        raise InputError(f"{source}: {quote_some(coarse)} is monthly, and the model is daily.")
    fields = {name: field if daily else field.monthly() for name, field in fields.items()}
    spans = {name: field.values.dropna(how="all").index for name, field in fields.items()}
    times = next(iter(spans.values()))
    for name, span in spans.items():
        if (times := times.intersection(span)).empty:
            covers = f"runs from {span.min()} to {span.max()}" if len(span) else "is empty"
            raise InputError(f"{source}: {name!r} {covers}, and shares no time with the others.")
    result = {}
    for name, field in fields.items():
        values = field.values.loc[times.sort_values()]
        values = values.loc[:, values.count() >= 0.5 * values.count().max()]
        lonlat = None if field.lonlat is None else field.lonlat.loc[values.columns]
        result[name] = Field(values, lonlat, field.unit)
    return result


def nearest_cells(name: str, field: Field, stations: pd.DataFrame, count: int) -> list[np.ndarray]:
    """Return the positions of each station's cells, the nearest first.

    Parameters
    ----------
    stations
        `Stations.about`.
    """
    places = field.values.columns
    if field.lonlat is None or "lon" not in stations:
        if len(places) == 1 or (field.lonlat is not None and len(places) <= count):
            return [np.arange(len(places))] * len(stations)
        if field.lonlat is not None:
            raise InputError("The predictors are on a grid, so the stations need lon and lat.")
        if ((own := places.get_indexer(stations.index)) < 0).any():
            raise InputError(
                f"{name!r} has no rows for station {quote_some(stations.index[own < 0])}."
            )
        return list(own[:, None])
    cells = field.lonlat.to_numpy()
    km, nearest = nearest_places(cells, stations[["lon", "lat"]].to_numpy(), count)
    if (outside := km[:, 0] > spacing_km(cells)).any():
        (west, south), (east, north) = cells.min(axis=0), cells.max(axis=0)
        raise InputError(
            f"Station {quote_some(stations.index[outside])} lies outside the grid of {name!r}: the "
            f"nearest cell is {km[outside, 0][0]:,.0f} km away, among longitudes {west:g} to "
            f"{east:g} and latitudes {south:g} to {north:g}. Check its coordinates, or leave "
            "it out."
        )
    return [row[distances <= SYNOPTIC_KM] for row, distances in zip(nearest, km, strict=True)]


def spacing_km(cells: np.ndarray) -> float:
    """Return how far from a cell a place can be and still be on the grid."""
    usual = np.median(nearest_places(cells, cells, 5)[0][:, -1]) if len(cells) > 1 else np.inf
    return float(np.clip(usual, *OUTSIDE_KM))


def regridded(field: Field, places: pd.Index, lonlat: pd.DataFrame | None) -> pd.DataFrame:
    """Return a field at other places, by the inverse squared distance of its four nearest cells."""
    if field.lonlat is None or lonlat is None:
        if len(field.values.columns) == 1:
            return field.values.iloc[:, [0] * len(places)].set_axis(places, axis=1)
        if len(absent := places.difference(field.values.columns)):
            raise InputError(f"There are no rows for {quote_some(absent)}, and no coordinates.")
        return field.values[places]
    km, nearest = nearest_places(field.lonlat.to_numpy(), lonlat.to_numpy(), 4)
    weights = np.zeros((len(field.lonlat), len(places)))
    np.put_along_axis(weights, nearest.T, np.maximum(km.T, 0.01) ** -2.0, axis=0)
    values = field.values.to_numpy()
    total = np.isfinite(values) @ weights
    means = np.nan_to_num(values) @ weights / np.where(total > 0, total, np.nan)
    return pd.DataFrame(means, field.values.index, places)
