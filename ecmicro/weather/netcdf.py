"""CF NetCDF files: any calendar, either longitude convention, grids or stations."""

from __future__ import annotations

import re
import warnings
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ecmicro import __version__
from ecmicro.core.crs import require_degrees
from ecmicro.core.errors import InputError, quote_some
from ecmicro.core.findings import Finding
from ecmicro.core.limits import MOST_PANEL_CELLS, require_at_most
from ecmicro.io.columns import key
from ecmicro.io.hours import timezone_named, utc_finding
from ecmicro.weather import variables
from ecmicro.weather.accumulations import accumulation_unit, deaccumulated, is_accumulation
from ecmicro.weather.calendar import is_daily, solar_timezone
from ecmicro.weather.model import ONE_PLACE, Field, Origin, Weather
from ecmicro.weather.settings import Reading
from ecmicro.weather.subdaily import Steps, steps_per_day
from ecmicro.weather.units import MM, MM_A_DAY, Measured, impossible_finding

if TYPE_CHECKING:
    import xarray as xr

NETCDF_SUFFIXES = (".nc", ".nc4", ".cdf", ".netcdf")
# The units that mark each axis under CF, and the names that files without units use.
AXES = {
    "longitude": (r"degrees?_?e(ast)?", ("lon", "longitude", "nav_lon")),
    "latitude": (r"degrees?_?n(orth)?", ("lat", "latitude", "nav_lat")),
}
LEVELS = r"plev|lev(el)?|pressure(level)?|isobaric.*"
STANDARD_NAMES = {
    "air_temperature": "tas",
    "dew_point_temperature": "d2m",
    "precipitation_flux": "pr",
    "precipitation_amount": "pr",
    "lwe_thickness_of_precipitation_amount": "pr",
}
# The coordinate that names the runs of a file that has several.
RUN_NAME = "run_name"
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


def netcdf_weather(
    path: Path, reading: Reading, run: Mapping[Hashable, int]
) -> tuple[Weather, list[Steps]]:
    """Read every wanted variable that runs over time, one for each pressure level.

    The steps of the first and last day come too, since other files may have the rest of them.
    ``run`` picks one from a file of several.
    """
    ends: list[Steps] = []
    findings: list[Finding] = []
    fields: dict[str, Field] = {}
    with open_netcdf(path) as whole:
        # Runs share a time axis, of which each may cover only a part.
        dataset = whole.isel(run).dropna("time", how="all") if run else whole
        found = _variables(dataset, reading, path.name)
        loaded = {n: _load(dataset, v, reading, path.name) for n, v in found.items()}
        for east, north in variables.WIND_COMPONENTS if reading.derive else ():
            if east in loaded and north in loaded:
                (u, lonlat), (v, _) = loaded.pop(east), loaded.pop(north)
                loaded["wind"], found["wind"] = (np.hypot(u, v), lonlat), found[east]
        for name, (steps, lonlat) in loaded.items():
            fields |= _fields(name, found[name], steps, lonlat, reading, path.name, findings, ends)
    is_region = all(
        list(each.values) == [ONE_PLACE] and each.lonlat is None for each in fields.values()
    )
    keyed_by = "region" if is_region else "station"
    findings = [*dict.fromkeys(findings)]
    return Weather.from_fields(fields, keyed_by, pd.DataFrame(), findings, path.name), ends


def _variables(dataset: xr.Dataset, reading: Reading, source: str) -> dict[str, xr.DataArray]:
    chosen = {
        key(own): variables.ROLES[r] for r, own in reading.columns.items() if r in variables.ROLES
    }
    bounds = {v.attrs.get("bounds", v.encoding.get("bounds")) for v in dataset.variables.values()}
    timed = [
        variable
        for own, variable in dataset.data_vars.items()
        if _time_axis(dataset, variable) is not None
        and variable.dtype.kind in "fiu"
        and own not in bounds
        and not re.search("bnds|bounds", str(own))
    ]
    if not timed:
        raise InputError(f"{source} has no variable with a time axis in CF units.")
    found = {chosen[key(str(v.name))]: v for v in timed if key(str(v.name)) in chosen}
    others = [v for v in timed if key(str(v.name)) not in chosen]
    # A variable that has the usual name comes before one that only its attributes describe.
    for variable in sorted(others, key=lambda v: _name(v) != variables.variable_name(str(v.name))):
        for name, level in _by_level(variable):
            found.setdefault(str(variable.name).lower() if name in found else name, level)
    if "tas" in chosen.values() and "tas" in found:
        found = {name: v for name, v in found.items() if name not in ("tasmax", "tasmin")}
    found = {name: variable for name, variable in found.items() if reading.wanted(name)}
    if not found:
        raise InputError(
            f"{source}: no variable was recognised as temperature or precipitation among "
            f"{quote_some(dataset.data_vars, 12)}. Name it with --weather-column temperature=NAME."
        )
    return found


