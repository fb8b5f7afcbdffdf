"""Use per household as one surface: its grid, and each zone's kriging on it."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS
from rasterio.features import rasterize
from scipy import ndimage
from scipy.spatial import KDTree

from ecmicro.core.crs import centres_km, centres_lonlat, local_crs
from ecmicro.core.errors import InputError, count_of
from ecmicro.core.findings import Finding, finding_if_any
from ecmicro.core.limits import MOST_PREDICTION_CELLS, require_at_most
from ecmicro.core.result import FileWriters, Result, Summary
from ecmicro.geostat.coordinates import to_degrees
from ecmicro.geostat.lognormal import from_log10
from ecmicro.io.areas import as_areas
from ecmicro.io.files import PathLike
from ecmicro.io.ids import match_ids
from ecmicro.io.output import replacing_file
from ecmicro.io.raster import Grid, write_geotiff
from ecmicro.panel.panel import Panel
from ecmicro.zonal.zone_kriging import ZoneKriging
from ecmicro.zones.territory import severity_by_households
from ecmicro.zones.zoning import Zones, Zoning, labels_on

if TYPE_CHECKING:
    import folium
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure, SubFigure
BANDS = ("mean", "sd", "lower", "upper")
_LEAST_SHARE_WITH_INCOME = 0.5
_FEWEST_WITH_INCOME = 20
_CELLS_AT_ONCE = 1_000_000
_DEFAULT_CELLS = 250_000
_WIDEST_FOR_UTM = 18.0
"""Degrees of longitude. Over three zones' width UTM stretches distances by about 1%."""


