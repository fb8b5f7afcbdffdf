"""The climate impact of one zone: its months, the shape of its year, and a linear benchmark."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats
from scipy.linalg import solve_triangular

from ecmicro.core.errors import InputError
from ecmicro.core.findings import Finding
from ecmicro.core.result import Result, Summary
from ecmicro.core.statistics import least_squares, t_95
from ecmicro.demand.impact import FILES
from ecmicro.demand.impact.regressors import ClimateRegressor, monthly_normals
from ecmicro.io.tidy import stack_tables, with_unit
from ecmicro.learn.comparison import Comparison
from ecmicro.learn.explanation import grid_of, individual_curves, partial_dependence
from ecmicro.learn.scores import point_scores

# With twelve months to look at, an impact must pass 1.5 times its 95% half-width to count.
SIMULTANEOUS = 1.5
SMALLEST_IMPACT_PCT = 1.0
# A trough is broad if four months lie within a tenth of the range of it; a sine's is not.
BROAD_MONTHS, BROAD_SHARE = 4, 0.1
SEASON_MONTHS = 4
AUTOCORRELATIONS = np.linspace(0, 0.9, 7)
SURFACE_POINTS_IN_FILES = 30


@dataclass(frozen=True, repr=False, eq=False)
class ZoneImpact(Result):
    """What climate does to one zone's use. Impacts are departures from its mean use.

    Attributes
    ----------
    months
        By ``month_of_year``: the usual weather, and the ``impact`` with ``lower`` and ``upper``, in
        the target's unit and in percent.
    comparison, validation
        The regressors' cross-validation, and the winner's predictions of the reserved months.
    """

    zone: str
    measure: str
    unit: str | None
    months: pd.DataFrame
    regressor: ClimateRegressor
    comparison: Comparison
    validation: pd.DataFrame
    cold_months: Sequence[int]
    findings: tuple[Finding, ...] = ()

    @property
    def features(self) -> pd.DataFrame:
        return self.regressor.features

    @property
    def mean_use(self) -> float:
        return float(self.regressor.use.mean())

    @property
    def summary(self) -> dict[str, Any]:
        """The model and its error on the reserved months, the shape, and the zero crossings."""
        season, shape = shape_of(self.months)
        cold, warm = zero_impact_c(self.months)
        scores = point_scores(self.validation.observed, self.validation["mean"])
        return {
            "season": season,
            "shape": shape,
            "zero_cold_c": cold if season in ("winter", "both") else np.nan,
            "zero_warm_c": warm if season in ("summer", "both") else np.nan,
            "peak_month": int(self.months.impact.idxmax()),
            "peak_pct": self.months.impact_pct.max(),
            "mean_use": self.mean_use,
            "months": len(self.features),
            "model": self.comparison.best,
            **{f"validation_{name}": scores[name] for name in ("mse", "mape", "r2")},
        }

    def least_squares(self) -> pd.DataFrame:
        """Return the linear model's terms, for the ``year`` and for the ``cold`` season."""
        fits = {
            season: coefficient_table(self.features[rows], self.regressor.use[rows])
            for season, rows in self._seasons().items()
        }
        return stack_tables(fits, "season")

    def correlations(self) -> pd.DataFrame:
        """Return Pearson's correlations among use and the features, for both seasons."""
        table = pd.concat([self.regressor.use, self.features], axis=1)
        matrices = {season: table[rows].corr() for season, rows in self._seasons().items()}
        return pd.concat(matrices, names=["season", "variable"])

    def curves(self, feature: str, points: int = 50) -> pd.DataFrame:
        """Return each month's ICE curve, as impacts. Their mean is the partial dependence."""
        grid = self._grid(feature, points)
        curves = individual_curves(self.regressor.estimator, self.features, feature, grid)
        return curves - self.mean_use

    def dependence(self, feature: str, points: int = 50) -> pd.Series:
        """Return the partial dependence on one feature, as an impact."""
        return self._impact({feature: self._grid(feature, points)})

    def surface(self, points: int = 100) -> pd.DataFrame:
        """Return the joint impact of temperature (rows) and precipitation (columns)."""
        if "precip_mm" not in self.features:
            raise InputError(f"{self.zone!r} has no precipitation, so it has no joint surface.")
        grids = {
            name: np.linspace(values.min(), values.max(), points)
            for name, values in self.features[self.regressor.climate].items()
        }
        return self._impact(grids).unstack()

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return this zone's rows of ``climate_impact.csv`` and of the ``impact_*.csv`` files."""
        tables = [
            self.months,
            pd.DataFrame([self.summary]),
            self.comparison.table.reset_index(),
            self.validation.reset_index(),
            self.least_squares(),
            _correlations(self),
            _dependence(self),
            _surface(self),
        ]
        return {
            name: with_unit(
                stack_tables({self.zone: table}, "zone"),
                None if "correlation" in table else self.unit,
            )
            for name, table in zip(FILES, tables, strict=True)
            if len(table)
        }

    def _summary(self) -> Summary:
        summary = self.summary
        shown = self.months[["tmean_c", "precip_mm", "impact_pct", "lower_pct", "upper_pct"]]
        title = f"Climate impact in {self.zone}: {summary['shape']}, by {summary['model']}"
        return [title, shown.round(1)]

    def _grid(self, feature: str, points: int) -> np.ndarray:
        if feature not in self.features:
            raise InputError(f"{feature!r} is not among {', '.join(self.features.columns)}.")
        return grid_of(self.features[feature], points)

    def _impact(self, grids: dict[str, np.ndarray]) -> pd.Series:
        means = partial_dependence(self.regressor.estimator, self.features, grids)
        return (means - self.mean_use).rename("impact")

    def _seasons(self) -> dict[str, np.ndarray]:
        month = self.features.index.month
        return {"year": np.ones(len(month), bool), "cold": month.isin(self.cold_months)}


