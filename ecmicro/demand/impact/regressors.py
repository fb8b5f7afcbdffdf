"""Selecting a zone's regressor, and its partial dependence on each month's normal weather."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError
from ecmicro.core.statistics import t_95
from ecmicro.demand.history import History
from ecmicro.learn.comparison import Comparison, compare_models
from ecmicro.learn.explanation import mean_prediction_at
from ecmicro.learn.fitting import TrainingTable, run_fits
from ecmicro.learn.regressors import Model, make_regressor, models_by_label
from ecmicro.learn.splitters import group_bootstrap, group_folds, hold_out, year_blocks

CLIMATE = ("tmean_c", "precip_mm")
CANDIDATES = (
    "least_squares", "knn", "svr", "cart",
    "adaboost", "random_forest", "extra_trees", "gradient_boosting",
)  # fmt: skip
FOLDS = 10
VALIDATION_SHARE = 0.2
DAYS_IN_MEAN_MONTH = 365.25 / 12
# Folds of whole years hardly change from one repeat to the next; only the seeds do.
REPEATS = {"years": 3, "paper": 100}

# The centres of equal cells across a window of weather, as shares of its side.
CELLS = (np.arange(6) + 0.5) / 6
# Refits only have to show a spread, for which this many values of the covariates are enough.
MOST_ROWS_IN_REFITS = 12


@dataclass(frozen=True)
class Protocol:
    """How regressors are compared.

    Attributes
    ----------
    name
        ``years`` holds out whole years, and gives every month the same length. ``paper`` holds
        out months at random, and takes use as it is.
    """

    name: str
    models: Mapping[str, Model]
    repeats: int
    seed: int

    @classmethod
    def of(
        cls,
        name: str = "years",
        models: Sequence[Model] | Mapping[str, Model] | None = None,
        repeats: int | None = None,
        seed: int = 0,
    ) -> Protocol:
        """Check the settings, and fill in the defaults."""
        if (name := name.strip().lower()) not in REPEATS:
            raise InputError(f"{name!r} is not a protocol. Use {' or '.join(REPEATS)}.")
        if seed < 0 or (repeats is not None and repeats < 1):
            raise InputError("The repeats must be at least 1, and the seed at least 0.")
        return cls(name, models_by_label(models or CANDIDATES), repeats or REPEATS[name], seed)

    def table_of(self, history: History, zone: str) -> tuple[pd.DataFrame, pd.Series]:
        """Return a zone's features and its use, by month."""
        rows = history.of(zone)
        varying = [name for name in (*CLIMATE, *history.covariates) if rows[name].nunique() > 1]
        if "tmean_c" not in varying:
            raise InputError(f"The temperature of {zone!r} never changes. Check its weather.")
        features = rows[varying]
        if set(varying) <= set(CLIMATE):
            # Without this, growth over the years would be noise, or be credited to the climate.
            features = features.assign(year=rows.index.year.astype(float))
        if self.name == "paper":
            return features, rows.use
        return features, rows.use * DAYS_IN_MEAN_MONTH / rows.index.days_in_month.to_numpy()

    def choose(self, features: pd.DataFrame, use: pd.Series) -> tuple[Comparison, pd.DataFrame]:
        """Compare the models on four fifths of the data, and try the best on the rest.

        Returns
        -------
        The comparison, and the ``observed`` and predicted ``mean`` use of the reserved months.
        """
        groups = year_blocks(use.index) if self.name == "years" else np.arange(len(use))
        reserved = hold_out(groups, VALIDATION_SHARE, self.seed)
        kept = groups[reserved.train]
        folds = min(FOLDS, len(np.unique(kept)))
        comparison = compare_models(
            self.models,
            features.iloc[reserved.train],
            use.iloc[reserved.train],
            *(group_folds(kept, folds, self.seed + repeat) for repeat in range(self.repeats)),
            seed=self.seed,
        )
        training, best = TrainingTable(features, use), self.models[comparison.best]
        [mean] = run_fits(
            lambda split: training.predict_held_out(best, split, self.seed), [reserved]
        )
        return comparison, use.iloc[reserved.test].to_frame("observed").assign(mean=mean)


def monthly_normals(weather: pd.DataFrame) -> pd.DataFrame:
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

    def mean_use_in(self, usual: pd.DataFrame) -> np.ndarray:
        """Return mean use over windows of weather, with the covariates as observed.

        A window is the mean ± one standard deviation, cut to the observed range. One that lies
        wholly outside it gives NaN.

        Parameters
        ----------
        usual
            Rows as from `monthly_normals`.

        Returns
        -------
        A column for each window. The first row is the estimate, and the others are the refits'.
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

    def half_width(self, refits: np.ndarray) -> np.ndarray:
        """Return half the width of a 95% interval from the refits' values; NaN without refits.

        Years are few, so their bootstrap is corrected as the variance of a mean of as many is.
        """
        if len(refits) < 2:
            return np.full(refits.shape[1:], np.nan)
        count = len(np.unique(self.years))
        return t_95(count - 1) * np.sqrt(count / (count - 1)) * refits.std(0, ddof=1)

    def _fitted(self, rows: np.ndarray) -> Any:
        # A user's pipeline may pick columns by name; the table's models are quicker without names.
        table = self.features.to_numpy() if isinstance(self.model, str) else self.features
        estimator = make_regressor(self.model, self.seed)
        return estimator.fit(table.take(rows, axis=0), self.use.to_numpy()[rows])
