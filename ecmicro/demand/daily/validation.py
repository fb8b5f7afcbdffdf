"""The default model and the paper's four, scored on the same days that none of them saw."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.base import clone

from ecmicro.demand.daily.data import Record
from ecmicro.demand.daily.drivers import filled
from ecmicro.demand.daily.model import FEWEST_DAYS, DailyModel
from ecmicro.learn.explanation import permutation_importance
from ecmicro.learn.local_effects import accumulated_effects
from ecmicro.learn.scores import coverage, point_scores
from ecmicro.learn.splitters import Split, hold_out, week_blocks, week_folds
from ecmicro.learn.tuning import Tuning, tune
from ecmicro.learn.validation_curves import validation_curve

DEFAULT = "default"
# Each of the paper's models, with the parameter that sets its complexity and values to try.
PAPER_MODELS = {
    "random_forest": ("max_depth", [2, 4, 8, 16]),
    "gradient_boosting": ("n_estimators", [15, 50, 150, 450]),
    "mars": ("max_terms", [5, 11, 21, 41]),
    "gam": ("n_splines", [4, 8, 20, 45]),
}
TESTS = {"weeks": "Hidden weeks", "later": "The last year"}
TEST_SHARE, FOLDS = 0.25, 5
# The share of the days, at each end of the predicted range, that count as extreme.
EXTREME_SHARE = 0.1


@dataclass(frozen=True, repr=False, eq=False)
class Holdout:
    """One split of a zone's days.

    Attributes
    ----------
    features, demand
        Of all usable days, as the paper's models see them.
    bands
        The default model's prediction of the held-out days.
    tunings
        The paper's models, searched and fitted on the other days.
    """

    features: pd.DataFrame
    demand: pd.Series
    split: Split
    bands: pd.DataFrame
    tunings: Mapping[str, Tuning]
    seed: int

    @property
    def observed(self) -> pd.Series:
        return self.demand.iloc[self.split.test]

    @property
    def predictions(self) -> pd.DataFrame:
        """The held-out days by models."""
        held_out = self.features.iloc[self.split.test]
        means = {name: each.estimator.predict(held_out) for name, each in self.tunings.items()}
        return pd.DataFrame({DEFAULT: self.bands["mean"], **means}).rename_axis(columns="model")

    def scores(self) -> pd.DataFrame:
        """Return each model's scores, and how often the default model's intervals hold."""
        table = pd.DataFrame(
            {name: point_scores(self.observed, mean) for name, mean in self.predictions.items()}
        ).T.rename_axis("model")
        rank = self.bands["mean"].rank(pct=True)
        extreme = self.bands[rank > 1 - EXTREME_SHARE]
        for name, days in {"coverage": self.bands, "peak_coverage": extreme}.items():
            table.loc[DEFAULT, name] = coverage(self.observed[days.index], days.lower, days.upper)
        return table.assign(days=len(self.bands))

    def importance(self) -> pd.DataFrame:
        """Return the R² that each of the paper's models loses when a feature is shuffled."""
        held_out = self.features.iloc[self.split.test]
        losses = {
            name: permutation_importance(each.estimator, held_out, self.observed, seed=self.seed)
            for name, each in self.tunings.items()
        }
        table = pd.DataFrame({name: loss.importance for name, loss in losses.items()})
        return table.loc[table.mean(axis=1).sort_values(ascending=False, kind="stable").index]

    @property
    def best_of_paper(self) -> str:
        """The one of the paper's models that errs least."""
        return self.scores().rmse.drop(DEFAULT).idxmin()

    def effects(self, feature: str, model: str | None = None) -> pd.DataFrame:
        """Return a feature's accumulated local effect, by default in the best paper model."""
        estimator = self.tunings[model or self.best_of_paper].estimator
        return accumulated_effects(estimator, self.features, feature)

    def validation_curve(self, model: str) -> pd.DataFrame:
        """Return R² on fitted and on held-out weeks as one of the paper's models grows."""
        features, demand = (each.iloc[self.split.train] for each in (self.features, self.demand))
        folds = week_folds(demand.index, FOLDS, self.seed)
        fixed = self.tunings[model].parameters
        return validation_curve(
            model, features, demand, folds, *PAPER_MODELS[model], fixed=fixed, seed=self.seed
        )


def paper_features(record: Record) -> pd.DataFrame:
    """Return the usable days' own features, with the day of the week and of the year."""
    days = record.features.loc[record.usable.index]
    return days.assign(day_of_week=days.index.day_of_week, day_of_year=days.index.day_of_year)


def splits_of(dates: pd.DatetimeIndex, seed: int) -> dict[str, Split]:
    """Return a quarter of the weeks, and the last year, as far as enough days are left to fit."""
    splits = {"weeks": hold_out(week_blocks(dates), TEST_SHARE, seed)}
    # A model that has not seen every season cannot be asked for the next year.
    start = max(dates[-1] - pd.Timedelta(days=363), dates[0] + pd.Timedelta(days=365))
    splits["later"] = Split(np.flatnonzero(dates < start), np.flatnonzero(dates >= start))
    return {
        name: split
        for name, split in splits.items()
        if len(split.train) >= FEWEST_DAYS and len(split.test) >= (28 if name == "later" else 7)
    }


def validate(record: Record, split: Split, model: DailyModel, draws: int) -> Holdout:
    """Fit every model to the split's training days. With no ``draws``, only the default one."""
    demand, features = record.usable, paper_features(record)
    seen = demand.iloc[split.train]
    fitted = clone(model).fit(record.features, seen.reindex(record.features.index))
    bands = fitted.predict_interval(record.features).loc[demand.index[split.test]]
    known = record.features.loc[seen.index].dropna(axis=1, how="all")
    features = features.drop(columns=record.features.columns.difference(known.columns))
    features[known.columns] = filled(record.features[known.columns], known.asfreq("D"))
    features = features.astype(float)
    tunings = tune_paper_models(features.iloc[split.train], seen, draws, model.seed)
    return Holdout(features, demand, split, bands, tunings, model.seed)


def tune_paper_models(
    features: pd.DataFrame, demand: pd.Series, draws: int, seed: int = 0
) -> dict[str, Tuning]:
    """Search each of the paper's models, with cross-validation on whole weeks."""
    folds = week_folds(demand.index, FOLDS, seed)
    return {
        name: tune(name, features, demand, folds, draws=draws, seed=seed)
        for name in (PAPER_MODELS if draws else ())
    }
