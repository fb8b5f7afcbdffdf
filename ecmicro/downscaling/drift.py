"""A station's slow departure from the large scale, as towns grow and instruments change."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from ecmicro.learn.regressors import make_regressor
from ecmicro.learn.splitters import year_blocks

FEWEST_YEARS = 6


class Drift(NamedTuple):
    """A straight line over the observed times, which stays level before and after them."""

    first: int = 0
    last: int = 0
    slope: float = 0.0

    @classmethod
    def learn(cls, rows: pd.DataFrame, target: pd.Series) -> Drift:
        """Fit the trend that the predictors leave, and shrink it by its doubt between years."""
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
        trust = max(1 - (line.stderr / slope) ** 2, 0) if slope else 0
        return cls(int(time[0]), int(time[-1]), float(slope * np.nan_to_num(trust)))

    def at(self, times: pd.PeriodIndex) -> np.ndarray:
        """Return the departure at these times, in the target's standard deviations."""
        return self.slope * (times.asi8.clip(self.first, self.last) - (self.first + self.last) / 2)
