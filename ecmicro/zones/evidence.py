"""Whether zones drawn from bills are climatic, by data that the bills had no part in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from ecmicro.core.crs import WGS84, plane_of, project
from ecmicro.core.errors import InputError, count_of
from ecmicro.core.findings import Finding, finding_if_any
from ecmicro.core.names import as_names
from ecmicro.core.result import Result, Summary
from ecmicro.core.spelling import takes
from ecmicro.core.statistics import holm
from ecmicro.geostat.surrogates import MOST_SITES, p_groups_differ, surrogate_fields
from ecmicro.io.attributes import numeric_attribute
from ecmicro.io.files import PathLike
from ecmicro.weather.model import Weather
from ecmicro.weather.normals import station_normals
from ecmicro.zones.scores import explained, zone_means
from ecmicro.zones.snapping import hosts_of
from ecmicro.zones.zoning import Zones, Zoning, labels_on, require_zoning

SURROGATES = 1999
SIGNIFICANCE = 0.05
SUBSTANTIAL = 0.25
FEWEST_SPARE_SITES = 5
# A share rests on a site or two if it keeps less than this much of itself without them.
ROBUST = 0.7
COLUMNS = [
    "variable", "sites", "explained", "after_income", "arbitrary", "p_value", "verdict",
    "rests_on", "explained_without",
]  # fmt: skip
COMPARED = [
    "shared_sites", "explained_shared", "existing", "existing_arbitrary", "existing_rests_on",
    "existing_without",
]  # fmt: skip

FOLLOWS = "the zones follow it"
CHANCE = "the zones differ in it, but that could be chance"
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
        leaves that is explained, ``after_income``; the median share of an unrelated field like it,
        ``arbitrary``; the ``p_value``, adjusted for the number of variables; and a ``verdict``.
        If the share rests on a site or two, ``rests_on`` names their areas and
        ``explained_without`` is what is left. With zones to compare, ``existing`` is their share
        and ``explained_shared`` ours, on the ``shared_sites`` that both cover; theirs has
        ``existing_arbitrary, existing_rests_on, existing_without`` too.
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
        if (best := _headline(self.table)) is None:
            return "There is too little independent data to say whether the zones are climatic."
        figure = f"{best.explained:.0%} of the variation in {best.variable}"
        chance = f"{best.arbitrary:.0%} of an equally smooth but unrelated field"
        if self.is_climatic:
            text = (
                f"The zones are climatic: they explain {figure}, which played no part in drawing "
                f"them, against about {chance}."
            )
        else:
            text = (
                "The data does not show that the zones are climatic. At best they explain "
                f"{figure}: {best.verdict}."
            )
            if best.verdict == CHANCE:
                text += f" At these {best.sites:,} sites they would explain about {chance}."
        text += _caveat(best.rests_on, best.explained_without)
        if pd.notna(best.get("existing")):
            text += f" The existing zones explain {best.existing:.0%}"
            if best.shared_sites < best.sites:
                text += (
                    f" at the {count_of(int(best.shared_sites), 'site')} that they cover, where "
                    f"these explain {best.explained_shared:.0%}"
                )
            text += f".{_caveat(best.existing_rests_on, best.existing_without)}"
        return text

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return ``climate_evidence.csv``."""
        return {"climate_evidence.csv": self.table}

    def _summary(self) -> Summary:
        return [self.conclusion, self.table.dropna(axis=1, how="all").round(3)]


