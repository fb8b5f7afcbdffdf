"""Comparing zones with another zoning of the same areas, such as the official one."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ecmicro.errors import InputError
from ecmicro.zones.given import labels_on
from ecmicro.zones.judging import fit_of
from ecmicro.zones.measures import agreement, matched_to
from ecmicro.zones.problem import MOST_ZONES
from ecmicro.zones.zoning import Zoning

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class ZoneComparison:
    """Two zonings, on the areas that both cover.

    Attributes
    ----------
    table
        ``zones``, ``pieces`` and ``fit`` of each zoning.
    held_out
        Whether the fits are on years that our zones were not drawn on.
    crosstab
        Households (or areas, without counts) by our zone and the other's.
    moved
        How many of those change zone, once the two sets of zones are paired as well as they can be.
    """

    zoning: Zoning
    other: pd.Series
    table: pd.DataFrame
    held_out: bool
    crosstab: pd.DataFrame
    counted: str
    moved: float
    agreement: float

    @property
    def moved_share(self) -> float:
        return self.moved / self.crosstab.to_numpy().sum()

    def plot(self) -> Figure:
        """Draw the two maps side by side."""
        from ecmicro.plots.zones import plot_side_by_side

        return plot_side_by_side(self)

    def __repr__(self) -> str:
        return (
            f"{self.table.round(3).to_string()}\n{self.moved:,.0f} {self.counted} "
            f"({self.moved_share:.0%}) would change zone"
        )


def compare_zones(zoning: Zoning, other: pd.Series | str) -> ZoneComparison:
    """Compare with zones given by ``area_id``, or in a column of the areas."""
    territory, holdout = zoning.territory, zoning.holdout
    other = labels_on(territory, other)
    other = other.rename(other.name if other.name not in (None, "zone") else "existing")
    both = other.notna().to_numpy()
    theirs, their_labels = pd.factorize(other)
    if len(their_labels) > MOST_ZONES:
        raise InputError(
            f"{other.name!r} has {len(their_labels):,} different values, so it is not a zoning."
        )
    # The other zones saw none of these years, so ours must not have seen the years of the test.
    judged_on, ours = (
        (holdout.later, holdout.earlier_zones) if holdout else (territory, zoning.codes)
    )
    neighbours = territory.neighbours.select(both)
    table = pd.DataFrame(
        {
            "zones": [len(zoning.labels), len(their_labels)],
            "pieces": [zoning.pieces, neighbours.count_pieces(theirs[both])],
            "fit": [fit_of(judged_on, ours, both), fit_of(judged_on, theirs, both)],
        },
        pd.Index(["ecmicro", str(other.name)], name="zoning"),
    )
    has_counts = territory.households.notna().any()
    weights = (
        np.nan_to_num(territory.households.to_numpy()[both]) if has_counts else np.ones(both.sum())
    )
    crosstab = (
        pd.crosstab(zoning.zones[both], other[both], weights, aggfunc="sum").fillna(0).round()
    )
    stays = matched_to(zoning.codes[both], theirs[both], weights) == zoning.codes[both]
    return ZoneComparison(
        zoning,
        other,
        table,
        holdout is not None,
        crosstab.astype(int),
        "households" if has_counts else "areas",
        float(weights[~stays].sum()),
        agreement(zoning.codes[both], theirs[both]),
    )
