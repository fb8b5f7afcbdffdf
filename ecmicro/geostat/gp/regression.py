"""Gaussian-process regression on a few covariates, exact on small data and linear in its size."""

from __future__ import annotations

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from ecmicro.core.errors import InputError, count_of, quote_some
from ecmicro.core.statistics import column_sd, student_sd, student_table
from ecmicro.geostat.coordinates import index_of
from ecmicro.geostat.gp import likelihood
from ecmicro.geostat.gp.likelihood import Hyperparameters, TrainingData
from ecmicro.geostat.vecchia import coarse_to_fine, earlier_neighbours

# Beyond this many rows the hyperparameters hardly move, so a sample tunes them.
MOST_TUNING_ROWS = 3_000
# With a field, each row brings its neighbours along.
MOST_TUNING_NEIGHBOURHOODS, NEIGHBOURS = 1_000, 10
INDUCING_PER_COVARIATE = 16
# Enough inducing points to follow the shortest starting length scale along one covariate.
SCREENING_POINTS = 40
# In nats. Inducing points are added until the likelihood is this close to the exact one.
TOLERATED_ELBO_GAP = 0.05
# With fewer residual degrees of freedom than three, a prediction has no finite variance.
LEAST_DOF = 3


class GPRegression(RegressorMixin, BaseEstimator):
    """Gaussian-process regression: a linear mean, plus a smooth curve whose size is learnt.

    The curve has a squared-exponential kernel with a length scale for each covariate. Where
    the data give no sign of a bend, and far beyond them, predictions follow the line. Given
    places, an exponential kernel on those is added, for what nearby rows share.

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
    field_variance_
        What their places add to the variance of the fitted rows about the curve.
    elbo_gap_
        How far, in nats, the inducing points leave the likelihood short of the exact one.

    References
    ----------
    Rasmussen and Williams (2006), Gaussian Processes for Machine Learning, section 2.7.

    Titsias (2009), Variational learning of inducing variables in sparse Gaussian processes,
    AISTATS.

    Examples
    --------
    >>> x = np.linspace(0, 6, 200)[:, None]
    >>> y = np.sin(x[:, 0]) + np.random.default_rng(0).normal(0, 0.1, 200)
    >>> GPRegression().fit(x, y).predict_bands([[np.pi / 2]]).round(1)
       mean   sd  lower  upper   se
    0   1.0  0.1    0.8    1.2  0.0
    """

    def __init__(self, most_inducing: int = 128) -> None:
        self.most_inducing = most_inducing

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        counts: ArrayLike | None = None,
        places: ArrayLike | None = None,
    ) -> Self:
        """Estimate the hyperparameters and the curve.

        Parameters
        ----------
        X
            Rows by covariates, in any units and without gaps. A Series is one covariate.
        y
            A value for each row. A Series that has the rows' labels is joined on them.
        counts
            How many things, such as households, each value is the mean of. The share of the noise
            that falls with the count is estimated.
        places
            Rows of ``x, y`` on a plane, in the order of ``X``. Without them the rows count as
            independent, and the curve's band is too narrow if neighbours are alike.

        Returns
        -------
        GPRegression
            Itself, fitted.
        """
        if self.most_inducing < 1:
            raise InputError(f"most_inducing must be 1 or more, not {self.most_inducing}.")
        if y is None:
            raise InputError("GPRegression requires y to be passed, but the target y is None.")
        covariates = _covariates(X)
        values = _column(y, "values", len(covariates), index_of(X))
        count = np.ones(len(values))
        if counts is not None:
            count = _counts(counts, len(values), index_of(X))
        if len(values) < (least := covariates.shape[1] + 1 + LEAST_DOF):
            raise InputError(
                f"GP regression on {count_of(covariates.shape[1], 'covariate')} needs at least "
                f"{least} rows, and has {count_of(len(values), 'sample')}."
            )
        self.columns_ = list(X.columns) if isinstance(X, pd.DataFrame) else None
        points = np.empty((len(values), 0)) if places is None else _places(places, len(values))
        # One fixed order makes every later choice and sum independent of the caller's.
        order = np.lexsort([*points.T, count, values, *covariates.T])
        if points.size:
            order = order[coarse_to_fine(points[order])]
        rows = self._standardise(covariates[order], values[order], count[order], points[order])
        self._fit_curve(rows)

        noise_variance = self.posterior_.noise_variance * self.value_sd_**2
        share = 0.0 if np.ptp(count) == 0 else self.hyperparameters_.count_share
        self.length_scales_ = self.hyperparameters_.length_scales * self.covariate_sd_
        self.curve_sd_ = self.hyperparameters_.signal_to_noise * noise_variance**0.5
        self.noise_variances_ = (
            noise_variance * (1 - share),
            noise_variance * share * self.typical_count_,
        )
        self.elbo_gap_ = self.posterior_.elbo_gap
        self.field_variance_ = self.level_variance_ = 0.0
        if points.size:
            mean, variance = self._curve(rows.covariates)
            noise = self.noise_variances_[0] + np.mean(self.noise_variances_[1] / count)
            scatter = np.square(values[order] - mean).sum() / self.dof_
            self.field_variance_ = max(float(scatter - noise), 0.0)
            self.level_variance_ = float(variance.min())
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the curve at each row of covariates.

        Parameters
        ----------
        X
            Rows by covariates. A table's columns are found by name, if the fit had names.

        Returns
        -------
        numpy.ndarray
            In the unit of the values.
        """
        return self.predict_bands(X)["mean"].to_numpy(copy=True)

    def predict_bands(self, X: ArrayLike, counts: ArrayLike | None = None) -> pd.DataFrame:
        """Return the curve and its uncertainty at each row, on the index of ``X``.

        Parameters
        ----------
        X
            Rows by covariates. A table's columns are found by name, if the fit had names.
        counts
            As for `fit`; by default the median count.

        Returns
        -------
        pandas.DataFrame
            In the unit of the values: ``mean, sd`` of a new observation anywhere among the fitted
            ones, its 95% interval ``lower, upper``, and ``se``, the standard error of the curve.
        """
        covariates = self._standard(self._covariates_like_fitted(X))
        index = index_of(X)
        count = self.typical_count_ if counts is None else _counts(counts, len(covariates), index)
        mean, variance = self._curve(covariates)
        # A field blurs the curve's level, but the fitted rows' scatter already holds that error.
        about = np.maximum(variance - self.level_variance_, 0) + self.field_variance_
        scale = np.sqrt(about + self.noise_variances_[0] + self.noise_variances_[1] / count)
        # The variance is estimated too, so predictions follow Student's t.
        bands = student_table(mean, scale, self.dof_, index)
        return bands.assign(se=student_sd(self.dof_) * np.sqrt(variance))

    @property
    def n_features_in_(self) -> int:
        """The number of covariates."""
        return len(self.covariate_mean_)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The covariates' names, if a table gave them."""
        if not self.columns_ or not all(isinstance(name, str) for name in self.columns_):
            raise AttributeError("This GP regression was fitted without names of columns.")
        return np.array(self.columns_, object)

    def _curve(self, standard: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the curve's mean and variance, in the unit of the values."""
        mean, variance = likelihood.predict_curve(
            standard, self._plane(standard), self.inducing_, self.hyperparameters_, self.posterior_
        )
        return mean * self.value_sd_ + self.value_mean_, variance * self.value_sd_**2

    def _standardise(
        self, covariates: np.ndarray, values: np.ndarray, count: np.ndarray, places: np.ndarray
    ) -> TrainingData:
        self.covariate_mean_ = covariates.mean(axis=0)
        self.covariate_sd_ = column_sd(covariates, np.inf)
        self.value_mean_, self.value_sd_ = values.mean(), values.std() or 1.0
        self.typical_count_ = float(np.median(count))
        standard = self._standard(covariates)
        # Principal directions give a plane that can be fitted when covariates repeat each other.
        _, sizes, directions = np.linalg.svd(standard / len(values) ** 0.5, full_matrices=False)
        self.directions_ = directions[sizes > 1e-6].T / sizes[sizes > 1e-6]
        plane = self._plane(standard)
        self.dof_ = len(values) - plane.shape[1]
        values = (values - self.value_mean_) / self.value_sd_
        terms = np.arange(len(values))[:, None]
        if places.size:
            places = (places - places.mean(axis=0)) / (places.var(axis=0).sum() ** 0.5 or 1)
            terms = earlier_neighbours(places, NEIGHBOURS).astype(np.int64)
        return TrainingData(standard, plane, values, self.typical_count_ / count, places, terms)

    def _fit_curve(self, rows: TrainingData) -> None:
        sample, field = rows, rows.places.size > 0
        most = MOST_TUNING_NEIGHBOURHOODS if field else MOST_TUNING_ROWS
        if len(rows.values) > most:
            # Only the first rows of a field, which lie far apart, tell of its long ranges.
            first = field * most // 3
            others = np.random.default_rng(0).choice(len(rows.values) - first, most - first, False)
            sample = rows.take(np.r_[:first, first + np.sort(others)])
        dimensions = rows.covariates.shape[1]

        def inducing_for(some: TrainingData, at: Hyperparameters, count: int) -> np.ndarray:
            return some.covariates[_farthest_points(some.covariates / at.length_scales, count)]

        def screening_loss(start: Hyperparameters) -> float:
            inducing = inducing_for(sample, start, SCREENING_POINTS)
            return likelihood.negative_log_posterior(sample, inducing, start)

        hyperparameters = min(likelihood.starting_points(dimensions, field), key=screening_loss)
        smooth = hyperparameters.length_scales.min() > 1
        wanted = INDUCING_PER_COVARIATE * dimensions if smooth else SCREENING_POINTS
        wanted = min(wanted, self.most_inducing)
        while True:
            inducing = inducing_for(rows, hyperparameters, wanted)
            hyperparameters = likelihood.optimise(sample, inducing, hyperparameters)
            posterior = likelihood.posterior(rows, inducing, hyperparameters)
            exhausted = len(inducing) < wanted or wanted == self.most_inducing
            if exhausted or posterior.elbo_gap < TOLERATED_ELBO_GAP:
                break
            wanted = min(2 * wanted, self.most_inducing)
        if field:
            posterior = likelihood.averaged_posterior(rows, inducing, hyperparameters)
        self.inducing_, self.posterior_ = inducing, posterior
        self.hyperparameters_ = hyperparameters

    def _standard(self, covariates: np.ndarray) -> np.ndarray:
        return (covariates - self.covariate_mean_) / self.covariate_sd_

    def _plane(self, standard: np.ndarray) -> np.ndarray:
        return np.column_stack([np.ones(len(standard)), standard @ self.directions_])

    def _covariates_like_fitted(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "posterior_")
        if isinstance(X, pd.DataFrame) and self.columns_:
            if absent := [name for name in self.columns_ if name not in X]:
                raise InputError(f"The fit used {quote_some(absent)}. Add that to the covariates.")
            X = X[self.columns_]
        covariates = _covariates(X)
        if covariates.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {covariates.shape[1]} features, but GPRegression is expecting "
                f"{self.n_features_in_} features as input. Give one column for each covariate."
            )
        return covariates


