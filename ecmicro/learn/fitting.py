"""Many fits of one table, shared among the cores."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from ecmicro.core.errors import InputError
from ecmicro.core.parallel import stream_anywhere
from ecmicro.learn.regressors import Model, make_regressor
from ecmicro.learn.splitters import Split

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")
# Called with the number of fits done and the number in all.
Progress = Callable[[int, int], None]


class TrainingTable:
    """A table of features and its target, to fit models to parts of."""

    def __init__(self, features: ArrayLike, target: ArrayLike) -> None:
        self.features = features if isinstance(features, pd.DataFrame) else np.asarray(features)
        self.target = np.asarray(target, float)
        if self.features.ndim != 2 or self.target.shape != (len(self.features),):
            raise InputError(
                "Models need a table of features and one target for each of its rows, but the "
                f"shapes are {self.features.shape} and {self.target.shape}."
            )
        if not np.isfinite(self.target).all():
            raise InputError("Some targets are missing. Drop those rows before fitting.")
        self._array = np.asarray(self.features)

    def predict_held_out(self, model: Model, split: Split, seed: int, **params: Any) -> np.ndarray:
        """Fit a fresh model to the split's training rows, and predict its test rows."""
        # A user's pipeline may pick columns by name; the table's models are quicker without names.
        table = self._array if isinstance(model, str) else self.features
        train, test = (table.take(rows, axis=0) for rows in split)
        estimator = make_regressor(model, seed, **params)
        try:
            return np.ravel(estimator.fit(train, self.target[split[0]]).predict(test))
        except ValueError as error:
            label = model if isinstance(model, str) else type(model).__name__
            reason = str(error).strip().partition("\n")[0]
            raise InputError(f"{label} cannot be fitted to these data: {reason}") from error


def run_fits(
    work: Callable[[Job], Outcome], jobs: Sequence[Job], progress: Progress | None = None
) -> list[Outcome]:
    """Return ``work(job)`` for every job, in order, using all cores or the cluster."""
    outcomes = []
    # A fit that stops short is scored like any other, by its held-out error.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for outcome in stream_anywhere(work, jobs, len(jobs)) if len(jobs) > 1 else map(work, jobs):
            outcomes.append(outcome)
            if progress:
                progress(len(outcomes), len(jobs))
    return outcomes
