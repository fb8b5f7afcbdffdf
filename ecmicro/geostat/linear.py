"""Linear regression whose errors are a spatial field: ordinary and generalised least squares."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve_triangular

from ecmicro.core.statistics import least_squares, t_95
from ecmicro.geostat.covariance import Covariance
from ecmicro.geostat.kriging.reml import CovarianceForm, fit_near
from ecmicro.geostat.kriging.sites import Sites, Trend
from ecmicro.geostat.vecchia import coarse_to_fine, sparse_whitening

# A rough field alone takes a smooth trend for a slope: trends shared by chance need the second.
_FORM = CovarianceForm(("exponential", "gaussian"))
_NEIGHBOURS, _MOST_TERMS = 12, 2000
_STEP = 1e-3
_LEAST_DOF = 8


class Coefficients(NamedTuple):
    """Estimates, each with its standard error and the degrees of freedom of that error."""

    estimates: np.ndarray
    errors: np.ndarray
    dof: np.ndarray

    def half_widths(self) -> np.ndarray:
        """Return half the width of each 95% interval."""
        return t_95(self.dof) * self.errors


def fit_linear(
    points: np.ndarray, design: np.ndarray, values: np.ndarray, weights: np.ndarray, terms: int
) -> tuple[Coefficients, Coefficients]:
    """Return the weighted and the generalised least-squares coefficients.

    Both have standard errors from the covariance of a rough field, a smooth one and a nugget,
    fitted by restricted likelihood. Its own uncertainty sets their degrees of freedom, by
    Satterthwaite's method. They grow where the points that decide a coefficient are the noisier.
    The generalised fit also takes out a plane, which a covariate's own trend could hide.

    Parameters
    ----------
    points
        Rows of ``x, y``, which may repeat.
    design
        Points by independent columns, the constant's among them.
    terms
        How many of the last columns to report on.

    References
    ----------
    Kenward and Roger (1997), Small sample inference for fixed effects from restricted maximum
    likelihood, Biometrics 53.
    """
    order = coarse_to_fine(points)
    points, design, values = np.ascontiguousarray(points[order]), design[order], values[order]
    basis, reported = _orthonormal(design, terms)
    weighted = basis * weights[order, None]
    ordinary = weighted @ np.linalg.solve(weighted.T @ basis, reported)
    ols, spare = least_squares(basis, values), len(values) - design.shape[1]
    unit = ols.noise_variance**0.5
    if unit <= 1e-12 * np.abs(values).max():
        exact = Coefficients(values @ ordinary, np.zeros(terms), np.full(terms, spare))
        return exact, exact

    sites = _sites(points, basis, ols.residuals / unit)
    typical = Covariance.of("exponential", variance=0.4, scale=sites.extent / 15, nugget=0.2)
    typical += Covariance.of("gaussian", variance=0.15, scale=0.6 * sites.extent)
    vector, uncertainty = fit_near(sites, sites.across_scales(_MOST_TERMS), _FORM, typical)
    basis, reported = _orthonormal(_with_plane(design, points), terms)
    fits = []
    for step in [*_STEP * np.eye(len(vector)), 0]:
        covariance = _FORM.covariance(vector + step)
        whitening = sparse_whitening(points, covariance, sites.counts, sites.neighbours)
        white = whitening @ basis
        precise, inverse = whitening.T @ white, np.linalg.inv(white.T @ white)
        # Each estimate is its column of influences times the values.
        influence = np.c_[ordinary, precise @ inverse @ reported]
        fits.append((influence, np.square(_coloured(whitening, influence)).sum(axis=0)))
    *moved, (_, variances) = fits
    slopes = np.log([each / variances for _, each in moved]) / _STEP
    dof = (2 / (slopes * (uncertainty @ slopes)).sum(axis=0)).clip(1, spare)
    # Estimated weights both add error and hide as much again (Kenward and Roger).
    shifts = _coloured(whitening, np.hstack([each - influence for each, _ in moved]) / _STEP)
    shifts = shifts.reshape(len(points), len(moved), -1)
    variances = variances + 2 * (shifts * (uncertainty @ shifts)).sum(axis=(0, 1))

    # A point's squared leave-one-out error, less what is expected, estimates its extra noise.
    precision = np.bincount(whitening.indices, whitening.data**2)
    left = np.maximum(precision - (precise @ inverse * precise).sum(axis=1), 0.01 * precision)
    scores = whitening.T @ (whitening @ sites.ols_residuals)
    scores -= precise @ (inverse @ (basis.T @ scores))
    extra = ((scores**2 / left - 1) / precision) @ influence**2
    errors = unit * np.sqrt(variances + np.maximum(extra, 0))
    both = np.array([values @ influence, errors, dof])
    return Coefficients(*both[:, :terms]), Coefficients(*both[:, terms:])


def _orthonormal(design: np.ndarray, terms: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a basis of the design, and what turns its coefficients into the last terms'.

    It keeps the digits of covariates that vary little about a large mean.
    """
    basis, triangle = np.linalg.qr(design)
    return basis, np.linalg.inv(triangle)[-terms:].T


def _with_plane(design: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Put each coordinate before the design, unless it repeats that or the points are too few."""
    for axis in (points - points.mean(axis=0)).T:
        fit = least_squares(np.linalg.qr(design)[0], axis)
        if fit.dof > _LEAST_DOF and fit.residuals.var() > 0.01 * axis.var() > 0:
            design = np.c_[axis, design]
    return design


def _coloured(whitening: sparse.csr_array, influence: np.ndarray) -> np.ndarray:
    """Return columns whose inner products are the covariances of the estimates."""
    return spsolve_triangular(whitening.T, influence, lower=False)


def _sites(points: np.ndarray, design: np.ndarray, residuals: np.ndarray) -> Sites:
    """Return one site for each point: the nugget tells apart those that share a place."""
    count, width = design.shape
    return Sites(
        points=points,
        columns=np.c_[design, residuals],
        ols_coefficients=np.zeros(width),
        counts=np.ones(count),
        scatter=np.zeros((width + 1, width + 1)),
        site_of=np.arange(count),
        trend=Trend.of("constant", points, np.empty((count, 0))),
        findings=(),
        neighbour_count=_NEIGHBOURS,
    )