def monthly_impacts(regressor: ClimateRegressor) -> pd.DataFrame:
    """Return `ZoneImpact.months`."""
    usual = monthly_normals(regressor.features[regressor.climate])
    means, mean_use = regressor.mean_use_in(usual), regressor.use.mean()
    # A resample of high years raises every month alike, which says nothing about the climate.
    centred = means - means.mean(axis=1, keepdims=True)
    half_width = regressor.half_width(centred[1:])
    if regressor.draws:
        # Trees and neighbours flatten the extremes, and the refits show by about how much.
        half_width += np.abs(centred[1:].mean(axis=0) - centred[0])
    impact = means[0] - mean_use
    columns = {"impact": impact, "lower": impact - half_width, "upper": impact + half_width}
    weather = {
        "tmean_c": usual["mean", "tmean_c"],
        "tmean_sd_c": usual["std", "tmean_c"],
        "precip_mm": usual.get(("mean", "precip_mm"), np.nan),
        "precip_sd_mm": usual.get(("std", "precip_mm"), np.nan),
    }
    in_percent = {f"{name}_pct": 100 * values / mean_use for name, values in columns.items()}
    return pd.DataFrame(weather | columns | in_percent)


def coldest_months(months: pd.DataFrame) -> list[int]:
    """Return the cold season, which need not be November to February."""
    return sorted(months.tmean_c.nsmallest(SEASON_MONTHS).index)


def shape_of(months: pd.DataFrame) -> tuple[str, str]:
    """Return the season in which climate raises use, and the shape of the year.

    The season is ``winter``, ``summer``, ``both`` or ``neither``. Winter alone gives a sharp ``V``
    or a broad ``U``, both give a ``W``, and summer alone gives an inverted V or U.

    Parameters
    ----------
    months
        ``tmean_c, impact_pct, upper_pct`` of the twelve calendar months.
    """
    by_warmth = months.sort_values("tmean_c")
    impact = by_warmth.impact_pct.to_numpy()
    half_width = np.nan_to_num(by_warmth.upper_pct.to_numpy() - impact)
    winter, summer = (
        bool((impact[part] > np.maximum(half_width[part], SMALLEST_IMPACT_PCT)).any())
        for part in (slice(SEASON_MONTHS), slice(-SEASON_MONTHS, None))
    )
    if not (np.abs(impact) > np.maximum(SIMULTANEOUS * half_width, SMALLEST_IMPACT_PCT)).any():
        return "neither", "flat"
    if winter and summer:
        return "both", "W"
    if not winter and not summer:
        return "neither", "irregular"
    depth = impact - impact.min() if winter else impact.max() - impact
    letter = "U" if (depth <= BROAD_SHARE * np.ptp(impact)).sum() >= BROAD_MONTHS else "V"
    return ("winter", letter) if winter else ("summer", f"inverted {letter}")


