import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.gaussian_process.kernels import RBF, Matern

from ecmicro.core.errors import InputError
from ecmicro.geostat.correlation import FAMILIES
from ecmicro.geostat.covariance import Covariance, Structure

POINTS = np.random.default_rng(0).uniform(0, 10, (60, 2))

structures = st.builds(
    Structure,
    family=st.sampled_from(FAMILIES),
    variance=st.floats(1e-6, 1e6),
    scale=st.floats(0.01, 1000),
    smoothness=st.floats(0.1, 20),
    ratio=st.floats(0.05, 1),
    angle=st.floats(-180, 180),
)
covariances = structures.map(lambda part: Covariance((part,)))


@pytest.mark.parametrize(
    ("family", "smoothness", "kernel"),
    [
        ("exponential", None, Matern(3, nu=0.5)),
        ("matern", 0.3, Matern(3, nu=0.3)),
        ("matern", 2.5, Matern(3, nu=2.5)),
        ("gaussian", None, RBF(3)),
    ],
)
def test_families_agree_with_scikit_learn(family, smoothness, kernel):
    covariance = Covariance.of(family, variance=2, scale=3, smoothness=smoothness)
    np.testing.assert_allclose(covariance.between(POINTS), 2 * kernel(POINTS), atol=1e-9)


def test_angle_is_anticlockwise_from_east_and_ratio_shortens_the_other_axis():
    covariance = Covariance.of("exponential", variance=1, scale=4, ratio=0.25, angle=30)
    along, across = 4 * np.exp(1j * np.radians(30)), np.exp(1j * np.radians(120))
    ends = [[along.real, along.imag], [across.real, across.imag]]
    np.testing.assert_allclose(covariance.between([[0, 0]], ends), np.exp(-1))
    assert covariance.semivariance(1, angle=120) == pytest.approx(1 - np.exp(-1))


def test_nugget_belongs_to_an_observation_and_not_to_its_place():
    covariance = Covariance.of("spherical", variance=2, scale=1, nugget=0.5)
    np.testing.assert_allclose(covariance.matrix([[1, 1], [1, 1]]), [[2.5, 2], [2, 2.5]])


def test_practical_range_of_the_exponential_is_three_scales():
    part = Covariance.of("exponential", variance=1, scale=10).structures[0]
    assert part.practical_range == pytest.approx(-10 * np.log(0.05), rel=1e-4)


@given(covariances, covariances)
def test_nested_sums_add_and_stay_positive_definite(first, second):
    nested = first + second
    np.testing.assert_allclose(
        nested.between(POINTS), first.between(POINTS) + second.between(POINTS), atol=1e-12
    )
    assert np.linalg.eigvalsh(nested.matrix(POINTS))[0] > 0


@given(covariances)
def test_survives_json(covariance):
    assert Covariance.from_dict(json.loads(json.dumps(covariance.to_dict()))) == covariance


@pytest.mark.parametrize(
    "wrong", [{"scale": 0}, {"variance": -1}, {"nugget": np.nan}, {"ratio": 2}, {"smoothness": 0}]
)
def test_impossible_parameters_are_refused_by_name(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        Covariance.of("matern", **{"variance": 1, "scale": 1} | wrong)
