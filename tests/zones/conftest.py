"""Simulated maps whose seasonal patterns are planted, for tests of how often a claim holds."""

from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from scipy.spatial.distance import cdist

import ecmicro as ec
from ecmicro.zones.clustering import solve
from ecmicro.zones.problem import Problem, Settings
from ecmicro.zones.regionalisation import Solution, zoning_of
from ecmicro.zones.territory import match_territory


class PlantedMap:
    """Voronoi areas on a square of 50 km, with centres ``x, y`` from 0 to 1.

    ``crowding`` above 1 makes the areas smaller towards one corner.
    """

    def __init__(self, size, months=24, seed=0, crowding=1):
        self.rng, self.size, self.months = np.random.default_rng(seed), size, months
        square = shapely.box(0, 0, 1, 1)
        seeds = shapely.multipoints(self.rng.random((size, 2)) ** crowding)
        cells = shapely.get_parts(shapely.voronoi_polygons(seeds, extend_to=square))
        cells = shapely.intersection(cells, square)
        self.xy = shapely.get_coordinates(shapely.centroid(cells))
        self.x, self.y = self.xy.T
        self.strips = (3 * self.x).astype(int)
        ids = pd.Index([f"a{n:05}" for n in range(size)], name="area_id")
        shapes = shapely.transform(cells, lambda xy: 50_000 * xy + [400_000, 3_700_000])
        self.areas = gpd.GeoDataFrame(index=ids, geometry=shapes, crs=32611)
        when = pd.period_range("2016-01", periods=months, freq="M")
        hec = np.tile(20.0 * when.days_in_month, (size, 1))
        rows = pd.DataFrame(hec, ids, when.astype(str).rename("month")).stack().rename("hec")
        self.flat = match_territory(
            ec.read_usage(rows.reset_index().assign(households=500)), self.areas
        )

    def field(self, scale, smooth=True, count=1):
        """Gaussian fields of variance 1, with a Matern 3/2 or an exponential covariance."""
        r = cdist(self.xy, self.xy) / scale
        covariance = (1 + smooth * r) * np.exp(-r) + 1e-8 * np.eye(self.size)
        return (np.linalg.cholesky(covariance) @ self.rng.normal(size=(self.size, count))).squeeze()

    def quirks(self):
        """A lasting swing of each area's own, with variance 1."""
        return self.rng.normal(size=self.size)

    def territory(self, swing, noise=1, weather=0):
        """Use follows a wave that peaks in July, by ``swing``, with noise in every month.

        A ``noise`` of 1 gives each area's swing a standard error of 1. ``weather`` is in that unit.
        """
        wave = np.cos((np.arange(self.months) - 6) * np.pi / 6)
        monthly = np.c_[noise] * self.rng.normal(size=(self.size, self.months)) + weather
        logs = 0.005 * (np.c_[swing] * wave + np.sqrt(self.months / 2) * monthly)
        panel = self.flat.panel
        panel = replace(panel, published_hec=panel.published_hec * 10**logs)
        return replace(self.flat, panel=replace(panel, usage=panel.usage * 10**logs))

    def draw(self, swing, zones=3, method="spatial", quick=True, **noise):
        """Return what `find_zones` would, by default from a shorter search."""
        territory, settings = self.territory(swing, **noise), Settings(zones, method)
        solution = Solution(*solve(Problem(territory, settings, quick)), settings, None)
        return zoning_of(territory, solution)

    def assign(self, swing, labels, **noise):
        panel = self.territory(swing, **noise).panel
        return ec.assign_zones(panel, self.areas, self.labelled(labels))

    def labelled(self, labels):
        return pd.Series(labels, self.areas.index)


@pytest.fixture(scope="session")
def planted():
    return PlantedMap