def zero_impact_c(months: pd.DataFrame) -> tuple[float, float]:
    """Return the temperatures below which, and above which, climate raises use; NaN if none.

    The year crosses each twice, in spring and in autumn. Their mean cancels the lag of the bills.

    >>> year = pd.DataFrame({"tmean_c": [0, 10, 20, 10], "impact": [3, -1, -2, -1]})
    >>> zero_impact_c(year)
    (7.5, nan)
    """
    warmth, impact = months.tmean_c.to_numpy(float), months.impact.to_numpy(float)
    step_c, step = np.roll(warmth, -1) - warmth, np.roll(impact, -1) - impact
    crosses = (impact > 0) != (impact + step > 0)
    at = warmth[crosses] - step_c[crosses] * impact[crosses] / step[crosses]
    falls_with_warmth = (step * step_c)[crosses] < 0
    cold, warm = (at[side] for side in (falls_with_warmth, ~falls_with_warmth))
    return float(cold.mean()) if len(cold) else np.nan, float(warm.mean()) if len(warm) else np.nan


def coefficient_table(features: pd.DataFrame, use: pd.Series) -> pd.DataFrame:
    """Return ``term, estimate, se, lower, upper, p_value, r2, n``, allowing for AR(1) errors.

    A column that the earlier ones determine, or that too few rows leave no room for, is NaN.
    """
    centres, scales = features.mean(), features.std().replace(0, 1)
    design = np.column_stack([np.ones(len(use)), (features - centres) / scales])
    kept: list[int] = []
    for column in range(design.shape[1]):
        rank = np.linalg.matrix_rank(design[:, [*kept, column]], tol=1e-7)
        kept += [column] * bool(len(kept) < rank < len(use))
    values = use.to_numpy()
    fit = least_squares(design[:, kept], values)
    # Populations beside degrees are solved for in standard units, and carried back.
    back = np.diag([1.0, *1 / scales])
    back[0, 1:] = -centres / scales
    back = back[np.ix_(kept, kept)]
    estimate, dof = back @ fit.coefficients, fit.dof
    covariance = _ar1_covariance(fit.design, fit.residuals, use.index.asi8)
    se = np.sqrt(np.diag(back @ covariance @ back.T))
    half_width = t_95(dof) * se
    columns = {
        "estimate": estimate,
        "se": se,
        "lower": estimate - half_width,
        "upper": estimate + half_width,
        "p_value": 2 * stats.t.sf(np.abs(estimate) / np.where(se > 0, se, np.nan), dof),
    }
    table = pd.DataFrame(columns, kept).reindex(range(design.shape[1]))
    table.insert(0, "term", ["intercept", *features.columns])
    r2 = 1 - fit.residuals.var() / values.var() if np.ptp(values) else np.nan
    return table.assign(r2=r2, n=len(use))


def _ar1_covariance(design: np.ndarray, residuals: np.ndarray, months: np.ndarray) -> np.ndarray:
    """Return the least-squares coefficients' covariance, averaged over the AR(1) correlation."""
    influence, dof = np.linalg.pinv(design), len(design) - design.shape[1]
    lags, logs, covariances = np.abs(months[:, None] - months), [], []
    for correlation in AUTOCORRELATIONS:
        root = np.linalg.cholesky(correlation**lags)
        white = solve_triangular(root, np.c_[design, residuals], lower=True)
        pivots = np.abs(np.linalg.qr(white).R.diagonal()).clip(1e-150)
        # The restricted likelihood; the last pivot is the root of the sum of squares.
        logs.append(-np.log([*root.diagonal(), *pivots[:-1]]).sum() - dof * np.log(pivots[-1]))
        covariances.append(pivots[-1] ** 2 / dof * (influence @ root) @ (influence @ root).T)
    return np.tensordot(special.softmax(logs), covariances, 1)


def _correlations(zone: ZoneImpact) -> pd.DataFrame:
    pairs = zone.correlations().rename_axis(columns="with").stack()
    return pairs.rename("correlation").reset_index()


def _dependence(zone: ZoneImpact) -> pd.DataFrame:
    curves = {feature: zone.dependence(feature) for feature in zone.features}
    return pd.concat(curves, names=["feature", "value"]).reset_index()


def _surface(zone: ZoneImpact) -> pd.DataFrame:
    if "precip_mm" not in zone.features:
        return pd.DataFrame()
    return zone.surface(SURFACE_POINTS_IN_FILES).stack().rename("impact").reset_index()
