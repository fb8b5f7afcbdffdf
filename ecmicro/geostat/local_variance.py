"""Error variance that follows how rough the data are near each target.

One covariance for a whole region gives intervals that are too wide where values are placid and too
narrow where they are erratic. So the kriging variance is multiplied by a weighted mean of the
squared surprises of the nearest sites, shrunk towards 1. How far it is shrunk depends on how well
each site's predecessors foretell the size of its own surprise. Surprises are independent under the
model, so a stationary Gaussian field shows no gain and is left alone.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from ecmicro.geostat.predictor import Predictor
from ecmicro.geostat.whitening import NEIGHBOURS
from ecmicro.parallel import core_count

_WEIGHT_BY_RANK = np.exp(-np.arange(NEIGHBOURS) / 8)
_SHRINKAGES = np.array([4.0, 12.0, 36.0])
_LEAST_GAIN = 2.0
"""In log likelihood, over a constant variance."""
_MOST_SCORED = 10_000
_TARGETS_AT_ONCE = 50_000


@dataclass(frozen=True)
class LocalVariance:
    """The predictor's surprises, and the weight (``shrinkage``) of the factor 1 beside them."""

    predictor: Predictor
    shrinkage: float

    @classmethod
    def fit(cls, predictor: Predictor) -> LocalVariance | None:
        """Return the best shrinkage, or None if the kriging variance does about as well."""
        if len(predictor.sites) < 2 * NEIGHBOURS:
            return None
        rows = predictor.sites.across_scales(_MOST_SCORED)[NEIGHBOURS:]
        own, nearest_first = rows[:, -1], rows[:, -2::-1]
        squares = predictor.surprises[own] ** 2
        factors = _factors(
            predictor, nearest_first, predictor.surprise_variances[own], _SHRINKAGES[:, None]
        )
        gains = (squares - squares / factors - np.log(factors)).sum(axis=1) / 2
        return cls(predictor, _SHRINKAGES[gains.argmax()]) if gains.max() > _LEAST_GAIN else None

    def factors(self, targets: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """Return what to multiply the targets' kriging ``variances``, nugget included, by."""
        factors = np.empty(len(targets))
        for start in range(0, len(targets), _TARGETS_AT_ONCE):
            some = slice(start, start + _TARGETS_AT_ONCE)
            near = self._tree.query(targets[some], NEIGHBOURS, workers=core_count())[1]
            factors[some] = _factors(self.predictor, near, variances[some], self.shrinkage)
        return factors

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.predictor.sites.points, balanced_tree=False)


def _factors(
    predictor: Predictor, near: np.ndarray, variances: np.ndarray, shrinkage: float | np.ndarray
) -> np.ndarray:
    # A surprise among close neighbours says little about the middle of a wide gap, so a site
    # counts for less the more its kriging variance differs from the target's.
    theirs, own = predictor.surprise_variances[near], variances[:, None]
    weights = _WEIGHT_BY_RANK * np.sqrt(np.minimum(theirs, own) / np.maximum(theirs, own))
    squares = (weights * predictor.surprises[near] ** 2).sum(axis=1)
    return (shrinkage + squares) / (shrinkage + weights.sum(axis=1))
