"""Gaussian-process regression on a few covariates, exact on small data and linear in its size."""

from __future__ import annotations

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtrit
from sklearn.base import BaseEstimator, RegressorMixin

from ecmicro.errors import InputError, count_of, quote_some
from ecmicro.geostat import gp_evidence
from ecmicro.geostat.gp_evidence import Rows, Shape

# Beyond this many rows the shape hardly moves, so a sample tunes it. All rows are then fitted.
MOST_TUNING_ROWS = 3_000
INDUCING_PER_COVARIATE = 16
# Enough inducing points to follow the sharpest starting shape along one covariate.
SCOUTING_POINTS = 40
# In nats. Inducing points are added until the likelihood is this close to the exact one.
TOLERATED_SHORTFALL = 0.05
# With fewer residual degrees of freedom than three, a prediction has no finite variance.
LEAST_FREEDOM = 3


class GPRegression(RegressorMixin, BaseEstimator):
    """A straight line, or plane, plus a smooth curve whose size is learnt from the data.

    The curve has a squared-exponential kernel with a length scale for each covariate. Where
    the data give no sign of a bend, and far beyond them, predictions follow the line.

    Parameters
    ----------
    most_inducing
        Cap on the inducing points that summarise the curve. Below it they are added until the
        fit matches the exact Gaussian process.

    Attributes
    ----------
    length_scales_
        One for each covariate, in its unit. Infinite for a constant covariate.
    curve_sd_
        Prior standard deviation of the curve about the line, in the unit of the values.
    noise_variances_
        ``(a, b)``: an observation with count ``n`` has noise variance ``a + b / n``.
    shortfall_
        How far, in nats, the inducing points leave the likelihood short of the exact one.

    Examples
    --------
    >>> x = np.linspace(0, 6, 200)
    >>> y = np.sin(x) + np.random.default_rng(0).normal(0, 0.1, 200)
    >>> GPRegression().fit(x, y).predict_bands([np.pi / 2]).round(1)
       mean   sd  lower  upper   se
    0   1.0  0.1    0.8    1.2  0.0
    """

    def __init__(self, most_inducing: int = 128) -> None:
        self.most_inducing = most_inducing

    def fit(self, X: ArrayLike, y: ArrayLike, counts: ArrayLike | None = None) -> Self:
        """Fit the values ``y`` on the covariates ``X``, one row each.

        ``counts`` says how many things, such as households, each value is the mean of. The share
        of the noise that falls with the count is estimated.
        """
        if self.most_inducing < 1:
            raise InputError(f"most_inducing must be 1 or more, not {self.most_inducing}.")
        covariates = _numbers(X, "covariates")
        values = _column(y, "values", X)
        count = np.ones(len(values)) if counts is None else _counts(counts, X)
        if len(values) < (least := covariates.shape[1] + 1 + LEAST_FREEDOM):
            raise InputError(
                f"GP regression on {count_of(covariates.shape[1], 'covariate')} needs at least "
                f"{least} rows, and there are {len(values)}."
            )
        self.names_ = list(X.columns) if isinstance(X, pd.DataFrame) else None
        # One fixed order makes every later choice and sum independent of the caller's.
        order = np.lexsort([count, values, *covariates.T])
        rows = self._standardise(covariates[order], values[order], count[order])
        self._fit_curve(rows)

        noise_variance = self.posterior_.noise_variance * self.value_sd_**2
        share = 0.0 if np.ptp(count) == 0 else self.shape_.count_share
        self.length_scales_ = self.shape_.length_scales * self.covariate_sd_
        self.curve_sd_ = self.shape_.curve_to_noise * noise_variance**0.5
        self.noise_variances_ = (
            noise_variance * (1 - share),
            noise_variance * share * self.typical_count_,
        )
        self.shortfall_ = self.posterior_.shortfall
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the curve at each row of covariates."""
        return self.predict_bands(X)["mean"].to_numpy()

    def predict_bands(self, X: ArrayLike, counts: ArrayLike | None = None) -> pd.DataFrame:
        """Return the curve and its uncertainty at each row, on the index of ``X``.

        Returns
        -------
        pandas.DataFrame
            ``mean, sd, lower, upper`` of a new observation with these ``counts`` (by default the
            median count) and its 95% interval; and ``se``, the standard error of the curve itself.
        """
        covariates = self._standard(self._covariates_like_fitted(X))
        count = self.typical_count_ if counts is None else _counts(counts, X)
        mean, variance = gp_evidence.predict_curve(
            covariates, self._plane(covariates), self.inducing_, self.shape_, self.posterior_
        )
        mean, variance = mean * self.value_sd_ + self.value_mean_, variance * self.value_sd_**2
        scale = np.sqrt(variance + self.noise_variances_[0] + self.noise_variances_[1] / count)
        # The variance is estimated too, so predictions follow Student's t.
        margin = stdtrit(self.freedom_, 0.975) * scale
        widening = np.sqrt(self.freedom_ / (self.freedom_ - 2))
        bands = {"mean": mean, "sd": widening * scale, "lower": mean - margin}
        bands |= {"upper": mean + margin, "se": widening * np.sqrt(variance)}
        return pd.DataFrame(bands, index=_index_of(X))

    def _standardise(self, covariates: np.ndarray, values: np.ndarray, count: np.ndarray) -> Rows:
        self.covariate_mean_ = covariates.mean(axis=0)
        self.covariate_sd_ = np.where(np.ptp(covariates, axis=0), covariates.std(axis=0), np.inf)
        self.value_mean_, self.value_sd_ = values.mean(), values.std() or 1.0
        self.typical_count_ = float(np.median(count))
        standard = self._standard(covariates)
        # Principal directions give a plane that can be fitted when covariates repeat each other.
        _, sizes, directions = np.linalg.svd(standard / len(values) ** 0.5, full_matrices=False)
        self.directions_ = directions[sizes > 1e-6].T / sizes[sizes > 1e-6]
        plane = self._plane(standard)
        self.freedom_ = len(values) - plane.shape[1]
        values = (values - self.value_mean_) / self.value_sd_
        return Rows(standard, plane, values, self.typical_count_ / count)

    def _fit_curve(self, rows: Rows) -> None:
        sample = rows
        if len(rows.values) > MOST_TUNING_ROWS:
            generator = np.random.default_rng(0)
            sample = rows.take(generator.choice(len(rows.values), MOST_TUNING_ROWS, replace=False))
        dimensions = rows.covariates.shape[1]

        def inducing_for(some: Rows, shape: Shape, count: int) -> np.ndarray:
            return some.covariates[_spread_out(some.covariates / shape.length_scales, count)]

        def promise(shape: Shape) -> float:
            return gp_evidence.loss_of(sample, inducing_for(sample, shape, SCOUTING_POINTS), shape)

        shape = min(gp_evidence.starting_shapes(dimensions), key=promise)
        smooth = shape.length_scales.min() > 1
        wanted = INDUCING_PER_COVARIATE * dimensions if smooth else SCOUTING_POINTS
        wanted = min(wanted, self.most_inducing)
        while True:
            inducing = inducing_for(rows, shape, wanted)
            shape = gp_evidence.tune(sample, inducing, shape)
            posterior = gp_evidence.posterior(rows, inducing, shape)
            exhausted = len(inducing) < wanted or wanted == self.most_inducing
            if exhausted or posterior.shortfall < TOLERATED_SHORTFALL:
                break
            wanted = min(2 * wanted, self.most_inducing)
        self.inducing_, self.shape_, self.posterior_ = inducing, shape, posterior

    def _standard(self, covariates: np.ndarray) -> np.ndarray:
        return (covariates - self.covariate_mean_) / self.covariate_sd_

    def _plane(self, standard: np.ndarray) -> np.ndarray:
        return np.column_stack([np.ones(len(standard)), standard @ self.directions_])

    def _covariates_like_fitted(self, X: ArrayLike) -> np.ndarray:
        if not hasattr(self, "posterior_"):
            raise InputError("This GP regression has not been fitted. Call fit first.")
        if isinstance(X, pd.DataFrame) and self.names_:
            if absent := [name for name in self.names_ if name not in X]:
                raise InputError(f"The fit used {quote_some(absent)}. Add that to the covariates.")
            X = X[self.names_]
        covariates = _numbers(X, "covariates")
        if covariates.shape[1] != len(self.covariate_mean_):
            raise InputError(
                f"The fit used {count_of(len(self.covariate_mean_), 'covariate')}, but these rows "
                f"have {covariates.shape[1]}. Give one column for each."
            )
        return covariates


def _spread_out(points: np.ndarray, most: int) -> list[int]:
    """Pick up to ``most`` distinct rows, each the farthest from those picked before."""
    axes = np.ascontiguousarray(points.T)
    picked = [int(np.square(axes).sum(axis=0).argmin())]
    gap = np.full(len(points), np.inf)
    while len(picked) < most:
        np.minimum(gap, np.square(axes - axes[:, picked[-1:]]).sum(axis=0), out=gap)
        if gap.max() == 0:
            break
        picked.append(int(gap.argmax()))
    return picked


def _index_of(rows: ArrayLike) -> pd.Index | None:
    return rows.index if isinstance(rows, pd.DataFrame | pd.Series) else None


def _numbers(given: ArrayLike, name: str) -> np.ndarray:
    try:
        numbers = np.atleast_1d(np.asarray(given, float))
    except (TypeError, ValueError) as error:
        raise InputError(f"The {name} must be numbers. Convert or leave out any text.") from error
    numbers = numbers[:, None] if numbers.ndim == 1 else numbers
    if numbers.ndim != 2 or not numbers.shape[1]:
        raise InputError(f"The {name} must be rows of one or more numbers.")
    if unusable := int((~np.isfinite(numbers)).any(axis=1).sum()):
        raise InputError(
            f"The {name} are missing or infinite in {count_of(unusable, 'row')}. "
            "Drop or fill those rows."
        )
    return numbers


def _column(given: ArrayLike, name: str, covariates: ArrayLike) -> np.ndarray:
    """Return one number for each row of covariates, matched by label where both have the same."""
    index = _index_of(covariates)
    labelled = isinstance(given, pd.Series) and index is not None and given.index.is_unique
    if labelled and index.isin(given.index).all():  # type: ignore[union-attr]
        given = given.loc[index]  # type: ignore[union-attr]
    numbers, rows = _numbers(given, name), len(np.atleast_1d(covariates))
    if numbers.shape != (rows, 1):
        raise InputError(
            f"There are {count_of(rows, 'row')} of covariates but {numbers.size:,} {name}. "
            "Give one for each row."
        )
    return numbers[:, 0]


def _counts(given: ArrayLike, covariates: ArrayLike) -> np.ndarray:
    counts = _column(given, "counts", covariates)
    if (counts <= 0).any():
        raise InputError("Counts must be above zero. Drop the rows that have none.")
    return counts
