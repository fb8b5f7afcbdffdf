"""The kriging equations for a known covariance: ours, with their neighbourhoods, and PyKrige's."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular
from scipy.spatial import KDTree

from ecmicro.core.errors import InputError
from ecmicro.core.limits import require_at_most
from ecmicro.core.parallel import core_count, map_parallel
from ecmicro.geostat.covariance import Covariance
from ecmicro.geostat.kriging.sites import Sites
from ecmicro.geostat.vecchia import MOST_EXACT, NEIGHBOURS, whitening_matrix

_TARGETS_AT_ONCE = 2048

# The moving neighbourhood.
_NEAREST = 144
_PER_COARSER_LEVEL = 32
_THINNING = 4
_MARGIN = 1.25
"""The nearest observations extend at least this many tile widths from the tile's centre."""
_FINEST_LEVEL = 26
_TILES_AT_ONCE = 2048

# The local variance.
_WEIGHT_BY_RANK = np.exp(-np.arange(NEIGHBOURS) / 8)
_SHRINKAGES = np.array([4.0, 12.0, 36.0])
_LEAST_GAIN = 2.0
"""In log likelihood, over a constant variance."""
_MOST_SCORED = 10_000
_QUERIES_AT_ONCE = 50_000

# PyKrige inverts the matrix of all sites and, with a drift, first solves one system for each site.
_MOST_CLASSICAL, _MOST_CLASSICAL_WITH_DRIFT = 5000, 1000
_PAIRS_AT_ONCE = 10_000_000


class Predictor:
    """Universal kriging, as the trend's estimate from all sites plus simple kriging of the rest.

    Attributes
    ----------
    coefficients, coefficient_covariance
        The generalised least-squares estimate of the trend, for the columns of ``sites.design``.
    residuals
        Each site's value less that trend.
    loo_errors, loo_variances
        Each site's value less its prediction from all the others, and the variance of that.
    innovations, innovation_variances
        Each site's standardised error when predicted from its predecessors alone, and the variance
        that standardised it. Under the model the innovations are independent.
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
        self.coefficients = sites.ols_coefficients + correction
        self.residuals = sites.ols_residuals - sites.design @ correction

        weighted = whitening.T @ white
        design = weighted[:, :-1]
        own = (whitening**2).sum(axis=0)
        precision = own - ((design @ self.coefficient_covariance) * design).sum(axis=1)
        # A site that alone fixes a term of the trend cannot be predicted from the others.
        self.loo_variances = 1 / np.maximum(precision, 1e-12 * own)
        self.loo_errors = (weighted[:, -1] - design @ correction) * self.loo_variances
        self.innovations = white[:, -1] - white[:, :-1] @ correction
        self.innovation_variances = whitening.diagonal() ** -2.0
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


class Neighbourhoods:
    """The moving neighbourhood, among too many points to use all, in `coarse_to_fine` order.

    Targets in one tile share their observations, and so one factorisation. That makes it affordable
    to use hundreds: the nearest, and ever sparser ones farther out that carry the long-range
    structure across gaps. Tiles depend on the observations alone, so a prediction does not change
    with the other targets that are asked for.
    """

    def __init__(self, points: np.ndarray) -> None:
        self._corner = points.min(axis=0)
        self._width = np.ptp(points, axis=0).max()
        self._trees = [KDTree(points, balanced_tree=False)]
        while (size := self._trees[-1].n // _THINNING) >= _PER_COARSER_LEVEL:
            self._trees.append(KDTree(points[:size], balanced_tree=False))

    def groups(self, targets: np.ndarray) -> Iterator[list[tuple[np.ndarray, np.ndarray]]]:
        """Yield lists of tiles, each as the positions of its targets and of its observations."""
        centres, members = self._tiles(targets)
        counts = [_NEAREST] + [_PER_COARSER_LEVEL] * (len(self._trees) - 1)
        for start in range(0, len(centres), _TILES_AT_ONCE):
            some = slice(start, start + _TILES_AT_ONCE)
            found = [
                tree.query(centres[some], count, workers=core_count())[1]
                for tree, count in zip(self._trees, counts, strict=True)
            ]
            yield list(zip(members[some], map(np.unique, np.hstack(found)), strict=True))

    def _tiles(self, targets: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """Quarter the plane until each tile is small beside the radius of its observations."""
        # Far outside the region every tile would choose the same observations.
        unit = np.clip((targets - self._corner) / self._width, -4, 4) + 4
        pending = np.arange(len(targets))
        centres, members = [], []
        for level in range(_FINEST_LEVEL + 1):
            cell = (unit[pending] * 2**level).astype(np.int64)
            key = cell[:, 0] << 31 | cell[:, 1]
            order = np.argsort(key, kind="stable")
            pending, starts = pending[order], np.flatnonzero(np.diff(key[order], prepend=-1))
            ends = np.append(starts[1:], len(pending))
            centre = ((cell[order[starts]] + 0.5) / 2**level - 4) * self._width + self._corner
            radius = self._trees[0].query(centre, [_NEAREST], workers=core_count())[0][:, 0]
            done = (radius >= _MARGIN * self._width / 2**level) | (level == _FINEST_LEVEL)
            centres.append(centre[done])
            members += [pending[a:b] for a, b in zip(starts[done], ends[done], strict=True)]
            pending = pending[np.repeat(~done, ends - starts)]
            if not len(pending):
                break
        return np.concatenate(centres), members


@dataclass(frozen=True)
class LocalVariance:
    """A factor on the kriging variance that follows how rough the data are near each target.

    One covariance for a whole region gives intervals that are too wide where values are smooth and
    too narrow where they are erratic. The factor is a weighted mean of the nearest sites' squared
    innovations, shrunk towards 1. Innovations are independent under the model, so a stationary
    Gaussian field shows no gain in likelihood and is left alone.

    Attributes
    ----------
    shrinkage
        The weight of the factor 1 beside the innovations.
    """

    predictor: Predictor
    shrinkage: float

    @classmethod
    def fit(cls, predictor: Predictor) -> LocalVariance | None:
        """Return the best shrinkage, or None if the kriging variance does about as well."""
        if len(predictor.sites) < 2 * NEIGHBOURS:
            return None
        rows = predictor.sites.across_scales(_MOST_SCORED)[NEIGHBOURS:]
        own, nearest_first = rows[:, -1], rows[:, -2::-1]
        squares = predictor.innovations[own] ** 2
        factors = _variance_factors(
            predictor, nearest_first, predictor.innovation_variances[own], _SHRINKAGES[:, None]
        )
        gains = (squares - squares / factors - np.log(factors)).sum(axis=1) / 2
        return cls(predictor, _SHRINKAGES[gains.argmax()]) if gains.max() > _LEAST_GAIN else None

    def factors(self, targets: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """Return what to multiply the targets' kriging ``variances``, nugget included, by."""
        factors = np.empty(len(targets))
        for start in range(0, len(targets), _QUERIES_AT_ONCE):
            some = slice(start, start + _QUERIES_AT_ONCE)
            near = self._tree.query(targets[some], NEIGHBOURS, workers=core_count())[1]
            factors[some] = _variance_factors(self.predictor, near, variances[some], self.shrinkage)
        return factors

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.predictor.sites.points, balanced_tree=False)


