"""The published answers of gstat, KT3D and MEUK."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from pykrige.kriging_tools import read_asc_grid
from scipy.interpolate import RegularGridInterpolator

from ecmicro.geostat.covariance import Covariance
from ecmicro.geostat.kriging import fit_kriging
from ecmicro.geostat.kriging.variogram import empirical_variogram

PAIRS = [57, 299, 419, 457, 547, 533, 574, 564, 589, 543, 500, 477, 452, 457, 415]
SEMIVARIANCES = [
    0.1234479, 0.2162185, 0.3027859, 0.4121448, 0.4634128, 0.5646933, 0.5689683, 0.6186769,
    0.6471479, 0.6915705, 0.7033984, 0.6038770, 0.6517158, 0.5665318, 0.5748227,
]  # fmt: skip


@pytest.fixture
def meuse(real_data):
    return pd.read_csv(real_data / "geostat" / "meuse.csv")


def test_meuse_variogram_and_its_fit(meuse):
    variogram = empirical_variogram(meuse[["x", "y"]], np.log(meuse.zinc))
    assert variogram.table["pairs"].tolist() == PAIRS
    np.testing.assert_allclose(variogram.table["semivariance"], SEMIVARIANCES, atol=1e-7)
    fitted = variogram.fit("spherical")
    ours = [fitted.nugget, fitted.structures[0].variance, fitted.structures[0].scale]
    # gstat stops its iteration a little short of the minimum.
    np.testing.assert_allclose(ours, [0.05066243, 0.59060780, 897.0209], rtol=2e-4)


def test_meuse_block(meuse):
    x, y = 181170, 333250
    nearest = meuse.loc[np.hypot(meuse.x - x, meuse.y - y).nsmallest(40).index]
    covariance = Covariance.of("spherical", variance=1.34e5, scale=800, nugget=2.42e4)
    model = fit_kriging(nearest[["x", "y"]], nearest.zinc, covariance=covariance)
    block = gpd.GeoSeries([shapely.box(x - 20, y - 20, x + 20, y + 20)])
    mean, sd = model.predict_blocks(block, nodes=16).loc[0, ["mean", "sd"]]
    np.testing.assert_allclose([mean, sd**2], [268.7324, 19568.76], rtol=1e-6)


@pytest.mark.parametrize("engine", ["likelihood", "classical"])
@pytest.mark.parametrize(
    ("case", "family", "scale", "drift"),
    [
        (1, "exponential", 1000, "constant"),
        (2, "exponential", 1000, "linear"),
        (3, "spherical", 3000, "constant"),
    ],
)
def test_kt3d_and_meuk_grids(real_data, engine, case, family, scale, drift):
    folder = real_data / "geostat" / "kt3d"
    data = np.loadtxt(folder / "test_data.txt")
    answer, x, y, *_ = read_asc_grid(folder / f"test{case}_answer.asc", footer=2 * (case < 3))
    points, targets = data[:, :2], np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
    if case == 3:
        heights, x, y, *_ = read_asc_grid(folder / "test3_dem.asc")
        height_at = RegularGridInterpolator((x, y), heights.T)
        points, targets = (np.column_stack([p, height_at(p)]) for p in (points, targets))
    covariance = Covariance.of(family, variance=500, scale=scale)
    model = fit_kriging(points, data[:, 2], covariance=covariance, drift=drift, engine=engine)
    np.testing.assert_allclose(model.predict(targets)["mean"], answer.ravel(), atol=1e-4)
