"""Random search for a model's parameters."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.model_selection import ParameterGrid, ParameterSampler

from ecmicro.core.errors import InputError
from ecmicro.core.result import draw
from ecmicro.learn.fitting import Progress, TrainingTable, run_fits
from ecmicro.learn.regressors import REGRESSORS, Model, Space, make_regressor, regressor_name
from ecmicro.learn.scores import loss_named
from ecmicro.learn.splitters import Split, as_splits

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FEWEST_SURVIVORS = 5
SURVIVING_SHARE = 1 / 3


@dataclass(frozen=True, repr=False)
class Tuning:
    """The outcome of a search.

    Attributes
    ----------
    estimator
        The model with the best parameters, fitted to all rows.
    trials
        Each candidate's parameters, the ``folds`` that it ran and its mean ``score`` on them, the
        best first. The winner's score is flattered by the search: held_out_loss it on other rows.
    """

    estimator: Any
    parameters: dict[str, Any]
    trials: pd.DataFrame
    score: str

    def plot(self, ax: Axes | Sequence[Axes] | None = None) -> Figure:
        """Draw the candidates' scores against each parameter; ``ax`` has one axes for each."""
        return draw(self, "plot", ax=ax)

    def __repr__(self) -> str:
        best = self.trials.score.iloc[0]
        return f"Best of {len(self.trials)}, with {self.score} {best:.4g}: {self.parameters}"


def tune(
    model: Model,
    features: ArrayLike,
    target: ArrayLike,
    splits: Split | Sequence[Split],
    *,
    draws: int = 50,
    space: Space | None = None,
    score: str = "mse",
    race: bool = True,
    seed: int = 0,
    progress: Progress | None = None,
) -> Tuning:
    """Tune a model by random search with successive halving, and refit the best candidate.

    Parameters
    ----------
    model
        A name in `REGRESSORS`, or a scikit-learn estimator.
    features, target
        A table of rows by columns, and a value without gaps for each row, in the same order.
    splits
        From `ecmicro.learn.splitters`, or any pairs of training and held-out positions.
    draws
        How many random candidates are tried beside the model's defaults.
    space
        For each parameter, a list of values or a SciPy distribution; by default the named model's.
        Lists with at most ``draws`` combinations are searched in full.
    score
        One of ``r2, mse, rmse, mae, median_ae, mape``.
    race
        After each fold, go on with only the best third of the candidates, and at least five. Folds
        of under five rows drop none.
    seed
        The same seed gives the same result.
    progress
        Called with the number of fits done and the number in all.

    Returns
    -------
    Tuning
        The refitted estimator, its parameters and every candidate's score.

    References
    ----------
    Bergstra and Bengio (2012), Random search for hyper-parameter optimization, Journal of Machine
    Learning Research 13.

    Jamieson and Talwalkar (2016), Non-stochastic best arm identification and hyperparameter
    optimization, AISTATS.

    Examples
    --------
    >>> from ecmicro.learn.splitters import random_folds
    >>> x = np.linspace(-2, 2, 60)[:, None]
    >>> space = {"n_neighbors": [2, 40]}
    >>> tune("knn", x, x[:, 0] ** 2, random_folds(60), space=space).parameters
    {'n_neighbors': 2}
    """
    training, loss = TrainingTable(features, target), loss_named(score)
    splits = as_splits(splits)
    if draws < 1:
        raise InputError(f"Tuning needs at least one draw, not {draws}.")
    if space is None and not isinstance(model, str):
        raise InputError("Only the named regressors have a search space. Give one as `space`.")
    space = REGRESSORS[regressor_name(model)].space if space is None else space
    candidates = _candidates(space, draws, seed)
    losses = np.full((len(candidates), len(splits)), np.nan)
    candidate_counts = [len(candidates)]
    for _ in splits[1:]:
        fewer = max(round(candidate_counts[-1] * SURVIVING_SHARE), FEWEST_SURVIVORS)
        # A fold of a row or two says too little to drop a candidate on.
        halving = race and min(len(split.test) for split in splits) >= FEWEST_SURVIVORS
        candidate_counts.append(
            min(fewer, candidate_counts[-1]) if halving else candidate_counts[-1]
        )

    def held_out_loss(job: tuple[int, Split]) -> float:
        mean = training.predict_held_out(model, job[1], seed, **candidates[job[0]])
        return loss(training.target[job[1].test], mean)

    def report(done: int, _: int) -> None:
        if progress:
            progress(int(np.isfinite(losses).sum()) + done, sum(candidate_counts))

    running = np.arange(len(candidates))
    for fold, split in enumerate(splits):
        running = running[: candidate_counts[fold]]
        losses[running, fold] = run_fits(held_out_loss, [(int(k), split) for k in running], report)
        if np.isnan(losses[running, fold]).any():
            raise InputError(f"{score} is not defined on these folds. Tune by mse instead.")
        running = running[np.argsort(losses[running, : fold + 1].mean(axis=1), kind="stable")]
    folds, means = np.isfinite(losses).sum(axis=1), np.nanmean(losses, axis=1)
    table = pd.DataFrame(candidates).assign(folds=folds, score=-means if score == "r2" else means)
    best = candidates[running[0]]
    estimator = make_regressor(model, seed, **best)
    run_fits(lambda each: each.fit(training.features, training.target), [estimator])
    return Tuning(estimator, best, table.iloc[np.lexsort([means, -folds])], score)


def _candidates(space: Space, draws: int, seed: int) -> list[dict[str, Any]]:
    if not any(hasattr(values, "rvs") for values in space.values()):
        draws = min(draws, len(ParameterGrid(dict(space))))
    drawn = [
        {name: v.item() if isinstance(v, np.generic) else v for name, v in candidate.items()}
        for candidate in ParameterSampler(dict(space), draws, random_state=seed)
    ]
    return [{}, *filter(None, drawn)]
