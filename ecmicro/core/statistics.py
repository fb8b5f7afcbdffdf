"""Statistics that several packages share: 95% intervals, least squares, scales and medians."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit

MAD_TO_SD = 1.4826
LOWER_QUANTILE, UPPER_QUANTILE = 0.025, 0.975
Z_95 = float(ndtri(UPPER_QUANTILE))
"""The half-width of a 95% interval of a normal variable, in standard deviations."""


def t_95(dof: ArrayLike) -> np.ndarray:
    """Return the half-width of a 95% interval, in standard errors, by Student's t.

    >>> t_95([10, 1e9]).round(2)
    array([2.23, 1.96])
    """
    return stdtrit(dof, UPPER_QUANTILE)


def normal_table(mean: ArrayLike, sd: ArrayLike, index: pd.Index | None = None) -> pd.DataFrame:
    """Return ``mean, sd, lower, upper`` of normal predictions, with their 95% intervals.

    >>> normal_table([10.0], [2.0]).round(1)
       mean   sd  lower  upper
    0  10.0  2.0    6.1   13.9
    """
    return _interval_table(mean, sd, np.multiply(Z_95, sd), index)


def student_table(
    mean: ArrayLike, scale: ArrayLike, dof: float, index: pd.Index | None = None
) -> pd.DataFrame:
    """Return ``mean, sd, lower, upper`` of predictions that follow Student's t.

    They do when the variance is estimated too. ``sd`` is above ``scale``, and is infinite with two
    degrees of freedom or fewer.
    """
    sd = np.multiply(student_sd(dof), scale)
    return _interval_table(mean, sd, np.multiply(t_95(dof), scale), index)


def student_sd(dof: float) -> float:
    """Return the standard deviation of Student's t."""
    return float(np.sqrt(dof / (dof - 2))) if dof > 2 else np.inf


def _interval_table(
    mean: ArrayLike, sd: ArrayLike, half_width: np.ndarray, index: pd.Index | None
) -> pd.DataFrame:
    lower, upper = np.subtract(mean, half_width), np.add(mean, half_width)
    return pd.DataFrame({"mean": mean, "sd": sd, "lower": lower, "upper": upper}, index, copy=False)


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """An ordinary least-squares fit. `covariance` and `predict` are for a single target.

    Attributes
    ----------
    coefficients
        One row for each column of the design; the shortest solution if columns are collinear.
    rank
        The number of independent columns.
    """

    design: np.ndarray
    coefficients: np.ndarray
    residuals: np.ndarray
    rank: int

    @property
    def dof(self) -> int:
        """The residual degrees of freedom."""
        return len(self.design) - self.rank

    @property
    def noise_variance(self) -> float:
        """The unbiased estimate of the errors' variance; NaN for a saturated fit."""
        return float(self.residuals @ self.residuals) / self.dof if self.dof else np.nan

    @property
    def covariance(self) -> np.ndarray:
        """The coefficients' classical covariance, for independent errors of one variance."""
        _, singular_values, directions = np.linalg.svd(self.design, full_matrices=False)
        root = directions[: self.rank] / singular_values[: self.rank, None]
        return self.noise_variance * root.T @ root

    def predict(self, design: np.ndarray, index: pd.Index | None = None) -> pd.DataFrame:
        """Return ``mean, sd, lower, upper`` of a new observation at each row of a design."""
        variance = self.noise_variance + np.sum(design @ self.covariance * design, axis=1)
        return student_table(design @ self.coefficients, np.sqrt(variance), self.dof, index)


def least_squares(
    design: np.ndarray, target: np.ndarray, rcond: float | None = None
) -> LeastSquares:
    """Regress a target, or each column of one, on a design that has its own intercept column.

    Singular values under ``rcond`` times the largest count as zero; by default only rounding does.

    >>> fit = least_squares(np.array([[1.0, 0], [1, 1], [1, 2]]), np.array([1.0, 4, 5]))
    >>> fit.coefficients.round(2), fit.dof
    (array([1.33, 2.  ]), 1)
    """
    coefficients, _, rank, _ = np.linalg.lstsq(design, target, rcond)
    return LeastSquares(design, coefficients, target - design @ coefficients, int(rank))


def column_sd(table: np.ndarray, if_constant: float = 1.0) -> np.ndarray:
    """Return each column's standard deviation, to divide by.

    Rounding can give a constant column a tiny one, so such a column gets ``if_constant``. Infinity
    there also keeps any later value of that column from having an effect.
    """
    return np.where(np.ptp(table, axis=0) > 0, table.std(axis=0), if_constant)


def holm(p_values: np.ndarray) -> np.ndarray:
    """Return Holm's step-down adjustment of p-values, valid under any dependence between tests.

    >>> holm(np.array([0.04, 0.01, 0.5]))
    array([0.08, 0.03, 0.5 ])
    """
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(stepped, 1)[np.argsort(order)]


def nanmedian(values: np.ndarray, axis: int) -> np.ndarray:
    """Return the median of what is not NaN; NaN, without a warning, where nothing is.

    Sorting whole rows is several times faster than `numpy.nanmedian` on short series.
    """
    ordered = np.sort(values, axis=axis)
    count = (~np.isnan(values)).sum(axis=axis, keepdims=True)
    low = np.take_along_axis(ordered, np.maximum(count - 1, 0) // 2, axis)
    high = np.take_along_axis(ordered, count // 2, axis)
    return ((low + high) / 2).squeeze(axis)
