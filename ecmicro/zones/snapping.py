"""Moving zone boundaries onto those of larger units, such as cities."""

from __future__ import annotations

from dataclasses import dataclass, replace

import geopandas as gpd
import numpy as np
import pandas as pd

from ecmicro.errors import InputError
from ecmicro.findings import finding_if_any
from ecmicro.zones.given import labels_on
from ecmicro.zones.territory import Territory
from ecmicro.zones.zoning import Zoning


@dataclass(frozen=True, repr=False, eq=False)
class Snapping:
    """Zones before and after every unit was put whole into one zone."""

    before: Zoning
    zoning: Zoning

    @property
    def moved(self) -> pd.Series:
        """True for the areas that changed zone."""
        return self.before.zones != self.zoning.zones

    @property
    def fits(self) -> tuple[float, float]:
        """The fit before and after: on held-out years where the data allows it."""
        if self.before.holdout and self.zoning.holdout:
            return self.before.holdout.fit, self.zoning.holdout.fit
        return self.before.fit, self.zoning.fit

    @property
    def fit_lost(self) -> float:
        """How much less of the variance of seasonal profiles the snapped zones explain."""
        return self.fits[0] - self.fits[1]

    def __repr__(self) -> str:
        return (
            f"Snapping moved {self.moved.sum():,} of {len(self.moved):,} areas to "
            "another zone, and "
            f"changed the fit from {self.fits[0]:.2f} to {self.fits[1]:.2f}."
        )


def snap_zones(zoning: Zoning, units: str | pd.Series | gpd.GeoDataFrame) -> Snapping:
    """Give each larger unit the zone in which most of its households lie.

    Parameters
    ----------
    units
        A column of the areas, labels by ``area_id``, or polygons. Areas in no unit stay put.
    """
    territory = zoning.territory
    unit_of = _unit_codes(territory, units)

    def snapped(codes: np.ndarray) -> np.ndarray:
        # The small constant lets areas without data decide a unit that has no other.
        weights = territory.households_or_equal * territory.has_data + 1e-9
        votes = pd.Series(weights).groupby([unit_of, codes]).sum().sort_values(kind="stable")
        winner = votes.index.to_frame().drop_duplicates(0, keep="last").set_index(0)[1]
        return np.where(unit_of >= 0, winner.reindex(unit_of), codes)

    zones = pd.Series(zoning.labels[snapped(zoning.codes)], zoning.zones.index, name="zone")
    lost = finding_if_any(
        "zone_lost_in_snapping",
        zoning.labels.difference(zones.unique()),
        "Zones hold the most households of no unit.",
        "They are gone from the snapped map.",
    )
    after = replace(
        zoning,
        zones=zones,
        confidence=zoning.confidence.where(zones == zoning.zones, 0.0),
        redraw=lambda other: snapped(zoning.redraw(other)),
        own_findings=[*zoning.own_findings, *lost],
    )
    return Snapping(zoning, after)


def _unit_codes(territory: Territory, units: str | pd.Series | gpd.GeoDataFrame) -> np.ndarray:
    if not isinstance(units, gpd.GeoDataFrame):
        return pd.factorize(labels_on(territory, units))[0]
    codes = hosts_of(territory.areas.representative_point(), units)
    if (codes < 0).all():
        raise InputError("No area lies inside any of the units to snap to.")
    return codes


def hosts_of(points: gpd.GeoSeries, polygons: gpd.GeoDataFrame) -> np.ndarray:
    """Return the position of the polygon that each point lies in, or -1."""
    if polygons.crs is None:
        raise InputError("The polygons have no coordinate system. Set it with set_crs.")
    inside, host = polygons.sindex.query(points.to_crs(polygons.crs), predicate="intersects")
    hosts = np.full(len(points), -1)
    np.maximum.at(hosts, inside, host)
    return hosts
