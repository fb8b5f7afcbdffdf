"""A straight response to many columns, plus a smooth one for what that leaves."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.validation import check_is_fitted, validate_data

from ecmicro.learn.bayesian_ridge import Moments, Prior, maximise_evidence, solve

ROUNDS = 6


class RidgePlusKernel(RegressorMixin, BaseEstimator):
    """Ridge regression beside radial basis functions, each penalised by marginal likelihood.

    Far from the fitted rows the smooth part fades and the straight one goes on. Columns and target
    should be standardised.

    Parameters
    ----------
    centres
        The most rows that carry a basis function; 0 for ridge regression alone.
    gamma
        The kernel's inverse squared width, for the mean squared difference over the columns.

    References
    ----------
    MacKay (1992), Bayesian interpolation, Neural Computation 4.

    Williams and Seeger (2001), Using the Nyström method to speed up kernel machines, Advances in
    Neural Information Processing Systems 13.

    Examples
    --------
    >>> x = np.linspace(-2, 2, 60)[:, None]
    >>> RidgePlusKernel().fit(x, x[:, 0] ** 2).predict([[1.0]]).round(1)
    array([1.])
    """

    def __init__(self, centres: int = 400, gamma: float = 0.5) -> None:
        self.centres = centres
        self.gamma = gamma

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Find both penalties, and the coefficients under them."""
        rows, target = validate_data(self, X, y, y_numeric=True, dtype=np.float64)
        width, count = rows.shape[1], min(self.centres, len(rows) // 2)
        self.centres_ = rows[np.linspace(0, len(rows) - 1, count).astype(int)]
        whitening = np.zeros((count, 0))
        if count:
            sizes, directions = np.linalg.eigh(self._kernel(self.centres_))
            kept = sizes > 1e-8 * sizes[-1]
            whitening = directions[:, kept] / np.sqrt(sizes[kept])
        design = np.hstack([rows / np.sqrt(width), self._kernel(rows) @ whitening])
        means, block = design.mean(axis=0), (np.arange(design.shape[1]) >= width).astype(int)
        moments = Moments.of(design - means, target - target.mean())
        prior = maximise_evidence(moments, block, Prior(np.array([1.0, 0.1]), 0.3), ROUNDS)
        weights = solve(moments, block, prior).coefficients
        self.coef_, self.dual_coef_ = weights[:width] / np.sqrt(width), whitening @ weights[width:]
        self.intercept_ = float(target.mean() - means @ weights)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the prediction for each row."""
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, dtype=np.float64)
        return self.intercept_ + rows @ self.coef_ + self._kernel(rows) @ self.dual_coef_

    def _kernel(self, rows: np.ndarray) -> np.ndarray:
        if not len(self.centres_):
            return np.zeros((len(rows), 0))
        return rbf_kernel(rows, self.centres_, gamma=self.gamma / rows.shape[1])
