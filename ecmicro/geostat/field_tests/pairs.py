"""Pairs of points: how far apart they are, and how their series move together."""

import numpy as np
import pandas as pd

from ecmicro.core.crs import great_circle_km

# Enough to draw a histogram, and a QQ plot out to three standard deviations.
MOST_PAIRS = 20_000
CELLS_AT_ONCE = 500_000
FEWEST_SHARED_TIMES = 3

_BINS = 200
_FEWEST_POINTS = 20
# Two modes count when the valley falls this far below the lower, and each holds enough pairs.
_DEEPEST_VALLEY = 0.6
_LEAST_MODE_SHARE = 0.1


def sample_pairs(lonlat: np.ndarray, series: np.ndarray, seed: int = 0) -> pd.DataFrame:
    """Return the distance and the covariance of all pairs of points, or of a random 20,000.

    Parameters
    ----------
    lonlat
        Degrees, one row a point. Distances are great circles.
    series
        Points by times. A pair's covariance is over the times that both have; a pair that shares
        fewer than three has NaN.
    seed
        Of the sample.

    Returns
    -------
    pandas.DataFrame
        ``distance_km``, and ``covariance`` in squared units of the series.

    Examples
    --------
    >>> sample_pairs(np.array([[0, 0], [0, 1]]), np.array([[1, 2, 3], [2, 4, 6]])).round()
       distance_km  covariance
    0        111.0         2.0
    """
    count = len(lonlat)
    total = count * (count - 1) // 2
    # Numbering the pairs lets them be drawn without repeats and without listing them.
    numbers = np.sort(np.random.default_rng(seed).choice(total, min(total, MOST_PAIRS), False))
    first = ((1 + np.sqrt(1 + 8 * numbers)) // 2).astype(int)
    second = numbers - first * (first - 1) // 2
    pieces = np.array_split(
        np.arange(len(first)), len(first) * series.shape[1] // CELLS_AT_ONCE + 1
    )
    covariances = [_covariances(series[first[some]], series[second[some]]) for some in pieces]
    distances = great_circle_km(lonlat[first], lonlat[second])
    return pd.DataFrame({"distance_km": distances, "covariance": np.concatenate(covariances)})


def two_modes(distances: np.ndarray, points: int) -> tuple[float, float] | None:
    """Find whether distances are clearly bimodal, as in a region of two parts.

    Parameters
    ----------
    distances
        Between pairs of points, in any unit.
    points
        How many points the pairs came from; that, not the pairs, limits the detail.

    Returns
    -------
    tuple of float, or None
        The two typical distances, in that unit.

    Examples
    --------
    >>> near, far = two_modes(np.repeat([10.0, 100.0], 500), points=50)
    >>> round(near), round(far)
    (10, 100)
    """
    from scipy.ndimage import gaussian_filter1d

    if points < _FEWEST_POINTS or np.ptp(distances) == 0:
        return None
    counts, edges = np.histogram(distances, _BINS, (0, distances.max()))
    bandwidth = 0.7 * distances.std() * points**-0.2 / edges[1]
    density = gaussian_filter1d(counts.astype(float), max(bandwidth, 1), mode="constant")
    highest_before = np.maximum.accumulate(density)
    highest_after = np.maximum.accumulate(density[::-1])[::-1]
    depth = density / np.maximum(np.minimum(highest_before, highest_after), 1e-12)
    share_before = np.cumsum(counts) / len(distances)
    depth[np.minimum(share_before, 1 - share_before) < _LEAST_MODE_SHARE] = 1
    depth[highest_before == 0] = 1
    valley = int(depth.argmin())
    if depth[valley] > _DEEPEST_VALLEY:
        return None
    near, far = density[:valley].argmax(), valley + density[valley:].argmax()
    return float((near + 0.5) * edges[1]), float((far + 0.5) * edges[1])


def _covariances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    shared = np.isfinite(first) & np.isfinite(second)
    times = shared.sum(axis=1).astype(float)
    times[times < FEWEST_SHARED_TIMES] = np.nan
    first, second = np.where(shared, first, 0), np.where(shared, second, 0)
    products = np.einsum("pt,pt->p", first, second)
    return (products - first.sum(axis=1) * second.sum(axis=1) / times) / (times - 1)
