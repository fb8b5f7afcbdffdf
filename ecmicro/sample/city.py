"""An invented coastal city: its areas, terrain, climates and incomes."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ecmicro.core.crs import WGS84, local_crs

WIDTH_KM, HEIGHT_KM = 60.0, 48.0
# In the open Pacific, so that nobody takes it for a real place.
CENTRE_LON, CENTRE_LAT = -130.0, 34.0
COAST, HILLS, BASIN, VALLEY = 1, 2, 3, 4
WAVES = 96
DISTRICTS = 24


def smooth_noise(
    xy: np.ndarray, length_km: float, rng: np.random.Generator, count: int = 1
) -> np.ndarray:
    """Return ``count`` random fields of variance 1, as sums of waves of about this length."""
    frequencies = rng.standard_t(3, (2, WAVES)) / length_km
    waves = np.cos((xy @ frequencies + rng.uniform(0, 2 * np.pi, WAVES)).astype(np.float32))
    return (waves @ rng.normal(0, np.sqrt(2 / WAVES), (WAVES, count)).astype(np.float32)).astype(
        float
    )


def shore_x(y: np.ndarray) -> np.ndarray:
    """Return where the sea, to the west, meets the land."""
    return 7 + 4 * np.sin(y / 7.5 + 0.6) + 1.2 * np.sin(y / 2.6) + 0.12 * (HEIGHT_KM - y)


def terrain(xy: np.ndarray) -> pd.DataFrame:
    """Return ``inland_km``, ``elevation_m`` and ``true_zone`` at points given in km.

    A ridge shuts the valley in the north-east off from the sea breeze.
    """
    x, y = xy.T
    inland = np.maximum(x - shore_x(y), 0)
    past_ridge = (y - 44 + 0.5 * x + 2.5 * np.sin(x / 6)) * 0.9
    ridge = np.exp(-((past_ridge / 4.2) ** 2)) * (1 - np.exp(-((inland / 9) ** 2)))
    elevation = 8 + 2.5 * inland + 620 * ridge + 120 / (1 + np.exp(-past_ridge / 2))
    zone = np.select(
        [ridge > 0.42, inland < 8 + 2 * np.sin(y / 5), past_ridge > 0],
        [HILLS, COAST, VALLEY],
        BASIN,
    )
    return pd.DataFrame({"inland_km": inland, "elevation_m": elevation.round(), "true_zone": zone})


def to_lonlat(shapes: np.ndarray) -> gpd.GeoSeries:
    """Place shapes given in the city's km on the globe."""
    centred = shapely.transform(shapes, lambda xy: xy - [WIDTH_KM / 2, HEIGHT_KM / 2])
    placed = gpd.GeoSeries(centred, crs=local_crs([CENTRE_LON], [CENTRE_LAT])).to_crs(WGS84)
    return placed.transform(lambda lonlat: lonlat.round(6))


def lay_out_areas(size: int, rng: np.random.Generator) -> tuple[gpd.GeoDataFrame, np.ndarray]:
    """Return the areas with their attributes, and their centres in km."""
    xy = _homes(size, rng)
    y = np.linspace(0, HEIGHT_KM, 120)
    land = shapely.Polygon([*zip(shore_x(y), y, strict=True), (WIDTH_KM, HEIGHT_KM), (WIDTH_KM, 0)])
    shapely.prepare(land)
    cells = shapely.get_parts(
        shapely.voronoi_polygons(shapely.multipoints(xy), extend_to=land, ordered=True)
    )
    at_edge = ~shapely.contains_properly(land, cells)
    cells[at_edge] = shapely.intersection(cells[at_edge], land)
    place = terrain(xy)
    # As in Los Angeles, the wealthy live by the sea and in the hills.
    log_income = 4.7 + 0.16 * np.exp(-place.inland_km / 7) + 0.2 * (place.elevation_m > 300)
    log_income += 0.12 * smooth_noise(xy, 5, rng)[:, 0] + rng.normal(0, 0.08, size)
    halls = _homes(DISTRICTS, rng)
    district = np.square(xy[:, None] - halls).sum(axis=2).argmin(axis=1) + 1
    areas = pd.DataFrame({
        "area_id": [f"0{9_900_000 + number}" for number in range(1, size + 1)],
        "name": [f"Simulated area {number}" for number in range(1, size + 1)],
        "district": [f"District {number}" for number in district],
        "official_zone": np.where(xy[:, 0] < 27, "West", "East"),
        "elevation_m": place.elevation_m,
        "true_zone": place.true_zone,
        "income": (10**log_income).round(),
        "households": rng.lognormal(6.1, 0.45, size).round().clip(60),
    })  # fmt: skip
    return gpd.GeoDataFrame(areas, geometry=to_lonlat(cells)).set_index("area_id"), xy


def _homes(count: int, rng: np.random.Generator) -> np.ndarray:
    """Scatter points over the land: evenly nearby, and more densely downtown than in the hills."""
    from scipy.stats import qmc

    draws = qmc.Halton(3, rng=rng).random(6 * count + 100)
    xy = draws[:, :2] * [WIDTH_KM, HEIGHT_KM]
    downtown = np.exp(-np.square(xy - [26, 16]).sum(axis=1) / 250)
    density = (0.45 + 0.55 * downtown) * np.where(terrain(xy).true_zone == HILLS, 0.8, 1)
    return xy[(xy[:, 0] > shore_x(xy[:, 1]) + 0.05) & (draws[:, 2] < density)][:count]
