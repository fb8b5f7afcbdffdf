import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

from ecmicro.core.errors import InputError
from ecmicro.geostat.covariance import Covariance
from ecmicro.geostat.kriging import fit_kriging
from ecmicro.geostat.kriging.variogram import COMPASS, Variogram, empirical_variogram
from ecmicro.geostat.simulation import simulate_field


def test_bins_equal_those_of_all_pairs():
    random = np.random.default_rng(0)
    points, values = random.random((600, 2)), random.normal(size=600)
    pairs = pd.DataFrame({"distance": pdist(points), "half": pdist(values[:, None]) ** 2 / 2})
    expected = pairs.groupby(pd.cut(pairs.distance, np.linspace(0, 0.5, 6))).mean()
    table = empirical_variogram(points, values, bins=5, cutoff=0.5).table
    np.testing.assert_allclose(table[["distance", "semivariance"]], expected)
    by_direction = empirical_variogram(points, values, cutoff=0.5, angles=COMPASS).table
    assert by_direction["pairs"].sum() == table["pairs"].sum() == (pairs.distance <= 0.5).sum()


def test_stripes_vary_across_and_not_along():
    points = np.mgrid[:12, :12].reshape(2, -1).T
    stripes = (points[:, 0] - points[:, 1]) % 3
    table = empirical_variogram(points, stripes, angles=(45, 135), tolerance=1).table
    along, across = table.groupby("angle")["semivariance"].max()
    assert (along, across) == (pytest.approx(0), pytest.approx(1, abs=0.1))


@pytest.mark.parametrize("family", ["exponential", "matern", "gaussian", "spherical"])
def test_fit_recovers_the_model_behind_exact_bins(family):
    smoothness = 1.4 if family == "matern" else None
    truth = Covariance.of(
        family, variance=3, scale=40, smoothness=smoothness, ratio=0.5, angle=30, nugget=0.4
    )
    angle, distance = (grid.ravel() for grid in np.meshgrid(COMPASS, np.arange(4.0, 90, 6)))
    bins = {
        "angle": angle,
        "distance": distance,
        "semivariance": truth.semivariance(distance, angle),
    }
    fitted = Variogram(pd.DataFrame(bins).assign(pairs=100)).fit(family)
    part = fitted.structures[0]
    found = [fitted.nugget, part.variance, part.scale, part.ratio, part.angle]
    np.testing.assert_allclose(found, [0.4, 3, 40, 0.5, 30], rtol=1e-3)


def test_classical_engine_finds_the_nugget():
    points = np.random.default_rng(0).random((1000, 2))
    truth = Covariance.of("spherical", variance=1, scale=0.25, nugget=0.3)
    model = fit_kriging(points, simulate_field(truth, points)[:, 0], engine="classical")
    assert model.covariance.nugget == pytest.approx(0.3, abs=0.08)


def test_too_few_bins_are_refused():
    with pytest.raises(InputError, match="too few"):
        empirical_variogram([[0, 0], [1, 0], [9, 0]], [1, 2, 4]).fit()