@dataclass(frozen=True, repr=False, eq=False)
class Surface(Result):
    """The average monthly use per household of an area centred on each cell of a grid.

    It plots as the mean and its standard deviation side by side.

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

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return ``kriging_models.csv``. `write` adds ``surface.tif``."""
        return {"kriging_models.csv": self.summary.reset_index()}

    def _files(self) -> FileWriters:
        return {
            "surface.tif": partial(write_geotiff, grid=self.grid, bands=self.bands, unit=self.unit)
        }

    def _summary(self) -> Summary:
        mean = self.bands["mean"]
        head = (
            f"Surface of {count_of(int(np.isfinite(mean).sum()), 'cell')} of "
            f"{self.grid.cell / 1000:g} km{', following income' * self.uses_income}: "
            f"{np.nanmin(mean):,.0f} to {np.nanmax(mean):,.0f} {self.unit}"
        )
        return [head, *repr(self.kriging).splitlines()]

    @property
    def summary(self) -> pd.DataFrame:
        """Each zone's ``places``, whether it ``borrows``, and its ``covariance`` as text."""
        table = self.kriging.summary_
        return table.assign(covariance=table["covariance"].map(repr))

    def to_geotiff(self, path: PathLike) -> None:
        """Write the four bands, with their names and unit.

        Parameters
        ----------
        path
            The GeoTIFF file, which is replaced if it exists.
        """
        with replacing_file(path) as temporary:
            write_geotiff(temporary, self.grid, self.bands, self.unit)

    def plot_variograms(self, ax: Axes | Sequence[Axes] | SubFigure | None = None) -> Figure:
        """Draw each zone's empirical variogram under its fitted covariance.

        Parameters
        ----------
        ax
            As for `plot`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return self._draw("plot_variograms", ax)

    def explore(self, zoning: Zoning) -> folium.Map:
        """Lay the mean and its standard deviation over the zones' interactive map.

        Parameters
        ----------
        zoning
            The zones to show beneath.

        Returns
        -------
        folium.Map
        """
        return self._draw("explore", zoning)


def krige_surface(
    panel: Panel,
    areas: gpd.GeoDataFrame,
    zones: Zones | None = None,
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
        Polygons or points with an ``area_id``. Those with use or a zone make the territory.
    zones
        A `Zoning`, labels by ``area_id``, or the column of ``areas`` that holds them. Without
        zones the territory is one.
    cell_km
        By default a round size that gives up to about 250,000 cells.
    use_income
        Use log income as an external drift, if most areas have an ``income``. Ground whose area
        has none is kriged without it.

    Returns
    -------
    Surface
        The mean, standard deviation and 95% interval of each cell, per household a month.

    References
    ----------
    Chilès and Delfiner (2012), Geostatistics: Modeling Spatial Uncertainty, 2nd edition: lognormal
    kriging, and kriging with an external drift.

    Examples
    --------
    >>> import ecmicro as ec
    >>> city = ec.simulate_city(60, months=24, defects=False)
    >>> panel = ec.read_usage(city.usage)
    >>> surface = ec.krige_surface(panel, city.areas, "official_zone", cell_km=2)
    >>> list(surface.bands), surface.unit
    (['mean', 'sd', 'lower', 'upper'], 'kWh per household a month')
    """
    panel.require_hec("A surface")
    areas = on_panel_ids(areas, panel)
    log_use = log_average_use(panel).reindex(areas.index)
    if log_use.isna().all():
        raise InputError("No area has both a location and usable months. Check that the ids match.")
    labels = pd.Series("all", areas.index, object) if zones is None else labels_on(areas, zones)
    served = log_use.notna() if zones is None else log_use.notna() | labels.notna()
    areas, log_use, labels = areas[served], log_use[served], labels[served]
    zoneless, panel = labels.isna(), panel.select(areas.index)
    labels = _with_nearest_zone(labels, areas)
    points = area_points(areas, log_use, use_income)
    kriging = ZoneKriging().fit(points, log_use, labels)
    lacking = points.isna().any(axis=1).to_numpy()
    plain = ZoneKriging().fit(points[["lon", "lat"]], log_use, labels) if lacking.any() else kriging

    grid, owner = _grid_over(areas, cell_km)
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
        severity_by_households(panel, lacking),
    )
    findings += finding_if_any(
        "surface_without_zone",
        areas.index[zoneless],
        "Areas with use have no zone.",
        "For the surface, each joined the zone of the nearest area.",
        severity_by_households(panel, zoneless),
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


def on_panel_ids(areas: gpd.GeoDataFrame, panel: Panel) -> gpd.GeoDataFrame:
    """Return the areas with their ids spelt as in the panel, as where leading zeros were lost."""
    areas = as_areas(areas)
    return areas.rename(index=match_ids(areas.index, panel.area_ids).to_dict())


def _with_nearest_zone(labels: pd.Series, areas: gpd.GeoDataFrame) -> pd.Series:
    zoned = labels.notna().to_numpy()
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


def _grid_over(areas: gpd.GeoDataFrame, cell_km: float | None) -> tuple[Grid, np.ndarray]:
    """Return a grid, and for each cell the position of its area, or -1 outside the territory.

    The territory is the areas, the holes that they enclose and the narrow gaps between them. A
    cell in a hole or gap belongs to the nearest area.
    """
    if cell_km is not None and not cell_km > 0:
        raise InputError(f"The cell size must be above zero, not {cell_km} km.")
    crs = _map_crs(areas)
    shapes = areas.geometry.to_crs(crs).to_numpy()
    centres = shapely.get_coordinates(shapely.centroid(shapes))
    places = np.unique(centres, axis=0)
    spacing = KDTree(places).query(centres, [min(4, len(places))])[0][:, 0]
    # A point stands for the ground around it, but a remote one not for a whole desert.
    radii = np.minimum(spacing, 3 * np.median(spacing))
    is_point = shapely.area(shapes) == 0
    shapes = np.where(is_point, shapely.buffer(shapes, is_point * radii, quad_segs=4), shapes)

    grid = _grid_around(crs, shapely.total_bounds(shapes), cell_km)
    numbered = [(json.loads(text), at) for at, text in enumerate(shapely.to_geojson(shapes))]
    owner = np.full(grid.shape, -1, np.int32)
    # Touched cells first, so that an area smaller than a cell is covered; then each cell's centre.
    for all_touched in (True, False):
        rasterize(numbered, out=owner, transform=grid.transform, all_touched=all_touched)
    in_disc = (owner >= 0) & is_point[owner]
    owner[in_disc] = KDTree(centres).query(grid.centres(in_disc))[1]
    return grid, _without_gaps(owner, np.median(spacing) / grid.cell / 2)


def _map_crs(areas: gpd.GeoDataFrame) -> CRS:
    """Return a plane in metres: UTM, which every GIS knows by name, where it fits."""
    lon, lat = centres_lonlat(areas).T
    if np.ptp(lon) < _WIDEST_FOR_UTM and np.abs(lat).max() < 80:
        zone = int((lon.min() + lon.max() + 360) / 2 % 360 // 6) + 1
        return CRS.from_epsg((32600 if lat.mean() >= 0 else 32700) + zone)
    return CRS(local_crs(lon, lat).srs.replace("+units=km", "+units=m"))


def _grid_around(crs: CRS, bounds: np.ndarray, cell_km: float | None) -> Grid:
    if cell_km is None:
        ideal = np.sqrt(np.prod(bounds[2:] - bounds[:2]) / _DEFAULT_CELLS)
        round_sizes = 10 ** np.floor(np.log10(ideal)) * np.array([1, 1.5, 2, 2.5, 4, 5, 7.5, 10])
        cell = float(round_sizes[round_sizes >= ideal][0])
    else:
        cell = 1000 * cell_km
    west, south, east, north = (int(edge) for edge in np.floor(bounds / cell))
    shape = (north - south + 1, east - west + 1)
    require_at_most(shape[0] * shape[1], MOST_PREDICTION_CELLS, "grid cells", "Use larger cells.")
    return Grid(crs, west * cell, (north + 1) * cell, cell, shape)


def _without_gaps(owner: np.ndarray, radius: float) -> np.ndarray:
    """Give holes, and gaps under twice ``radius`` cells wide, to the nearest area (a closing)."""
    margin = int(radius) + 2
    padded = np.pad(owner, margin, constant_values=-1)
    distance, nearest = ndimage.distance_transform_edt(padded < 0, return_indices=True)
    closed = ndimage.distance_transform_edt(distance <= radius) > radius
    inside = ndimage.binary_fill_holes(closed | (padded >= 0))
    return np.where(inside, padded[tuple(nearest)], -1)[margin:-margin, margin:-margin]
