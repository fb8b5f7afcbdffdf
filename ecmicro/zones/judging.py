"""Judging zones on years that they were not drawn on, and whether there are zones at all."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ecmicro.zones.measures import agreement, explained
from ecmicro.zones.territory import Territory

Redraw = Callable[[Territory], np.ndarray]

SMALLEST_SHARED_SHARE = 0.03
SMALLEST_Z = 3.0


@dataclass(frozen=True, eq=False)
class Holdout:
    """Zones drawn on the earlier years, and judged on the later ones.

    Attributes
    ----------
    fit
        The share of the variance of the later years' seasonal profiles that the zones explain.
    stability
        The adjusted Rand index between the zones of the earlier and of the later years.
    """

    earlier: Territory
    later: Territory
    earlier_zones: np.ndarray
    fit: float
    stability: float

    def __repr__(self) -> str:
        return (
            f"Drawn on {self.earlier.period} and judged on {self.later.period}: "
            f"fit {self.fit:.2f}, stability {self.stability:.2f}"
        )


def hold_out(earlier: Territory, later: Territory, redraw: Redraw) -> Holdout:
    """Draw zones on each period and judge those of the earlier."""
    first, second = redraw(earlier), redraw(later)
    both = earlier.has_data & later.has_data
    return Holdout(
        earlier, later, first, fit_of(later, first), agreement(first[both], second[both])
    )


def fit_of(territory: Territory, labels: np.ndarray, among: np.ndarray | bool = True) -> float:
    """Return the share of the variance of the areas' seasonal profiles that the zones explain."""
    judged = territory.has_data & among
    return explained(territory.seasons.typical[judged], labels[judged])


def has_pattern(territory: Territory) -> bool:
    """Say whether areas resemble their neighbours in a way that lasts from period to period.

    Any method finds zones in noise, and an area's own quirks last too. Only what one period's areas
    share with the other period's neighbours is geography.
    """
    earlier, later = territory.halves or (territory, territory)
    both = earlier.has_data & later.has_data
    if both.sum() < 3 or not np.array_equal(earlier.seasons.months, later.seasons.months):
        earlier = later = territory
        both = territory.has_data
    first, second = (
        half.seasons.typical - half.seasons.typical[both].mean(axis=0) for half in (earlier, later)
    )
    pairs = territory.neighbours.pairs
    here, there = pairs[both[pairs].all(axis=1)].T
    products = (first[here] * second[there] + second[here] * first[there]).sum(axis=1) / 2
    variance = (np.square(first[both]) + np.square(second[both])).sum(axis=1).mean() / 2
    if not len(products) or variance < 1e-20:
        return False
    beyond_chance = products.sum() > SMALLEST_Z * np.sqrt(np.square(products).sum())
    return bool(beyond_chance and products.mean() > SMALLEST_SHARED_SHARE * variance)
