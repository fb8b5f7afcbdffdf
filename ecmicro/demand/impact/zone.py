"""The climate impact of one zone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ecmicro.demand.impact.boxes import ClimateRegressor, usual_weather
from ecmicro.demand.impact.least_squares import least_squares
from ecmicro.demand.impact.seasons import SEASON_MONTHS, shape_of, zero_impact_c
from ecmicro.errors import InputError
from ecmicro.io.tidy import stack_tables
from ecmicro.learn.comparison import Comparison
from ecmicro.learn.explanation import grid_of, individual_curves, partial_dependence
from ecmicro.learn.scores import point_scores

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class ZoneImpact:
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
    months: pd.DataFrame
    regressor: ClimateRegressor
    comparison: Comparison
    validation: pd.DataFrame
    cold_months: Sequence[int]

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
            season: least_squares(self.features[rows], self.regressor.use[rows])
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

    def plot(self) -> Figure:
        """Draw the impact of each calendar month."""
        from ecmicro.plots.impact import plot_months

        return plot_months([self])

    def __repr__(self) -> str:
        summary = self.summary
        shown = self.months[["tmean_c", "precip_mm", "impact_pct", "lower_pct", "upper_pct"]]
        return (
            f"Climate impact in {self.zone}: {summary['shape']}, by {summary['model']}\n"
            + shown.round(1).to_string()
        )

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
    usual = usual_weather(regressor.features[regressor.climate])
    means, mean_use = regressor.box_means(usual), regressor.use.mean()
    # A resample of high years raises every month alike, which says nothing about the climate.
    reach = regressor.reach(means[1:] - means[1:].mean(axis=1, keepdims=True))
    impact = means[0] - mean_use
    columns = {"impact": impact, "lower": impact - reach, "upper": impact + reach}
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
