"""Tree ensembles with scikit-learn's parameter names and defaults, compiled for small tables."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ecmicro.errors import InputError
from ecmicro.learn import tree_growing
from ecmicro.learn.tree_growing import Rules, Sample, room_for_trees
from ecmicro.learn.trees import Trees, median_of_trees, sum_of_trees

ARRAY: dict[str, Any] = {"dtype": np.float64, "order": "C", "force_writeable": True}
COUNTS = ("n_estimators", "max_depth", "min_samples_split", "min_samples_leaf")


@dataclass(kw_only=True, repr=False, eq=False)
class TreeModel(RegressorMixin, BaseEstimator):
    """What the tree models share.

    Attributes
    ----------
    trees_
        The fitted trees, as plain arrays.
    baseline_
        The mean target, which the trees' predictions are added to.
    """

    max_depth: int | None = None
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    max_features: int | float | str | None = None
    random_state: int | None = None
    random_cuts: ClassVar[bool] = False

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Grow the trees."""
        rows, target = validate_data(self, X, y, y_numeric=True, **ARRAY)
        rules = self._rules(rows.shape[1])
        rng = np.random.default_rng(self.random_state)
        self.baseline_ = float(np.mean(target))
        trees = room_for_trees(getattr(self, "n_estimators", 1), len(rows), rules)
        used = self._grow(trees, Sample.of(rows), target.astype(float) - self.baseline_, rules, rng)
        self.trees_ = Trees(trees.roots, *(nodes[:used].copy() for nodes in trees[1:]))
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the prediction for each row."""
        check_is_fitted(self)
        return self._combine(validate_data(self, X, reset=False, **ARRAY)) + self.baseline_

    def _rules(self, width: int) -> Rules:
        for name, value in vars(self).items():
            if name in COUNTS and not (isinstance(value, Integral) and int(value) > 0):
                if (name, value) != ("max_depth", None):
                    raise InputError(f"{name} must be a whole number above 0, not {value!r}.")
            elif name in ("subsample", "max_samples") and not 0 < value <= 1:
                raise InputError(f"{name} must be a share above 0 and at most 1, not {value!r}.")
            elif name == "learning_rate" and not value > 0:
                raise InputError(f"learning_rate must be above 0, not {value!r}.")
        named: dict[Any, float] = {None: width, "sqrt": width**0.5, "log2": np.log2(width) or 1}
        tried = named.get(self.max_features, self.max_features)
        if isinstance(tried, str) or not tried or tried < 0:
            raise InputError("max_features must be a count, a share, 'sqrt' or 'log2'.")
        return Rules(
            int(self.max_depth or 2**31),
            int(self.min_samples_split),
            int(self.min_samples_leaf),
            max(int(tried * width if isinstance(self.max_features, float) else tried), 1),
            self.random_cuts,
        )

    def _grow(
        self, trees: Trees, sample: Sample, target: np.ndarray, rules: Rules, rng: Generator
    ) -> int:
        return tree_growing.grow_forest(trees, sample, target, rules, 0, rng)

    def _combine(self, rows: np.ndarray) -> np.ndarray:
        return sum_of_trees(self.trees_, rows)


@dataclass(kw_only=True, repr=False, eq=False)
class Cart(TreeModel):
    """One regression tree."""


@dataclass(kw_only=True, repr=False, eq=False)
class ExtraTrees(TreeModel):
    """The average of trees that choose among randomly drawn thresholds."""

    n_estimators: int = 100
    random_cuts: ClassVar[bool] = True


@dataclass(kw_only=True, repr=False, eq=False)
class RandomForest(TreeModel):
    """The average of trees grown on bootstrap samples of ``max_samples`` of the rows."""

    n_estimators: int = 100
    max_samples: float = 1.0

    def _grow(
        self, trees: Trees, sample: Sample, target: np.ndarray, rules: Rules, rng: Generator
    ) -> int:
        draws = max(round(self.max_samples * len(target)), 1)
        return tree_growing.grow_forest(trees, sample, target, rules, draws, rng)


@dataclass(kw_only=True, repr=False, eq=False)
class GradientBoosting(TreeModel):
    """Least-squares gradient boosting."""

    max_depth: int | None = 3
    n_estimators: int = 100
    learning_rate: float = 0.1
    subsample: float = 1.0

    def _grow(
        self, trees: Trees, sample: Sample, target: np.ndarray, rules: Rules, rng: Generator
    ) -> int:
        rate, draws = float(self.learning_rate), max(int(self.subsample * len(target)), 1)
        return tree_growing.grow_boosted(trees, sample, target, rules, rate, draws, rng)


@dataclass(kw_only=True, repr=False, eq=False)
class AdaBoost(TreeModel):
    """AdaBoost.R2 with linear loss. It predicts the median of its trees, weighted by ``votes_``."""

    max_depth: int | None = 3
    n_estimators: int = 50
    learning_rate: float = 1.0

    def _grow(
        self, trees: Trees, sample: Sample, target: np.ndarray, rules: Rules, rng: Generator
    ) -> int:
        rate = float(self.learning_rate)
        used, self.votes_ = tree_growing.grow_adaptive(trees, sample, target, rules, rate, rng)
        return used

    def _combine(self, rows: np.ndarray) -> np.ndarray:
        kept = self.trees_._replace(roots=self.trees_.roots[: len(self.votes_)])
        return median_of_trees(kept, self.votes_, rows)
