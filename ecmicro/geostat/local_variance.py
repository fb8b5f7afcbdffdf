"""Error variance that follows how rough the data are near each target.

One covariance for a whole region gives intervals that are too wide where values are placid and too
narrow where they are erratic. So the kriging variance is multiplied by a weighted mean of the
squared surprises of the nearest sites, shrunk towards 1. The weights are chosen by how well each
site's predecessors foretell the size of its own surprise. Surprises are independent under the
model, so a stationary Gaussian field shows no gain, and is left alone.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy.spatial import KDTree

from ecmicro.geostat.predictor import Predictor
from ecmicro.geostat.whitening import NEIGHBOURS
from ecmicro.parallel import core_count

_SPANS, _LIKENESSES, _SHRINKAGES = (3.0, 8.0, 24.0), (0.5, 2.0), (1.0, 3.0, 9.0, 27.0)
_LEAST_GAIN = 4.0
"""In log likelihood. Chance alone gives a stationary field this much about once in a hundred."""
_MOST_SCORED = 10_000
_TARGETS_AT_ONCE = 50_000


@dataclass(frozen=True)
class LocalVariance:
    """How nearby surprises are weighted.

    Attributes
    ----------
    span
        The weight falls by a factor of e over this many neighbours.
    likeness
        It also falls as this power of the ratio of the two kriging variances, because a surprise
        among close neighbours says little about the middle of a wide gap.
    shrinkage
        The weight of the factor 1.
    """

    predictor: Predictor
    span: float
    likeness: float
    shrinkage: float

    @classmethod
    def fit(cls, predictor: Predictor) -> LocalVariance | None:
        """Return the best weighting, or None if a constant variance does about as well."""
        rows = predictor.sites.neighbours[NEIGHBOURS :: len(predictor.sites) // _MOST_SCORED + 1]
        own, near = rows[:, -1], rows[:, -2::-1]
        squares = predictor.surprises[own] ** 2
        if not squares.any():
            return None
        best, least = None, len(own) * (np.log(min(squares.mean(), 1)) + max(squares.mean(), 1))
        least -= 2 * _LEAST_GAIN
        for span, likeness in product(_SPANS, _LIKENESSES):
            sums = cls(predictor, span, likeness, 0)._sums(near, predictor.surprise_variances[own])
            for shrinkage in _SHRINKAGES:
                factors = (shrinkage + sums[0]) / (shrinkage + sums[1])
                deviance = (np.log(factors) + squares / factors).sum()
                if deviance < least:
                    best, least = cls(predictor, span, likeness, shrinkage), deviance
        return best

    def factors(self, targets: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """Return what to multiply the targets' kriging ``variances``, nugget included, by."""
        factors = np.empty(len(targets))
        for start in range(0, len(targets), _TARGETS_AT_ONCE):
            some = slice(start, start + _TARGETS_AT_ONCE)
            near = self._tree.query(targets[some], NEIGHBOURS, workers=core_count())[1]
            squares, weight = self._sums(near, variances[some])
            factors[some] = (self.shrinkage + squares) / (self.shrinkage + weight)
        return factors

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.predictor.sites.points, balanced_tree=False)

    def _sums(self, near: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the weighted sum of squared surprises over each row of sites, and its weight."""
        apart = np.log(self.predictor.surprise_variances)[near] - np.log(variances)[:, None]
        weights = np.exp(-self.likeness * np.abs(apart) - np.arange(NEIGHBOURS) / self.span)
        return (weights * (self.predictor.surprises**2)[near]).sum(axis=1), weights.sum(axis=1)
