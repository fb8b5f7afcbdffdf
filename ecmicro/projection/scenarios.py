"""Climate models' temperature and precipitation, one run for each scenario and model."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from ecmicro.demand.climate_history import with_zone_column
from ecmicro.errors import InputError, count_of, quote_some
from ecmicro.findings import Finding, merge_findings
from ecmicro.geometry.projection import centres_lonlat
from ecmicro.io.columns import find_column, key, require_roles
from ecmicro.io.files import PathLike, expand_paths
from ecmicro.io.ids import match_ids
from ecmicro.io.netcdf import NETCDF_SUFFIXES, open_netcdf
from ecmicro.io.tables import Table, read_each
from ecmicro.io.weather import Weather, combine_records
from ecmicro.io.weather_grids import netcdf_records
from ecmicro.io.weather_tables import ROLES, Records, WeatherOptions, table_records

if TYPE_CHECKING:
    import geopandas as gpd

HISTORICAL = "historical"
UNNAMED_MODEL = "model"
LABELS = {
    "scenario": (r"(climate|emissions?)?(scenario|experiment|pathway)(id|name)?|rcp|ssp",),
    "model": (r"(climate)?(model|gcm|esm)(id|name)?|sourceid",),
    "member": (r"(ensemble)?member(id)?|variant(label)?|reali[sz]ation",),
}
# What CMIP5, CMIP6 and CORDEX files call them.
ATTRIBUTES = {
    "scenario": ("experiment_id", "driving_experiment_name", "scenario", "experiment"),
    "model": ("source_id", "model_id", "model"),
    "driver": ("driving_model_id",),
    "member": ("variant_label", "driving_model_ensemble_member"),
}
SCENARIO_IN_NAME = r"historical|rcp[-_ ]?\d\.?\d|ssp[-_ ]?\d[-_ ]?\d\.?\d"
CMIP_FILE_NAME = r"[a-z0-9]+_\w*(?:mon|day)_([^_]+)_[^_]+_(r\d+i\d+p\w+?)(?:_.*)?"


class Run(NamedTuple):
    """One climate model under one scenario."""

    scenario: str
    model: str

    def __str__(self) -> str:
        return f"{self.model} under {self.scenario}"


@dataclass(frozen=True, repr=False, eq=False)
class Scenarios:
    """The weather of each run. A model's historical run stands in front of its scenarios."""

    runs: Mapping[Run, Weather]
    findings: tuple[Finding, ...] = ()

    def for_zones(self, zones: pd.Index) -> Scenarios:
        """Return every run with one row for each of these zones, in their order."""
        return replace(self, runs={r: _rows_of(r, each, zones) for r, each in self.runs.items()})

    def __repr__(self) -> str:
        lines = [f"{run}: {weather!r}" for run, weather in self.runs.items()]
        return "\n".join([count_of(len(self.runs), "climate run"), *lines])


def read_scenarios(
    source: PathLike | Iterable[PathLike] | pd.DataFrame,
    *,
    by: str | None = None,
    areas: gpd.GeoDataFrame | None = None,
    columns: Mapping[str, str] | None = None,
    temperature_unit: str | None = None,
    precipitation_unit: str | None = None,
    decimal: str | None = None,
) -> Scenarios:
    """Read daily or monthly climate-model output from tables or CF NetCDF.

    A table names its runs in ``model`` and ``scenario`` columns, and a NetCDF file in its global
    attributes; failing those, the file's name is read.

    Parameters
    ----------
    by
        The column that names the zones, in the tables that have it.
    areas
        Of a grid, only the cells around these are loaded.
    columns
        As for `read_weather`, with the further roles ``scenario``, ``model`` and ``member``.
    """
    options = WeatherOptions(columns or {}, temperature_unit, precipitation_unit)
    require_roles(options.columns, (*LABELS, *ROLES))
    parts: list[tuple[dict[str, str], Records]] = []
    for each in [source] if isinstance(source, pd.DataFrame) else expand_paths(source):
        if not isinstance(each, pd.DataFrame) and each.suffix.lower() in NETCDF_SUFFIXES:
            near = None if areas is None else centres_lonlat(areas)
            parts.append((_netcdf_labels(each), netcdf_records(each, options, near)))
        else:
            for found in read_each(each, lambda t: [*_table_runs(t, by, options)], decimal=decimal):
                parts += found
    runs = {run: combine_records(records) for run, records in _by_run(parts).items()}
    # Runs that share a historical run repeat its findings.
    findings = dict.fromkeys(finding for weather in runs.values() for finding in weather.findings)
    return Scenarios(runs, tuple(merge_findings(findings)))


