import numpy as np
import pytest
from scipy.linalg import null_space
from scipy.stats import multivariate_normal

from ecmicro.geostat.covariance import Covariance
from ecmicro.geostat.kriging.likelihood import DIFFERENCE_STEP, likelihood
from ecmicro.geostat.kriging.reml import CovarianceForm
from ecmicro.geostat.kriging.sites import read_sites
from ecmicro.geostat.simulation import simulate_field

FORM = CovarianceForm(("matern", "spherical"), anisotropic=True)
VECTOR = np.random.default_rng(0).normal(-1, 0.3, 8)
NUDGED = [FORM.covariance(VECTOR + offset) for offset in DIFFERENCE_STEP * np.eye(8)]


def observe(places, repeats=0):
    points = np.random.default_rng(1).random((places, 2))
    points = np.vstack([points, points[:repeats]])
    values = simulate_field(FORM.covariance(VECTOR), points)[:, 0] + 3 * points[:, 0]
    return points, values, read_sites(points, values, "linear")[1]


def test_restricted_likelihood_is_that_of_the_contrasts_with_repeated_places():
    points, values, sites = observe(25, repeats=6)
    contrasts = null_space(np.column_stack([np.ones(len(points)), points]).T)
    pair = [FORM.covariance(VECTOR), Covariance.of("gaussian", variance=3, scale=0.1, nugget=1)]
    ours = [likelihood(sites, covariance).log_likelihood for covariance in pair]
    direct = [
        multivariate_normal(cov=contrasts.T @ c.matrix(points) @ contrasts).logpdf(
            values @ contrasts
        )
        for c in pair
    ]
    # The choice of contrasts adds a constant.
    assert ours[0] - ours[1] == pytest.approx(direct[0] - direct[1], abs=1e-5)


def test_vecchia_is_exact_when_every_predecessor_is_a_neighbour():
    sites = observe(31, repeats=4)[2]
    exact = likelihood(sites, FORM.covariance(VECTOR), NUDGED)
    vecchia = likelihood(sites, FORM.covariance(VECTOR), NUDGED, sites.neighbours)
    for ours, theirs in zip(vecchia, exact, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_vecchia_is_near_the_exact_likelihood_and_its_gradient_is_its_slope():
    sites = observe(700)[2]
    value, gradient, _ = likelihood(sites, FORM.covariance(VECTOR), NUDGED, sites.neighbours)
    assert value == pytest.approx(likelihood(sites, FORM.covariance(VECTOR))[0], abs=2)
    slopes = [
        (likelihood(sites, c, rows=sites.neighbours)[0] - value) / DIFFERENCE_STEP for c in NUDGED
    ]
    np.testing.assert_allclose(gradient, slopes, atol=0.01)
