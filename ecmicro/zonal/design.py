"""The table of areas that the models of each zone are fitted to, and zones for their folds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from ecmicro.core.errors import InputError
from ecmicro.core.findings import Finding, finding_if_any
from ecmicro.core.names import as_names
from ecmicro.io.attributes import numeric_attribute
from ecmicro.zones.clustering import redraw
from ecmicro.zones.snapping import Snapping
from ecmicro.zones.territory import Territory
from ecmicro.zones.zoning import Zoning, require_zoning

ALL, WITHIN = "all", "within zones"
Covariates = str | Sequence[str] | None


def area_table(zoning: Zoning, covariates: Sequence[str] = ()) -> pd.DataFrame:
    """Return ``zone, level, households, x, y`` and the covariates, by ``area_id``.

    ``level`` is mean log10 use per household and ``x, y`` are in km. Areas that lack the level or a
    covariate are left out; ``households`` is NaN where there are no counts.

    Parameters
    ----------
    covariates
        Columns of the areas. ``log_NAME`` is the log10 of the column ``NAME``.
    """
    territory = zoning.territory
    x, y = territory.neighbours.centres.T
    table = pd.DataFrame(
        {"zone": zoning.zones, "level": zoning.panel.level, "households": territory.households}
    ).assign(x=x, y=y)
    for name in covariates:
        if name in ("zone", "level"):
            raise InputError(f"{name!r} cannot be a covariate. Rename the column.")
        table[name] = numeric_attribute(territory.areas, name)
    return table.dropna(subset=["level", *covariates])


def chosen_covariates(zoning: Zoning, covariates: Covariates) -> list[str]:
    """Return the covariates asked for; by default log income, where the areas have incomes."""
    require_zoning(zoning)
    zoning.panel.require_hec("A model of each zone")
    if covariates is None:
        areas = zoning.territory.areas
        return ["log_income"] if "income" in areas and areas["income"].notna().any() else []
    return as_names(covariates)


def without_covariates(
    zoning: Zoning, table: pd.DataFrame, covariates: Sequence[str], analysis: str
) -> list[Finding]:
    """Report the areas with usable data that an `area_table` lacks."""
    left_out = zoning.zones.index[zoning.territory.has_data].difference(table.index)
    return finding_if_any(
        "no_covariate",
        left_out,
        f"Areas have no usable value of {' or '.join(covariates)}.",
        f"They are left out of the {analysis}.",
        zoning.territory.severity(left_out),
    )


def counts_of(table: pd.DataFrame) -> pd.Series:
    """Return each area's households; an unknown count is imputed by the median."""
    counts = table["households"].where(table["households"] > 0)
    return counts.fillna(counts.median() if counts.notna().any() else 1.0)


def redrawn(zoning: Zoning, part: Territory) -> pd.Categorical:
    """Return each area's zone, drawn as ``zoning`` was but on a part of its data.

    A user's own zones come back as they are.
    """
    if zoning.settings is None:
        return pd.Categorical.from_codes(zoning.codes, zoning.labels)
    if isinstance(zoning, Snapping):
        zones = redrawn(zoning.before, part)
        return pd.Categorical.from_codes(zoning.snap(zones.codes), zones.categories)
    # Floors that suit the whole territory may be infeasible for a part of it.
    share, settings = part.has_data.sum() / zoning.territory.has_data.sum(), zoning.settings
    settings = replace(
        settings,
        min_areas=settings.min_areas and max(int(share * settings.min_areas), 1),
        min_households=settings.min_households and share * settings.min_households,
    )
    return pd.Categorical(redraw(settings, part), range(1, settings.n_zones + 1))
