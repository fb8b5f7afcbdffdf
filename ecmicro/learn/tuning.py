"""Random search for a model's parameters."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.model_selection import ParameterGrid, ParameterSampler

from ecmicro.errors import InputError
from ecmicro.learn.fitting import Progress, Trials, run_fits
from ecmicro.learn.regressors import REGRESSORS, Model, Space, make_regressor, regressor_name
from ecmicro.learn.scores import loss_named
from ecmicro.learn.splitters import Split

if TYPE_CHECKING:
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
        best first. The winner's score is flattered by the search: judge it on other rows.
    """

    estimator: Any
    parameters: dict[str, Any]
    trials: pd.DataFrame
    score: str

    def plot(self) -> Figure:
        """Draw the candidates' scores against each parameter."""
        from ecmicro.plots.learning import plot_tuning

        return plot_tuning(self)

    def __repr__(self) -> str:
        best = self.trials.score.iloc[0]
        return f"Best of {len(self.trials)}, with {self.score} {best:.4g}: {self.parameters}"


def tune(
    model: Model,
    features: ArrayLike,
    target: ArrayLike,
    splits: Sequence[Split],
    *,
    draws: int = 50,
    space: Space | None = None,
    score: str = "mse",
    race: bool = True,
    seed: int = 0,
    progress: Progress | None = None,
) -> Tuning:
    """Try the model's defaults and ``draws`` random candidates, and refit the best.

    Parameters
    ----------
    space
        For each parameter, a list of values or a SciPy distribution; by default the table's.
        Lists with at most ``draws`` combinations are searched in full.
    race
        After each fold, go on with only the best third of the candidates, and at least five.
    """
    trials, loss = Trials(features, target), loss_named(score)
    splits = [Split(*split) for split in splits if len(split[1])]
    if not splits or draws < 1:
        raise InputError("Tuning needs at least one draw, and splits that hold rows out.")
    if space is None and not isinstance(model, str):
        raise InputError("Only the named regressors have a search space. Give one as `space`.")
    space = REGRESSORS[regressor_name(model)].space if space is None else space
    candidates = _candidates(space, draws, seed)
    losses = np.full((len(candidates), len(splits)), np.nan)
    entrants = [len(candidates)]
    for _ in splits[1:]:
        fewer = max(round(entrants[-1] * SURVIVING_SHARE), FEWEST_SURVIVORS)
        # A fold of a row or two says too little to drop a candidate on.
        hurry = race and min(len(split.test) for split in splits) >= FEWEST_SURVIVORS
        entrants.append(min(fewer, entrants[-1]) if hurry else entrants[-1])

    def judge(job: tuple[int, Split]) -> float:
        mean = trials.predict_held_out(model, job[1], seed, **candidates[job[0]])
        return loss(trials.target[job[1].test], mean)

    def report(done: int, _: int) -> None:
        if progress:
            progress(int(np.isfinite(losses).sum()) + done, sum(entrants))

    running = np.arange(len(candidates))
    for fold, split in enumerate(splits):
        running = running[: entrants[fold]]
        losses[running, fold] = run_fits(judge, [(int(k), split) for k in running], report)
        if np.isnan(losses[running, fold]).any():
            raise InputError(f"{score} is not defined on these folds. Tune by mse instead.")
        running = running[np.argsort(losses[running, : fold + 1].mean(axis=1), kind="stable")]
    folds, means = np.isfinite(losses).sum(axis=1), np.nanmean(losses, axis=1)
    table = pd.DataFrame(candidates).assign(folds=folds, score=-means if score == "r2" else means)
    best = candidates[running[0]]
    estimator = make_regressor(model, seed, **best)
    run_fits(lambda each: each.fit(trials.features, trials.target), [estimator])
    return Tuning(estimator, best, table.iloc[np.lexsort([means, -folds])], score)


def _candidates(space: Space, draws: int, seed: int) -> list[dict[str, Any]]:
    if not any(hasattr(values, "rvs") for values in space.values()):
        draws = min(draws, len(ParameterGrid(dict(space))))
    drawn = [
        {name: v.item() if isinstance(v, np.generic) else v for name, v in candidate.items()}
        for candidate in ParameterSampler(dict(space), draws, random_state=seed)
    ]
    return [{}, *filter(None, drawn)]
