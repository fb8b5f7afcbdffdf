"""Which regressor describes a zone's use, judged on months that it did not see."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ecmicro.demand.history import History
from ecmicro.errors import InputError
from ecmicro.learn.comparison import Comparison, compare_models
from ecmicro.learn.fitting import Trials, run_fits
from ecmicro.learn.regressors import Model, labelled
from ecmicro.learn.splitters import group_folds, hold_out, year_blocks

CLIMATE = ("tmean_c", "precip_mm")
CANDIDATES = (
    "least_squares", "knn", "svr", "cart",
    "adaboost", "random_forest", "extra_trees", "gradient_boosting",
)  # fmt: skip
FOLDS = 10
VALIDATION_SHARE = 0.2
# Folds of whole years hardly change from one repeat to the next; only the seeds do.
DAYS_IN_MEAN_MONTH = 365.25 / 12
REPEATS = {"years": 3, "paper": 100}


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
        listed = [models] if isinstance(models, str) else models
        return cls(name, labelled(listed or CANDIDATES), repeats or REPEATS[name], seed)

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
        trials, best = Trials(features, use), self.models[comparison.best]
        [mean] = run_fits(lambda split: trials.predict_held_out(best, split, self.seed), [reserved])
        return comparison, use.iloc[reserved.test].to_frame("observed").assign(mean=mean)
