"""Use per household as one surface, composed of each zone's kriging."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from ecmicro.errors import InputError, count_of
from ecmicro.findings import Finding, finding_if_any
from ecmicro.geometry.projection import centres_km, centres_lonlat
from ecmicro.geostat.coordinates import to_degrees
from ecmicro.geostat.lognormal import from_log10
from ecmicro.io.files import PathLike
from ecmicro.io.output import replacing_file
from ecmicro.io.raster import Grid, write_geotiff
from ecmicro.panel.panel import Panel
from ecmicro.zonal.footprint import lay_grid
from ecmicro.zonal.zone_kriging import ZoneKriging

if TYPE_CHECKING:
    import folium
    from matplotlib.figure import Figure

    from ecmicro.zones.zoning import Zoning

BANDS = ("mean", "sd", "lower", "upper")
_LEAST_SHARE_WITH_INCOME = 0.5
_FEWEST_WITH_INCOME = 20
_CELLS_AT_ONCE = 1_000_000


@dataclass(frozen=True, repr=False, eq=False)
class Surface:
    """The average monthly use per household of an area centred on each cell of a grid.

    Attributes
    ----------
    bands
        ``mean, sd, lower, upper`` in ``unit``, each of the grid's shape and NaN outside the
        territory. ``lower`` and ``upper`` bound a 95% interval.
    zone_codes
        Each cell's position in ``kriging.summary_``, or -1 for no zone.
    kriging
        The zones' models, of log10 use over distances in km.
    """

    grid: Grid
    bands: dict[str, np.ndarray]
    zone_codes: np.ndarray
    unit: str
    kriging: ZoneKriging
    uses_income: bool
    findings: tuple[Finding, ...]

    def __repr__(self) -> str:
        mean = self.bands["mean"]
        return (
            f"Surface of {count_of(int(np.isfinite(mean).sum()), 'cell')} of "
            f"{self.grid.cell / 1000:g} km{', following income' * self.uses_income}: "
            f"{np.nanmin(mean):,.0f} to {np.nanmax(mean):,.0f} {self.unit}\n{self.kriging}"
        )

    @property
    def summary(self) -> pd.DataFrame:
        """Each zone's ``places``, whether it ``borrows``, and its ``covariance`` as text."""
        table = self.kriging.summary_
        return table.assign(covariance=table["covariance"].map(repr))

    def to_geotiff(self, path: PathLike) -> None:
        """Write the four bands, with their names and unit."""
        with replacing_file(path) as temporary:
            write_geotiff(temporary, self.grid, self.bands, self.unit)

    def plot(self) -> Figure:
        """Draw the mean and its uncertainty side by side."""
        from ecmicro.plots.surface import plot_surface

        return plot_surface(self)

    def plot_variograms(self) -> Figure:
        """Draw each zone's empirical variogram under its fitted covariance."""
        from ecmicro.plots.variogram import plot_zone_variograms

        return plot_zone_variograms(self.kriging)

    def explore(self, zoning: Zoning) -> folium.Map:
        """Return the zones' interactive map, with layers for the mean and its uncertainty."""
        from ecmicro.plots.surface import map_layers
        from ecmicro.plots.webmap import zone_map

        return zone_map(zoning, map_layers(self))


