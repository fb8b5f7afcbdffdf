"""Zones that already exist: assigning new areas to them, and comparing ours with them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import geopandas as gpd
import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError
from ecmicro.core.findings import Finding, finding_if_any
from ecmicro.core.neighbours import adjacency
from ecmicro.core.result import Result, Summary
from ecmicro.panel.panel import Panel
from ecmicro.zones.problem import MOST_ZONES
from ecmicro.zones.scores import agreement, fit_of, matched_to, zone_means
from ecmicro.zones.territory import Territory, match_territory
from ecmicro.zones.zoning import Zones, Zoning, labels_on, require_zoning

if TYPE_CHECKING:
    from libpysal.graph import Graph


def assign_zones(
    panel: Panel,
    areas: gpd.GeoDataFrame,
    zones: Zones,
    *,
    neighbours: Graph | pd.DataFrame | None = None,
    seed: int = 0,
) -> Zoning:
    """Keep existing zones, and place in them the areas that have none yet.

    A new area joins whichever adjoining zone its bills fit best, so no zone gains a piece. Without
    bills it takes the commonest zone around it. Confidence is the probability, from the bills
    alone, that an area goes with the areas of its zone and not with those of another.

    Parameters
    ----------
    panel
        Monthly use by area, from `read_usage`.
    areas
        Polygons or points with an ``area_id``.
    zones
        An earlier `Zoning`, labels by ``area_id``, or the column of ``areas`` that holds them. The
        labels are kept.
    neighbours
        A libpysal graph, or a table of pairs of ids, in place of the areas that touch.
    seed
        For the random draws behind the confidence.

    Returns
    -------
    Zoning
        Every analysis of zones takes it, as it takes that of `find_zones`.

    Examples
    --------
    >>> import ecmicro as ec
    >>> city = ec.simulate_city(60, months=24, defects=False)
    >>> panel = ec.read_usage(city.usage)
    >>> zoning = ec.assign_zones(panel, city.areas, city.areas.true_zone[3:])
    >>> len(zoning.zones), zoning.findings[-1].code, zoning.findings[-1].count
    (60, 'newly_assigned', 3)
    """
    from ecmicro.zones.confidence import zone_confidence

    territory = match_territory(panel, areas, neighbours)
    given = labels_on(territory.areas, zones)
    codes, labels = pd.factorize(given)
    known = territory.has_data & (codes >= 0)
    if not known.any():
        raise InputError("No area has both an existing zone and usable data.")
    placed = _grown(territory, codes, _misfits(territory.seasons.typical, codes, known))
    confidence = zone_confidence(territory, placed, territory.seasons.typical, seed, drawn=False)
    ids = territory.areas.index
    return Zoning(
        territory,
        pd.Series(labels[placed], ids, name="zone"),
        pd.Series(confidence, ids, name="confidence"),
        settings=None,
        redraw=partial(_unchanged, placed),
        own_findings=finding_if_any(
            "newly_assigned",
            ids[codes < 0],
            "Areas had no zone.",
            "Each joined the adjoining zone that fits it best.",
            territory.severity(ids[codes < 0]),
        ),
    )


def _unchanged(codes: np.ndarray, _territory: Territory) -> np.ndarray:
    return codes


def _misfits(profiles: np.ndarray, codes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Return each area's squared distance from each zone's mean, less a constant of its own."""
    means = zone_means(profiles, codes.clip(0), known.astype(float))
    misfits = np.square(means).sum(axis=1) - 2 * profiles @ means.T
    return np.where(np.isin(np.arange(len(means)), codes[known]), misfits, 1e6)


def _adjoining(territory: Territory, codes: np.ndarray) -> np.ndarray:
    """Mark, for each area, the zones of its neighbours."""
    graph = adjacency(len(codes), territory.neighbours.contacts)
    return graph @ (codes[:, None] == np.arange(codes.max() + 1)).astype(np.float32) > 0


def _grown(territory: Territory, codes: np.ndarray, misfits: np.ndarray) -> np.ndarray:
    codes = codes.copy()
    best, masses = misfits.argmin(axis=1), territory.neighbours.land_masses
    # Detached land without a zone takes the one that it is most like as a whole.
    of_masses = zone_means(misfits, masses, territory.has_data.astype(float)).argmin(axis=1)
    detached = territory.has_data & ~np.isin(masses, masses[codes >= 0])
    codes[detached] = of_masses[masses[detached]]
    while True:
        choices = _adjoining(territory, codes)
        reached = (codes < 0) & territory.has_data & choices.any(axis=1)
        if not reached.any():
            return territory.neighbours.spread(codes)
        nearest = np.where(choices, misfits, np.inf).argmin(axis=1)
        # Areas that can have their best zone go first, which may bring others theirs.
        at_best = reached & (nearest == best)
        chosen = at_best if at_best.any() else reached
        codes[chosen] = nearest[chosen]


