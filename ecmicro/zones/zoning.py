"""The result of zoning."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import geopandas as gpd
import numpy as np
import pandas as pd

from ecmicro.errors import InputError, count_of
from ecmicro.findings import Finding
from ecmicro.panel.panel import Panel
from ecmicro.zones.choosing import PieceTradeOff, ZoneCountCurve, trade_off_pieces
from ecmicro.zones.judging import Holdout, Redraw, fit_of, has_pattern, hold_out
from ecmicro.zones.measures import zone_means
from ecmicro.zones.problem import Settings
from ecmicro.zones.territory import Territory

if TYPE_CHECKING:
    import folium
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Zoning:
    """Zones on a map, with the data that they were drawn from.

    Attributes
    ----------
    zones
        Each area's zone, indexed by ``area_id``.
    confidence
        The share of resamples of the years in which the area keeps its zone.
    settings
        None for a user's own zones.
    redraw
        Draws zones in the same way on other data, for judging them.
    curve
        How the number of zones was chosen, if it was left open.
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
        """The zoned areas, with ``zone``, ``confidence`` and mean monthly ``hec``."""
        areas = self.territory.areas
        ours = {"zone": self.zones, "confidence": self.confidence, "hec": 10**self.panel.level}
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
        return pd.Index(sorted(self.zones.unique(), key=lambda z: str(z).zfill(12)), name="zone")

    @cached_property
    def codes(self) -> np.ndarray:
        """Each area's position in `labels`."""
        return self.labels.get_indexer(self.zones)

    @cached_property
    def pieces(self) -> int:
        """The number of connected patches. Detached land does not count against a zone."""
        return self.territory.neighbours.count_pieces(self.codes)

    @cached_property
    def fit(self) -> float:
        """The share of the variance of seasonal profiles explained, on the years drawn on."""
        return fit_of(self.territory, self.codes)

    @cached_property
    def holdout(self) -> Holdout | None:
        """Fit and stability on years not drawn on; None where the data cannot be split in two."""
        if self.territory.halves is None:
            return None
        try:
            return hold_out(*self.territory.halves, self.redraw)
        except InputError:
            # Half of the years can have too few areas for zones that the whole period allows.
            return None

    @cached_property
    def worth_drawing(self) -> bool:
        """Whether seasonal patterns follow geography at all."""
        return has_pattern(self.territory)

    @cached_property
    def cycles(self) -> pd.DataFrame:
        """Each zone's mean year: daily use per household, in per cent above its own average."""
        seasons = self.territory.seasons
        use = 10 ** (seasons.typical + self.panel.level.fillna(0).to_numpy()[:, None])
        means = zone_means(use, self.codes, self._weights)
        means[~means.any(axis=1)] = np.nan
        months = pd.Index(seasons.months, name="month_of_year")
        return pd.DataFrame(
            100 * (means / means.mean(axis=1, keepdims=True) - 1), self.labels, months
        )

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row per zone: its size, pieces, mean monthly use and peak."""
        cells = self.panel.usable.mul(self.panel.households.fillna(1))
        by_zone = pd.DataFrame({
            "areas": 1,
            "households": self.territory.households,
            "usage": (self.panel.hec * cells).sum(axis=1),
            "household_months": cells.sum(axis=1),
            "piece": self.territory.neighbours.pieces(self.codes),
            "confidence": self.confidence.where(self.territory.has_data),
        }).groupby(self.codes)  # fmt: skip
        known = self.cycles.dropna()
        summary = pd.DataFrame({
            "areas": by_zone.areas.sum(),
            "households": by_zone.households.sum(min_count=1).round(),
            "patches": by_zone.piece.nunique(),
            "hec": by_zone.usage.sum() / by_zone.household_months.sum(),
            "confidence": by_zone.confidence.mean(),
        }).set_axis(self.labels)  # fmt: skip
        return summary.assign(
            peak_month=known.idxmax(axis=1).astype("Int64"), peak_pct=known.max(axis=1)
        )

    def trade_off(self) -> PieceTradeOff:
        """Return the held-out fit of this many zones under tighter and looser caps on pieces."""
        return trade_off_pieces(self.territory, self.settings or Settings(len(self.labels)))

    def to_frame(self) -> pd.DataFrame:
        """Return ``area_id, zone, confidence``."""
        return pd.concat([self.zones, self.confidence.round(3)], axis=1).reset_index()

    def plot(self) -> Figure:
        """Draw the map of zones beside their annual cycles."""
        from ecmicro.plots.zones import plot_zoning

        return plot_zoning(self)

    def explore(self) -> folium.Map:
        """Return an interactive map of zones, confidence, use and income."""
        from ecmicro.plots.webmap import zone_map

        return zone_map(self)

    def __repr__(self) -> str:
        head = (
            f"{count_of(len(self.labels), 'zone')} of {count_of(len(self.zones), 'area')} in "
            f"{count_of(self.pieces, 'piece')}, explaining {self.fit:.0%} of the differences in "
            "seasonal pattern"
        )
        doubt = "" if self.worth_drawing else "\nThe data shows no zones worth drawing."
        return f"{head}{doubt}\n{self.summary.round(2).to_string()}"

    @property
    def _weights(self) -> np.ndarray:
        return self.territory.households_or_equal * self.territory.has_data