def krige_surface(
    panel: Panel,
    areas: gpd.GeoDataFrame,
    zones: pd.Series | None = None,
    *,
    cell_km: float | None = None,
    use_income: bool = True,
) -> Surface:
    """Krige log use per household in each zone, and return one surface in the panel's unit.

    Parameters
    ----------
    panel
        The surface is the average over its months; `Panel.between` chooses a period.
    areas
        Polygons or points, indexed by ``area_id``. Those with use or a zone make the territory.
    zones
        A label for each area id. Without them the territory is one zone.
    cell_km
        By default a round size that gives up to about 250,000 cells.
    use_income
        Use log income as an external drift, if most areas have an ``income``. Ground whose area
        has none is kriged without it.
    """
    log_use = log_average_use(panel).reindex(areas.index)
    if log_use.isna().all():
        raise InputError("No area has both a location and usable months. Check that the ids match.")
    labels = (pd.Series("all", areas.index) if zones is None else zones).astype(object)
    labels = labels.reindex(areas.index)
    served = log_use.notna() if zones is None else log_use.notna() | labels.notna()
    areas, log_use, labels = areas[served], log_use[served], labels[served]
    zoneless = areas.index[labels.isna()]
    labels = _with_nearest_zone(labels, areas)
    points = area_points(areas, log_use, use_income)
    kriging = ZoneKriging().fit(points, log_use, labels)
    lacking = points.isna().any(axis=1).to_numpy()
    plain = ZoneKriging().fit(points[["lon", "lat"]], log_use, labels) if lacking.any() else kriging

    grid, owner = lay_grid(areas, cell_km)
    inside = owner >= 0
    centres, owners = grid.centres(inside), owner[inside]
    values = np.empty((len(owners), len(BANDS)), np.float32)
    for model, cells in [(kriging, ~lacking[owners]), (plain, lacking[owners])]:
        positions = np.flatnonzero(cells)
        for start in range(0, len(positions), _CELLS_AT_ONCE):
            some = positions[start : start + _CELLS_AT_ONCE]
            targets = pd.DataFrame(points.to_numpy()[owners[some]], columns=points.columns)
            targets[["lon", "lat"]] = to_degrees(centres[some], grid.crs)
            predicted = model.predict(targets, labels.to_numpy()[owners[some]])
            values[some] = from_log10(predicted)[list(BANDS)]
    bands = np.full((len(BANDS), *grid.shape), np.nan, np.float32)
    bands[:, inside] = values.T

    findings = kriging.findings_ + finding_if_any(
        "surface_without_income",
        areas.index[lacking],
        "Areas of the surface have no income.",
        "Their ground was kriged without it.",
    )
    findings += finding_if_any(
        "surface_without_zone",
        zoneless,
        "Areas with use have no zone.",
        "For the surface, each joined the zone of the nearest area.",
    )
    return Surface(
        grid=grid,
        bands=dict(zip(BANDS, bands, strict=True)),
        zone_codes=np.where(inside, kriging.summary_.index.get_indexer(labels)[owner], -1),
        unit=f"{panel.unit} per household a month",
        kriging=kriging,
        uses_income="log_income" in points,
        findings=tuple(findings),
    )


def _with_nearest_zone(labels: pd.Series, areas: gpd.GeoDataFrame) -> pd.Series:
    zoned = labels.notna().to_numpy()
    if not zoned.any():
        raise InputError("No area has a zone. Check that the zones are indexed by area id.")
    centres = centres_km(areas)
    nearest = KDTree(centres[zoned]).query(centres)[1]
    return labels.where(zoned, labels.to_numpy()[zoned][nearest])


def log_average_use(panel: Panel) -> pd.Series:
    """Return log10 of each area's mean monthly use per household.

    An area that lacks months is scaled by how the months that it has compare with all months.
    """
    typical = 10 ** panel.log_hec.sub(panel.level, axis=0).mean()
    covered = panel.usable.mul(typical).sum(axis=1)
    return np.log10(panel.hec.sum(axis=1, min_count=1) / covered * typical.mean())


def area_points(areas: gpd.GeoDataFrame, values: pd.Series, use_income: bool) -> pd.DataFrame:
    """Return each area's ``lon, lat`` and, if enough areas with a value have it, ``log_income``."""
    points = pd.DataFrame(centres_lonlat(areas), areas.index, ["lon", "lat"])
    if use_income and "income" in areas:
        income = areas["income"].astype(float).where(lambda income: income > 0)
        known = income[values.notna()].notna()
        if known.sum() >= max(_FEWEST_WITH_INCOME, _LEAST_SHARE_WITH_INCOME * len(known)):
            points["log_income"] = np.log10(income)
    return points