@dataclass(frozen=True, repr=False, eq=False)
class ZoneComparison(Result):
    """Two zonings, on the areas that both cover. It plots as the two maps side by side.

    Attributes
    ----------
    table
        ``zones``, ``pieces`` and ``fit`` of each zoning.
    held_out
        Whether both are scored on the later years, with any zones drawn here drawn again on the
        earlier ones. Otherwise both are scored on all years.
    crosstab
        Households (or areas with data, without counts) by our zone and the other's.
    pairing
        By zone of the other, the one of ours that it is paired with. The pairs are one to one and
        keep as many as possible in place. A zone that is left over is not listed.
    moved
        How many are not in a pair of zones, and so change zone.
    agreement
        The adjusted Rand index: 1 for the same zones, about 0 for unrelated ones.
    """

    zoning: Zoning
    other: pd.Series
    table: pd.DataFrame
    held_out: bool
    crosstab: pd.DataFrame
    counted: str
    pairing: pd.Series
    moved: float
    agreement: float
    findings: Sequence[Finding]

    @property
    def moved_share(self) -> float:
        """The share, from 0 to 1, that would change zone."""
        return self.moved / self.crosstab.to_numpy().sum()

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return ``zone_comparison.csv`` and ``zone_crosstab.csv``."""
        return {
            "zone_comparison.csv": self.table.reset_index(),
            "zone_crosstab.csv": self.crosstab.reset_index(),
        }

    def _summary(self) -> Summary:
        moves = f"{self.moved:,.0f} {self.counted} ({self.moved_share:.0%}) would change zone"
        return [self.table.round(3), moves]


def compare_zones(zoning: Zoning, other: Zones) -> ZoneComparison:
    """Compare zones with another zoning of the same areas, such as the official one.

    Zones that `find_zones` drew on two years or more are drawn again on the earlier half alone, and
    both zonings are scored on the later half. Given zones are taken as they are: which years they
    saw is unknown, and two sets of them are scored on all years.

    Parameters
    ----------
    zoning
        From `find_zones` or `assign_zones`.
    other
        Another `Zoning`, labels by ``area_id``, or the column of the areas that holds them.

    Returns
    -------
    ZoneComparison
        Each one's pieces and fit, their cross-table, and the households that would change zone.

    References
    ----------
    Hubert and Arabie (1985), Comparing partitions, Journal of Classification 2.

    Examples
    --------
    >>> import ecmicro as ec
    >>> city = ec.simulate_city(60, months=24, defects=False)
    >>> panel = ec.read_usage(city.usage)
    >>> zoning = ec.assign_zones(panel, city.areas, "true_zone")
    >>> fit = ec.compare_zones(zoning, "official_zone").table.fit
    >>> bool(fit["ecmicro"] > fit["official_zone"])
    True
    """
    require_zoning(zoning)
    territory, holdout = zoning.territory, zoning.holdout
    rival = other.holdout if isinstance(other, Zoning) and _alike(zoning, other) else None
    other = labels_on(territory.areas, other)
    other = other.rename(other.name if other.name not in (None, "zone") else "existing")
    both = other.notna().to_numpy() & territory.has_data
    if not both.any():
        raise InputError(f"No area has both usable data and a zone in {other.name!r}.")
    theirs, their_labels = pd.factorize(other)
    if len(their_labels) > MOST_ZONES:
        raise InputError(
            f"{other.name!r} has {len(their_labels):,} different values, so it is not a zoning."
        )
    # Zones that saw the years of the test would have an advantage over zones that did not.
    held_out = holdout or (None if zoning.settings else rival)
    scored_on = held_out.later if held_out else territory
    fits = [
        fit_of(scored_on, holdout.earlier_zones if holdout else zoning.codes, both),
        fit_of(scored_on, rival.earlier_zones if rival and held_out else theirs, both),
    ]
    # Pieces are counted on the whole map for both, so that a gap in the labels cuts no zone in two.
    neighbours = territory.neighbours
    table = pd.DataFrame(
        {
            "zones": [len(zoning.labels), len(their_labels)],
            "pieces": [zoning.pieces, neighbours.count_pieces(neighbours.spread(theirs))],
            "fit": fits,
        },
        pd.Index(["ecmicro", str(other.name)], name="zoning"),
    )
    has_counts = territory.households[both].gt(0).any()
    weights = territory.households[both].fillna(0).to_numpy() if has_counts else np.ones(both.sum())
    crosstab = (
        pd.crosstab(zoning.zones[both], other[both], weights, aggfunc="sum").fillna(0).round()
    )
    partners = matched_to(zoning.codes[both], theirs[both], weights)
    stays = partners == zoning.codes[both]
    pairing = pd.Series(zoning.labels[partners[stays]], other[both][stays]).groupby(level=0).first()
    left_out = other.index[~both & territory.has_data]
    return ZoneComparison(
        zoning,
        other,
        table,
        held_out is not None,
        crosstab.astype(int),
        "households" if has_counts else "areas",
        pairing,
        float(weights[~stays].sum()),
        agreement(zoning.codes[both], theirs[both]),
        finding_if_any(
            "not_compared",
            left_out,
            "Areas have no zone in the other zoning.",
            "They are left out of the comparison.",
            territory.severity(left_out),
        ),
    )


def _alike(first: Zoning, second: Zoning) -> bool:
    """Say whether two zonings are of the same areas and months, and so split the years alike."""
    same_areas = first.zones.index.equals(second.zones.index)
    return same_areas and first.panel.months.equals(second.panel.months)
