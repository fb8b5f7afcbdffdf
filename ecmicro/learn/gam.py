"""A generalised additive model with backward selection."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import BSpline
from scipy.special import fdtrc
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ecmicro.core.errors import InputError
from ecmicro.learn.bayesian_ridge import Moments, Prior, maximise_evidence, solve

MOST_LEVELS = 7
ROUNDS = 8


class Gam(RegressorMixin, BaseEstimator):
    """A sum of one penalised cubic spline for each column.

    Each spline finds its own smoothness by marginal likelihood. A column with at most seven values,
    such as the day of the week, gets an effect for each. Beyond the observed range only a spline's
    straight part goes on.

    Parameters
    ----------
    n_splines
        The size of each column's basis, if the rows allow three for each coefficient.
    smoothing
        Multiplies the penalties that marginal likelihood chose.
    significance
        The least significant column is dropped until every F test passes this level. At 1 none is.

    Attributes
    ----------
    selected_
        Whether each column was kept.
    p_values_, edf_
        Each column's last F test, and its effective degrees of freedom.

    References
    ----------
    Eilers and Marx (1996), Flexible smoothing with B-splines and penalties, Statistical Science 11.

    Examples
    --------
    >>> rows = np.random.default_rng(0).normal(size=(200, 2))
    >>> Gam().fit(rows, np.sin(rows[:, 0])).selected_
    array([ True, False])
    """

    def __init__(
        self, n_splines: int = 20, smoothing: float = 1.0, significance: float = 0.05
    ) -> None:
        self.n_splines = n_splines
        self.smoothing = smoothing
        self.significance = significance

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit every column's spline, and drop the columns that add nothing."""
        rows, target = validate_data(self, X, y, y_numeric=True, dtype=np.float64)
        if self.n_splines < 4 or not self.smoothing > 0 or not 0 < self.significance <= 1:
            raise InputError(
                "A GAM needs n_splines of at least 4, smoothing above 0, and significance above 0 "
                "and at most 1."
            )
        self.levels_ = [_levels(column) for column in rows.T]
        self.n_splines_ = min(self.n_splines, max(len(rows) // (3 * rows.shape[1]), 8))
        bases = self._bases(rows)
        self.centres_ = np.concatenate([basis.mean(axis=0) for basis in bases])
        self.intercept_, scale = float(np.mean(target)), float(np.std(target)) or 1.0
        moments = Moments.of(np.hstack(bases) - self.centres_, (target - self.intercept_) / scale)
        # Each column has two blocks: its straight line and its curvature.
        block = np.repeat(np.arange(len(bases)), [basis.shape[1] for basis in bases])
        self.coefficients_ = scale * self._select(moments, block)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the prediction for each row."""
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, dtype=np.float64)
        return self.intercept_ + (np.hstack(self._bases(rows)) - self.centres_) @ self.coefficients_

    def _select(self, moments: Moments, block: np.ndarray) -> np.ndarray:
        width = len(self.levels_)
        self.selected_ = np.array([len(levels) > 1 for levels in self.levels_])
        self.p_values_, self.edf_ = np.ones(width), np.zeros(width)
        coefficients, prior, rounds = np.zeros(len(block)), Prior.initial(2 * width), ROUNDS
        while self.selected_.any():
            kept = np.flatnonzero(self.selected_[block // 2])
            part, owner = moments.of_columns(kept), block[kept] // 2
            prior, rounds = maximise_evidence(part, block[kept], prior, rounds), 1
            fit = solve(part, block[kept], prior._replace(noise=prior.noise * self.smoothing))
            self.edf_[:] = np.bincount(owner, fit.edf, width)
            error = part.squared_error(fit.coefficients)
            residual_dof = max(part.rows - 1 - fit.edf.sum(), 1)
            for column in np.flatnonzero(self.selected_):
                # Conditioning on one spline being zero refits the others without a new solve.
                own = fit.root[:, owner == column]
                pull = np.linalg.solve(own.T @ own, fit.coefficients[owner == column])
                loss = part.squared_error(fit.coefficients - fit.root.T @ (own @ pull)) - error
                dof = max(self.edf_[column], 1)
                f_statistic = max(loss, 0) / dof / (error / residual_dof)
                self.p_values_[column] = fdtrc(dof, residual_dof, f_statistic)
            weakest = np.argmax(np.where(self.selected_, self.p_values_, -1))
            if self.p_values_[weakest] <= self.significance:
                coefficients[kept] = fit.coefficients
                break
            self.selected_[weakest], self.edf_[weakest] = False, 0
        return coefficients

    def _bases(self, rows: np.ndarray) -> list[np.ndarray]:
        """Return each column's straight line and then its curvature."""
        inner = self.n_splines_ - 3
        knots = np.arange(-3, inner + 4) / inner
        # In this basis a plain ridge penalty is one on the spline's second differences.
        rough = np.linalg.pinv(np.diff(np.eye(self.n_splines_), 2, axis=0))
        curves = BSpline(knots, rough / np.sqrt(inner), 3)
        bases = []
        for column, levels in zip(rows.T, self.levels_, strict=True):
            position = (column - levels[0]) / (np.ptp(levels) or 1)
            if len(levels) > MOST_LEVELS:
                curved = curves(position.clip(0, 1))
            else:
                curved = np.column_stack(
                    [np.interp(column, levels, e) for e in np.eye(len(levels))]
                )
            bases += [4 * position[:, None], curved]
        return bases


def _levels(column: np.ndarray) -> np.ndarray:
    """Return the distinct values, or just enough of them to give the range of a smooth column."""
    distinct = np.unique(column)
    return np.append(distinct[:-1][:MOST_LEVELS], distinct[-1])
