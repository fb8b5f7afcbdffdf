"""Forecasts made from earlier months, beside simpler ones, against what then happened."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from ecmicro.core.errors import count_of
from ecmicro.core.findings import Finding
from ecmicro.core.result import Result, Summary
from ecmicro.core.statistics import least_squares
from ecmicro.demand.history import TooShort
from ecmicro.demand.monthly.model import (
    FEWEST_MONTHS,
    FEWEST_ZONE_MONTHS,
    DemandModel,
    fit_demand,
    with_normal_gaps,
)
from ecmicro.io.tidy import long_table
from ecmicro.learn.splitters import rolling_origin
from ecmicro.weather.aggregation import weighted_mean
from ecmicro.weather.model import Weather

METHODS = {
    "model": "This model, weather known",
    "normal_weather": "This model, normal weather",
    "without_zones": "One model without zones",
    "degree_days": "Degree-day regression",
    "last_year": "Last year's value",
}
# 65 °F, the customary base of degree days.
CUSTOMARY_BALANCE_C = 18.3


@dataclass(frozen=True, repr=False, eq=False)
class Backtest(Result):
    """Forecasts of months that the models had not seen.

    Attributes
    ----------
    rows
        ``zone, month, months_ahead, weight, actual``, the forecast of each of the `METHODS`, and
        the model's ``lower`` and ``upper``. Every method has a forecast in every row.
    """

    rows: pd.DataFrame
    findings: tuple[Finding, ...] = ()

    @property
    def methods(self) -> list[str]:
        return [method for method in METHODS if method in self.rows]

    @staticmethod
    def title(method: str) -> str:
        """Return what a report calls a method."""
        return METHODS[method]

    @property
    def coverage(self) -> float:
        """The share of the months that lay within the model's 95% interval."""
        return float(self.rows.actual.between(self.rows.lower, self.rows.upper).mean())

    def errors(self, by: str | None = None) -> pd.Series | pd.DataFrame:
        """Return each method's weighted mean absolute error in percent, overall or by a column."""
        rows = self.rows
        percent = 100 * (rows[self.methods].div(rows.actual, axis=0) - 1).abs()
        weighted = percent.mul(rows.weight, axis=0)
        if by is None:
            return weighted.sum() / rows.weight.sum()
        totals = rows.weight.groupby(rows[by], sort=False).sum()
        return weighted.groupby(rows[by], sort=False).sum().div(totals, axis=0)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return `rows` as ``backtest.csv``."""
        return {"backtest.csv": self.rows}

    def _summary(self) -> Summary:
        months = count_of(self.rows.month.nunique(), "month")
        errors = pd.DataFrame({"error (%)": self.errors()}).rename(METHODS).round(2)
        return [f"Backtest of {months}; intervals cover {self.coverage:.0%}", errors]


def backtest(model: DemandModel, weights: pd.DataFrame | None = None, folds: int = 5) -> Backtest:
    """Forecast each of the last ``folds`` years afresh, from the months before it.

    Parameters
    ----------
    weights
        Households, as zones by months. Zones count equally without them.
    """
    hec = model.hec
    weights = hec * 0 + 1 if weights is None else weights.reindex_like(hec)
    spare = max(0, hec.notna().any().sum() - FEWEST_MONTHS)
    horizon = min(12, spare)
    splits = (
        rolling_origin(hec.columns.asi8, horizon, min(folds, spare // horizon)) if spare else []
    )
    parts = [_fold(model, weights, len(train), horizon) for train, _ in splits]
    rows = pd.concat(parts).dropna(ignore_index=True) if parts else pd.DataFrame()
    if rows.empty:
        raise TooShort(f"A backtest needs more than {FEWEST_MONTHS} months of use and weather.")
    return Backtest(rows)


def _fold(model: DemandModel, weights: pd.DataFrame, origin: int, horizon: int) -> pd.DataFrame:
    past = model.hec.iloc[:, :origin]
    past = past[past.count(axis=1) >= FEWEST_ZONE_MONTHS]
    zones, ahead = past.index, model.hec.columns[origin : origin + horizon]
    if past.notna().any().sum() < FEWEST_MONTHS:
        return pd.DataFrame()
    weather, years = model.weather.at(zones), len(model.normal.months) // 12
    earlier = fit_demand(past, weather, normal_years=years)
    known = _predicted(earlier, ahead)
    columns = {
        "months_ahead": np.tile(np.arange(1, horizon + 1), len(zones)),
        "weight": weights.loc[zones, ahead],
        "actual": model.hec.loc[zones, ahead],
        "model": known.hec,
        "lower": known.lower,
        "upper": known.upper,
        "normal_weather": _predicted(earlier, ahead, "normal").hec,
        "degree_days": _by_degree_days(past, weather, ahead),
        "last_year": past[ahead - 12],
    }
    if len(model.hec) > 1:
        households = weights.loc[zones, past.columns].mean(axis=1).to_numpy()
        columns["without_zones"] = _without_zones(past, weather, households, ahead, years)
    return long_table(columns, zone=zones, month=ahead)


def _predicted(model: DemandModel, ahead: pd.PeriodIndex, weather: str = "actual") -> pd.DataFrame:
    rows = model.predict(ahead.asi8[-1] - model.hec.columns.asi8[-1], weather)
    return rows[rows.month >= ahead[0]]


def _by_degree_days(past: pd.DataFrame, weather: Weather, ahead: pd.PeriodIndex) -> np.ndarray:
    """Regress each zone's daily use on its heating and cooling degree days."""
    months, origin = past.columns.append(ahead), past.shape[1]
    weather, days = with_normal_gaps(weather.over(months)), months.days_in_month.to_numpy()
    terms = [
        weather.heating_degree_days(CUSTOMARY_BALANCE_C),
        weather.cooling_degree_days(CUSTOMARY_BALANCE_C),
    ]
    designs = np.stack([np.ones_like(terms[0]), *terms], axis=-1)
    forecasts = []
    for design, daily in zip(designs, past.to_numpy() / days[:origin], strict=True):
        seen = np.flatnonzero(np.isfinite(daily))
        forecasts.append(design[origin:] @ least_squares(design[seen], daily[seen]).coefficients)
    return np.array(forecasts) * days[origin:]


def _without_zones(
    past: pd.DataFrame, weather: Weather, households: np.ndarray, ahead: pd.PeriodIndex, years: int
) -> np.ndarray:
    """Fit the same model to the whole territory, and scale it to each zone's latest level."""
    shares = sparse.csr_array(households[None])
    frames = (weather.tmean_c, weather.precip_mm, weather.daily_c)
    tmean_c, precip_mm, daily_c = (f if f is None else weighted_mean(shares, f) for f in frames)
    whole = weighted_mean(shares, past)
    model = fit_demand(whole, Weather.from_frames(tmean_c, precip_mm, daily_c), normal_years=years)
    ratios = (past / whole.iloc[0]).apply(lambda ratio: ratio.dropna().tail(12).mean(), axis=1)
    return np.outer(ratios, _predicted(model, ahead).hec)
