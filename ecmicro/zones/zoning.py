"""`Zoning`, the result of zoning, and the other forms in which an analysis takes zones."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeAlias

import geopandas as gpd
import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError, count_of
from ecmicro.core.findings import Finding, Severity
from ecmicro.core.names import sorted_zones
from ecmicro.core.result import FileWriters, Result, Summary
from ecmicro.io.attributes import attribute
from ecmicro.io.formats import write_geopackage
from ecmicro.io.ids import match_ids, unmatched_error
from ecmicro.io.pairs import read_zone_table
from ecmicro.panel.panel import Panel
from ecmicro.zones.pattern import Pattern, assess_pattern
from ecmicro.zones.problem import Settings
from ecmicro.zones.profiles import relative_use
from ecmicro.zones.scores import Holdout, Redraw, fit_of, hold_out, pieces_by_zone, zone_means
from ecmicro.zones.selection import PieceTradeOff, ZoneCountCurve, trade_off_pieces
from ecmicro.zones.territory import Territory

if TYPE_CHECKING:
    import folium


@dataclass(frozen=True, repr=False, eq=False)
class Zoning(Result):
    """Zones on a map, with the data that they were drawn from.

    It plots as the map beside the annual cycles. `find_zones` and `assign_zones` make one.

    Attributes
    ----------
    territory
        The panel and the areas, matched by id, with their neighbours.
    zones
        Each area's zone, indexed by ``area_id``.
    confidence
        The probability that the area's zone is right, given its bills and its neighbours'.
    settings
        None for a user's own zones.
    redraw
        Draws zones in the same way on other data, for validation.
    curve
        How the number of zones was chosen, if it was left open.

    Examples
    --------
    >>> import ecmicro as ec
    >>> city = ec.simulate_city(60, months=24, defects=False)
    >>> zoning = ec.assign_zones(ec.read_usage(city.usage), city.areas, "official_zone")
    >>> list(zoning.tables())
    ['zones.csv', 'zone_summary.csv', 'annual_cycles.csv']
    >>> zoning.areas.dissolve("zone").index.tolist()
    ['East', 'West']
    """

    territory: Territory
    zones: pd.Series
    confidence: pd.Series
    settings: Settings | None
    redraw: Redraw
    curve: ZoneCountCurve | None = None
    own_findings: Sequence[Finding] = ()

    @property
    def panel(self) -> Panel:
        """The panel of the zoned areas, in their order."""
        return self.territory.panel

    @property
    def areas(self) -> gpd.GeoDataFrame:
        """The zoned areas, with ``zone``, ``confidence``, mean monthly ``hec`` and its ``unit``."""
        areas = self.territory.areas
        use = {"hec": 10**self.panel.level, "unit": self.panel.unit}
        ours = {"zone": self.zones, "confidence": self.confidence, **use}
        # A column of the user's that has one of these names is kept under another.
        theirs = {c: f"{c}_given" for c in areas.columns if str(c).lower() in ours}
        return areas.rename(columns=theirs).assign(**ours)

    @property
    def findings(self) -> list[Finding]:
        """All that was noticed in the panel, in the areas and in matching the two."""
        return [*self.territory.findings, *self.own_findings]

    @cached_property
    def labels(self) -> pd.Index:
        """The distinct zones, in order."""
        return pd.Index(sorted_zones(self.zones.unique()), name="zone")

    @cached_property
    def codes(self) -> np.ndarray:
        """Each area's position in `labels`."""
        return self.labels.get_indexer(self.zones)

    @property
    def areas_with_data(self) -> int:
        """The number of areas with a usable month, which alone are counted and scored."""
        return int(self.territory.has_data.sum())

    @cached_property
    def pieces(self) -> int:
        """The number of connected pieces. Detached land does not count against a zone."""
        return self.territory.neighbours.count_pieces(self.codes)

    @cached_property
    def fit(self) -> float:
        """The share of the variance of seasonal profiles explained, on the years drawn on."""
        return fit_of(self.territory, self.codes)

    @cached_property
    def holdout(self) -> Holdout | None:
        """Fit and stability on years not drawn on.

        None where the data cannot be split in two, and for a user's own zones: which years those
        saw is unknown.
        """
        if self.settings is None or self.territory.halves is None:
            return None
        try:
            return hold_out(*self.territory.halves, self.redraw)
        except InputError:
            # Half of the years can have too few areas for zones that the whole period allows.
            return None

    @cached_property
    def pattern(self) -> Pattern:
        """The test of whether seasonal patterns follow geography at all, with its ``verdict``."""
        return assess_pattern(self.territory)

    @property
    def worth_drawing(self) -> bool:
        """Whether seasonal patterns are shown to follow geography."""
        return self.pattern.verdict == "zones"

    @cached_property
    def cycles(self) -> pd.DataFrame:
        """Each zone's mean year: daily use per household, in per cent above its own average."""
        seasons = self.territory.seasons
        use = relative_use(seasons.typical) * 10 ** self.panel.level.fillna(0).to_numpy()[:, None]
        means = zone_means(use, self.codes, self._weights)
        means[~means.any(axis=1)] = np.nan
        months = pd.Index(seasons.months, name="month_of_year")
        return pd.DataFrame(
            100 * (means / means.mean(axis=1, keepdims=True) - 1), self.labels, months
        )

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row per zone: its size, pieces, mean monthly ``hec`` in ``unit``, and peak."""
        cells = self.panel.usable.mul(self.panel.households.fillna(1))
        by_zone = pd.DataFrame({
            "areas": self.territory.has_data,
            "households": self.territory.households,
            "usage": (self.panel.hec * cells).sum(axis=1, min_count=1),
            "household_months": cells.sum(axis=1),
            "confidence": self.confidence.where(self.territory.has_data),
        }).groupby(self.codes)  # fmt: skip
        known = self.cycles.dropna()
        patches = pd.Series(self.territory.neighbours.pieces(self.codes))
        summary = pd.DataFrame({
            "areas": by_zone.areas.sum(),
            "areas_without_data": by_zone.size() - by_zone.areas.sum(),
            "households": by_zone.households.sum(min_count=1).round(),
            "patches": patches.groupby(self.codes).nunique(),
            "pieces": pieces_by_zone(self.territory.neighbours, self.codes),
            "hec": by_zone.usage.sum(min_count=1) / by_zone.household_months.sum(),
            "confidence": by_zone.confidence.mean(),
        }).set_axis(self.labels)  # fmt: skip
        return summary.assign(
            peak_month=known.idxmax(axis=1).astype("Int64"),
            peak_pct=known.max(axis=1),
            unit=self.panel.unit,
        )

    def severity(self, zones: Iterable[object]) -> Severity:
        """Rate a finding about whole zones by their share of the households."""
        return self.territory.severity(self.zones.index[self.zones.isin(list(zones))])

    def trade_off(self) -> PieceTradeOff:
        """Score this many zones under tighter and looser caps on pieces. It needs two years.

        Returns
        -------
        PieceTradeOff
            The held-out fit under each cap, and that of unconstrained k-means.
        """
        return trade_off_pieces(self.territory, self.settings or Settings(len(self.labels)))

    def to_frame(self) -> pd.DataFrame:
        """Return ``area_id, zone, confidence``."""
        return pd.concat([self.zones, self.confidence.round(3)], axis=1).reset_index()

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the zones, their summary and annual cycles, and how their number was chosen."""
        return {
            "zones.csv": self.to_frame(),
            "zone_summary.csv": self.summary.reset_index(),
            "annual_cycles.csv": self.cycles.stack().rename("pct").reset_index(),
            **(self.curve.tables() if self.curve else {}),
        }

    def explore(self) -> folium.Map:
        """Return an interactive map of zones, confidence, use and income."""
        return self._draw("explore")

    def _files(self) -> FileWriters:
        return {"zones.gpkg": partial(write_geopackage, self.areas)}

    def _summary(self) -> Summary:
        head = (
            f"{count_of(len(self.labels), 'zone')} of {count_of(self.areas_with_data, 'area')} "
            f"with data in {count_of(self.pieces, 'piece')}, explaining {self.fit:.0%} of the "
            "differences in seasonal pattern"
        )
        verdict = self.pattern.verdict
        warning = {"zones": [], "no zones": ["The data shows no zones worth drawing."]}.get(
            verdict, [f"There are {verdict} whether zones exist."]
        )
        return [head, *warning, self.summary.round(2)]

    @property
    def _weights(self) -> np.ndarray:
        return self.territory.households_or_equal * self.territory.has_data


