"""The statistics of the random-field tests, and their calibration against simulated fields."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ecmicro.core.statistics import least_squares
from ecmicro.geostat.field_tests.null_model import (
    NOISE_SHARE,
    ROUGH_SCALE,
    SMOOTH_SCALE,
    FieldDraws,
)

MORAN_NEIGHBOURS = 8


class Outcome(NamedTuple):
    """One test's statistic and p-value, with what it saw in plain words."""

    statistic: float
    p_value: float
    evidence: str


def normality(maps: FieldDraws) -> Outcome:
    """Test the skewness and tails of the whitened and of the raw residuals, all at once."""
    skew, kurtosis = _skewness_kurtosis(maps.innovations)
    centred = maps.residuals - maps.residuals.mean(axis=0)
    spread = centred.std(axis=0)
    raw_skew, raw_kurtosis = _skewness_kurtosis(centred / spread)
    # Kurtosis is at least 1 + skew², and reaches that when the values fall into two groups.
    unimodality = np.log(np.maximum(raw_kurtosis - raw_skew**2 - 1, 1e-6))
    # Whitening hides much of a skew, but high ground stays rougher than low.
    size = np.abs(maps.innovations)
    variance_on_mean = np.mean(maps.expected * (size - size.mean(axis=0)), axis=0) / spread
    return _shape_outcome([skew, raw_skew, variance_on_mean], [-1 / kurtosis, unimodality])


def normality_of_series(innovations: np.ndarray) -> Outcome:
    """Test the skewness and tails of whitened residuals, pooled over time.

    The raw residuals' shape is left out: its null law depends on how each spatial scale persists.
    """
    skew, kurtosis = _skewness_kurtosis(innovations.reshape(-1, innovations.shape[-1]))
    return _shape_outcome([skew], [-1 / kurtosis])


def stationarity(points: np.ndarray, maps: FieldDraws) -> Outcome:
    """Test whether the size of the innovations changes across the map, as a quadratic surface.

    A drifting mean is not tested: one map cannot tell it from correlation of a long range.
    """
    x, y = points.T
    surface = np.column_stack([x, y, x * x, x * y, y * y])
    surface = surface - surface.mean(axis=0)
    sizes = np.abs(maps.innovations)
    fitted = sizes[:, 0].mean() + surface @ least_squares(surface, sizes[:, 0]).coefficients
    low, high = np.quantile(fitted, [0.1, 0.9])
    ratio = high / max(low, 0.05 * high)
    evidence = f"it is about {ratio:.1f} times as rough in one part as in another"
    return Outcome(*_calibrate(_contrasts(sizes, surface), _fitted_scores(maps)), evidence)


def isotropy(maps: FieldDraws) -> Outcome:
    """Test whether stretching the plane in some direction would fit better."""
    measures = _studentised(maps.scores[-2:])
    # Stretching along a direction helps where correlation is short, so it is long across that.
    angle = np.degrees(np.arctan2(-measures[1, 0], -measures[0, 0])) / 2
    compass = ["east-west", "northeast-southwest", "north-south", "northwest-southeast"]
    evidence = f"correlation reaches farthest {compass[round(angle / 45) % 4]}"
    return Outcome(*_calibrate(measures, _fitted_scores(maps)), evidence)


def group_difference(maps: FieldDraws, membership: np.ndarray) -> Outcome:
    """Test whether the groups, one column of ``membership`` each, share one covariance."""
    shares = membership - membership.mean(axis=0)
    range_score = maps.scores[ROUGH_SCALE] + maps.scores[SMOOTH_SCALE]
    aspects = (np.abs(maps.innovations), maps.scores[NOISE_SHARE], range_score)
    measures = np.vstack([_contrasts(aspect, shares[:, 1:]) for aspect in aspects])
    sizes = np.abs(maps.innovations[:, 0]) @ membership / membership.sum(axis=0)
    evidence = f"the roughest is {sizes.max() / sizes.min():.1f} times as rough as the smoothest"
    return Outcome(*_calibrate(measures, _fitted_scores(maps)), evidence)


