"""Whether seasonal profiles follow the map at all: a test of lasting spatial autocorrelation."""

from __future__ import annotations

from typing import Literal, NamedTuple

import numpy as np
from scipy.special import fdtrc, ndtr, ndtri

from ecmicro.core.findings import Finding, finding_if_any
from ecmicro.core.neighbours import adjacency
from ecmicro.zones.territory import Territory

LEVEL = 0.05
PERMUTATIONS = 1_999
# On larger maps the permutation distribution is close to normal.
MOST_AREAS_PERMUTED = 100
# A large map detects correlations that are far too small to be of use.
SMALLEST_CORRELATION = 0.03
# To say that there are no zones, the data must rule out a correlation as large as this.
RULED_OUT_CORRELATION, FEWEST_AREAS = 0.15, 20

Verdict = Literal["zones", "no zones", "too few areas to tell", "too few years to tell"]


class Pattern(NamedTuple):
    """The outcome of `assess_pattern`.

    Attributes
    ----------
    correlation
        Between areas' profiles in one period and their neighbours' in the other.
    """

    correlation: float
    p_value: float
    verdict: Verdict


def assess_pattern(territory: Territory) -> Pattern:
    """Test for spatial autocorrelation that persists, by a cross-period analogue of Moran's I.

    Any method finds zones in noise, and an area's own quirks last too. Only what one period's areas
    share with the other period's neighbours is geography. Two nulls must be rejected: that areas
    are exchangeable on the map, and that neighbours share only the passing weather of each period.
    With under two years of data, only the first can be tested.
    """
    earlier, later = territory.halves or (territory, territory)
    both = earlier.has_data & later.has_data
    few = both.sum() < max(3, territory.has_data.sum() / 2)
    if few or not np.array_equal(earlier.seasons.months, later.seasons.months):
        earlier = later = territory
        both = territory.has_data
    if both.sum() < 3:
        return Pattern(np.nan, 1.0, "too few areas to tell")
    first, second = (half.seasons.typical[both] for half in (earlier, later))
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    # Climate moves adjoining months together, and noise and meter routes do not.
    smooth = [2 * p + np.roll(p, 1, axis=1) + np.roll(p, -1, axis=1) for p in (first, second)]
    spread = np.sqrt(np.square(smooth).sum(axis=2).mean())
    if spread < 1e-10:
        return Pattern(0.0, 1.0, "no zones")
    pairs = territory.neighbours.select(both).pairs
    correlation, p_value, error = _against_shuffles(smooth[0] / spread, smooth[1] / spread, pairs)
    if p_value <= LEVEL and correlation >= SMALLEST_CORRELATION:
        if earlier is not later:
            p_value = max(p_value, _against_weather(first, second, pairs))
        verdict: Verdict = "zones" if p_value <= LEVEL else "too few years to tell"
        return Pattern(correlation, p_value, verdict)
    # Centring makes unrelated areas correlate at down to -1/n.
    ruled_out = correlation + 1 / len(first) - ndtri(LEVEL) * error < RULED_OUT_CORRELATION
    enough = ruled_out and len(first) >= FEWEST_AREAS
    return Pattern(correlation, p_value, "no zones" if enough else "too few areas to tell")


def pattern_findings(territory: Territory) -> list[Finding]:
    """Return a major finding unless the profiles follow the map."""
    verdict = assess_pattern(territory).verdict
    return finding_if_any(
        "no_zones",
        [territory.period] if verdict == "no zones" else [],
        "Areas do not resemble their neighbours in any lasting way, so there are no zones "
        "worth drawing.",
        "Any zones shown group areas that are alike for reasons other than their place.",
        "major",
    ) + finding_if_any(
        "zones_unproven",
        [territory.period] if verdict not in ("zones", "no zones") else [],
        f"There are {verdict} whether seasonal patterns follow the map in a lasting way.",
        "Any zones shown describe these areas, and may be chance.",
        "major",
    )


def _between_neighbours(first: np.ndarray, second: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Return the covariance of each month of ``first`` with each of the neighbours' ``second``."""
    return first.T @ (adjacency(len(first), pairs) @ second) / (2 * len(pairs))


def _shuffled_error(first: np.ndarray, second: np.ndarray, pairs: np.ndarray) -> float:
    """Return the standard error of the neighbours' covariance, were the pairs drawn at random."""
    cross = first.T @ second
    square = (np.sum((first.T @ first) * (second.T @ second)) + np.sum(cross * cross.T)) / 2
    return float(np.sqrt(max(square, 0) / len(pairs)) / len(first))


def _against_shuffles(
    first: np.ndarray, second: np.ndarray, pairs: np.ndarray
) -> tuple[float, float, float]:
    """Return the neighbours' covariance, with its p-value and error when areas are shuffled."""
    size = len(first)
    found = float(np.trace(_between_neighbours(first, second, pairs)))
    error = _shuffled_error(first, second, pairs) + 1e-12
    if size > MOST_AREAS_PERMUTED:
        expected = -np.sum(first * second) / size / (size - 1)
        return found, float(ndtr((expected - found) / error)), error
    products = (first @ second.T + second @ first.T) / 2
    orders = np.random.default_rng(0).random((PERMUTATIONS, size)).argsort(axis=1)
    shuffled = products[orders[:, pairs[:, 0]], orders[:, pairs[:, 1]]].mean(axis=1)
    as_high = int(np.count_nonzero(shuffled >= found - 1e-12))
    return found, (1 + as_high) / (1 + PERMUTATIONS), error


def _against_weather(first: np.ndarray, second: np.ndarray, pairs: np.ndarray) -> float:
    """Return the p-value of the neighbours' covariance if all that they share is passing weather.

    The change between the periods holds no lasting pattern, and each of its months is a draw of the
    weather. So the covariances between different months show how far chance reaches.
    """
    change, months = (first - second) / np.sqrt(2), first.shape[1]
    dof = max(months - 1, 1)
    between = _between_neighbours(change, change, pairs)
    shared = np.trace(between) / (np.square(change).sum(axis=1).mean() + 1e-30)
    # Profiles sum to zero, which ties their months together even under independent weather.
    between -= np.trace(between) * (np.eye(months) - 1 / months) / dof
    # The part that comes from each area's own noise is the other test's to judge.
    own = (1 - np.clip(2 * shared, 0, 1)) * _shuffled_error(change, change, pairs)
    variance = np.square(between).sum() / dof - own**2 / 2
    if variance <= 0:
        return 0.0
    # At worst the weather has one pattern on the map, and this is a ratio of two mean squares.
    found = np.trace(_between_neighbours(first, second, pairs))
    return float(fdtrc(dof, dof, max(1 + 2 * found / np.sqrt(variance * dof), 0)))