@takes()
def climate_evidence(
    zoning: Zoning,
    *,
    stations: Weather | PathLike | pd.DataFrame | None = None,
    columns: str | Sequence[str] = (),
    compare: Zones | None = None,
    seed: int = 0,
) -> ClimateEvidence:
    """Measure how well the zones separate temperature, elevation or the like.

    The measure is eta squared, also partial on log income. Any compact zones explain part of a
    smooth field, so the test keeps the zones and simulates the variable: fields as smooth as it is,
    at the same sites, that have nothing to do with the zones. Holm's method allows for the number
    of variables, so unrelated zones are called climatic in 5% of cases or fewer.

    Parameters
    ----------
    zoning
        From `find_zones` or `assign_zones`.
    stations
        A `Weather` at stations or cells, or a file of it. A table needs only ``lon``, ``lat``, and
        temperature by month or elevation, in any unit. Stations outside the areas are not used.
    columns
        Columns of the areas to test too.
    compare
        Existing zones to measure likewise: a `Zoning`, labels by ``area_id``, or a column.
    seed
        For the simulated fields.

    Returns
    -------
    ClimateEvidence
        The share of each variable's variance that the zones explain, with a verdict.

    References
    ----------
    Gelman, Meng and Stern (1996), Posterior predictive assessment of model fitness via realized
    discrepancies, Statistica Sinica 6.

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
    other = None if compare is None else pd.factorize(labels_on(areas, compare))[0]
    x, y = zoning.territory.neighbours.centres.T
    by_site = {
        name: pd.DataFrame({"x": x, "y": y, "value": numeric_attribute(areas, name).to_numpy()})
        for name in as_names(columns)
    }
    units: dict[str, str] = {}
    if stations is not None:
        climate, units = station_normals(stations, zoning.territory.summer_months[:2])
        lon, lat = climate.pop("lon").to_numpy(), climate.pop("lat").to_numpy()
        hosts = _hosts(lon, lat, zoning)
        if (hosts < 0).all():
            raise InputError("No station lies in the zoned areas. Check their lon and lat.")
        inside = hosts >= 0
        places = project(lon[inside], lat[inside], plane_of(areas))
        for name, values in climate[inside].items():
            by_site[name] = pd.DataFrame(places, hosts[inside], ["x", "y"]).assign(
                value=values.to_numpy()
            )
    if not by_site:
        raise InputError("Give stations, or columns of the areas, to test the zones against.")
    rows, parts = [], []
    for name, sites in by_site.items():
        sites = sites.dropna()
        figures = _measure(sites, zoning, other, np.random.default_rng(seed))
        rows.append({"variable": name, "sites": len(sites)} | figures)
        zones = zoning.zones.to_numpy()[sites.index]
        parts.append(pd.DataFrame({"variable": name, "zone": zones, "value": sites.value.array}))
    table = pd.DataFrame(rows, columns=COLUMNS + COMPARED * (other is not None))
    drawn_on = zoning.settings.variables if zoning.settings else ()
    tested = table.p_value.notna() & ~table.variable.isin(drawn_on)
    table["p_value"] = pd.Series(holm(table.p_value[tested].to_numpy()), table.index[tested])
    table["verdict"] = [
        _verdict(row, circular=row.variable in drawn_on) for _, row in table.iterrows()
    ]
    fragile = table[table.rests_on.notna()]
    findings = finding_if_any(
        "rests_on_few_sites",
        [f"{row.variable} ({row.rests_on})" for row in fragile.itertuples()],
        "The share of a variable that the zones explain rests on a site or two.",
        "It is also given without them.",
    )
    values = pd.concat(parts, ignore_index=True)
    return ClimateEvidence(table, values, zoning.labels, units, findings)


def _caveat(areas: str | float, without: float) -> str:
    if pd.isna(areas):
        return ""
    return f" That rests on a site or two (in {areas}), and is {without:.0%} without."


def _headline(table: pd.DataFrame) -> pd.Series | None:
    """Return the row to quote: the best explained, among those that the zones follow if any."""
    tested = table[~table.verdict.isin([TOO_FEW, CIRCULAR])]
    following = tested[tested.verdict == FOLLOWS]
    rows = following if len(following) else tested
    return rows.loc[rows.explained.idxmax()] if len(rows) else None


def _hosts(lon: np.ndarray, lat: np.ndarray, zoning: Zoning) -> np.ndarray:
    """Return the area that each station lies in; among points, the nearest if it is near."""
    areas, neighbours = zoning.territory.areas, zoning.territory.neighbours
    if not areas.geom_type.str.contains("Point").all():
        return hosts_of(gpd.GeoSeries.from_xy(lon, lat, crs=WGS84), areas)
    tree = KDTree(neighbours.centres)
    distance, nearest = tree.query(project(lon, lat, plane_of(areas)))
    spacing = tree.query(neighbours.centres[nearest], k=[min(4, len(areas))])[0][:, 0]
    return np.where(distance <= spacing, nearest, -1)


def _measure(
    sites: pd.DataFrame, zoning: Zoning, other: np.ndarray | None, generator: np.random.Generator
) -> dict[str, Any]:
    """Return one variable's figures, from ``x, y, value`` by the position of each site's area."""
    hosts, values = sites.index.to_numpy(), sites.value.to_numpy()
    codes = zoning.codes[hosts]
    if _spare(codes) < FEWEST_SPARE_SITES:
        return {}
    some = np.sort(generator.permutation(len(values))[:MOST_SITES])
    figures: dict[str, Any] = {
        "explained": explained(values, codes),
        "after_income": _after_income(values, hosts, zoning),
        "p_value": 1.0,
    }
    ids = zoning.zones.index[hosts]
    figures["rests_on"], figures["explained_without"] = _without_few(values, codes, ids)
    surrogates = np.zeros((len(some), 1))
    if np.ptp(values[some]):
        points = sites[["x", "y"]].to_numpy()[some]
        surrogates = surrogate_fields(points, values[some], SURROGATES, generator)
        figures["p_value"] = p_groups_differ(points, values[some], codes[some], surrogates)
    figures["arbitrary"] = _median_share(surrogates, codes[some])
    if other is None:
        return figures
    theirs = other[hosts]
    shared = theirs >= 0
    figures["shared_sites"] = shared.sum()
    if _spare(theirs[shared]) >= FEWEST_SPARE_SITES:
        figures["explained_shared"] = explained(values[shared], codes[shared])
        figures["existing"] = explained(values[shared], theirs[shared])
        figures["existing_rests_on"], figures["existing_without"] = _without_few(
            values[shared], theirs[shared], ids[shared]
        )
    if _spare(sampled := theirs[some][shared[some]]) >= FEWEST_SPARE_SITES:
        figures["existing_arbitrary"] = _median_share(surrogates[shared[some]], sampled)
    return figures


def _spare(codes: np.ndarray) -> int:
    """Return the degrees of freedom within zones."""
    return len(codes) - len(np.unique(codes))


def _median_share(fields: np.ndarray, codes: np.ndarray) -> float:
    """Return the median of the columns' eta squared."""
    fields = fields - fields.mean(axis=0)
    between = np.bincount(codes) @ zone_means(fields, codes) ** 2
    return float(np.median(between / np.maximum(np.square(fields).sum(axis=0), 1e-20)))