def _name(variable: xr.DataArray) -> str:
    name = variables.variable_name(str(variable.name))
    standard = str(variable.attrs.get("standard_name", name))
    if name not in variables.PATTERNS and not re.search(r"\d{3}$", name):
        name = STANDARD_NAMES.get(standard, STANDARD_NAMES.get(name, name))
    if name != "tas":
        return name
    # gridMET calls both extremes air_temperature, and names them in the attributes.
    for said in (standard, str(variable.attrs.get("long_name", ""))):
        if (extreme := variables.variable_name(said)) in ("tasmax", "tasmin"):
            return extreme
    method = re.search(r"time: (max|min)imum", variable.attrs.get("cell_methods", ""))
    return f"tas{method[1]}" if method else name


def _by_level(variable: xr.DataArray) -> Iterator[tuple[str, xr.DataArray]]:
    def is_level(name: object) -> bool:
        unit = str(variable[name].attrs.get("units", "")).lower()
        return unit in ("pa", "hpa", "millibar", "millibars") or bool(
            re.fullmatch(LEVELS, key(str(name)))
        )

    axis = next(
        (name for name in variable.coords if variable[name].ndim < 2 and is_level(name)), None
    )
    if axis is None or re.search(r"\d{3}$", str(variable.name)) or variable[axis].max() < 100:
        yield _name(variable), variable
        return
    for level in np.atleast_1d(variable[axis].values):
        hpa = round(float(level) / (100 if variable[axis].max() > 1_100 else 1))
        one = variable.sel({axis: level}) if variable[axis].ndim else variable
        yield variables.variable_name(f"{variable.name}{hpa}"), one


def _time_axis(dataset: xr.Dataset, variable: xr.DataArray) -> xr.DataArray | None:
    """Return the coordinate with units such as ``days since``, whatever it is called."""
    axes = [
        coordinate
        for coordinate in variable.coords.values()
        if coordinate.ndim == 1 and " since " in str(coordinate.encoding.get("units", ""))
    ]
    return min(axes, key=lambda axis: axis.name not in dataset.dims, default=None)


def _stamps(dataset: xr.Dataset, time: xr.DataArray, source: str) -> pd.DatetimeIndex:
    """Return the middle of each step's bounds, or else its stamp; NaT for a 30th of February."""
    import xarray as xr

    moments, bounds = time.values, time.attrs.get("bounds", time.encoding.get("bounds"))
    if bounds in dataset.variables and dataset[bounds].dtype == object:
        start, end = dataset[bounds].transpose(time.dims[0], ...).values.T
        if (longest := (end - start).max().days) > 31:
            raise InputError(f"{source}: its steps span up to {longest} days. Give months or days.")
        moments = start + (end - start) / 2
    index = xr.CFTimeIndex(moments)
    parts = {part: getattr(index, part) for part in ("year", "month", "day", "hour", "minute")}
    return pd.DatetimeIndex(pd.to_datetime(pd.DataFrame(parts), errors="coerce"))


def _horizontal_axis(
    dataset: xr.Dataset, variable: xr.DataArray, standard_name: str
) -> xr.DataArray | None:
    units, names = AXES[standard_name]
    fitting = [
        dataset[n] for n, v in dataset.variables.items() if set(v.dims) <= set(variable.dims)
    ]
    tests = (
        lambda axis: re.fullmatch(units, str(axis.attrs.get("units", "")).lower()),
        lambda axis: axis.attrs.get("standard_name") == standard_name,
        lambda axis: str(axis.name).lower() in names,
    )
    return next((axis for test in tests for axis in fitting if test(axis)), None)


