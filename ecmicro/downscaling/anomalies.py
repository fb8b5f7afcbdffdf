"""Standardising by calendar month, and telling a run's slow change from its weather."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError
from ecmicro.weather.calendar import monthly_climatology

# The standard deviation, in years, of the window that defines a run's slow change.
SLOW_YEARS = 8
# A model's variability is never this far from the observed, so such a ratio is one of units.
OTHER_UNITS = 3.0
# With fewer values in a calendar month, its spread is partly that of all months.
SPREAD_PRIOR = 20


class Climatology(NamedTuple):
    """The mean and standard deviation of each place, as twelve calendar months by places."""

    mean: np.ndarray
    sd: np.ndarray

    @classmethod
    def of(cls, values: pd.DataFrame) -> Climatology:
        mean = monthly_climatology(values.T, values.index.month).T
        counts = values.groupby(values.index.month).count().reindex(range(1, 13)).to_numpy()
        squares = np.square(values - mean[values.index.month - 1])
        totals = squares.groupby(values.index.month).sum().reindex(range(1, 13)).to_numpy()
        sd = np.sqrt((totals + SPREAD_PRIOR * squares.mean().to_numpy()) / (counts + SPREAD_PRIOR))
        return cls(mean, np.where(sd > 0, sd, 1.0))

    def standardised(self, values: pd.DataFrame) -> pd.DataFrame:
        """Return departures in standard deviations; NaN in calendar months never seen."""
        month = values.index.month - 1
        return (values - self.mean[month]) / self.sd[month]

    def restored(self, anomalies: pd.DataFrame) -> pd.DataFrame:
        """Undo `standardised`."""
        month = anomalies.index.month - 1
        return anomalies * self.sd[month] + self.mean[month]


def weather_and_change(
    run: pd.DataFrame, reference: pd.DataFrame, observed: Climatology
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Split a run into its weather and its slow change, both in observed standard deviations.

    Both are measured from the same model's ``reference`` years, never from the run's own mean,
    which would erase the warming. Weather is scaled by the model's own spread. The change is not,
    so that a model which is too variable does not lose part of its warming.
    """
    own, month = Climatology.of(reference), run.index.month - 1
    departures = run - own.mean[month]
    yearly = departures.groupby([run.index.month, run.index.year]).mean()
    slow = []
    for _, means in yearly.groupby(level=0):
        years = means.index.get_level_values(1).to_numpy()
        weights = np.exp(-0.5 * ((years[:, None] - years) / SLOW_YEARS) ** 2)
        known = np.maximum(weights @ means.notna().to_numpy(), 1e-12)
        slow.append(weights @ means.fillna(0).to_numpy() / known)
    rows = yearly.index.get_indexer(pd.MultiIndex.from_arrays([run.index.month, run.index.year]))
    change = pd.DataFrame(np.vstack(slow)[rows], run.index, run.columns)
    seen = np.isfinite(own.mean + observed.mean)
    if not seen.any():
        raise InputError("The climate model and the predictors have no calendar month in common.")
    same_unit = abs(np.log(np.median((own.sd / observed.sd)[seen]))) < np.log(OTHER_UNITS)
    return (departures - change) / own.sd[month], change / (observed if same_unit else own).sd[
        month
    ]


def without_trend(rows: np.ndarray, times: pd.PeriodIndex) -> np.ndarray:
    """Return the columns less their straight lines in time."""
    time = times.asi8 - times.asi8.mean()
    return rows - np.multiply.outer(time, time @ rows / (time @ time))
