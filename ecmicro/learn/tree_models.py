"""Tree ensembles with scikit-learn's parameter names and defaults, compiled for small tables."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ecmicro.core.errors import InputError
from ecmicro.learn.trees import (
    SortedSample,
    TreeParameters,
    Trees,
    allocate_trees,
    grow_adaboost,
    grow_boosted,
    grow_forest,
    median_of_trees,
    sum_of_trees,
)

ARRAY: dict[str, Any] = {"dtype": np.float64, "order": "C", "force_writeable": True}
COUNTS = ("n_estimators", "max_depth", "min_samples_split", "min_samples_leaf")


@dataclass(kw_only=True, repr=False, eq=False)
class TreeModel(RegressorMixin, BaseEstimator):
    """What the tree models share.

    Parameters
    ----------
    max_depth
        The most splits from root to leaf; None for no limit.
    min_samples_split, min_samples_leaf
        The fewest distinct rows in a node that is split, and in a leaf.
    max_features
        The columns tried at each split: a count, a share, ``sqrt`` or ``log2``; all by default.
    random_state
        The seed.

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
    random_thresholds: ClassVar[bool] = False

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Grow the trees."""
        rows, target = validate_data(self, X, y, y_numeric=True, **ARRAY)
        parameters = self._tree_parameters(rows.shape[1])
        rng = np.random.default_rng(self.random_state)
        self.baseline_ = float(np.mean(target))
        trees = allocate_trees(getattr(self, "n_estimators", 1), len(rows), parameters)
        used = self._grow(
            trees, SortedSample.of(rows), target.astype(float) - self.baseline_, parameters, rng
        )
        self.trees_ = Trees(trees.roots, *(nodes[:used].copy() for nodes in trees[1:]))
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the prediction for each row."""
        check_is_fitted(self)
        return self._combine(validate_data(self, X, reset=False, **ARRAY)) + self.baseline_

    def _tree_parameters(self, width: int) -> TreeParameters:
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
        return TreeParameters(
            int(self.max_depth or 2**31),
            int(self.min_samples_split),
            int(self.min_samples_leaf),
            max(int(tried * width if isinstance(self.max_features, float) else tried), 1),
            self.random_thresholds,
        )

    def _grow(
        self,
        trees: Trees,
        sample: SortedSample,
        target: np.ndarray,
        parameters: TreeParameters,
        rng: Generator,
    ) -> int:
        return grow_forest(trees, sample, target, parameters, 0, rng)

    def _combine(self, rows: np.ndarray) -> np.ndarray:
        return sum_of_trees(self.trees_, rows)


@dataclass(kw_only=True, repr=False, eq=False)
class Cart(TreeModel):
    """One regression tree (CART).

    Parameters
    ----------
    max_depth, min_samples_split, min_samples_leaf, max_features, random_state
        As for `TreeModel`.

    References
    ----------
    Breiman, Friedman, Olshen and Stone (1984), Classification and Regression Trees.

    Examples
    --------
    >>> x = np.arange(20.0)[:, None]
    >>> Cart(random_state=0).fit(x, np.repeat([1, 5], 10)).predict([[2], [17]]).round(1)
    array([1., 5.])
    """


@dataclass(kw_only=True, repr=False, eq=False)
class ExtraTrees(TreeModel):
    """The average of trees that choose among randomly drawn thresholds.

    Parameters
    ----------
    n_estimators
        How many trees.
    max_depth, min_samples_split, min_samples_leaf, max_features, random_state
        As for `TreeModel`.

    References
    ----------
    Geurts, Ernst and Wehenkel (2006), Extremely randomized trees, Machine Learning 63.

    Examples
    --------
    >>> x = np.arange(20.0)[:, None]
    >>> ExtraTrees(random_state=0).fit(x, np.repeat([1, 5], 10)).predict([[2], [17]]).round(1)
    array([1., 5.])
    """

    n_estimators: int = 100
    random_thresholds: ClassVar[bool] = True


