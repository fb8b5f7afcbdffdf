"""A regressor's mean prediction over each calendar month's usual weather."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ecmicro.demand.impact.choosing import CLIMATE
from ecmicro.learn.explanation import mean_prediction_at
from ecmicro.learn.fitting import run_fits
from ecmicro.learn.regressors import Model, make_regressor
from ecmicro.learn.splitters import group_bootstrap, year_blocks

# The centres of equal cells across a box, as shares of its side.
CELLS = (np.arange(6) + 0.5) / 6
# Refits only have to show a spread, for which this many values of the covariates are enough.
MOST_ROWS_IN_REFITS = 12


def usual_weather(weather: pd.DataFrame) -> pd.DataFrame:
    """Return the ``mean`` and ``std`` of each column, by calendar month."""
    by_month = weather.groupby(weather.index.month.rename("month_of_year"))
    return pd.concat({"mean": by_month.mean(), "std": by_month.std().fillna(0)}, axis=1)


@dataclass(frozen=True, repr=False, eq=False)
class ClimateRegressor:
    """A regressor fitted to all of a zone's months, and again to resamples of its years."""

    model: Model
    features: pd.DataFrame
    use: pd.Series
    draws: int
    seed: int

    @property
    def climate(self) -> list[str]:
        return [name for name in CLIMATE if name in self.features]

    @cached_property
    def estimator(self) -> Any:
        return run_fits(self._fitted, [np.arange(len(self.use))])[0]

    @cached_property
    def years(self) -> np.ndarray:
        return year_blocks(self.use.index)

    def box_means(self, usual: pd.DataFrame) -> np.ndarray:
        """Return mean use over boxes of weather, with the covariates as observed.

        A box is the mean ± one standard deviation, cut to the observed range. One that lies wholly
        outside it gives NaN.

        Parameters
        ----------
        usual
            Rows as from `usual_weather`.

        Returns
        -------
        A column for each box. The first row is the estimate, and the others are the refits'.
        """
        observed = self.features[self.climate]
        centre, spread = (usual[part][self.climate].to_numpy() for part in ("mean", "std"))
        low = np.maximum(centre - spread, observed.min().to_numpy())
        high = np.minimum(centre + spread, observed.max().to_numpy())
        inside = (low <= high + 1e-9).all(axis=1)
        means = np.full((1 + self.draws, len(usual)), np.nan)
        if not inside.any():
            return means
        shares = np.stack(np.meshgrid(*[CELLS] * len(self.climate)), -1).reshape(-1, low.shape[1])
        cells = low[inside, None] + (high - low)[inside, None] * shares
        points = pd.DataFrame(cells.reshape(-1, low.shape[1]), columns=self.climate)
        fewer = self.features.iloc[:: -(-len(self.use) // MOST_ROWS_IN_REFITS)]
        estimator = self.estimator

        def mean_of(rows: np.ndarray | None) -> np.ndarray:
            if rows is None:
                each = mean_prediction_at(estimator, self.features, points)
            else:
                each = mean_prediction_at(self._fitted(rows), fewer, points)
            return each.to_numpy().reshape(-1, len(shares)).mean(axis=1)

        resamples = [split.train for split in group_bootstrap(self.years, self.draws, self.seed)]
        means[:, inside] = run_fits(mean_of, [None, *resamples])
        return means

    def reach(self, refits: np.ndarray) -> np.ndarray:
        """Return half the width of a 95% interval from the refits' values; NaN without refits.

        Years are few, so their bootstrap is corrected as the variance of a mean of as many is.
        """
        if len(refits) < 2:
            return np.full(refits.shape[1:], np.nan)
        count = len(np.unique(self.years))
        return stats.t.ppf(0.975, count - 1) * np.sqrt(count / (count - 1)) * refits.std(0, ddof=1)

    def _fitted(self, rows: np.ndarray) -> Any:
        # A user's pipeline may pick columns by name; the table's models are quicker without names.
        table = self.features.to_numpy() if isinstance(self.model, str) else self.features
        estimator = make_regressor(self.model, self.seed)
        return estimator.fit(table.take(rows, axis=0), self.use.to_numpy()[rows])