Zones: TypeAlias = Zoning | pd.Series | pd.DataFrame | Mapping[Any, Any] | str
"""Any form of zones that `zones_by_area` takes."""


def zones_by_area(zones: Zones, areas: pd.DataFrame | None = None) -> pd.Series:
    """Return zones in any form as one label for each ``area_id`` that has one.

    Parameters
    ----------
    zones
        A `Zoning`; a Series or dict of labels by area id; a table of ids and zones, such as
        ``zones.csv`` once read; or the name of a column of ``areas``.
    areas
        Needed only to look up a column's name.

    Returns
    -------
    pandas.Series
        Indexed by ids as text, each once. Whole numbers are integers.

    Examples
    --------
    >>> zones_by_area({90001: 7.0, 90002: None}).to_dict()
    {'90001': 7}
    """
    labels = _as_series(zones, areas).dropna()
    labels = labels.set_axis(labels.index.astype(str).rename("area_id"))
    if labels.index.has_duplicates and (counts := labels.groupby(level=0).nunique()).gt(1).any():
        name = labels.name or "label"
        raise InputError(f"Area {counts.idxmax()!r} has more than one {name}. Keep one.")
    labels = labels[~labels.index.duplicated()]
    # A column of whole numbers with blanks is read as 7.0, but the zone is called 7.
    if pd.api.types.is_float_dtype(labels) and (labels % 1 == 0).all():
        return labels.astype(int)
    return labels


