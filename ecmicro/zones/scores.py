"""Scores of zones: variance explained, agreement, hold-out validation and pieces."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from ecmicro.core.neighbours import Neighbours
from ecmicro.zones.territory import Territory

Redraw = Callable[[Territory], np.ndarray]


def zone_means(
    values: np.ndarray, codes: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return the mean row of each zone, for zones counted from 0."""
    weights = np.ones(len(codes)) if weights is None else weights
    members = sparse.csr_array((weights, (codes, np.arange(len(codes)))))
    return members @ values / np.maximum(members.sum(axis=1), 1e-300)[:, None]


def explained(values: np.ndarray, labels: np.ndarray) -> float:
    """Return the share of the variance of the rows that lies between zones (eta squared)."""
    values = values.reshape(len(values), -1)
    codes = pd.factorize(labels)[0]
    total = np.square(values - values.mean(axis=0)).sum()
    within = np.square(values - zone_means(values, codes)[codes]).sum()
    return float(1 - within / total) if total > 1e-20 else 0.0


def agreement(first: np.ndarray, second: np.ndarray) -> float:
    """Return the adjusted Rand index: 1 for the same zones, about 0 for unrelated ones."""
    from sklearn.metrics import adjusted_rand_score

    return float(adjusted_rand_score(first, second))


def matched_to(
    reference: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """Relabel by the Hungarian method, so that most areas keep their ``reference`` zone.

    Both count from 0. A zone without a counterpart becomes -1.
    """
    from scipy.optimize import linear_sum_assignment

    rows, columns = int(labels.max()) + 1, int(reference.max()) + 1
    overlap = np.bincount(labels * columns + reference, weights, rows * columns).reshape(rows, -1)
    ours, theirs = linear_sum_assignment(overlap, maximize=True)
    names = np.full(len(overlap), -1)
    names[ours] = theirs
    return names[labels]


@dataclass(frozen=True, eq=False)
class Holdout:
    """Hold-out validation: zones drawn on the earlier years, and scored on the later ones.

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
            f"Drawn on {self.earlier.period} and scored on {self.later.period}: "
            f"fit {self.fit:.2f}, stability {self.stability:.2f}"
        )


def hold_out(earlier: Territory, later: Territory, redraw: Redraw) -> Holdout:
    """Draw zones on each period and score those of the earlier."""
    first, second = redraw(earlier), redraw(later)
    both = earlier.has_data & later.has_data
    return Holdout(
        earlier, later, first, fit_of(later, first), agreement(first[both], second[both])
    )


def fit_of(territory: Territory, labels: np.ndarray, among: np.ndarray | bool = True) -> float:
    """Return the share of the variance of the areas' seasonal profiles that the zones explain."""
    scored = territory.has_data & among
    return explained(territory.seasons.typical[scored], labels[scored])


def chance_fit(zones: int, areas: int) -> float:
    """Return the fit that zones dealt out at random have on average, held out or not."""
    return (zones - 1) / max(areas - 1, 1)


def pieces_by_zone(neighbours: Neighbours, codes: np.ndarray) -> np.ndarray:
    """Share out the count of pieces among the zones, so that their counts add up to it.

    Every zone has one. The patches that go uncounted are, first, the largest of each land mass.
    """
    patches = neighbours.pieces(codes)
    table = pd.DataFrame({"zone": codes, "land": neighbours.land_masses}).groupby(patches).first()
    table = table.iloc[np.argsort(-np.bincount(patches), kind="stable")]
    table["detached"] = ~table.land.duplicated() & (table.land != table.land.iloc[0])
    table = table.sort_values("detached", kind="stable")
    counted = table.iloc[np.argsort(table.zone.duplicated().to_numpy(), kind="stable")]
    return np.bincount(counted.zone[: neighbours.count_pieces(codes)])
