"""Moving zone boundaries onto those of larger units, such as cities."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import geopandas as gpd
import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError
from ecmicro.core.findings import finding_if_any
from ecmicro.core.result import Summary
from ecmicro.zones.scores import Redraw
from ecmicro.zones.territory import Territory
from ecmicro.zones.zoning import Zones, Zoning, labels_on, require_zoning


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Snapping(Zoning):
    """A `Zoning` in which every larger unit lies whole in one zone.

    Attributes
    ----------
    before
        The zones as they were.
    snap
        Snaps any other zones of the same areas, given as integers, to the same units.
    """

    before: Zoning
    snap: Callable[[np.ndarray], np.ndarray]

    @property
    def zoning(self) -> Zoning:
        """The snapped zones, which is this result itself."""
        return self

    @property
    def moved(self) -> pd.Series:
        """True for the areas that changed zone."""
        return self.before.zones != self.zones

    @property
    def held_out(self) -> bool:
        """Whether `fits` are on years that the zones were not drawn on."""
        return bool(self.before.holdout and self.holdout)

    @property
    def fits(self) -> tuple[float, float]:
        """The fit before and after: on held-out years where the data allows it."""
        if self.before.holdout and self.holdout:
            return self.before.holdout.fit, self.holdout.fit
        return self.before.fit, self.fit

    @property
    def fit_lost(self) -> float:
        """How much less of the variance of seasonal profiles the snapped zones explain."""
        return self.fits[0] - self.fits[1]

    @property
    def conclusion(self) -> str:
        """What snapping moved, and what that cost."""
        moved = self.moved[self.territory.has_data]
        return (
            f"Snapping moved {moved.sum():,} of {len(moved):,} areas with data to another zone, "
            f"and changed the {'held-out ' * self.held_out}fit from {self.fits[0]:.2f} to "
            f"{self.fits[1]:.2f}."
        )

    def _summary(self) -> Summary:
        return [self.conclusion, *super()._summary()]


def snap_zones(zoning: Zoning, units: Zones | gpd.GeoDataFrame) -> Snapping:
    """Give each larger unit, such as a city, the zone in which most of its households lie.

    Parameters
    ----------
    zoning
        From `find_zones` or `assign_zones`.
    units
        A column of the areas, labels by ``area_id``, or polygons. Areas in no unit stay put.

    Returns
    -------
    Snapping
        A `Zoning`, which also has the zones ``before``, the areas ``moved`` and the ``fit_lost``.

    Examples
    --------
    >>> import ecmicro as ec
    >>> city = ec.simulate_city(60, months=24, defects=False)
    >>> panel = ec.read_usage(city.usage)
    >>> zoning = ec.assign_zones(panel, city.areas, "true_zone")
    >>> snapped = ec.snap_zones(zoning, "district")
    >>> int(snapped.zones.groupby(city.areas.district).nunique().max())
    1
    """
    from ecmicro.zones.confidence import zone_confidence

    require_zoning(zoning)
    territory = zoning.territory
    # The small constant lets areas without data decide a unit that has no other.
    weights = territory.households_or_equal * territory.has_data + 1e-9
    snap = partial(_plurality, _unit_codes(territory, units), weights)
    zones = pd.Series(zoning.labels[snap(zoning.codes)], zoning.zones.index, name="zone")
    lost = finding_if_any(
        "zone_lost_in_snapping",
        zoning.labels.difference(zones.unique()),
        "Zones hold the most households of no unit.",
        "They are gone from the snapped map.",
        "major",
    )
    in_new_zone = zone_confidence(
        territory,
        zoning.codes,
        territory.seasons.typical,
        drawn=zoning.settings is not None,
        asked=snap(zoning.codes),
    )
    return Snapping(
        territory,
        zones,
        zoning.confidence.where(zones == zoning.zones, in_new_zone),
        zoning.settings,
        partial(_redraw_and_snap, zoning.redraw, snap),
        zoning.curve,
        [*zoning.own_findings, *lost],
        before=zoning,
        snap=snap,
    )


def _plurality(unit_of: np.ndarray, weights: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Give each area the zone with the most weight in its unit."""
    votes = pd.Series(weights).groupby([unit_of, codes]).sum().sort_values(kind="stable")
    winner = votes.index.to_frame().drop_duplicates(0, keep="last").set_index(0)[1]
    return np.where(unit_of >= 0, winner.reindex(unit_of), codes)


def _redraw_and_snap(
    redraw: Redraw, snap: Callable[[np.ndarray], np.ndarray], territory: Territory
) -> np.ndarray:
    return snap(redraw(territory))


def _unit_codes(territory: Territory, units: Zones | gpd.GeoDataFrame) -> np.ndarray:
    if not isinstance(units, gpd.GeoDataFrame):
        return pd.factorize(labels_on(territory.areas, units))[0]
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
