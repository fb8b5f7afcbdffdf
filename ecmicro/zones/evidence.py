"""Whether zones drawn from bills are climatic, by data that the bills had no part in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from ecmicro.core.crs import WGS84, plane_of, project
from ecmicro.core.errors import InputError
from ecmicro.core.findings import Finding
from ecmicro.core.names import as_names
from ecmicro.core.result import Result, Summary
from ecmicro.core.spelling import takes
from ecmicro.io.attributes import numeric_attribute
from ecmicro.io.files import PathLike
from ecmicro.weather.model import Weather
from ecmicro.weather.normals import station_normals
from ecmicro.zones.scores import explained, zone_means
from ecmicro.zones.snapping import hosts_of
from ecmicro.zones.zoning import Zoning, require_zoning

ARBITRARY_ZONINGS = 99
SUBSTANTIAL = 0.25
FEWEST_SPARE_SITES = 5

FOLLOWS = "the zones follow it"
COMPACT = "the zones differ in it, but no more than arbitrary compact zones do"
INCOME = "income accounts for it, not the zones"
UNRELATED = "the zones do not follow it"
TOO_FEW = "too few sites to tell"
CIRCULAR = "it helped to draw the zones, so it is no evidence"


@dataclass(frozen=True, repr=False, eq=False)
class ClimateEvidence(Result):
    """How much of each independent variable the zones explain. It plots as each by zone.

    Attributes
    ----------
    table
        For each ``variable``: its ``sites``; the share ``explained``; the share of what log income
        leaves that is explained, ``after_income``; the median share for ``arbitrary`` compact
        zones; and a ``verdict``.
    values
        ``variable``, ``zone`` and ``value`` at each site.
    units
        The unit of each station variable.
    """

    table: pd.DataFrame
    values: pd.DataFrame
    zones: pd.Index
    units: dict[str, str]
    findings: Sequence[Finding] = ()

    @property
    def is_climatic(self) -> bool:
        return bool(self.table.verdict.eq(FOLLOWS).any())

    @property
    def conclusion(self) -> str:
        """The result in plain words."""
        tested = self.table[~self.table.verdict.isin([TOO_FEW, CIRCULAR])]
        if tested.empty:
            return "There is too little independent data to say whether the zones are climatic."
        following = tested[tested.verdict == FOLLOWS]
        best = (following if len(following) else tested).sort_values("explained").iloc[-1]
        figure = f"{best.explained:.0%} of the variation in {best.variable}"
        if self.is_climatic:
            return (
                f"The zones are climatic: they explain {figure}, "
                "which played no part in drawing them."
            )
        return (
            f"The data does not show that the zones are climatic. At best they explain {figure}: "
            f"{best.verdict}."
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return ``climate_evidence.csv``."""
        return {"climate_evidence.csv": self.table}

    def _summary(self) -> Summary:
        return [self.conclusion, self.table.round(2)]


@takes()
def climate_evidence(
    zoning: Zoning,
    *,
    stations: Weather | PathLike | pd.DataFrame | None = None,
    columns: str | Sequence[str] = (),
) -> ClimateEvidence:
    """Measure how well the zones separate temperature, elevation or the like.

    The measure is eta squared, also partial on log income. Its null distribution comes from
    Voronoi zones around random areas.

    Parameters
    ----------
    zoning
        From `find_zones` or `assign_zones`.
    stations
        A `Weather` at stations or cells, or a file of it. A table needs only ``lon``, ``lat``, and
        temperature by month or elevation, in any unit. Stations outside the areas are not used.
    columns
        Columns of the areas to test too.

    Returns
    -------
    ClimateEvidence
        The share of each variable's variance that the zones explain, with a verdict.

    Examples
    --------
    >>> import ecmicro as ec
    >>> city = ec.simulate_city(60, months=24, seed=1)
    >>> zoning = ec.assign_zones(ec.read_usage(city.usage), city.areas, city.areas.true_zone)
    >>> ec.climate_evidence(zoning, stations=city.stations).table.variable.tolist()
    ['summer temperature', 'winter temperature', 'elevation']
    """
    require_zoning(zoning)
    areas = zoning.territory.areas
    by_site = {
        name: numeric_attribute(areas, name).set_axis(range(len(areas)))
        for name in as_names(columns)
    }
    units: dict[str, str] = {}
    if stations is not None:
        climate, units = station_normals(stations, zoning.territory.summer_months[:2])
        hosts = _hosts(climate.pop("lon").to_numpy(), climate.pop("lat").to_numpy(), zoning)
        if (hosts < 0).all():
            raise InputError("No station lies in the zoned areas. Check their lon and lat.")
        by_site |= dict(climate.set_axis(hosts)[hosts >= 0].items())
    if not by_site:
        raise InputError("Give stations, or columns of the areas, to test the zones against.")
    rows, values = [], []
    for name, sites in by_site.items():
        sites = sites.dropna()
        rows.append({"variable": name, "sites": len(sites)} | _test_variable(name, sites, zoning))
        zones = zoning.zones.to_numpy()[sites.index]
        values.append(pd.DataFrame({"variable": name, "zone": zones, "value": sites.to_numpy()}))
    names = ["variable", "sites", "explained", "after_income", "arbitrary", "verdict"]
    table = pd.DataFrame(rows, columns=names)
    return ClimateEvidence(table, pd.concat(values, ignore_index=True), zoning.labels, units)


