"""How a model's fit and its held-out score part as one parameter varies."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ecmicro.learn.fitting import Trials, run_fits
from ecmicro.learn.regressors import Model
from ecmicro.learn.scores import SCORES, loss_named
from ecmicro.learn.splitters import Split


def validation_curve(
    model: Model,
    features: ArrayLike,
    target: ArrayLike,
    splits: Sequence[Split],
    parameter: str,
    values: Sequence[Any],
    *,
    fixed: Mapping[str, Any] | None = None,
    score: str = "r2",
    seed: int = 0,
) -> pd.DataFrame:
    """Return the mean ``training`` and ``validation`` score at each value, and their ``_sd``.

    Curves that part show overfitting, and two low curves underfitting.

    Parameters
    ----------
    fixed
        The model's other parameters, such as those that tuning chose.
    """
    loss_named(score)
    trials = Trials(features, target)

    def judge(job: tuple[Any, Split]) -> list[float]:
        value, (train, test) = job
        both = Split(train, np.concatenate([train, test]))
        mean = trials.predict_held_out(model, both, seed, **{**(fixed or {}), parameter: value})
        parts = zip((train, test), np.split(mean, [len(train)]), strict=True)
        return [SCORES[score](trials.target[rows], part) for rows, part in parts]

    jobs = [(value, split) for value in values for split in splits]
    scores = np.reshape(run_fits(judge, jobs), (len(values), len(splits), 2))
    return pd.DataFrame(
        np.hstack([scores.mean(axis=1), scores.std(axis=1)]),
        pd.Index(values, name=parameter),
        ["training", "validation", "training_sd", "validation_sd"],
    )
