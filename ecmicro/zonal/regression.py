"""Linear regression of use on income, overall and in each zone, with Conley standard errors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse, special
from scipy.spatial.distance import cdist

from ecmicro.core.errors import InputError
from ecmicro.core.findings import Finding, finding_if_any
from ecmicro.core.result import Result, Summary
from ecmicro.core.statistics import t_95
from ecmicro.zonal.design import ALL, area_table, chosen_covariates, without_covariates
from ecmicro.zones.zoning import Zoning

FEWEST_SPARE_AREAS = 3
COLUMNS = ["zone", "term", "estimate", "lower", "upper", "r2", "n", "se", "df"]
CELLS_ACROSS = 20
# The kernel's length, as a share of the areas' root-mean-square distance from their centre.
BANDWIDTH_SHARE = 0.6


@dataclass(frozen=True, repr=False, eq=False)
class Regression(Result):
    """Mean log10 use per household on covariates.

    It plots as use against the first covariate, with a line for each zone and one for all.

    Attributes
    ----------
    table
        ``zone`` (or ``all``), ``term``, ``estimate``, its 95% interval ``lower`` and ``upper``,
        ``r2``, ``n``, ``se``, ``df``, on the overall rows ``p_zones_differ``, and the ``unit`` of
        use, on which the intercept depends.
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
    """Regress each area's mean log10 use per household on covariates, overall and per zone.

    The intervals, and Welch's test that zones differ in a coefficient, allow for spatial
    correlation: they use Conley standard errors with a small-sample correction.

    Parameters
    ----------
    zoning
        From `find_zones`, or from `assign_zones` for labels of your own.
    covariates
        Columns of the areas. ``log_NAME`` is the log10 of the column ``NAME``, and its coefficient
        is an elasticity.
    weighted
        Count each area by its households.

    Returns
    -------
    Regression
        Its ``table`` has each coefficient with a 95% interval.

    References
    ----------
    Conley (1999), GMM estimation with cross sectional dependence, Journal of Econometrics 92.

    Bell and McCaffrey (2002), Bias reduction in standard errors for linear regression with
    multi-stage samples, Survey Methodology 28.

    Examples
    --------
    >>> import ecmicro as ec
    >>> city = ec.simulate_city(60, months=24, defects=False)
    >>> panel = ec.read_usage(city.usage)
    >>> zoning = ec.assign_zones(panel, city.areas, "true_zone")
    >>> elasticity = ec.regress(zoning, "log_income").term("log_income").loc["all"]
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
    table["unit"] = zoning.panel.unit
    unfitted = [zone for (zone, _), rows in zip(groups, fitted, strict=True) if not rows]
    findings = without_covariates(zoning, data, covariates, "regression") + finding_if_any(
        "zone_not_regressed",
        unfitted,
        "Zones have too few areas, or too little variation, for a regression of their own.",
        "They count only in the overall one.",
        zoning.severity(unfitted),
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
        fit.dof,
        strict=True,
    )
    return [
        (zone, term, estimate, estimate - half, estimate + half, fit.r2, len(areas), error, dof)
        for term, estimate, half, error, dof in terms
    ]


@dataclass(frozen=True)
class LinearFit:
    """Coefficients, each with its standard error and the degrees of freedom of that error."""

    estimates: np.ndarray
    errors: np.ndarray
    dof: np.ndarray
    r2: float

    def half_widths(self) -> np.ndarray:
        """Return half the width of each 95% interval."""
        return t_95(self.dof) * self.errors


def fit_conley(design: np.ndarray, y: np.ndarray, weights: np.ndarray, xy: np.ndarray) -> LinearFit:
    """Fit weighted least squares, with Conley's spatial kernel estimate of the variance.

    A kernel wide enough to span the correlation leaves few independent blocks, so the plain
    estimate is too small and too noisy for normal intervals. Both are corrected as Bell and
    McCaffrey do for clusters: its bias and its degrees of freedom are worked out for independent
    errors. The wider of this interval and the one that ignores space (HC3) is used.
    """
    root = np.sqrt(weights)
    influence = np.linalg.pinv(design * root[:, None]) * root
    estimates = influence @ y
    residuals = y - design @ estimates
    cell_of, kernel = _cells_and_kernel(xy)
    errors, dof = np.empty((2, len(estimates)))
    leverage = np.einsum("ij,ji->i", design, influence).clip(max=0.99)
    plain_dof = len(y) - len(estimates)
    for term, shares in enumerate(influence):
        to_cells = sparse.csr_array((shares, (cell_of, np.arange(len(y)))))
        scores = to_cells @ residuals
        along, back = to_cells @ design, to_cells @ influence.T
        covariance = np.diag(to_cells @ shares) - along @ back.T - back @ along.T
        spread = kernel @ (covariance + along @ (influence @ influence.T) @ along.T)
        expected = max(np.trace(spread), 1e-300)
        spatial = np.sqrt(max(scores @ kernel @ scores, 0) * (shares @ shares) / expected)
        spatial_dof = max(expected**2 / max(np.sum(spread * spread.T), 1e-300), 1)
        plain = np.linalg.norm(shares * residuals / (1 - leverage))
        errors[term], dof[term] = max(
            [(spatial, min(spatial_dof, plain_dof)), (plain, plain_dof)],
            key=lambda pair: pair[0] * t_95(pair[1]),
        )
    total = weights @ (y - np.average(y, weights=weights)) ** 2
    r2 = 1 - weights @ residuals**2 / total if total > 0 else np.nan
    return LinearFit(estimates, errors, dof, float(r2))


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


def _cells_and_kernel(xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pool areas into cells far smaller than the kernel, so the cost is linear in the areas."""
    about = xy - xy.mean(axis=0)
    radius = np.sqrt(np.square(about).sum(axis=1).mean()) or 1.0
    steps = np.round(about / radius * CELLS_ACROSS / 4).clip(-CELLS_ACROSS, CELLS_ACROSS)
    cells, cell_of = np.unique(steps @ [1, 1j], return_inverse=True)
    centres = np.column_stack([cells.real, cells.imag]) * 4 / CELLS_ACROSS
    return cell_of, np.exp(-cdist(centres, centres, "sqeuclidean") / (2 * BANDWIDTH_SHARE**2))
