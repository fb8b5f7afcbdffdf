"""Comparing models on the same held-out rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ecmicro.core.errors import InputError
from ecmicro.core.result import draw
from ecmicro.learn.fitting import Progress, TrainingTable, run_fits
from ecmicro.learn.regressors import Model, make_regressor, models_by_label
from ecmicro.learn.scores import SCORES, loss_named, point_scores
from ecmicro.learn.splitters import Split, as_splits

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Comparison:
    """How each model did on rows that it did not see.

    Attributes
    ----------
    runs
        ``model, repeat, rank`` and every score, over all the rows that the repeat held out.
    predictions
        Each model's mean held-out prediction, on the features' index; NaN if never held out.
    score
        The score that ranks the models.
    """

    runs: pd.DataFrame
    predictions: pd.DataFrame
    score: str

    @property
    def table(self) -> pd.DataFrame:
        """Each model's mean scores and mean rank over the repeats, the best first."""
        means = self.runs.groupby("model", sort=False)[[*SCORES, "rank"]].mean()
        return means.sort_values(self.score, ascending=self.score != "r2", kind="stable")

    @property
    def best(self) -> str:
        """The label of the model with the best mean score."""
        return self.table.index[0]

    def plot(self, ax: Axes | None = None) -> Figure:
        """Draw each model's error and rank, on ``ax`` if it is given."""
        return draw(self, "plot", ax=ax)

    def __repr__(self) -> str:
        return self.table.to_string(float_format="{:.4g}".format)


def compare_models(
    models: Model | Sequence[Model] | Mapping[str, Model],
    features: ArrayLike,
    target: ArrayLike,
    *repeats: Split | Sequence[Split],
    score: str = "mse",
    seed: int = 0,
    progress: Progress | None = None,
) -> Comparison:
    """Cross-validate several models on the same splits.

    Parameters
    ----------
    models
        Names in `REGRESSORS` or scikit-learn estimators, or just one; a mapping gives them labels.
    features, target
        A table of rows by columns, and a value without gaps for each row, in the same order.
    repeats
        One list of splits, or one split, for each repeat. A repeat is scored over all its held-out
        rows together.
    score
        What ranks the models: one of ``r2, mse, rmse, mae, median_ae, mape``.
    seed
        Repeat ``r`` seeds its models with ``seed + r``.
    progress
        Called with the number of fits done and the number in all.

    Returns
    -------
    Comparison
        Each model's scores, rank and held-out predictions.

    References
    ----------
    Hastie, Tibshirani and Friedman (2009), The Elements of Statistical Learning, 2nd edition,
    chapter 7.

    Examples
    --------
    >>> from ecmicro.learn.splitters import random_folds
    >>> x = np.linspace(-2, 2, 60)[:, None]
    >>> compare_models(["ridge", "knn"], x, x[:, 0] ** 2, random_folds(60)).best
    'knn'
    """
    by_label, training, loss = (
        models_by_label(models),
        TrainingTable(features, target),
        loss_named(score),
    )
    if not by_label or not repeats:
        raise InputError("A comparison needs at least one model, and splits that hold rows out.")
    splits_by_repeat = [as_splits(splits) for splits in repeats]
    is_random = {label: _is_random(make_regressor(model)) for label, model in by_label.items()}

    def job(label: str, repeat: int, split: Split) -> tuple[str, int, bytes, bytes]:
        """Identify a fit, so that one which recurs in another repeat is made once."""
        return label, seed + repeat * is_random[label], split.train.tobytes(), split.test.tobytes()

    fits = {
        job(label, repeat, split): split
        for repeat, splits in enumerate(splits_by_repeat)
        for split in splits
        for label in by_label
    }
    outcomes = run_fits(
        lambda fit: training.predict_held_out(by_label[fit[0]], fits[fit], fit[1]),
        [*fits],
        progress,
    )
    predicted = dict(zip(fits, outcomes, strict=True))
    size, runs = len(training.target), []
    totals, times = {label: np.zeros(size) for label in by_label}, np.zeros(size)
    for repeat, splits in enumerate(splits_by_repeat):
        rows = np.concatenate([split.test for split in splits])
        times += np.bincount(rows, minlength=size)
        for label in by_label:
            mean = np.concatenate([predicted[job(label, repeat, split)] for split in splits])
            totals[label] += np.bincount(rows, mean, size)
            scores = point_scores(training.target[rows], mean)
            to_rank = loss(training.target[rows], mean)
            runs.append({"model": label, "repeat": repeat, **scores, "rank": to_rank})
    table = pd.DataFrame(runs)
    table["rank"] = table.groupby("repeat")["rank"].rank()
    index = features.index if isinstance(features, pd.DataFrame) else None
    return Comparison(
        table, pd.DataFrame(totals, index).div(np.where(times, times, np.nan), axis=0), score
    )


def _is_random(estimator: Any) -> bool:
    return any(name.endswith("random_state") for name in estimator.get_params())