def _without_few(values: np.ndarray, codes: np.ndarray, ids: pd.Index) -> tuple[str | None, float]:
    """Name the areas of the site or two that a share rests on, if any, and give it without them."""
    share, kept = explained(values, codes), np.arange(len(values))
    dropped: list[int] = []
    while share >= SUBSTANTIAL and len(dropped) < 2:
        about, zones = values[kept] - values[kept].mean(), codes[kept]
        residuals = about - zone_means(about[:, None], zones)[zones, 0]
        sizes = np.bincount(zones)[zones]
        # Both sums of squares with each site left out in turn.
        within = residuals @ residuals - residuals**2 * sizes / np.maximum(sizes - 1, 1)
        total = about @ about - about**2 * len(kept) / (len(kept) - 1)
        left = np.where(total > 1e-9 * about @ about, 1 - within / np.maximum(total, 1e-300), 0)
        dropped.append(int(kept[left.argmin()]))
        if left.min() < ROBUST * share:
            return " and ".join(ids[dropped].unique()), float(left.min())
        kept = np.delete(kept, left.argmin())
    return None, np.nan


def _verdict(row: pd.Series, circular: bool) -> str:
    if pd.isna(row.explained):
        return TOO_FEW
    if circular:
        return CIRCULAR
    if row.explained < SUBSTANTIAL:
        return UNRELATED
    if row.after_income < min(SUBSTANTIAL, row.explained / 2):
        return INCOME
    return FOLLOWS if row.p_value <= SIGNIFICANCE else CHANCE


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
