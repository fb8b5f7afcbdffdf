"""The kriging equations, for sites whose covariance is known."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from ecmicro.geostat.covariance import Covariance
from ecmicro.geostat.neighbourhoods import Neighbourhoods
from ecmicro.geostat.sites import Sites
from ecmicro.geostat.whitening import MOST_EXACT, whitening_matrix
from ecmicro.parallel import map_parallel

_TARGETS_AT_ONCE = 2048


class Predictor:
    """Universal kriging, as the trend's estimate from all sites plus simple kriging of the rest.

    Attributes
    ----------
    coefficients, coefficient_covariance
        The generalised least-squares estimate of the trend, for the columns of ``sites.design``.
    residuals
        Each site's value less that trend.
    left_out_errors, left_out_variances
        Each site's value less its prediction from all the others, and the variance of that.
    surprises, surprise_variances
        Each site's standardised error when predicted from its predecessors alone, and the variance
        that standardised it. Under the model the surprises are independent.
    """

    def __init__(self, sites: Sites, covariance: Covariance) -> None:
        self.sites, self.covariance = sites, covariance
        self.is_exact = len(sites) <= MOST_EXACT
        rows = None if self.is_exact else sites.neighbours
        whitening = whitening_matrix(sites.points, covariance, sites.counts, rows)
        white = whitening @ sites.columns
        gram = white.T @ white + sites.scatter / covariance.noise()
        self.coefficient_covariance = np.linalg.inv(gram[:-1, :-1])
        correction = self.coefficient_covariance @ gram[:-1, -1]
        self.coefficients = sites.least_squares + correction
        self.residuals = sites.departures - sites.design @ correction

        weighted = whitening.T @ white
        design = weighted[:, :-1]
        own = (whitening**2).sum(axis=0)
        precision = own - ((design @ self.coefficient_covariance) * design).sum(axis=1)
        # A site that alone fixes a term of the trend cannot be predicted from the others.
        self.left_out_variances = 1 / np.maximum(precision, 1e-12 * own)
        self.left_out_errors = (weighted[:, -1] - design @ correction) * self.left_out_variances
        self.surprises = white[:, -1] - white[:, :-1] @ correction
        self.surprise_variances = whitening.diagonal() ** -2.0
        self._whitening = whitening if self.is_exact else None

    @cached_property
    def _neighbourhoods(self) -> Neighbourhoods:
        return Neighbourhoods(self.sites.points)

    def groups(self, targets: np.ndarray) -> Iterator[list[tuple[np.ndarray, np.ndarray]]]:
        """Yield lists of pairs: the positions of some targets, and of the sites that they use."""
        if self.is_exact:
            everything = np.arange(len(self.sites))
            yield [(some, everything) for some in _in_parts(np.arange(len(targets)))]
        else:
            for tiles in self._neighbourhoods.groups(targets):
                yield [(some, near) for members, near in tiles for some in _in_parts(members)]

    def solve(
        self, near: np.ndarray, cross: np.ndarray, design: np.ndarray, residuals: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Krige from the sites ``near``, whose covariance with each target is a row of ``cross``.

        Returns
        -------
        The simple kriging of each column of ``residuals``; a column for each target whose inner
        products are the covariance that this explains; and the part of the targets' ``design``
        that it leaves to the trend's estimate.
        """
        sides = np.vstack([cross, self.sites.design[near].T, residuals[near].T]).T
        if self._whitening is None:
            matrix = self.covariance.matrix(self.sites.points[near], self.sites.counts[near])
            upper = np.linalg.cholesky(matrix).T
            white = solve_triangular(upper, sides, trans="T", overwrite_b=True, check_finite=False)
        else:
            white = self._whitening @ sides
        weights, terms = white[:, : len(cross)], design.shape[1]
        kriged = weights.T @ white[:, len(cross) :]
        return kriged[:, terms:], weights, design - kriged[:, :terms]

    def krige(
        self, targets: np.ndarray, design: np.ndarray, residuals: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each column of ``residuals`` kriged to the targets, and the error variance.

        The variance is that of the field itself, without the nugget.
        """
        kriged, variance = np.empty((len(targets), residuals.shape[1])), np.empty(len(targets))
        field_variance = self.covariance.sill - self.covariance.nugget

        def fill(group: tuple[np.ndarray, np.ndarray]) -> None:
            some, near = group
            cross = self.covariance.between(targets[some], self.sites.points[near])
            kriged[some], weights, unmatched = self.solve(near, cross, design[some], residuals)
            from_trend = ((unmatched @ self.coefficient_covariance) * unmatched).sum(axis=1)
            variance[some] = field_variance - np.einsum("ij,ij->j", weights, weights) + from_trend

        for groups in self.groups(targets):
            map_parallel(fill, groups)
        return kriged, np.maximum(variance, 0)


def _in_parts(positions: np.ndarray) -> list[np.ndarray]:
    return [
        positions[at : at + _TARGETS_AT_ONCE] for at in range(0, len(positions), _TARGETS_AT_ONCE)
    ]
