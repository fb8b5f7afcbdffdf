import numpy as np
import pytest

from ecmicro.core.errors import InputError
from ecmicro.geostat.covariance import Covariance
from ecmicro.geostat.kriging import fit_kriging
from ecmicro.geostat.simulation import simulate_field

COVARIANCE = Covariance.of("matern", variance=2, scale=0.3, smoothness=1, ratio=0.5, nugget=0.3)


@pytest.mark.parametrize("size", [40, 1200])
def test_draws_have_the_covariance_asked_for(size):
    points = np.random.default_rng(0).random((size, 2))
    points[1] = points[0]
    draws = simulate_field(COVARIANCE, points, 3000)[:40]
    # Four standard errors of a covariance from 3,000 draws.
    np.testing.assert_allclose(np.cov(draws), COVARIANCE.matrix(points[:40]), atol=0.24)
    assert np.var(draws[0] - draws[1]) == pytest.approx(2 * 0.3, rel=0.1)


def test_seed_decides_the_draw():
    points = np.random.default_rng(0).random((9, 2))
    first, again, other = (simulate_field(COVARIANCE, points, seed=seed) for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).all()


def test_conditional_draws_follow_the_posterior_with_an_uncertain_trend():
    points = np.random.default_rng(0).random((25, 2))
    values = simulate_field(COVARIANCE, points)[:, 0]
    targets = np.array([[0.5, 0.5], [0.52, 0.5], [3, 3], [3, -2], points[0]])
    model = fit_kriging(points, values, covariance=COVARIANCE, drift="linear")
    draws = model.simulate(targets, 8000).to_numpy()

    everything = np.vstack([points, targets])
    design = np.column_stack([np.ones(30), everything])
    posterior = np.linalg.inv(
        np.linalg.inv(COVARIANCE.matrix(everything) + 1e6 * design @ design.T)[25:, 25:]
    )
    sd = np.sqrt(posterior.diagonal())
    np.testing.assert_allclose((np.cov(draws) - posterior) / np.outer(sd, sd), 0, atol=0.06)
    np.testing.assert_allclose(
        (draws.mean(axis=1) - model.predict(targets)["mean"]) / sd, 0, atol=0.05
    )


def test_without_a_nugget_conditional_draws_pass_through_the_data():
    exact = Covariance(COVARIANCE.structures)
    points = np.random.default_rng(0).random((1200, 2))
    values = simulate_field(exact, points)
    draws = fit_kriging(points, values[:, 0], covariance=exact).simulate(points[:50], 3)
    np.testing.assert_allclose(draws - values[:50], 0, atol=0.01)


def test_too_many_draws_are_refused_at_once():
    with pytest.raises(InputError, match="over the limit"):
        simulate_field(COVARIANCE, np.zeros((1000, 2)), 10**6)