def morans_i(
    points: np.ndarray, values: np.ndarray, simulations: int, generator: np.random.Generator
) -> Outcome:
    """Test whether near points are more alike than points shuffled at random.

    The weights are equal over each point's eight nearest others.
    """
    nearest = KDTree(points).query(points, MORAN_NEIGHBOURS + 1)[1]
    # Among points that share a place, a point need not come first in its own list.
    itself_last = np.argsort(nearest == np.arange(len(points))[:, None], axis=1, kind="stable")
    nearest = np.take_along_axis(nearest, itself_last[:, :-1], axis=1)
    z = ((values - values.mean()) / (values.std() or 1)).astype(np.float32)
    shuffled = generator.permuted(np.tile(z, (simulations, 1)), axis=1)
    maps = np.ascontiguousarray(np.vstack([z, shuffled]).T)
    moran = np.mean(maps * sum(maps[column] for column in nearest.T), axis=0) / MORAN_NEIGHBOURS
    return Outcome(float(moran[0]), _rank(moran), f"Moran's I is {moran[0]:.2f}")


def _skewness_kurtosis(standardised: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the skewness and kurtosis of each column."""
    squares, count = standardised**2, np.float64(len(standardised))
    skew, kurtosis = (np.einsum("pd,pd->d", squares, other) for other in (standardised, squares))
    return skew / count, kurtosis / count


def _shape_outcome(skews: list[np.ndarray], tails: list[np.ndarray]) -> Outcome:
    """Calibrate measures of skew and of tails. Skewness and -1 / kurtosis come first."""
    measures = np.array([*skews, *tails])
    z = (measures[:, 0] - measures[:, 1:].mean(axis=1)) / measures[:, 1:].std(axis=1)
    asymmetry, tail = (max(part, key=abs) for part in np.split(z, [len(skews)]))
    looks = {
        f"skewed to the {'high' if asymmetry > 0 else 'low'} side": abs(asymmetry),
        "heavy-tailed" if tail > 0 else "flat-topped or in two groups": abs(tail),
    }
    seen = [look for look, strength in looks.items() if strength >= min(max(looks.values()), 3)]
    figures = f"skewness {skews[0][0]:z.1f}, excess kurtosis {-1 / tails[0][0] - 3:z.1f}"
    return Outcome(*_calibrate(measures), f"{' and '.join(seen)} (whitened {figures})")


def _contrasts(per_point: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """Scaling by each draw's own spread keeps heavy tails from passing for another fault."""
    return patterns.T @ per_point / per_point.std(axis=0)


def _studentised(scores: np.ndarray) -> np.ndarray:
    return scores.sum(axis=1) / np.maximum(scores.std(axis=1), 1e-30)


def _fitted_scores(maps: FieldDraws) -> np.ndarray:
    return _studentised(maps.scores[:-2])


def _calibrate(measures: np.ndarray, fitted: np.ndarray | None = None) -> tuple[float, float]:
    """Return the observed draw's squared Mahalanobis distance from the others, and its p-value.

    The covariance was fitted to the observed field but not to the simulated ones. Regressing the
    measures on the likelihood's scores, ``fitted``, does to first order what refitting each
    simulation would do (Neyman's C-alpha construction), at no cost.
    """
    count = measures.shape[1]
    known = np.vstack([np.ones(count), *([] if fitted is None else fitted)]).T
    residuals = least_squares(known, measures.T, rcond=1e-5).residuals
    directions, sizes, _ = np.linalg.svd(residuals, full_matrices=False)
    # Treating the observed draw like the others until here keeps its rank among them uniform.
    leverage = np.square(directions[:, sizes > 1e-6 * sizes[0]]).sum(axis=1)
    return float(count * leverage[0] / (1 - leverage[0])), _rank(leverage)


def _rank(statistics: np.ndarray) -> float:
    return float(np.mean(statistics >= statistics[0]))