def _variance_factors(
    predictor: Predictor, near: np.ndarray, variances: np.ndarray, shrinkage: float | np.ndarray
) -> np.ndarray:
    # An innovation among close neighbours says little about the middle of a wide gap, so a site
    # counts for less the more its kriging variance differs from the target's.
    theirs, own = predictor.innovation_variances[near], variances[:, None]
    weights = _WEIGHT_BY_RANK * np.sqrt(np.minimum(theirs, own) / np.maximum(theirs, own))
    squares = (weights * predictor.innovations[near] ** 2).sum(axis=1)
    return (shrinkage + squares) / (shrinkage + weights.sum(axis=1))


def require_classical(sites: Sites, covariance: Covariance | str) -> None:
    """Refuse what PyKrige cannot do."""
    limit = _MOST_CLASSICAL if sites.design.shape[1] == 1 else _MOST_CLASSICAL_WITH_DRIFT
    remedy = "Use the likelihood engine, which has no such limit."
    require_at_most(len(sites), limit, "places for the classical engine", remedy)
    parts = covariance.structures if isinstance(covariance, Covariance) else ()
    if len({(part.ratio, part.angle) for part in parts}) > 1:
        raise InputError(f"The classical engine needs one anisotropy for all structures. {remedy}")


def krige_classically(
    sites: Sites, covariance: Covariance, targets: np.ndarray, design: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and variance of a new observation at each target."""
    from pykrige import OrdinaryKriging, UniversalKriging

    axes, field = covariance.structures[0], Covariance(covariance.structures)

    def variogram(_: object, lag: np.ndarray) -> np.ndarray:
        return (covariance.noise() + field.semivariance(lag, axes.angle)) / covariance.sill

    # PyKrige's named models each have their own convention for range and sill, and it has no
    # Matérn or nested ones, so it is given the function itself.
    settings = {
        "variogram_model": "custom",
        "variogram_parameters": [],
        "variogram_function": variogram,
        "anisotropy_scaling": 1 / axes.ratio,
        "anisotropy_angle": axes.angle,
        "exact_values": False,
    }
    data = (*sites.points.T, sites.values)
    terms = list(sites.design[:, 1:].T)
    if terms:
        engine = UniversalKriging(
            *data, drift_terms=["specified"], specified_drift=terms, **settings
        )
    else:
        engine = OrdinaryKriging(*data, **settings)
    mean, variance = np.empty((2, len(targets)))
    step = _PAIRS_AT_ONCE // len(sites)
    for start in range(0, len(targets), step):
        some = slice(start, start + step)
        drift = {"specified_drift_arrays": list(design[some, 1:].T)} if terms else {}
        mean[some], variance[some] = engine.execute("points", *targets[some].T, **drift)
    return mean, np.maximum(variance, 0) * covariance.sill