def scenario_name(text: str) -> str:
    """Spell an RCP, an SSP or a historical run in one way, and leave other names as they are.

    >>> [scenario_name(text) for text in ("RCP 8.5", "SSP2-4.5", "Hist", "Plan B")]
    ['rcp85', 'ssp245', 'historical', 'Plan B']
    """
    if re.fullmatch(r"hist|historic(al)?|20c3m", key(text)):
        return HISTORICAL
    return key(text) if re.fullmatch(r"rcp\d\d|ssp\d{3}", key(text)) else text.strip()


def _table_runs(
    table: Table, by: str | None, options: WeatherOptions
) -> Iterator[tuple[dict[str, str], Records]]:
    labels = pd.DataFrame(_labels_in_name(table.source), table.frame.index)
    for role, patterns in LABELS.items():
        if column := find_column(table, role, patterns, options.columns):
            labels[role] = table.text(column).replace("", None).ffill().fillna("")
    if by and any(key(column) == key(by) for column in table.frame):
        table, zone = with_zone_column(table, by)
        options = replace(options, columns={**options.columns, "zone": zone})
    for names, rows in labels.groupby(list(LABELS), sort=False):
        part = replace(table, frame=table.frame.loc[rows.index], findings=table.findings)
        table.findings = []
        yield dict(zip(LABELS, names, strict=True)), table_records(part, options)


def _labels_in_name(name: str) -> dict[str, str]:
    scenario = re.search(SCENARIO_IN_NAME, name, re.IGNORECASE)
    cmip = re.fullmatch(CMIP_FILE_NAME, Path(name).stem)
    model, member = cmip.groups() if cmip else (UNNAMED_MODEL, "")
    return {"scenario": scenario[0] if scenario else "", "model": model, "member": member}


def _netcdf_labels(path: Path) -> dict[str, str]:
    with open_netcdf(path) as dataset:
        stated = {
            role: str(dataset.attrs[name])
            for role, names in ATTRIBUTES.items()
            for name in reversed(names)
            if dataset.attrs.get(name)
        }
    labels = _labels_in_name(path.name) | stated
    # A regional model is another run for each global model that drives it.
    return labels | {"model": f"{labels.pop('driver', '')} {labels['model']}".strip()}


def _by_run(parts: list[tuple[dict[str, str], Records]]) -> dict[Run, list[Records]]:
    """Gather each run's files, with those of its model's historical run in front."""
    members: dict[str, set[str]] = {}
    for labels, _ in parts:
        members.setdefault(key(labels["model"]), set()).add(labels["member"])
    spellings: dict[str, str] = {}
    by_run: dict[Run, list[Records]] = {}
    for labels, records in parts:
        if not labels["scenario"]:
            raise InputError(
                f"{records.source} does not say which scenario it is. Give it a scenario column or "
                "an experiment_id attribute, or put one such as rcp85 or ssp245 in its name."
            )
        model = spellings.setdefault(key(labels["model"]), labels["model"] or UNNAMED_MODEL)
        if len(members[key(labels["model"])] - {""}) > 1:
            model = f"{model} {labels['member']}".strip()
        by_run.setdefault(Run(scenario_name(labels["scenario"]), model), []).append(records)
    futures = sorted(run for run in by_run if run.scenario != HISTORICAL)
    if not futures:
        raise InputError("The scenario files hold only historical runs. Add an RCP or an SSP.")
    return {run: by_run.get(Run(HISTORICAL, run.model), []) + by_run[run] for run in futures}


def _rows_of(run: Run, weather: Weather, zones: pd.Index) -> Weather:
    names, places = zones.astype(str), weather.places.astype(str)
    matches = match_ids(names, places).reindex(names)
    if len(places) == 1 and (
        weather.keyed_by in ("region", "station") or names.tolist() == ["all"]
    ):
        rows = np.zeros(len(zones), int)
    elif matches.notna().all():
        rows = places.get_indexer(matches)
    elif weather.keyed_by == "station":
        raise InputError(
            f"{run} is at {len(places):,} stations or cells, and the zones have no location. Add "
            "lon and lat columns to the history, or give the scenarios by zone."
        )
    else:
        raise InputError(
            f"{run} has no rows for {quote_some(names[matches.isna()])}; it has "
            f"{quote_some(places)}. Use the same names for the zones in both."
        )
    tmean_c, precip_mm = (
        f.iloc[rows].set_axis(zones) for f in (weather.tmean_c, weather.precip_mm)
    )
    daily_c = None if weather.daily_c is None else weather.daily_c.iloc[rows].set_axis(zones)
    return Weather(tmean_c, precip_mm, daily_c, "zone", None, weather.findings)