@dataclass(kw_only=True, repr=False, eq=False)
class RandomForest(TreeModel):
    """The average of trees grown on bootstrap samples.

    Parameters
    ----------
    n_estimators
        How many trees.
    max_samples
        The size of each sample, as a share of the rows.
    max_depth, min_samples_split, min_samples_leaf, max_features, random_state
        As for `TreeModel`.

    References
    ----------
    Breiman (2001), Random forests, Machine Learning 45.

    Examples
    --------
    >>> x = np.arange(20.0)[:, None]
    >>> RandomForest(random_state=0).fit(x, np.repeat([1, 5], 10)).predict([[2], [17]]).round(1)
    array([1., 5.])
    """

    n_estimators: int = 100
    max_samples: float = 1.0

    def _grow(
        self,
        trees: Trees,
        sample: SortedSample,
        target: np.ndarray,
        parameters: TreeParameters,
        rng: Generator,
    ) -> int:
        draws = max(round(self.max_samples * len(target)), 1)
        return grow_forest(trees, sample, target, parameters, draws, rng)


@dataclass(kw_only=True, repr=False, eq=False)
class GradientBoosting(TreeModel):
    """Least-squares gradient boosting.

    Parameters
    ----------
    n_estimators
        How many trees.
    learning_rate
        The shrinkage of each tree, above 0.
    subsample
        The share of the rows that each tree sees, drawn without replacement.
    max_depth, min_samples_split, min_samples_leaf, max_features, random_state
        As for `TreeModel`.

    References
    ----------
    Friedman (2001), Greedy function approximation: a gradient boosting machine, Annals of
    Statistics 29.

    Examples
    --------
    >>> x = np.arange(20.0)[:, None]
    >>> GradientBoosting(random_state=0).fit(x, np.repeat([1, 5], 10)).predict([[2], [17]]).round(1)
    array([1., 5.])
    """

    max_depth: int | None = 3
    n_estimators: int = 100
    learning_rate: float = 0.1
    subsample: float = 1.0

    def _grow(
        self,
        trees: Trees,
        sample: SortedSample,
        target: np.ndarray,
        parameters: TreeParameters,
        rng: Generator,
    ) -> int:
        rate, draws = float(self.learning_rate), max(int(self.subsample * len(target)), 1)
        return grow_boosted(trees, sample, target, parameters, rate, draws, rng)


@dataclass(kw_only=True, repr=False, eq=False)
class AdaBoost(TreeModel):
    """AdaBoost.R2 with linear loss. It predicts the weighted median of its trees.

    Parameters
    ----------
    n_estimators
        The most trees. Boosting stops at one that fits exactly or does no better than chance.
    learning_rate
        The shrinkage of each reweighting, above 0.
    max_depth, min_samples_split, min_samples_leaf, max_features, random_state
        As for `TreeModel`.

    References
    ----------
    Drucker (1997), Improving regressors using boosting techniques, International Conference on
    Machine Learning.

    Examples
    --------
    >>> x = np.arange(20.0)[:, None]
    >>> AdaBoost(random_state=0).fit(x, np.repeat([1, 5], 10)).predict([[2], [17]]).round(1)
    array([1., 5.])
    """

    max_depth: int | None = 3
    n_estimators: int = 50
    learning_rate: float = 1.0

    def _grow(
        self,
        trees: Trees,
        sample: SortedSample,
        target: np.ndarray,
        parameters: TreeParameters,
        rng: Generator,
    ) -> int:
        rate = float(self.learning_rate)
        used, self.estimator_weights_ = grow_adaboost(trees, sample, target, parameters, rate, rng)
        return used

    def _combine(self, rows: np.ndarray) -> np.ndarray:
        kept = self.trees_._replace(roots=self.trees_.roots[: len(self.estimator_weights_)])
        return median_of_trees(kept, self.estimator_weights_, rows)