def _farthest_points(points: np.ndarray, most: int) -> list[int]:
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


def _covariates(X: ArrayLike) -> np.ndarray:
    covariates = _numbers(X.to_frame() if isinstance(X, pd.Series) else X, "covariates")
    if covariates.ndim != 2:
        raise InputError(
            "The covariates must be rows by columns. Reshape your data: x.reshape(-1, 1) for one "
            "covariate, or x.reshape(1, -1) for one row."
        )
    return covariates


def _places(given: ArrayLike, rows: int) -> np.ndarray:
    places = _numbers(given, "places")
    if places.shape != (rows, 2):
        raise InputError(
            f"The places must be {count_of(rows, 'row')} of x and y, one for each value."
        )
    return places


def _numbers(given: ArrayLike, name: str) -> np.ndarray:
    # A table with no rows has an empty prediction, and is too short to fit.
    options = {"ensure_2d": False, "ensure_all_finite": False, "ensure_min_samples": 0}
    try:
        numbers = np.atleast_1d(check_array(given, dtype=np.float64, **options))
    except ValueError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"The {name} must be numbers: {cause}") from None
    if unusable := int((~np.isfinite(np.column_stack([numbers]))).any(axis=1).sum()):
        raise InputError(
            f"The {name} are missing or infinite in {count_of(unusable, 'row')}. "
            "Drop or fill those rows."
        )
    return numbers


def _column(given: ArrayLike, name: str, rows: int, index: pd.Index | None) -> np.ndarray:
    """Return one number for each row of covariates, matched by label where both have the same."""
    labelled = isinstance(given, pd.Series) and index is not None and given.index.is_unique
    if labelled and index.isin(given.index).all():  # type: ignore[union-attr]
        given = given.loc[index]  # type: ignore[union-attr]
    numbers = _numbers(given, name)
    if not len(numbers) == numbers.size == rows:
        raise InputError(
            f"There are {count_of(rows, 'row')} of covariates but {numbers.size:,} {name}. "
            "Give one for each row."
        )
    return column_or_1d(numbers, warn=True)


def _counts(given: ArrayLike, rows: int, index: pd.Index | None) -> np.ndarray:
    counts = _column(given, "counts", rows, index)
    if (counts <= 0).any():
        raise InputError("Counts must be above zero. Drop the rows that have none.")
    return counts
