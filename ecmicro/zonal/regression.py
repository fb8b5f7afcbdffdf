"""Linear regression of use on income, overall, within zones and in each zone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from ecmicro.core.errors import InputError
from ecmicro.core.findings import Finding, finding_if_any
from ecmicro.core.result import Result, Summary
from ecmicro.core.statistics import column_sd
from ecmicro.geostat.linear import fit_linear
from ecmicro.zonal.design import ALL, WITHIN, area_table, chosen_covariates, without_covariates
from ecmicro.zones.scores import zone_means
from ecmicro.zones.zoning import Zoning

FEWEST_SPARE_AREAS = 3
COLUMNS = [
    "zone", "term", "estimate", "lower", "upper", "r2", "n", "se", "df",
    "gls_estimate", "gls_lower", "gls_upper",
]  # fmt: skip


@dataclass(frozen=True, repr=False, eq=False)
class Regression(Result):
    """Mean log10 use per household on covariates.

    It plots as use against the first covariate, with a line for each zone and one for all.

    Attributes
    ----------
    table
        ``zone``, ``term``, the least-squares ``estimate``, its 95% interval ``lower`` and
        ``upper``, ``r2``, ``n``, ``se`` and ``df``. The zone ``all`` is one line through all areas;
        ``within zones`` gives each zone its own intercept, and its ``r2`` is of what those leave.
        ``gls_estimate, gls_lower, gls_upper`` are by generalised least squares, which rests on
        contrasts between nearby areas, and ``p_zones_differ``, on the rows of ``all``, tests
        those. The intercept depends on the ``unit`` of use.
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
        return [self.table.drop(columns=["se", "df", "unit"]).round(3)]


def regress(
    zoning: Zoning, covariates: str | Sequence[str] = ("log_income",), *, weighted: bool = False
) -> Regression:
    """Regress each area's mean log10 use per household on covariates, overall and by zone.

    The intervals, and Welch's test that zones differ in a coefficient, allow for spatial
    correlation through a covariance fitted to the residuals. Climate can confound the overall
    slope, as where hot places are poorer, so quote the one ``within zones``.

    Parameters
    ----------
    zoning
        From `find_zones`, or from `assign_zones` for labels of your own.
    covariates
        Columns of the areas. ``log_NAME`` is the log10 of the column ``NAME``, and its coefficient
        is an elasticity.
    weighted
        Count each area by its households, in ordinary least squares.

    Returns
    -------
    Regression
        Its ``table`` has each coefficient with a 95% interval.

    References
    ----------
    Kenward and Roger (1997), Small sample inference for fixed effects from restricted maximum
    likelihood, Biometrics 53.

    Examples
    --------
    >>> import ecmicro as ec
    >>> city = ec.simulate_city(60, months=24, defects=False)
    >>> panel = ec.read_usage(city.usage)
    >>> zoning = ec.assign_zones(panel, city.areas, "true_zone")
    >>> elasticity = ec.regress(zoning, "log_income").term("log_income").loc["within zones"]
    >>> bool(0 < elasticity.lower < elasticity.upper < 1)
    True
    """
    covariates = chosen_covariates(zoning, covariates)
    if not covariates:
        raise InputError("A regression needs at least one covariate.")
    data = area_table(zoning, covariates)
    if weighted:
        zoning.territory.require_households("A weighted regression")
        data = data[data.households > 0]
    overall = _fit(data, covariates, weighted)
    if overall is None:
        raise InputError(
            f"Use cannot be regressed on {', '.join(covariates)}: the {len(data):,} areas that "
            "have them are too few, or a covariate is constant or repeats another."
        )
    within = _fit(data, covariates, weighted, by_zone=True) if data.zone.nunique() > 1 else None
    zones = {zone: _fit(data[data.zone == zone], covariates, weighted) for zone in zoning.labels}
    unfitted = [zone for zone, rows in zones.items() if rows is None]
    # Terms by estimate, error and degrees of freedom, by zones.
    by_zone = [
        rows[["gls_estimate", "gls_se", "gls_df"]] for rows in zones.values() if rows is not None
    ]
    overall["p_zones_differ"] = (
        [p_equal(*term) for term in np.dstack(by_zone)] if by_zone else np.nan
    )
    parts = [(ALL, overall), (WITHIN, within), *zones.items()]
    table = pd.concat([rows.assign(zone=zone) for zone, rows in parts if rows is not None])
    table = (
        table[[*COLUMNS, "p_zones_differ"]].assign(unit=zoning.panel.unit).reset_index(drop=True)
    )
    findings = without_covariates(zoning, data, covariates, "regression") + finding_if_any(
        "zone_not_regressed",
        unfitted,
        "Zones have too few areas, or too little variation, for a regression of their own.",
        "They count only in those of all areas.",
        zoning.severity(unfitted),
    )
    return Regression(table, data, covariates, weighted, zoning, findings)


def _fit(
    areas: pd.DataFrame, covariates: list[str], weighted: bool, by_zone: bool = False
) -> pd.DataFrame | None:
    """Return a row for each term, or None if the areas cannot tell the terms apart."""
    groups = pd.factorize(areas.zone)[0] if by_zone else np.zeros(len(areas), int)
    intercepts = groups[:, None] == np.unique(groups)
    if len(areas) < len(covariates) + intercepts.shape[1] + FEWEST_SPARE_AREAS:
        return None
    weights = areas.households.to_numpy(float) if weighted else np.ones(len(areas))
    columns = areas[[*covariates, "level"]].to_numpy(float)
    about = columns - zone_means(columns, groups, weights)[groups]
    scaled = about[:, :-1] / column_sd(columns[:, :-1], np.inf)
    if np.linalg.matrix_rank(scaled, 1e-6) < len(covariates):
        return None
    terms = covariates if by_zone else ["intercept", *covariates]
    design = np.column_stack([intercepts, columns[:, :-1]])
    fits = fit_linear(areas[["x", "y"]].to_numpy(), design, columns[:, -1], weights, len(terms))
    residuals = about @ np.r_[-fits[0].estimates[-len(covariates) :], 1]
    total = weights @ about[:, -1] ** 2
    rows = {"term": terms, "r2": 1 - weights @ residuals**2 / total if total > 0 else np.nan}
    for prefix, fit in zip(("", "gls_"), fits, strict=True):
        half = fit.half_widths()
        figures = [*fit, fit.estimates - half, fit.estimates + half]
        names = ["estimate", "se", "df", "lower", "upper"]
        rows |= {prefix + name: each for name, each in zip(names, figures, strict=True)}
    return pd.DataFrame(rows).assign(n=len(areas))


def p_equal(estimates: np.ndarray, errors: np.ndarray, dof: np.ndarray) -> float:
    """Return the p-value of Welch's test that independent estimates share one true value."""
    count = len(estimates)
    if count < 2 or not (errors > 0).all():
        return np.nan
    precision = errors**-2.0
    share = precision / precision.sum()
    between = precision @ (estimates - share @ estimates) ** 2 / (count - 1)
    correction = np.sum((1 - share) ** 2 / dof) / (count**2 - 1)
    return float(
        special.fdtrc(count - 1, 1 / (3 * correction), between / (1 + 2 * (count - 2) * correction))
    )