def labels_on(areas: pd.DataFrame, zones: Zones) -> pd.Series:
    """Return `zones_by_area` on the areas' own ids, however spelt; NaN where there is no label."""
    labels, ids = zones_by_area(zones, areas), areas.index
    matches = match_ids(ids, labels.index)
    if matches.empty:
        raise unmatched_error(
            f"the {labels.name or 'labels'} given", labels.index, "the areas", ids
        )
    return labels.astype(object).loc[matches].set_axis(matches.index).reindex(ids)


def require_zoning(zoning: object) -> None:
    """Refuse plain labels where an analysis also needs the data that a `Zoning` carries."""
    if not isinstance(zoning, Zoning):
        raise InputError(
            f"This needs a Zoning, which also holds the use and the areas, not a "
            f"{type(zoning).__name__}. Make one of your labels with assign_zones(panel, areas, "
            "zones)."
        )


def _as_series(zones: Zones, areas: pd.DataFrame | None) -> pd.Series:
    match zones:
        case Zoning():
            return zones.zones
        case pd.Series():
            return zones
        case Mapping():
            return pd.Series(zones, name="zone")
        case pd.DataFrame() if zones.index.name == "area_id" and "zone" in zones:
            return zones["zone"]
        case pd.DataFrame():
            return read_zone_table(zones)
        case str() if areas is not None:
            return attribute(areas, zones)
    raise InputError(
        f"Zones are a Zoning, labels by area id, or a column of the areas given, not a "
        f"{type(zones).__name__} alone. read_zone_table(path) reads labels from a file."
    )
