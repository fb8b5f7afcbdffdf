"""A tidy table of results as a CF NetCDF file."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ecmicro import __version__
from ecmicro.projection.periods import parse_period
from ecmicro.weather.netcdf import quiet_netcdf4

LONG_NAMES = {
    "zone": "zone",
    "scenario": "emissions scenario",
    "model": "climate model",
    "period": "years averaged over",
    "month_of_year": "calendar month",
}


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
