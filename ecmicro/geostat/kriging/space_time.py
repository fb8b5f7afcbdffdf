"""Completing a table of places by months, from each place's neighbours and its own history.

A value is a month's effect, plus its place's level, plus an anomaly whose covariance is the product
of one over space and one over time. The estimate is the anomaly's conditional mean. In effect a
place keeps the distance from its neighbours that it has in the adjacent months, and in the same
month of other years.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import nnls
from scipy.sparse.linalg import LinearOperator, cg, splu

from ecmicro.geostat.covariance import Covariance
from ecmicro.geostat.kriging.fitting import fit_kriging
from ecmicro.geostat.vecchia import coarse_to_fine, whitening_matrix

_FEWEST_PLACES = 10
_MONTHS_FITTED = 5
_DRAWS = 32
_LEAST_NOISE_SHARE = 0.02
_LEVEL_VARIANCE = 10.0
"""Of a series' own level, beside a variance of 1 about it: in effect, unknown."""
_PRIOR_MONTHS = 3.0
"""A place's noise variance is shrunk towards the typical one with the weight of so many months."""


def complete_series(values: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fill the gaps in a table of places by months, by separable space-time kriging.

    A row with no value at all is completed about a level of zero, for the caller to supply.

    Parameters
    ----------
    values
        Places by consecutive months, each row about its own level; NaN where missing.
    points
        Each place's ``x, y``; NaN for a place that can draw only on its history.

    Returns
    -------
    completed, variance : numpy.ndarray
        The table without gaps, and each cell's error variance: 0 where observed.

    References
    ----------
    Cressie and Wikle (2011), Statistics for Spatio-Temporal Data, chapter 6.

    Examples
    --------
    >>> values = np.tile([-1.0, 0.0, 1.0], (3, 1))
    >>> values[0, 2] = np.nan
    >>> complete_series(values, np.eye(3, 2))[0][0].round(2)
    array([-1.,  0.,  1.])
    """
    missing = np.isnan(values)
    known, observed = ~missing.all(axis=1), (~missing).sum(axis=0)
    effects = np.where(observed, np.nansum(values, axis=0) / np.maximum(observed, 1), np.nan)
    anomalies = values - effects
    mean, variance = np.zeros((2, *values.shape))

    spread = np.sqrt(np.nanmean(anomalies**2))
    if spread > 1e-9:
        anomalies /= spread
        covariance = _spatial_covariance(anomalies, points)
        mean[known], variance[known], relative_noise = _fill_known(
            anomalies[known], points[known], covariance
        )
        if not known.all():
            counts = np.ones(len(values))
            counts[known] = 1 / relative_noise
            space = _SpatialPrecision.of(points, covariance, counts)
            mean[~known], spatial = space.krige(~known, mean)
            variance[~known] = spatial[:, None]
        mean, variance = mean * spread, variance * spread**2

    effects, effect_variance = _complete_effects(effects)
    effect_variance += np.where(observed, spread**2 / np.maximum(observed, 1), 0)
    return np.where(missing, mean + effects, values), missing * (variance + effect_variance)


@dataclass(frozen=True)
class _SpatialPrecision:
    """The places' whitening matrix and precision, for anomalies of variance 1."""

    whitening: sparse.csc_array
    precision: sparse.csr_array

    @classmethod
    def of(
        cls, points: np.ndarray, covariance: Covariance | None, counts: np.ndarray
    ) -> _SpatialPrecision:
        whitening = sparse.eye_array(len(points), format="csc")
        if covariance is not None:
            located = np.isfinite(points).all(axis=1)
            order = np.flatnonzero(located)[coarse_to_fine(points[located])]
            linked = sparse.csr_array(whitening_matrix(points[order], covariance, counts[order]))
            blocks = sparse.block_diag([linked, sparse.eye_array((~located).sum())], format="csc")
            whitening = blocks[:, np.argsort(np.append(order, np.flatnonzero(~located)))]
        return cls(whitening, (whitening.T @ whitening).tocsr())

    def krige(self, hidden: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the conditional mean of each column at the ``hidden`` places, and its variance."""
        rows = self.precision[hidden]
        among = rows[:, hidden].tocsc()
        solver = splu(among, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        mean = solver.solve(-(rows @ np.where(hidden[:, None], 0, columns)))
        # The variance given all other places is known; only the rest is left to simulation.
        whitening = self.whitening[:, hidden].tocsr()
        whitening = whitening[np.diff(whitening.indptr) > 0]
        white = np.random.default_rng(0).standard_normal((whitening.shape[0], _DRAWS))
        right_side, own = whitening.T @ white, among.diagonal()
        rest = solver.solve(right_side) - right_side / own[:, None]
        return mean, 1 / own + (rest**2).mean(axis=1)

    def loo_residuals(self, anomalies: np.ndarray) -> np.ndarray:
        """Return each value's standardised residual from the other places' kriging of it."""
        completed = anomalies.copy()
        for months, hidden in _gap_patterns(np.isnan(anomalies).T):
            if hidden.any():
                completed[np.ix_(hidden, months)] = self.krige(hidden, anomalies[:, months])[0]
        departures = self.precision @ completed / np.sqrt(self.precision.diagonal())[:, None]
        return np.where(np.isnan(anomalies), np.nan, departures)


def _fill_known(
    anomalies: np.ndarray, points: np.ndarray, covariance: Covariance | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the completed anomalies, their variances, and each place's relative noise."""
    missing = np.isnan(anomalies)
    counts = np.ones(len(points))
    # The second round knows which places are erratic, and leans less on them.
    for _ in range(2):
        space = _SpatialPrecision.of(points, covariance, counts)
        loo_residuals = space.loo_residuals(anomalies)
        kernel = _temporal_covariance(loo_residuals)
        temporal, scales = _temporal_errors(loo_residuals, kernel, kernel)
        own = 1 / space.precision.diagonal()
        relative_noise = np.clip(scales * own / np.median(scales * own), 0.2, 50)
        counts = 1 / relative_noise

    # Where the neighbours are missing too, what they share is unknown as well, and that has its
    # own rhythm and size.
    shared = np.zeros(missing.shape)
    for months, hidden in _gap_patterns(missing.T):
        if hidden.any():
            from_gaps = space.krige(hidden, np.zeros((len(points), 1)))[1] - own[hidden]
            shared[np.ix_(hidden, months)] = from_gaps[:, None]
    temporal_only, sizes = _temporal_errors(anomalies, _temporal_covariance(anomalies), kernel)
    variance = temporal * (scales * own)[:, None] + shared * temporal_only * sizes[:, None]
    return (
        _conditional_mean(anomalies, space.precision, _precision(kernel)),
        variance,
        relative_noise,
    )


def _spatial_covariance(anomalies: np.ndarray, points: np.ndarray) -> Covariance | None:
    """Return the median of some months' covariances, with a sill of 1; None if places are few."""
    usable = np.isfinite(anomalies) & np.isfinite(points).all(axis=1, keepdims=True)
    counts = usable.sum(axis=0)
    months = np.flatnonzero(counts >= max(0.8 * counts.max(), _FEWEST_PLACES))
    if len(np.unique(points[usable.any(axis=1)], axis=0)) < _FEWEST_PLACES or not len(months):
        return None
    # The golden ratio's multiples fall in different seasons, whatever the number of months.
    chosen = np.unique((np.arange(_MONTHS_FITTED) * 0.618 % 1 * len(months)).astype(int))
    fits = [
        fit_kriging(
            points,
            anomalies[:, month],
            covariance="exponential",
            anisotropic=False,
            local_variance=False,
        ).covariance
        for month in months[chosen]
    ]
    share = max(float(np.median([fit.nugget / fit.sill for fit in fits])), _LEAST_NOISE_SHARE)
    scale = float(np.median([fit.structures[0].scale for fit in fits]))
    return Covariance.of("exponential", variance=1 - share, scale=scale, nugget=share)


def _temporal_covariance(series: np.ndarray) -> np.ndarray:
    """Return the months' covariance matrix that best fits the series' pooled variogram.

    It is a sum of noise, persistence over months and over years, and seasons that slowly change.
    """
    lag = np.arange(series.shape[1])
    off_season = np.sin(np.pi * lag / 12) ** 2
    shapes = [lag == 0, *(np.exp(-lag / months) for months in (1.5, 6, 36))]
    for sharpness in (1, 4, 30) if len(lag) > 12 else ():
        shapes.append(np.exp(-sharpness * off_season - lag / 240))
    basis = np.column_stack(shapes).astype(float)

    seen, filled = np.isfinite(series).astype(float), np.nan_to_num(series)
    # Each series is judged against its own size, or a few erratic ones would decide for all.
    sizes = (filled**2).sum(axis=1) / seen.sum(axis=1)
    filled /= np.sqrt(1 + sizes / (np.median(sizes) or 1))[:, None] / np.sqrt(2)
    apart = np.abs(lag[:, None] - lag)
    half_squares = np.bincount(apart.ravel(), ((filled**2).T @ seen - filled.T @ filled).ravel())
    pairs = np.bincount(apart.ravel(), (seen.T @ seen).ravel())
    usable = (lag > 0) & (pairs > 0) & (half_squares > 1e-12)
    if not usable.any():
        return np.eye(len(lag)) * (np.mean(sizes) or 1e-12)
    semivariance = half_squares[usable] / pairs[usable]
    weight = np.sqrt(pairs[usable] / lag[usable]) / (semivariance + semivariance.mean() / 4)
    shares = nnls(weight[:, None] * (1 - basis[usable]), weight * semivariance)[0]
    shares[0] = max(shares[0], 1e-3 * shares.sum())
    return (basis @ shares)[apart]


def _precision(kernel: np.ndarray) -> np.ndarray:
    return np.linalg.inv(kernel + _LEVEL_VARIANCE * kernel[0, 0])


def _temporal_errors(
    series: np.ndarray, kernel: np.ndarray, used: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the error variance of each gap, and each series' factor on it.

    The series' covariance is ``kernel``, and their gaps are kriged with the covariance ``used``.
    """
    precision, weights = _precision(kernel), _precision(used)
    variance, squares = np.zeros(series.shape), np.zeros(len(series))
    for rows, gaps in _gap_patterns(np.isnan(series)):
        right_side = np.nan_to_num(series[rows]) @ precision
        conditional = np.linalg.inv(precision[np.ix_(gaps, gaps)])
        errors = np.linalg.solve(weights[np.ix_(gaps, gaps)], weights[gaps])
        variance[np.ix_(rows, gaps)] = (errors @ kernel * errors).sum(axis=1)
        explained = (right_side[:, gaps] @ conditional * right_side[:, gaps]).sum(axis=1)
        squares[rows] = np.nansum(right_side * series[rows], axis=1) - explained
    dof = np.isfinite(series).sum(axis=1) - 1
    typical = squares.sum() / dof.sum() if dof.any() and squares.any() else 1
    return variance, (squares + _PRIOR_MONTHS * typical) / (dof + _PRIOR_MONTHS)


def _conditional_mean(
    anomalies: np.ndarray, spatial: sparse.csr_array, temporal: np.ndarray
) -> np.ndarray:
    """Solve for all gaps at once, given the precisions over space and over time."""
    completed = np.nan_to_num(anomalies)
    rows = np.isnan(anomalies).any(axis=1)
    gaps, among = np.isnan(anomalies[rows]), spatial[rows][:, rows]

    def multiply(estimates: np.ndarray) -> np.ndarray:
        table = np.zeros(gaps.shape)
        table[gaps] = estimates
        return (among @ table @ temporal)[gaps]

    if rows.any():
        system = LinearOperator((gaps.sum(),) * 2, multiply, dtype=float)
        scaling = sparse.diags_array(1 / np.outer(among.diagonal(), temporal.diagonal())[gaps])
        right_side = -(spatial[rows] @ completed @ temporal)[gaps]
        completed[np.isnan(anomalies)] = cg(system, right_side, rtol=1e-6, M=scaling)[0]
    return completed


def _complete_effects(effects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Krige in time the effects of months in which no place has a value."""
    centre = np.nanmean(effects)
    series = effects[None] - centre
    kernel = _temporal_covariance(series)
    variance, scale = _temporal_errors(series, kernel, kernel)
    completed = _conditional_mean(series, sparse.eye_array(1, format="csr"), _precision(kernel))
    return completed[0] + centre, variance[0] * scale


def _gap_patterns(masks: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the positions of the rows that share each distinct mask, and that mask."""
    groups: dict[bytes, list[int]] = {}
    for position, packed in enumerate(np.packbits(masks, axis=1)):
        groups.setdefault(packed.tobytes(), []).append(position)
    for positions in groups.values():
        yield np.array(positions), masks[positions[0]]
