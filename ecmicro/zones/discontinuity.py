"""The jump of a field at a border: a spatial regression discontinuity, with bias-aware bounds.

Near the border, the field is a jump, plus a trend in the distance from the border, plus a Gaussian
process, plus noise. The process takes up smooth curvature and correlated residuals.

Keele and Titiunik (2015), Geographic boundaries as regression discontinuities, Political
Analysis 23.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from ecmicro.core.statistics import t_95

# Length scales, in spacings of the areas, and ratios of the process's variance to the noise's.
SCALES, RATIOS = (1.5, 4, 12), np.array([0, 0.1, 0.3, 1, 3, 10, 30, 100, 1000])
# A long border is fitted in independent stretches, and a very long one in a sample of them.
AREAS_PER_STRETCH, MOST_STRETCHES = 120, 12
# The false jump that choosing a border can make, as multiples of the variation beside it. They were
# set by simulation, on smooth and rough fields that have no jump.
SORTED_NOISE, RAGGED_NOISE, FOLLOWED_RELIEF, SMALL_SIDE = 0.5, 8.0, 1.5, 10


class Band(NamedTuple):
    """The areas with data near one border.

    Attributes
    ----------
    centres, crossings
        ``x, y`` in km of the areas, and of the midpoints between those that touch across it.
    beyond
        True on the side to which the jump leads.
    graph
        Which of the areas touch.
    """

    centres: np.ndarray
    values: np.ndarray
    beyond: np.ndarray
    graph: sparse.csr_array
    crossings: np.ndarray


def estimate_jump(band: Band) -> tuple[float, float, float]:
    """Return the jump and its 95% bounds. The lower allows for a border chosen from these data."""
    distance, nearest = KDTree(band.crossings).query(band.centres)
    side = band.beyond - 0.5
    trend = side * distance / (distance.mean() or 1)
    table = np.column_stack([np.ones(len(side)), side, trend, band.values])
    stretches = _stretches(band.crossings[nearest], np.arange(len(side)))
    stretches = stretches[:: -(-len(stretches) // MOST_STRETCHES)]
    here, there = band.graph.nonzero()
    spacing = np.median(np.linalg.norm(band.centres[here] - band.centres[there], axis=1)) or 1
    dof = sum(map(len, stretches)) - 3
    fits = [_fit(band.centres / (scale * spacing), table, stretches, dof) for scale in SCALES]
    likelihoods, jumps, variances = np.hstack(fits)
    # Averaging over the covariances carries the doubt about them into the bounds.
    weights = np.exp(likelihoods - likelihoods.max())
    jump = float(np.average(jumps, weights=weights))
    variance = np.average(variances + np.square(jumps - jump), weights=weights)
    half_width = float(t_95(dof) * np.sqrt(variance))
    return jump, jump - half_width - _selection_bias(band), jump + half_width


def _stretches(places: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    """Halve the areas by their places on the border, until each part is small."""
    if len(rows) <= AREAS_PER_STRETCH:
        return [rows]
    along = places[rows, np.ptp(places[rows], axis=0).argmax()]
    halves = np.array_split(rows[np.argsort(along, kind="stable")], 2)
    return [stretch for half in halves for stretch in _stretches(places, half)]


def _fit(xy: np.ndarray, table: np.ndarray, stretches: list[np.ndarray], dof: int) -> np.ndarray:
    """Regress the last column on the rest by generalised least squares, at each of `RATIOS`.

    Returns three rows: the restricted log likelihood, the jump, and its variance.
    """
    moments, log_determinant = np.zeros((len(RATIOS), 4, 4)), np.zeros(len(RATIOS))
    for rows in stretches:
        r = cdist(xy[rows], xy[rows])
        # One decomposition of the Matern 3/2 correlations serves every ratio.
        spectrum, basis = np.linalg.eigh((1 + r) * np.exp(-r))
        rotated, variances = basis.T @ table[rows], 1 + RATIOS[:, None] * spectrum.clip(0)
        moments += (rotated.T / variances[:, None]) @ rotated
        log_determinant += np.log(variances).sum(axis=1)
    inverse = np.linalg.inv(moments[:, :3, :3] + 1e-9 * np.eye(3))
    coefficients = (inverse @ moments[:, :3, 3:])[..., 0]
    residual = moments[:, 3, 3] - np.sum(coefficients * moments[:, 3, :3], axis=1)
    noise = np.maximum(residual / dof, 1e-12)
    likelihoods = -(dof * np.log(noise) + log_determinant - np.linalg.slogdet(inverse)[1]) / 2
    return np.array([likelihoods, coefficients[:, 1], noise * inverse[:, 1, 1]])


def _selection_bias(band: Band) -> float:
    """Bound the jump that a border gains by being drawn where the field happens to change most.

    It sorts the areas beside it by their noise, the more so the more ragged it is, and it follows
    the relief, which is the part of the variation that grows with distance. Holding out years would
    undo neither, since an area's quirks last.
    """
    here, there = band.graph.nonzero()
    same = band.beyond[here] == band.beyond[there]
    size = len(band.values)
    near = sparse.csr_array((np.ones(same.sum()), (here[same], there[same])), shape=(size, size))
    far = (near @ near > 0) > (near + sparse.eye_array(size) > 0)
    at_one, at_two = (_semivariance(band.values, pairs) for pairs in (near, far))
    with_it, against = (np.bincount(here[each], minlength=size) for each in (same, ~same))
    ragged = np.sum(against > with_it) / np.maximum(np.count_nonzero(against), 1)
    bias = (SORTED_NOISE + RAGGED_NOISE * ragged) * np.sqrt(at_one)
    bias += FOLLOWED_RELIEF * np.sqrt(max(at_two - at_one, 0))
    # A few areas that were grouped for being alike understate the variation.
    return float(bias * (1 + SMALL_SIDE / np.bincount(band.beyond).min()))


def _semivariance(values: np.ndarray, pairs: sparse.csr_array) -> float:
    here, there = pairs.nonzero()
    return float(np.square(values[here] - values[there]).sum() / max(2 * len(here), 1))
