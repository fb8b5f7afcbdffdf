import geopandas as gpd
import numpy as np
import pytest
import shapely

from ecmicro.geostat.covariance import Covariance
from ecmicro.geostat.kriging import fit_kriging
from ecmicro.geostat.kriging.blocks import discretise
from ecmicro.geostat.lognormal import from_log10
from ecmicro.geostat.simulation import simulate_field

FIELD = Covariance.of("exponential", variance=1, scale=0.3)
NOISY = Covariance(FIELD.structures, nugget=0.2)
RING = shapely.box(0.1, 0.1, 0.7, 0.7) - shapely.box(0.2, 0.2, 0.6, 0.6)


@pytest.mark.parametrize("size", [60, 1200])
def test_block_is_the_average_of_the_conditional_field(size):
    points = np.random.default_rng(0).random((size, 2))
    model = fit_kriging(points, simulate_field(NOISY, points)[:, 0], covariance=NOISY)
    nodes = discretise(RING, points, 300)
    mean, sd = model.predict_blocks(gpd.GeoSeries([RING]), nodes=300).loc[0, ["mean", "sd"]]
    averages = model.simulate(nodes, 1500).mean()
    assert mean == pytest.approx(model.predict(nodes)["mean"].mean(), abs=0.1 * sd)
    assert sd == pytest.approx(np.sqrt(averages.var() - 0.2 / len(nodes)), rel=0.1)


def test_nodes_avoid_holes_and_share_themselves_by_area():
    island = shapely.box(900, 900, 900.2, 900.25)
    nodes = discretise(RING | island, np.empty((0, 2)), 720)
    assert shapely.contains_xy(RING | island, *nodes.T).all()
    assert np.mean(nodes[:, 0] > 1) == pytest.approx(0.05 / 0.25, abs=0.04)


def test_vanishing_block_is_a_point_without_its_nugget():
    points = np.random.default_rng(0).random((50, 2))
    model = fit_kriging(points, simulate_field(NOISY, points)[:, 0], covariance=NOISY)
    blocks = model.predict_blocks(gpd.GeoSeries([shapely.Point(0.5, 0.5), None]))
    mean, sd = model.predict([[0.5, 0.5]]).loc[0, ["mean", "sd"]]
    np.testing.assert_allclose(blocks[["mean", "sd"]], [[mean, np.sqrt(sd**2 - 0.2)], [np.nan] * 2])


def test_block_of_logs_gives_the_average_of_the_quantity():
    covariance = NOISY.rescaled(variance=0.1)
    points = np.random.default_rng(0).random((15, 2))
    model = fit_kriging(
        points, 2.7 + simulate_field(covariance, points)[:, 0], covariance=covariance
    )
    block = from_log10(model.predict_blocks(gpd.GeoSeries([RING]), nodes=500, log10=True)).loc[0]
    averages = (10 ** model.simulate(discretise(RING, points, 500), 4000)).mean()
    assert block["mean"] == pytest.approx(averages.mean(), rel=0.015)
    assert block["sd"] == pytest.approx(averages.std(), rel=0.08)
