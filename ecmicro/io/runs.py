"""Which climate model and scenario a file or a row belongs to."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar

import pandas as pd

from ecmicro.errors import InputError
from ecmicro.io.columns import find_column, key
from ecmicro.io.netcdf import open_netcdf
from ecmicro.io.tables import Table

Content = TypeVar("Content")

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
NOT_A_MODEL = (
    r"tas(max|min)?|t(mean|avg|max|min|2m)|temp.*|pr|precip.*|psl|(ta|hus|zg|ua|va)\d*|scenarios?"
)
CMIP_FILE_NAME = r"[a-z0-9]+_\w*(?:mon|day)_([^_]+)_[^_]+_(r\d+i\d+p\w+?)(?:_.*)?"


class Run(NamedTuple):
    """One climate model under one scenario."""

    scenario: str
    model: str

    def __str__(self) -> str:
        return f"{self.model} under {self.scenario}"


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
    scenario = re.search(SCENARIO_IN_NAME, name, re.IGNORECASE)
    cmip = re.fullmatch(CMIP_FILE_NAME, Path(name).stem)
    # As in cnrm_rcp85_tas.nc, a lone word before the scenario names the model.
    lead = re.fullmatch(r"([^\W_][\w.-]*?)[_ -]", name[: scenario.start()]) if scenario else None
    plain = (
        lead[1]
        if lead and "_" not in lead[1] and not re.fullmatch(NOT_A_MODEL, key(lead[1]))
        else None
    )
    model, member = cmip.groups() if cmip else (plain or UNNAMED_MODEL, "")
    return {"scenario": scenario[0] if scenario else "", "model": model, "member": member}


def netcdf_labels(path: Path) -> dict[str, str]:
    """Return a file's `LABELS`, from its attributes or else from its name."""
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


def gather_runs(parts: list[tuple[dict[str, str], str, Content]]) -> dict[Run, list[Content]]:
    """Group contents by run, given the labels and the source of each."""
    members: dict[str, set[str]] = {}
    for labels, *_ in parts:
        members.setdefault(key(labels["model"]), set()).add(labels["member"])
    spellings: dict[str, str] = {}
    by_run: dict[Run, list[Content]] = {}
    for labels, source, content in parts:
        if not labels["scenario"]:
            raise InputError(
                f"{source} does not say which scenario it is. Give it a scenario column or an "
                "experiment_id attribute, or put one such as rcp85 or ssp245 in its name."
            )
        model = spellings.setdefault(key(labels["model"]), labels["model"] or UNNAMED_MODEL)
        if len(members[key(labels["model"])] - {""}) > 1:
            model = f"{model} {labels['member']}".strip()
        by_run.setdefault(Run(scenario_name(labels["scenario"]), model), []).append(content)
    return by_run
