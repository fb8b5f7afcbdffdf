"""Corrections to a station's regression: precipitation amounts, and the station's own trend."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from ecmicro.learn.regressors import make_regressor
from ecmicro.learn.splitters import year_blocks

# Less than this in a day or a month counts as dry.
DRY_MM = 0.1
STEPS = 12

FEWEST_YEARS = 6


class Amounts(NamedTuple):
    """The score at which it starts to rain, and the mean amount at some scores above that."""

    threshold: float
    scores: np.ndarray
    amounts: np.ndarray

    @classmethod
    def learn(cls, scores: np.ndarray, observed: np.ndarray) -> Amounts:
        """Calibrate on scores of times that the regression did not see."""
        dry = np.mean(observed < DRY_MM)
        threshold = float(np.quantile(scores, dry)) if dry else -np.inf
        order = np.argsort(scores)
        order = order[scores[order] > threshold]
        if not len(order):
            return cls(np.inf, np.zeros(1), np.zeros(1))
        groups = np.array_split(order, np.clip(len(order) // 15, 1, STEPS))
        centres = np.array([scores[group].mean() for group in groups])
        means = np.sort([observed[group].mean() for group in groups]).clip(DRY_MM)
        plain = cls(threshold, centres, means)
        # The rain that fell on days called dry goes to the days called wet.
        return plain._replace(amounts=means * observed.sum() / plain.apply(scores).sum())

    def apply(self, scores: np.ndarray) -> np.ndarray:
        """Return the amount at each score, in a straight line above the wettest known."""
        amounts, middle = np.interp(scores, self.scores, self.amounts), len(self.scores) // 2 - 1
        rise = (self.amounts[-1] - self.amounts[middle]) / (
            self.scores[-1] - self.scores[middle] or 1
        )
        amounts += rise * (scores - self.scores[-1]).clip(0)
        return np.where(scores <= self.threshold, 0.0, amounts)


class Drift(NamedTuple):
    """A straight line over the observed times, which stays level before and after them."""

    first: int = 0
    last: int = 0
    slope: float = 0.0

    @classmethod
    def learn(cls, rows: pd.DataFrame, target: pd.Series) -> Drift:
        """Fit the trend in the yearly mean residuals, and shrink it by its standard error."""
        time, years = rows.index.asi8.astype(float), year_blocks(rows.index)
        if len(np.unique(years)) < FEWEST_YEARS:
            return cls()
        table, slope = rows.to_numpy(), 0.0
        # The predictors first take up part of any trend, and give it back once it is removed.
        for _ in range(2):
            ridge = make_regressor("ridge_plus_kernel", centres=0).fit(table, target - slope * time)
            left = pd.DataFrame({"time": time, "error": target.to_numpy() - ridge.predict(table)})
            means = left.groupby(years).mean()
            line = stats.linregress(means.time, means.error)
            slope = line.slope
        shrinkage = max(1 - (line.stderr / slope) ** 2, 0) if slope else 0
        return cls(int(time[0]), int(time[-1]), float(slope * np.nan_to_num(shrinkage)))

    def at(self, times: pd.PeriodIndex) -> np.ndarray:
        """Return the departure at these times, in the target's standard deviations."""
        return self.slope * (times.asi8.clip(self.first, self.last) - (self.first + self.last) / 2)
