"""Scaling that is learnt inside the fit, so that it never sees held-out rows."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted, validate_data

from ecmicro.core.statistics import column_sd


class Standardised(RegressorMixin, BaseEstimator):
    """Fit an estimator to standardised columns and target, so that units do not matter.

    Parameters
    ----------
    estimator
        Any scikit-learn regressor. It is cloned for each fit.
    positive
        Divide the target by its mean instead, for estimators that need it to stay positive.

    Examples
    --------
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> rows = [[0, 50_000], [1, 51_000], [1, 90_000]]
    >>> Standardised(KNeighborsRegressor(1)).fit(rows, [10, 20, 30]).predict([[0, 52_000]]).round()
    array([10.])
    """

    def __init__(self, estimator: Any, positive: bool = False) -> None:
        self.estimator = estimator
        self.positive = positive

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the scales, then fit the estimator."""
        rows, target = validate_data(self, X, y, y_numeric=True, dtype=np.float64)
        self.centres_ = rows.mean(axis=0)
        self.scales_ = column_sd(rows)
        self.target_centre_ = 0.0 if self.positive else float(target.mean())
        self.target_scale_ = abs(float(target.mean() if self.positive else target.std())) or 1.0
        self.estimator_ = clone(self.estimator).fit(
            (rows - self.centres_) / self.scales_,
            (target - self.target_centre_) / self.target_scale_,
        )
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the prediction for each row, in the target's own unit."""
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, dtype=np.float64)
        scaled = self.estimator_.predict((rows - self.centres_) / self.scales_)
        return scaled * self.target_scale_ + self.target_centre_
