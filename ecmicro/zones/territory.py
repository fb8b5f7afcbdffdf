"""The panel and the areas, matched by id, with the graph of neighbours."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import geopandas as gpd
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ecmicro.core.crs import centres_km, centres_lonlat
from ecmicro.core.errors import InputError, quote_some
from ecmicro.core.findings import Finding, Severity, finding_if_any, severity_of
from ecmicro.core.neighbours import Neighbours, distinct_pairs, find_neighbours
from ecmicro.io.areas import as_areas, findings_of
from ecmicro.io.attributes import numeric_attribute
from ecmicro.io.ids import fullest_spelling, match_ids, respelled_finding, unmatched_error
from ecmicro.panel.panel import Panel
from ecmicro.zones.profiles import Seasons, adjusted_for, split_seasons

if TYPE_CHECKING:
    from libpysal.graph import Graph

LARGEST_HOLE_SHARE = 0.02
FEWEST_MATCHED_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Territory:
    """The areas that get a zone, in the order of their ids, so that row order never matters.

    ``adjust_for`` names the columns of the areas whose effect is taken out of the seasons.
    """

    panel: Panel
    areas: gpd.GeoDataFrame
    neighbours: Neighbours
    findings: tuple[Finding, ...]
    adjust_for: tuple[str, ...] = ()

    @cached_property
    def has_data(self) -> np.ndarray:
        """True for the areas with a usable month."""
        return self.panel.usable.to_numpy().any(axis=1)

    @cached_property
    def seasons(self) -> Seasons:
        return self.adjusted(split_seasons(self.panel, self.neighbours.contacts), self.adjust_for)

    def adjusted(self, seasons: Seasons, names: Sequence[str]) -> Seasons:
        """Return the seasons without the effect of these columns of the areas."""
        if not names:
            return seasons
        columns = np.column_stack([numeric_attribute(self.areas, name) for name in names])
        return adjusted_for(
            seasons, columns, self.neighbours.contacts, self.panel.hec.mean(axis=1).to_numpy()
        )

    @property
    def period(self) -> str:
        return f"{self.panel.months[0]} to {self.panel.months[-1]}"

    @cached_property
    def households(self) -> pd.Series:
        """Each area's mean count in the panel, or else the areas' own; NaN without either."""
        counts = self.panel.mean_households
        return counts.fillna(self.areas.households) if "households" in self.areas else counts

    @property
    def households_or_equal(self) -> np.ndarray:
        """Weights for averages: the households, or ones where there are no counts."""
        return self.households.fillna(float(self.households.isna().all())).to_numpy()

    def require_households(self, purpose: str) -> np.ndarray:
        """Return the households, with 0 for areas without a count, or say what needs them."""
        if self.households.isna().all():
            raise InputError(
                f"{purpose} needs household counts, in the usage data or as a column of the areas."
            )
        return self.households_or_equal

    def severity(self, area_ids: pd.Index) -> Severity:
        """Rate a finding about these areas by their share of the households."""
        return severity_by_households(self.panel, self.areas.index.isin(area_ids), self.households)

    @cached_property
    def summer_months(self) -> list[int]:
        """The three months whose bills are the summer's, in the areas' hemisphere."""
        north = centres_lonlat(self.areas.iloc[:: len(self.areas) // 100 + 1])[:, 1].mean() >= 0
        return [7, 8, 9] if north else [1, 2, 3]

    def summer_over_winter(self, profiles: np.ndarray) -> np.ndarray:
        """Return how far each row of calendar months leans towards summer."""
        return profiles @ np.cos(
            2 * np.pi * (self.seasons.months - self.summer_months[1] + 0.5) / 12
        )

    @cached_property
    def halves(self) -> tuple[Territory, Territory] | None:
        """The earlier whole years and the later ones; None with under two years of data."""
        months = self.panel.months[self.panel.usable.any().to_numpy()]
        span = months.asi8[-1] - months.asi8[0] + 1
        if span < 24:
            return None
        middle = months[0] + 12 * int((span + 12) // 24)
        periods = (str(months[0]), str(middle - 1)), (str(middle), str(months[-1]))
        earlier, later = (replace(self, panel=self.panel.between(*period)) for period in periods)
        return earlier, later

    def expand(self, labels: np.ndarray) -> np.ndarray:
        """Spread labels of the areas with data over all areas, with -1 for the rest."""
        expanded = np.full(len(self.areas), -1)
        expanded[self.has_data] = labels
        return expanded

    def hiding(self, cells: np.ndarray) -> Territory:
        """Return the territory as if the marked cells were missing.

        ``cells`` broadcasts to areas by months, so a column hides areas and a row hides months.
        """
        return replace(self, panel=self.panel.hiding(cells))


def severity_by_households(
    panel: Panel, affected: ArrayLike, households: pd.Series | None = None
) -> Severity:
    """Rate a finding by the share of the households that it touches, or without counts of areas.

    ``affected`` marks the panel's areas, or gives the share of each one's months. An area without
    a usable month has the count that was published for it, if any: most are too small for one.
    """
    counts = panel.mean_households if households is None else households
    counts = counts.fillna(panel.households.mean(axis=1)).fillna(0).to_numpy()
    weights = counts if counts.any() else None
    return severity_of(float(np.average(np.asarray(affected, float), weights=weights)))


def match_territory(
    panel: Panel,
    areas: gpd.GeoDataFrame,
    graph: Graph | pd.DataFrame | None = None,
    adjust_for: Sequence[str] = (),
) -> Territory:
    """Match the panel to the areas.

    Areas that the usage files never mention are kept only where they form a small hole in the
    rest; larger groups belong to another utility.
    """
    areas = as_areas(areas)
    findings = [*panel.findings, *findings_of(areas)]
    matches = match_ids(panel.area_ids, areas.index)
    with_data = panel.area_ids[panel.usable.any(axis=1)]
    matched = with_data.isin(matches.index).sum()
    if matched < max(1, FEWEST_MATCHED_SHARE * min(len(with_data), len(areas))):
        unmatched = panel.area_ids.difference(matches.index), areas.index.difference(matches)
        raise unmatched_error("the usage data", unmatched[0], "the areas", unmatched[1])
    findings += respelled_finding(matches) + finding_if_any(
        "no_geometry",
        panel.area_ids.difference(matches.index),
        "Areas in the usage data have no shape or point.",
        "They stay in the panel but have no zone.",
        severity_by_households(panel, ~panel.area_ids.isin(matches.index)),
    )
    ids = pd.Index(fullest_spelling(matches), name="area_id")
    panel = panel.select(matches.index).renamed(ids)
    respelled = (
        pd.Series(ids, matches.to_numpy()).reindex(areas.index).fillna(areas.index.to_series())
    )
    areas = areas.set_axis(pd.Index(respelled, name="area_id")).sort_index()
    areas.attrs = {"findings": []}
    listed = areas.index.isin(ids)
    near = _near(areas, listed)
    neighbours = _neighbours(areas[near], graph, areas.index)
    kept = near.copy()
    kept[near] = listed[near] | _holes(neighbours, listed[near])
    findings += finding_if_any(
        "outside_territory",
        areas.index[~kept],
        "Areas are not in the usage data and lie outside the land that it covers.",
        "They have no zone.",
    )
    areas = areas[kept]
    neighbours = Neighbours(centres_km(areas), neighbours.select(kept[near]).contacts)
    territory = Territory(panel.select(areas.index), areas, neighbours, (), tuple(adjust_for))
    findings += finding_if_any(
        "no_usable_month",
        areas.index[~territory.has_data],
        "Areas have no usable month.",
        "They take their neighbours' zone, with confidence 0.",
        territory.severity(areas.index[~territory.has_data]),
    )
    if panel.ledger is not None:
        # A panel of bills does not name the area of a lone account, which is among these.
        silent = ("outside_territory", "no_usable_month")
        findings = [replace(f, examples=()) if f.code in silent else f for f in findings]
    return replace(territory, findings=tuple(findings))


def _near(areas: gpd.GeoDataFrame, listed: np.ndarray) -> np.ndarray:
    """Pass over the far side of a national file, whose neighbours would be found in vain."""
    if listed.all():
        return listed
    lonlat = centres_lonlat(areas)
    low, high = lonlat[listed].min(axis=0), lonlat[listed].max(axis=0)
    return ((lonlat >= 2 * low - high) & (lonlat <= 2 * high - low)).all(axis=1) | listed


def _holes(neighbours: Neighbours, listed: np.ndarray) -> np.ndarray:
    """Mark the small groups of unlisted areas that touch listed ones."""
    groups = neighbours.pieces(listed)
    shore = neighbours.contacts[listed[neighbours.contacts].sum(axis=1) == 1].ravel()
    small = np.bincount(groups)[groups] <= max(2, LARGEST_HOLE_SHARE * listed.sum())
    return small & np.isin(groups, groups[shore]) & ~listed


def _neighbours(
    areas: gpd.GeoDataFrame, graph: Graph | pd.DataFrame | None, all_ids: pd.Index
) -> Neighbours:
    if graph is None:
        return find_neighbours(areas, centres_km(areas))
    if not isinstance(graph, pd.DataFrame):
        graph = graph.adjacency[graph.adjacency != 0].index.to_frame()
    ends = graph.iloc[:, :2].astype(str)
    named = pd.Index(np.unique(ends), dtype=str)
    matches = match_ids(named, all_ids)
    if len(matches) < len(named) / 2 or ends.shape[1] < 2 or ends.empty:
        strangers = quote_some(named.difference(matches.index))
        raise InputError(
            f"The neighbour graph must pair area ids, but it has {strangers} "
            f"where the areas have {quote_some(all_ids)}."
        )
    first, second = (areas.index.get_indexer(end.map(matches)) for _, end in ends.items())
    known = (first >= 0) & (second >= 0)
    return Neighbours(centres_km(areas), distinct_pairs(first[known], second[known]))