def _load(
    dataset: xr.Dataset, variable: xr.DataArray, reading: Reading, source: str
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Return a variable as steps by cells, and the ``lon, lat`` of the cells."""
    import xarray as xr

    axis = _time_axis(dataset, variable)
    assert axis is not None
    time, stamps = axis.dims[0], _stamps(dataset, axis, source)
    lon, lat = (_horizontal_axis(dataset, variable, name) for name in AXES)
    space: tuple = ()
    if lon is not None and lat is not None:
        lon, lat = xr.broadcast(lon, lat)
        space = lon.dims
    else:
        space = tuple(d for d in variable.dims if d != time and _series_ids(dataset, d))
    others = [dim for dim in variable.dims if dim not in (time, "expver", *space)]
    if several := [dim for dim in others if variable.sizes[dim] > 1]:
        remedy = "Select one." if lon is not None else "Add their longitude and latitude."
        raise InputError(f"{source}: {variable.name!r} has several {several[0]!r}. {remedy}")
    variable = variable.squeeze(others)

    def block(selection: dict) -> np.ndarray:
        part = variable.isel(selection).load()
        if "expver" in part.dims:
            # ERA5's latest months come as a preliminary version, beside the final one.
            versions = (part.isel(expver=n, drop=True) for n in range(part.sizes["expver"]))
            part = reduce(xr.DataArray.fillna, versions)
        return part.transpose(time, *space).values

    if lon is None or lat is None:
        places = _station_names(dataset, space[0]) if space else [ONE_PLACE]
        return pd.DataFrame(block({}), stamps, places, float)[stamps.notna()], None
    lonlat = np.column_stack([lon.values.ravel(), lat.values.ravel()]).astype(float)
    require_degrees(lonlat[:, 0], lonlat[:, 1], source)
    lonlat[:, 0] = (lonlat[:, 0] + 180) % 360 - 180
    probe = block({time: np.unique(np.linspace(0, len(stamps) - 1, 5).astype(int))})
    cells = np.flatnonzero(np.isfinite(probe).any(axis=0))
    if lon.ndim < 2 or not len(cells):
        cells = np.arange(len(lonlat))
    if reading.cells is not None:
        cells = cells[reading.cells(lonlat[cells])]
    remedy = "Give the areas, or cut it down."
    require_at_most(len(cells) * len(stamps), MOST_PANEL_CELLS, f"values in {source}", remedy)
    positions = np.unravel_index(cells, lon.shape) if lon.ndim else ()
    box = {dim: slice(at.min(), at.max() + 1) for dim, at in zip(space, positions, strict=True)}
    inside = (slice(None), *(at - at.min() for at in positions))
    chunk = max(1, VALUES_AT_ONCE // int(np.prod([s.stop - s.start for s in box.values()])))
    blocks = [
        block(box | {time: slice(n, n + chunk)})[inside] for n in range(0, len(stamps), chunk)
    ]
    ids = pd.Index([f"{x:.4f} {y:.4f}" for x, y in lonlat[cells]])
    if lon.ndim == 1 and (names := _station_names(dataset, space[0])) is not None:
        ids = names[cells]
    steps = pd.DataFrame(np.concatenate(blocks).reshape(len(stamps), -1), stamps, ids, float)
    located = pd.DataFrame(lonlat[cells], ids, ["lon", "lat"])[~ids.duplicated()]
    return steps.loc[stamps.notna(), ~ids.duplicated()].sort_index(kind="stable"), located


def _series_ids(dataset: xr.Dataset, dim: Hashable) -> list[xr.Variable]:
    along = [v for v in dataset.variables.values() if v.dims == (dim,)]
    return [v for v in along if v.attrs.get("cf_role") == "timeseries_id"]


def _station_names(dataset: xr.Dataset, dim: Hashable) -> pd.Index | None:
    marked = _series_ids(dataset, dim)
    names = marked[0] if marked else dataset[dim]
    return pd.Index(names.values.astype(str)) if marked or names.dtype.kind in "OUS" else None


def _fields(
    name: str,
    variable: xr.DataArray,
    steps: pd.DataFrame,
    lonlat: pd.DataFrame | None,
    reading: Reading,
    source: str,
    findings: list[Finding],
    ends: list[Steps],
) -> dict[str, Field]:
    """Convert one variable and bring it to local days or to months; hours also give extremes."""
    steps = steps[~steps.index.duplicated(keep="last")]
    per_day = steps_per_day(steps.index)
    daily, unit = per_day > 1 or is_daily(steps.index), str(variable.attrs.get("units", ""))
    if name == "pr":
        unit = accumulation_unit(variable, steps, per_day if daily else 0, reading, source)
    if per_day > 1 and is_accumulation(variable):
        steps = deaccumulated(steps, per_day)
    converter = reading.converter(source, steps.index.month.nunique() == 12, per_day > 1)
    days = 1 if daily else steps.index.days_in_month.to_numpy()[:, None]
    raw = Measured(steps.to_numpy(), f"{variable.name} {unit}".strip())
    values, new_unit = converter.convert({name: raw}, days)[name]
    lost = np.isfinite(raw.values) & np.isnan(values)
    findings += converter.findings + impossible_finding(
        [f"{source}: {variable.name}"] * lost.sum(), lost.size
    )
    if new_unit == MM:
        values, new_unit = values * per_day / days, MM_A_DAY
    times = steps.index
    if per_day > 1:
        zone = reading.timezone or ("UTC" if lonlat is None else solar_timezone(lonlat.lon))
        findings += [] if reading.timezone else utc_finding(source, zone)
        times = times.tz_localize("UTC").tz_convert(timezone_named(zone))
    extremes = name == "tas" and per_day > 2 and reading.derive
    converted = Steps(name, pd.DataFrame(values, times, steps.columns), new_unit, per_day, extremes)
    if per_day > 1:
        ends.append(converted.ends())
    stated = str(variable.attrs.get("units", ""))
    origin = Origin(str(variable.name), stated, str(raw.unit), per_day if daily else 0)
    return {
        n: Field(each.rename_axis(None), lonlat, new_unit, origin if n == name else None)
        for n, each in converted.by_period("D" if daily else "M").items()
    }


def write_station_series(
    path: Path, runs: Mapping[str, pd.DataFrame], lonlat: pd.DataFrame | None, name: str, unit: str
) -> None:
    """Write each run's times by stations as CF time series."""
    import xarray as xr

    table = pd.concat(runs, axis=1).sort_index()
    stations = next(iter(runs.values())).columns
    coordinates = {
        "time": ("time", table.index.to_timestamp().to_numpy(), {"standard_name": "time"}),
        RUN_NAME: ("run", np.array(list(runs), object), {"long_name": "model and scenario"}),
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
