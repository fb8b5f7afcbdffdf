"""How a model's fit and its held-out score part as one parameter varies."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ecmicro.learn.fitting import TrainingTable, run_fits
from ecmicro.learn.regressors import Model
from ecmicro.learn.scores import SCORES, loss_named
from ecmicro.learn.splitters import Split, as_splits


def validation_curve(
    model: Model,
    features: ArrayLike,
    target: ArrayLike,
    splits: Split | Sequence[Split],
    parameter: str,
    values: Sequence[Any],
    *,
    fixed: Mapping[str, Any] | None = None,
    score: str = "r2",
    seed: int = 0,
) -> pd.DataFrame:
    """Score a model on training and on held-out rows as one parameter varies.

    Curves that part show overfitting, and two low curves underfitting.

    Parameters
    ----------
    model
        A name in `REGRESSORS`, or a scikit-learn estimator.
    features, target
        A table of rows by columns, and a value without gaps for each row, in the same order.
    splits
        From `ecmicro.learn.splitters`, or any pairs of training and held-out positions.
    parameter, values
        The parameter's name, and the values to try.
    fixed
        The model's parameters, such as those that tuning chose. ``values`` replace that of
        ``parameter``.
    score
        One of ``r2, mse, rmse, mae, median_ae, mape``.
    seed
        The same seed gives the same result.

    Returns
    -------
    pandas.DataFrame
        By value: the mean ``training`` and ``validation`` score over the splits, and ``training_sd,
        validation_sd``.

    References
    ----------
    Hastie, Tibshirani and Friedman (2009), The Elements of Statistical Learning, 2nd edition,
    chapter 7.

    Examples
    --------
    >>> from ecmicro.learn.splitters import random_folds
    >>> x = np.linspace(-2, 2, 60)[:, None]
    >>> curve = validation_curve("knn", x, x[:, 0] ** 2, random_folds(60), "n_neighbors", [2, 40])
    >>> (curve.validation > 0.9).tolist()
    [True, False]
    """
    loss_named(score)
    training, splits = TrainingTable(features, target), as_splits(splits)

    def both_scores(job: tuple[Any, Split]) -> list[float]:
        value, (train, test) = job
        both = Split(train, np.concatenate([train, test]))
        mean = training.predict_held_out(model, both, seed, **{**(fixed or {}), parameter: value})
        parts = zip((train, test), np.split(mean, [len(train)]), strict=True)
        return [SCORES[score](training.target[rows], part) for rows, part in parts]

    jobs = [(value, split) for value in values for split in splits]
    scores = np.reshape(run_fits(both_scores, jobs), (len(values), len(splits), 2))
    return pd.DataFrame(
        np.hstack([scores.mean(axis=1), scores.std(axis=1)]),
        pd.Index(values, name=parameter),
        ["training", "validation", "training_sd", "validation_sd"],
    )
