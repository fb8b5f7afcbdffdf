"""Clustered regression: use on income, overall and in each zone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ecmicro.core.result import Result, Summary
from ecmicro.errors import InputError
from ecmicro.findings import Finding, finding_if_any
from ecmicro.zonal.conley import fit_conley, p_equal
from ecmicro.zonal.design import area_table
from ecmicro.zones.zoning import Zoning

ALL = "all"
FEWEST_SPARE_AREAS = 3
COLUMNS = ["zone", "term", "estimate", "lower", "upper", "r2", "n", "se", "df"]


@dataclass(frozen=True, repr=False, eq=False)
class Regression(Result):
    """Mean log10 use per household on covariates.

    Attributes
    ----------
    table
        ``zone`` (or ``all``), ``term``, ``estimate``, its 95% interval ``lower`` and ``upper``,
        ``r2``, ``n``, ``se``, ``df``, and on the overall rows ``p_zones_differ``.
    data
        The areas that were used.
    """

    table: pd.DataFrame
    data: pd.DataFrame
    covariates: Sequence[str]
    weighted: bool
    zoning: Zoning
    findings: Sequence[Finding]

    def term(self, name: str) -> pd.DataFrame:
        """Return the rows of one term, indexed by zone."""
        return self.table[self.table.term == name].set_index("zone").drop(columns="term")

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return ``regression.csv``, or ``regression_weighted.csv``."""
        return {f"regression{'_weighted' * self.weighted}.csv": self.table}

    def _summary(self) -> Summary:
        return [self.table.drop(columns=["se", "df"]).round(3)]


def regress(
    zoning: Zoning, covariates: Sequence[str] = ("log_income",), *, weighted: bool = False
) -> Regression:
    """Regress each area's mean log10 use per household on covariates, overall and per zone.

    The intervals, and the test that zones differ in a coefficient, allow for spatial correlation.

    Parameters
    ----------
    covariates
        Columns of the areas. ``log_NAME`` is the log10 of the column ``NAME``.
    weighted
        Count each area by its households.
    """
    covariates = [covariates] if isinstance(covariates, str) else list(dict.fromkeys(covariates))
    if not covariates:
        raise InputError("A regression needs at least one covariate.")
    data = area_table(zoning, covariates)
    if weighted:
        zoning.territory.require_households("A weighted regression")
        data = data[data.households > 0]
    groups = [(ALL, data), *((zone, data[data.zone == zone]) for zone in zoning.labels)]
    fitted = [_fit(zone, areas, covariates, weighted) for zone, areas in groups]
    if not fitted[0]:
        raise InputError(
            f"Use cannot be regressed on {', '.join(covariates)}: the {len(data):,} areas that "
            "have them are too few, or a covariate is constant or repeats another."
        )
    table = pd.DataFrame([row for rows in fitted for row in rows], columns=COLUMNS)
    by_term = table.iloc[len(fitted[0]) :].groupby("term")
    p_values = {
        term: p_equal(*rows[["estimate", "se", "df"]].to_numpy().T) for term, rows in by_term
    }
    table["p_zones_differ"] = table.term.iloc[: len(fitted[0])].map(p_values).astype(float)
    with_data = zoning.zones.index[zoning.territory.has_data]
    findings = finding_if_any(
        "no_covariate",
        with_data.difference(data.index),
        f"Areas have no usable value of {' or '.join(covariates)}.",
        "They are left out of the regression.",
    ) + finding_if_any(
        "zone_not_regressed",
        [zone for (zone, _), rows in zip(groups, fitted, strict=True) if not rows],
        "Zones have too few areas, or too little variation, for a regression of their own.",
        "They count only in the overall one.",
    )
    return Regression(table, data, covariates, weighted, zoning, findings)


def _fit(zone: object, areas: pd.DataFrame, covariates: list[str], weighted: bool) -> list[tuple]:
    values = areas[covariates].to_numpy(float)
    if len(areas) < len(covariates) + 1 + FEWEST_SPARE_AREAS or not np.ptp(values, axis=0).all():
        return []
    if np.linalg.matrix_rank((values - values.mean(axis=0)) / values.std(axis=0), 1e-6) < len(
        covariates
    ):
        return []
    fit = fit_conley(
        np.column_stack([np.ones(len(areas)), values]),
        areas.level.to_numpy(),
        areas.households.to_numpy() if weighted else np.ones(len(areas)),
        areas[["x", "y"]].to_numpy(),
    )
    terms = zip(
        ["intercept", *covariates],
        fit.estimates,
        fit.half_widths(),
        fit.errors,
        fit.freedom,
        strict=True,
    )
    return [
        (zone, term, estimate, estimate - half, estimate + half, fit.r2, len(areas), error, freedom)
        for term, estimate, half, error, freedom in terms
    ]
