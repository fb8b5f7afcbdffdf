"""Which climate model and scenario a file or a row belongs to."""

import re
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import pandas as pd

from ecmicro.core.errors import InputError
from ecmicro.io.columns import find_column, key
from ecmicro.io.tables import Table
from ecmicro.weather.netcdf import RUN_NAME, open_netcdf
from ecmicro.weather.variables import variable_name

Content = TypeVar("Content")

HISTORICAL = "historical"
UNNAMED_MODEL = "model"
UNDER = " under "
LABELS = {
    "scenario": (r"(climate|emissions?)?(scenario|experiment|pathway)(id|name)?|rcp|ssp",),
    "model": (r"(climate)?(model|gcm|esm)(id|name)?|sourceid",),
    "member": (r"(ensemble)?member(id)?|variant(label)?|reali[sz]ation",),
}
# What CMIP5, CMIP6, CORDEX and their downscaled products call them, the surest first.
ATTRIBUTES = {
    "scenario": (
        "experiment_id", "driving_experiment_id", "driving_experiment_name", "scenario",
        "experiment",
    ),
    "model": ("source_id", "model_id", "cmip6_source_id", "model"),
    "driver": ("driving_source_id", "driving_model_id"),
    "member": ("variant_label", "driving_variant_label", "driving_model_ensemble_member"),
    "version": ("version_realization", "rcm_version_id"),
    "domain": ("domain_id", "CORDEX_domain"),
    "grid": ("grid_label",),
    "adjustment": ("bias_adjustment", "bc_method_id", "downscalingModel"),
}  # fmt: skip
CMIP5_MEMBER = {"r": "realization", "i": "initialization_method", "p": "physics_version"}
# These join a model's name where they tell two of its runs apart.
DETAILS = ("member", "version", "domain", "grid", "adjustment", "name")
SCENARIO_IN_NAME = r"historical|rcp[-_ ]?\d\.?\d|ssp[-_ ]?\d[-_ ]?\d\.?\d"
MEMBER = r"r\d+i\d+p\d+(f\d+)?"
FIELD = r"tas(max|min)?|temp.*|pr|precip.*|psl|ps|(ta|hus|hur|zg|ua|va)s?\d*|sfcwind|r[sl]ds"
# Words of a file's name that say nothing about its run: steps, years and the like.
NOT_A_MODEL = rf"{FIELD}|scenarios?|[a-z]?(mon|day|\dhr)|daily|monthly|global|\d{{4,}}|.*adjust"


class Run(NamedTuple):
    """One climate model under one scenario."""

    scenario: str
    model: str

    def __str__(self) -> str:
        return f"{self.model}{UNDER}{self.scenario}"


def scenario_name(text: str) -> str:
    """Spell an RCP, an SSP or a historical run in one way, and leave other names as they are.

    >>> [scenario_name(text) for text in ("RCP 8.5", "SSP2-4.5", "Hist", "Plan B")]
    ['rcp85', 'ssp245', 'historical', 'Plan B']
    """
    if re.fullmatch(r"hist|historic(al)?|20c3m", key(text)):
        return HISTORICAL
    return key(text) if re.fullmatch(r"rcp\d\d|ssp\d{3}", key(text)) else text.strip()


def table_labels(table: Table, chosen: Mapping[str, str]) -> tuple[pd.DataFrame, list[str]]:
    """Return each row's `LABELS`, and the columns that give them. The file's name fills in."""
    labels, columns = pd.DataFrame(_labels_in_name(table.source), table.frame.index), []
    for role, patterns in LABELS.items():
        if column := find_column(table, role, patterns, chosen):
            labels[role] = table.text(column).replace("", None).ffill().fillna("")
            columns.append(column)
    return labels, columns


def _labels_in_name(name: str) -> dict[str, str]:
    def tells_runs_apart(word: str) -> bool:
        spellings = (key(word), variable_name(word))
        return not any(re.fullmatch(NOT_A_MODEL, each) for each in spellings)

    scenario = re.search(SCENARIO_IN_NAME, name, re.IGNORECASE)
    labels = {"scenario": scenario[0] if scenario else "", "model": UNNAMED_MODEL, "member": ""}
    words = re.split(r"[_.]+", Path(name).stem.replace(labels["scenario"] or "_", "_"))
    if members := [word for word in words if re.fullmatch(MEMBER, word)]:
        # CMIP, CORDEX, ISIMIP and LOCA order these words differently, but all name the member.
        words = [word for word in words if word and word not in members and tells_runs_apart(word)]
        domain = words[:1] if words and re.fullmatch(r"[A-Z]{3}-\d\di?", words[0]) else []
        model, *others = [*words[len(domain) :], *domain] or [UNNAMED_MODEL]
        return labels | {"model": model, "member": members[0], "name": " ".join(others)}
    # As in cnrm_rcp85_tas.nc, a lone word before the scenario names the model.
    lead = re.fullmatch(r"([^\W_][\w.-]*?)[_ -]", name[: scenario.start()]) if scenario else None
    if lead and "_" not in lead[1] and tells_runs_apart(lead[1]):
        labels["model"] = lead[1]
    return labels


def netcdf_runs(path: Path) -> list[tuple[dict[str, str], dict[Hashable, int]]]:
    """Return what identifies each of a file's runs, and its position in a file of several."""
    with open_netcdf(path) as dataset:
        names = dataset.get(RUN_NAME)
        if names is None or names.ndim != 1:
            return [(_netcdf_labels(path, dataset.attrs), {})]
        runs = [str(name).rpartition(UNDER) for name in names.values]
    return [
        ({"scenario": scenario, "model": model}, {names.dims[0]: position})
        for position, (model, _, scenario) in enumerate(runs)
    ]


def _netcdf_labels(path: Path, given: Mapping[Any, object]) -> dict[str, str]:
    """Return what identifies a file's run, from its attributes or else from its name."""
    attributes = {name: str(value).strip() for name, value in given.items()}
    stated = {
        role: attributes[name]
        for role, names in ATTRIBUTES.items()
        for name in reversed(names)
        if attributes.get(name)
    }
    if "member" not in stated and "realization" in attributes:
        stated["member"] = "".join(k + attributes.get(n, "1") for k, n in CMIP5_MEMBER.items())
    labels = _labels_in_name(path.name) | stated | ({"name": ""} if "model" in stated else {})
    # A regional model is another run for each global model that drives it.
    return labels | {"model": f"{labels.pop('driver', '')} {labels['model']}".strip()}


def gather_runs(parts: list[tuple[dict[str, str], str, Content]]) -> dict[Run, list[Content]]:
    """Group contents by run, given the labels and the source of each."""
    seen: dict[tuple[str, str], set[str]] = {}
    for labels, *_ in parts:
        for detail in DETAILS:
            seen.setdefault((key(labels["model"]), detail), set()).add(labels.get(detail, ""))
    spellings: dict[str, str] = {}
    by_run: dict[Run, list[Content]] = {}
    for labels, source, content in parts:
        if not labels["scenario"]:
            raise InputError(
                f"{source} does not say which scenario it is. Give it a scenario column or an "
                "experiment_id attribute, or put one such as rcp85 or ssp245 in its name."
            )
        model = key(labels["model"])
        words = [spellings.setdefault(model, labels["model"] or UNNAMED_MODEL)]
        words += [labels.get(d, "") for d in DETAILS if len(seen[model, d] - {""}) > 1]
        run = Run(scenario_name(labels["scenario"]), " ".join(filter(None, words)))
        by_run.setdefault(run, []).append(content)
    return by_run
