"""Tables of projected changes: their intervals, the multi-model ensemble, and CF NetCDF."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import stdtr

from ecmicro import __version__
from ecmicro.core.statistics import Z_95
from ecmicro.io.tidy import stack_tables
from ecmicro.weather.netcdf import quiet_netcdf4
from ecmicro.weather.periods import Years, parse_period
from ecmicro.weather.runs import Run

KEYS = ["zone", "scenario", "model", "period"]
WHOLE_YEAR = 0

LONG_NAMES = {
    "zone": "zone",
    "scenario": "emissions scenario",
    "model": "climate model",
    "period": "years averaged over",
    "month_of_year": "calendar month",
}


def percent(after: np.ndarray, before: np.ndarray) -> np.ndarray:
    """Return the change from one to the other."""
    return 100 * (after / before - 1)


def with_year(by_month: np.ndarray) -> np.ndarray:
    """Put the sum over the last axis, the twelve months, in front of them."""
    return np.concatenate([by_month.sum(axis=-1, keepdims=True), by_month], axis=-1)


def with_interval(draws: np.ndarray) -> dict[str, np.ndarray]:
    """Return ``change_pct`` from the first draw, with ``lower`` and ``upper`` from the others."""
    half_width = Z_95 * draws[1:].std(axis=0, ddof=1) if len(draws) > 2 else np.nan
    return {"change_pct": draws[0], "lower": draws[0] - half_width, "upper": draws[0] + half_width}


def labelled_rows(parts: Mapping[tuple[Run, Years], pd.DataFrame]) -> pd.DataFrame:
    """Stack the tables of all runs and periods, with `KEYS` as the first columns."""
    rows = stack_tables({(*run, str(y)): part for (run, y), part in parts.items()}, *KEYS[1:])
    order = np.argsort(pd.factorize(rows.zone)[0], kind="stable")
    return rows[[*KEYS, *rows.columns.drop(KEYS)]].iloc[order].reset_index(drop=True)


def across_models(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the mean over the climate models, with an interval for both uncertainties.

    The variance between the models is added to the mean variance of the demand model. The interval
    holds if one of these models is right; `share_of_further_models` says how it does otherwise.
    """
    keys = [key for key in (*KEYS, "month_of_year") if key != "model" and key in rows]
    own = ((rows.upper - rows.lower) / (2 * Z_95)) ** 2
    groups = rows.assign(own=own).groupby(keys, sort=False)
    change = groups.change_pct
    half_width = Z_95 * np.sqrt(groups.own.mean().add(change.var(), fill_value=0))
    summary = pd.DataFrame({
        "models": change.count(),
        "change_pct": change.mean(),
        "lower": change.mean() - half_width,
        "upper": change.mean() + half_width,
        "lowest_model": change.min(),
        "highest_model": change.max(),
    })  # fmt: skip
    others = rows.columns.drop([*keys, "model", "change_pct", "lower", "upper"])
    how = {name: "first" if name == "unit" else "mean" for name in others}
    return (summary.join(groups.agg(how)) if how else summary).reset_index()


def share_of_further_models(models: int) -> float:
    """Return how often, at least, a further model like these falls in their ensemble's interval.

    Climate models are no random sample, so the interval is not widened as if they were.
    """
    return float(2 * stdtr(models - 1, Z_95 / np.sqrt(1 + 1 / models)) - 1)


def write_netcdf(
    table: pd.DataFrame,
    path: Path,
    dimensions: Sequence[str],
    variables: Mapping[str, tuple[str, str]],
    title: str,
) -> None:
    """Write a table with one row for each combination of ``dimensions``; any left out is NaN.

    CF wants coordinate variables to be numbers, so a dimension of text gets its labels in an
    auxiliary coordinate: ``zone`` in ``zone_name``.

    Parameters
    ----------
    variables
        From each column to write to its long name and its units, as UDUNITS spells them.
    """
    import xarray as xr

    positions, coordinates, shape = [], {}, []
    for name in dimensions:
        is_number = name != "zone" and pd.api.types.is_integer_dtype(table[name])
        codes, labels = pd.factorize(table[name], sort=is_number)
        positions.append(codes)
        shape.append(len(labels))
        about = {"long_name": LONG_NAMES.get(name, name)}
        if is_number:
            coordinates[name] = (name, labels.to_numpy(np.int32), about | {"units": "1"})
        else:
            coordinates[f"{name}_name"] = (name, labels.astype(str).to_numpy(object), about)
        if name == "period":
            spans = np.array([parse_period(label) for label in labels], np.int32)
            for end, years in zip(("first", "last"), spans.T, strict=True):
                about = {"long_name": f"{end} year of the period", "units": "1"}
                coordinates[f"{end}_year"] = (name, years, about)
    arrays = {}
    for column, (long_name, units) in variables.items():
        values = np.full(shape, np.nan)
        values[tuple(positions)] = table[column]
        arrays[column] = (list(dimensions), values, {"long_name": long_name, "units": units})
    source = f"ecmicro {__version__}"
    about = {
        "Conventions": "CF-1.8",
        "title": title,
        "source": source,
        "history": f"Made by {source}",
    }
    with quiet_netcdf4():
        xr.Dataset(arrays, coordinates, about).to_netcdf(
            path, engine="netcdf4", encoding={column: {"zlib": True} for column in arrays}
        )
