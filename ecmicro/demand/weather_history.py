"""Each zone's monthly use beside its weather."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ecmicro.demand.weather import weather_by_zone, zone_labels
from ecmicro.errors import InputError, count_of, quote_some
from ecmicro.findings import Finding, finding_if_any
from ecmicro.io.ids import match_ids, unmatched_error
from ecmicro.io.weather import Weather
from ecmicro.panel.panel import Panel

if TYPE_CHECKING:
    import geopandas as gpd

# A month with fewer of a zone's usual households describes other homes.
FEWEST_REPORTING = 0.5


@dataclass(frozen=True, repr=False, eq=False)
class ZoneHistory:
    """Use and weather by zone.

    Attributes
    ----------
    hec, households
        Zones by months. ``hec`` is total use over total households, of the usable cells;
        ``households`` is NaN where the panel has no counts.
    weather
        By zone. It may run before and after the use.
    panel, zones, areas
        The areas behind the zones.
    """

    hec: pd.DataFrame
    households: pd.DataFrame
    weather: Weather
    panel: Panel
    zones: pd.Series
    areas: gpd.GeoDataFrame | None = None
    findings: tuple[Finding, ...] = ()

    @property
    def months(self) -> pd.PeriodIndex:
        return self.hec.columns

    @property
    def weights(self) -> pd.DataFrame:
        """Zones by months: the households, or without counts the number of areas."""
        if self.households.notna().any(axis=None):
            return self.households
        return self.hec.notna().mul(self.zones.value_counts().reindex(self.hec.index), axis=0)

    def until(self, month: pd.Period) -> ZoneHistory:
        """Return the history as it stood at the end of ``month``. The weather stays whole."""
        hec, households = self.hec.loc[:, :month], self.households.loc[:, :month]
        return replace(
            self, hec=hec, households=households, panel=self.panel.between(None, str(month))
        )

    def to_frame(self) -> pd.DataFrame:
        """Return ``zone, month, hec, households, tmean_c, precip_mm`` for the months with use."""
        weather = self.weather.over(self.months)
        frames = {"hec": self.hec, "households": self.households}
        frames |= {"tmean_c": weather.tmean_c, "precip_mm": weather.precip_mm}
        rows = pd.DataFrame({name: frame.stack() for name, frame in frames.items()})
        return rows.rename_axis(["zone", "month"]).dropna(subset="hec").reset_index()

    def __repr__(self) -> str:
        zones = count_of(len(self.hec), "zone")
        return f"Use and weather of {zones} from {self.months[0]} to {self.months[-1]}"


def zone_history(
    panel: Panel, zones: pd.Series, weather: Weather, areas: gpd.GeoDataFrame | None = None
) -> ZoneHistory:
    """Add up the panel by zone, and bring the weather to the zones.

    Parameters
    ----------
    zones
        Each area's zone by ``area_id``, such as `Zoning.zones` or `read_zone_table` gives.
    areas
        Needed for weather at stations or on a grid.
    """
    zones, findings = _zones_of(panel, zones)
    panel = panel.select(zones.index)
    reported = panel.months[panel.usable.any().to_numpy()]
    panel = panel.between(str(reported[0]), str(reported[-1]))
    counts = area_weights(panel).where(panel.usable)
    labels = zone_labels(zones)
    total = counts.groupby(zones).sum(min_count=1).reindex(labels)
    hec = (panel.hec * counts).groupby(zones).sum(min_count=1).reindex(labels) / total
    thin = total < FEWEST_REPORTING * total.T.rolling(13, center=True, min_periods=1).median().T
    findings += finding_if_any(
        "zone_month_thin",
        [f"zone {labels[z]}, {hec.columns[m]}" for z, m in zip(*np.nonzero(thin), strict=True)],
        "Under half of a zone's usual households have usable figures in a month.",
        "The month was left out of the zone's history.",
    )
    households = total.mask(thin) if panel.mean_households.notna().any() else total * np.nan
    by_zone = weather_by_zone(weather, zones, counts.mean(axis=1), areas)
    findings += by_zone.findings
    return ZoneHistory(hec.mask(thin), households, by_zone, panel, zones, areas, tuple(findings))


def area_weights(panel: Panel) -> pd.DataFrame:
    """Return each cell's households; failing that its area's, the median area's, or 1."""
    usual = panel.mean_households
    usual = usual.fillna(usual.median() if usual.notna().any() else 1.0)
    return panel.households.where(panel.usable & panel.households.notna(), usual, axis=0)


def _zones_of(panel: Panel, zones: pd.Series) -> tuple[pd.Series, list[Finding]]:
    """Return the zone of each area that has one and has usable months, in the order of the ids."""
    zones = zones.dropna()
    zones = zones.set_axis(zones.index.astype(str))
    if (rivals := zones.groupby(level=0).nunique().gt(1)).any():
        raise InputError(f"Area {quote_some(rivals.index[rivals])} is in several zones. Keep one.")
    zones = zones[~zones.index.duplicated()]
    ids = panel.area_ids[panel.usable.any(axis=1)]
    matches = match_ids(ids, zones.index).sort_index()
    if matches.empty:
        raise unmatched_error("the zone table", zones.index, "the usage data", ids)
    matched = zones.loc[matches].set_axis(matches.index.rename("area_id")).rename("zone")
    findings = finding_if_any(
        "no_zone",
        ids.difference(matches.index),
        "Areas in the usage data have no zone.",
        "They are left out of the zones' demand.",
    )
    return matched, findings + finding_if_any(
        "zone_without_use",
        zone_labels(zones).difference(zone_labels(matched)),
        "Zones have no area with usable figures.",
        "Their demand is not modelled.",
    )
