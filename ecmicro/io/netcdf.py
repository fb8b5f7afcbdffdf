"""CF NetCDF files: any calendar, either longitude convention, grids or stations."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ecmicro import __version__
from ecmicro.errors import InputError, quote_some
from ecmicro.geometry.projection import local_crs, project, require_degrees
from ecmicro.limits import MOST_PANEL_CELLS, require_at_most

if TYPE_CHECKING:
    import xarray as xr

NETCDF_SUFFIXES = (".nc", ".nc4", ".cdf", ".netcdf")
COORDINATE_NAMES = {
    "longitude": ("lon", "longitude", "nav_lon"),
    "latitude": ("lat", "latitude", "nav_lat"),
}
NEAREST_CELLS = 4
VALUES_AT_ONCE = 10_000_000


@contextmanager
def quiet_netcdf4() -> Iterator[None]:
    """Wheels of netCDF4 that were built against an older NumPy say so on import, and work."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "numpy.ndarray size changed")
        yield


@contextmanager
def open_netcdf(path: Path) -> Iterator[xr.Dataset]:
    """Open a file without loading its values."""
    import xarray as xr

    times = xr.coders.CFDatetimeCoder(use_cftime=True)
    try:
        with quiet_netcdf4():
            dataset = xr.open_dataset(
                path, engine="netcdf4", decode_times=times, decode_timedelta=False
            )
    except (OSError, ValueError) as error:
        reason = str(error).split(". ")[0]
        raise InputError(f"{path.name}: cannot be read as NetCDF ({reason}).") from None
    with dataset:
        yield dataset


def find_variable(dataset: xr.Dataset, names: Sequence[str]) -> xr.DataArray | None:
    """Return the variable that has the earliest of ``names``, in any letter case."""
    by_name = {str(name).lower(): name for name in dataset.variables}
    return next((dataset[by_name[n.lower()]] for n in names if n.lower() in by_name), None)


def series_at_cells(
    dataset: xr.Dataset,
    variable: xr.DataArray,
    source: str,
    near: np.ndarray | None = None,
    keep: Callable[[np.ndarray], np.ndarray] | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a variable as cells by days, and the ``lon, lat`` of the cells.

    Steps within a day keep a column each. Days that only a model's calendar has, such as the 30th
    of February, are left out.

    Parameters
    ----------
    near
        Rows of ``lon, lat``. Only the cells with data nearest to them are loaded.
    keep
        Marks the cells to load, given their ``lon, lat``.
    """
    import xarray as xr

    time = next(
        (d for d in variable.dims if isinstance(dataset.indexes.get(d), xr.CFTimeIndex)), None
    )
    if time is None:
        raise InputError(f"{source}: {variable.name!r} has no time axis with CF units.")
    lon, lat = xr.broadcast(*(_coordinate(dataset, name, source) for name in COORDINATE_NAMES))
    others = [dim for dim in variable.dims if dim != time and dim not in lon.dims]
    if several := [dim for dim in others if variable.sizes[dim] > 1]:
        raise InputError(f"{source}: {variable.name!r} has several {several[0]!r}. Select one.")
    variable = variable.squeeze(others)
    lonlat = np.column_stack([lon.values.ravel(), lat.values.ravel()]).astype(float)
    require_degrees(lonlat[:, 0], lonlat[:, 1], source)
    lonlat[:, 0] = (lonlat[:, 0] + 180) % 360 - 180
    steps = variable.sizes[time]
    probe = variable.isel({time: np.unique(np.linspace(0, steps - 1, 5).astype(int))})
    cells = np.flatnonzero(probe.notnull().any([time]).transpose(*lon.dims).values.ravel())
    if lon.ndim < 2 or not len(cells):
        cells = np.arange(len(lonlat))
    if near is not None:
        cells = cells[np.unique(nearest_places(lonlat[cells], near, NEAREST_CELLS)[1])]
    if keep is not None:
        cells = cells[keep(lonlat[cells])]
    require_at_most(
        len(cells) * steps,
        MOST_PANEL_CELLS,
        f"values in {source}",
        "Give the areas, or cut it down.",
    )
    positions = np.unravel_index(cells, lon.shape) if lon.ndim else ()
    box = {dim: slice(at.min(), at.max() + 1) for dim, at in zip(lon.dims, positions, strict=True)}
    inside = tuple(at - at.min() for at in positions)
    chunk = max(1, VALUES_AT_ONCE // int(np.prod([s.stop - s.start for s in box.values()])))
    blocks = (variable.isel(box | {time: slice(at, at + chunk)}) for at in range(0, steps, chunk))
    values = np.hstack(
        [np.atleast_2d(b.load().transpose(*lon.dims, time).values[inside]) for b in blocks]
    )
    stamps = dataset.indexes[time]
    parts = pd.DataFrame({"year": stamps.year, "month": stamps.month, "day": stamps.day})
    days = pd.PeriodIndex(pd.to_datetime(parts, errors="coerce"), freq="D")
    ids = pd.Index([f"{x:.4f} {y:.4f}" for x, y in lonlat[cells]])
    if lon.ndim == 1 and dataset[lon.dims[0]].dtype.kind in "OU":
        ids = pd.Index(dataset[lon.dims[0]].values[cells]).astype(str)
    frame = pd.DataFrame(values, ids, days).loc[~ids.duplicated(), days.notna()]
    return frame, pd.DataFrame(lonlat[cells], ids, ["lon", "lat"])[~ids.duplicated()]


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


def _coordinate(dataset: xr.Dataset, standard_name: str, source: str) -> xr.DataArray:
    marked = [
        str(n)
        for n, v in dataset.variables.items()
        if v.attrs.get("standard_name") == standard_name
    ]
    found = find_variable(dataset, [*COORDINATE_NAMES[standard_name], *marked])
    if found is None:
        raise InputError(
            f"{source}: there is no {standard_name}. Its variables are "
            f"{quote_some(dataset.variables, 12)}."
        )
    return found


def write_station_series(
    path: Path, runs: Mapping[str, pd.DataFrame], lonlat: pd.DataFrame | None, name: str, unit: str
) -> None:
    """Write each run's times by stations as CF time series."""
    import xarray as xr

    table = pd.concat(runs, axis=1).sort_index()
    stations = next(iter(runs.values())).columns
    coordinates = {
        "time": ("time", table.index.to_timestamp().to_numpy(), {"standard_name": "time"}),
        "run_name": ("run", np.array(list(runs), object), {"long_name": "model and scenario"}),
        "station_id": ("station", stations.to_numpy(object), {"cf_role": "timeseries_id"}),
    }
    if lonlat is not None:
        for axis, full, units in [("lon", "longitude", "east"), ("lat", "latitude", "north")]:
            about = {"standard_name": full, "units": f"degrees_{units}"}
            coordinates[axis] = ("station", lonlat[axis].to_numpy(), about)
    values = table.to_numpy(np.float32).reshape(len(table), len(runs), -1).transpose(1, 2, 0)
    about = {"long_name": name, "units": {"°C": "degC", "": "1"}.get(unit, unit)}
    variable = re.sub(r"\W+", "_", name).strip("_") or "value"
    header = {
        "Conventions": "CF-1.8",
        "featureType": "timeSeries",
        "source": f"ecmicro {__version__}",
    }
    with quiet_netcdf4():
        xr.Dataset(
            {variable: (("run", "station", "time"), values, about)}, coordinates, header
        ).to_netcdf(path, engine="netcdf4", encoding={variable: {"zlib": True}})