def _hosts(lon: np.ndarray, lat: np.ndarray, zoning: Zoning) -> np.ndarray:
    """Return the area that each station lies in; among points, the nearest if it is near."""
    areas, neighbours = zoning.territory.areas, zoning.territory.neighbours
    if not areas.geom_type.str.contains("Point").all():
        return hosts_of(gpd.GeoSeries.from_xy(lon, lat, crs=WGS84), areas)
    tree = KDTree(neighbours.centres)
    distance, nearest = tree.query(project(lon, lat, plane_of(areas)))
    spacing = tree.query(neighbours.centres[nearest], k=[min(4, len(areas))])[0][:, 0]
    return np.where(distance <= spacing, nearest, -1)


def _test_variable(name: str, sites: pd.Series, zoning: Zoning) -> dict[str, object]:
    hosts, values = sites.index.to_numpy(), sites.to_numpy()
    codes = zoning.codes[hosts]
    spare = len(values) - len(np.unique(codes))
    if spare < FEWEST_SPARE_SITES:
        return {"verdict": TOO_FEW}
    share = explained(values, codes)
    after_income = _after_income(values, hosts, zoning)
    arbitrary = _arbitrary_shares(values, hosts, zoning)

    def substantial(share: float) -> bool:
        # Adjusted R², since with few sites any grouping explains something.
        return 1 - (1 - share) * (len(values) - 1) / spare >= SUBSTANTIAL

    if zoning.settings and name in zoning.settings.variables:
        verdict = CIRCULAR
    elif not substantial(share):
        verdict = UNRELATED
    elif not np.isnan(after_income) and not substantial(after_income):
        verdict = INCOME
    else:
        verdict = FOLLOWS if share > np.quantile(arbitrary, 0.9) else COMPACT
    return {
        "explained": share,
        "after_income": after_income,
        "arbitrary": np.median(arbitrary),
        "verdict": verdict,
    }


def _after_income(values: np.ndarray, hosts: np.ndarray, zoning: Zoning) -> float:
    """Return the partial R² of the zones, given log income."""
    if "income" not in zoning.territory.areas:
        return np.nan
    income = zoning.territory.areas.income.to_numpy(float)[hosts]
    known = income > 0
    codes = pd.factorize(zoning.codes[hosts[known]])[0]
    if known.sum() - len(np.unique(codes)) < FEWEST_SPARE_SITES:
        return np.nan
    both = np.column_stack([values[known], np.log10(income[known])])
    left = []
    for y, x in ((both - both.mean(axis=0)).T, (both - zone_means(both, codes)[codes]).T):
        left.append(y @ y - (x @ y) ** 2 / max(x @ x, 1e-12))
    return float(1 - left[1] / left[0]) if left[0] > 1e-12 else 0.0


def _arbitrary_shares(values: np.ndarray, hosts: np.ndarray, zoning: Zoning) -> list[float]:
    """Score zones around random areas: any compact zones explain part of a smooth field."""
    centres = zoning.territory.neighbours.centres
    rng = np.random.default_rng(0)
    shares = []
    for _ in range(ARBITRARY_ZONINGS):
        seeds = centres[rng.choice(len(centres), len(zoning.labels), replace=False)]
        shares.append(explained(values, KDTree(seeds).query(centres[hosts])[1]))
    return shares
