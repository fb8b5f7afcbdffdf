"""The random-field tests on simulated fields whose truth is known.

`benchmarks/field_tests.py` measures their size and power over many more runs.
"""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist

from ecmicro.core.errors import InputError
from ecmicro.geostat.field_tests import assess_field, compare_covariances
from ecmicro.geostat.field_tests.null_model import NullField
from ecmicro.geostat.vecchia import coarse_to_fine


def covariance_of(points, scale=0.15, nugget=0.3):
    return np.exp(-cdist(points, points) / scale) + nugget * np.eye(len(points))


def field(seed, count=200, maps=1, stretch=np.eye(2), **covariance):  # noqa: B008
    generator = np.random.default_rng(seed)
    points = generator.uniform(size=(count, 2))
    root = np.linalg.cholesky(covariance_of(points @ stretch, **covariance))
    return points, (root @ generator.normal(size=(count, maps))).squeeze()


def p_values(assessment):
    return assessment.table.set_index("test").p_value


def test_p_values_are_uniform_on_gaussian_fields_whose_months_depend_on_each_other():
    runs = []
    for seed in range(50):
        points, maps = field(seed, 80, maps=8)
        changes = 2 * maps[:, [1]] + maps[:, 2:]
        runs.append(p_values(assess_field(points, maps[:, 0], changes=changes, seed=seed)))
    runs = pd.DataFrame(runs).drop(columns="spatial_dependence")
    assert (runs.apply(lambda p: stats.kstest(p, "uniform").pvalue) > 0.005).all()
    assert 0.01 <= (runs <= 0.05).mean(axis=None) <= 0.1


@pytest.mark.parametrize(
    ("reshape", "words"),
    [
        (lambda z, _: np.exp(0.6 * z), "Not Gaussian: skewed to the high side"),
        (lambda z, _: -np.exp(0.6 * z), "Not Gaussian: skewed to the low side"),
        (lambda z, _: np.sinh(1.2 * z), "heavy-tailed"),
        (lambda z, _: z + 6 * (np.arange(len(z)) % 2), "in two groups"),
        (lambda z, xy: z * np.where(xy[:, 0] > 0.5, 3, 1), "as rough in one part"),
    ],
)
def test_planted_departures_are_found_and_named(reshape, words):
    points, values = field(1, 400)
    assert assess_field(points, values).verdict == "Consistent with a Gaussian random field."
    assessment = assess_field(points, reshape(values, points))
    assert assessment.gaussian is False
    assert words in assessment.verdict


@pytest.mark.parametrize(
    ("degrees", "direction"), [(0, "east-west"), (45, "northeast-southwest"), (90, "north-south")]
)
def test_anisotropy_is_found_with_its_direction(degrees, direction):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    stretch = np.array([[cos, -sin], [sin, cos]]) * [0.4, 2]
    assert (
        f"farthest {direction}"
        in assess_field(*field(2, 400, stretch=stretch, nugget=0.05)).verdict
    )


def test_heavy_tailed_changes_are_told_apart_from_a_gaussian_map():
    points, values = field(1, 400)
    changes = np.random.default_rng(0).standard_t(3, (400, 30))
    changes[::7, ::3] = np.nan
    verdict = assess_field(points, values, changes=changes).verdict
    assert verdict.startswith("The map is consistent")
    assert "heavy-tailed" in verdict


def test_small_areas_noise_and_a_skewed_covariate_are_not_held_against_the_field():
    points, values = field(3, 400, nugget=0.01)
    generator = np.random.default_rng(0)
    counts, income = generator.lognormal(0, 1.5, 400), generator.lognormal(0, 1, 400)
    values = values + generator.normal(0, counts**-0.5) + 2 * income
    assert assess_field(points, values, counts=counts, covariates=income).gaussian
    assert not assess_field(points, values, counts=counts).gaussian
    assert not assess_field(points, values, covariates=income).gaussian


def test_morans_i_is_that_of_esda():
    from esda import Moran
    from libpysal.weights import KNN

    points, values = field(4)
    expected = Moran(values, KNN.from_array(points, 8), permutations=0).I
    row = assess_field(points, values).table.set_index("test").loc["spatial_dependence"]
    assert row.statistic == pytest.approx(expected, abs=1e-5)
    assert row.rejected
    shuffled = np.random.default_rng(0).permutation(values)
    assert "not clearly more alike" in assess_field(points, shuffled).verdict


def test_the_null_model_whitens_as_the_true_covariance_would():
    points, maps = field(5, 150, maps=40)
    order = coarse_to_fine(points)
    points, maps = points[order], maps[order]
    whitening = NullField.fit(points, maps, np.ones((150, 1)), np.ones(150)).whitening().toarray()
    white = whitening @ covariance_of(points) @ whitening.T
    np.testing.assert_allclose(white / np.diag(white).mean(), np.eye(150), atol=0.2)


@settings(max_examples=5, deadline=None, derandomize=True)
@given(seed=st.integers(0, 99), unit=st.sampled_from([1e-3, 1e3]))
def test_row_order_and_units_do_not_matter(seed, unit):
    points, values = field(seed, 60)
    order = np.random.default_rng(seed).permutation(60)
    other = assess_field(points[order] * unit + 5e3, values[order] / unit + 7)
    np.testing.assert_allclose(p_values(other), p_values(assess_field(points, values)), atol=0.01)


def test_groups_differ_only_when_their_covariances_do():
    same, rougher = [], []
    for seed in range(40):
        points, values = field(seed, 80)
        east = points[:, 0] > np.median(points[:, 0])
        same.append(compare_covariances(points, values + 5 * east, east).p_value)
    for seed in range(3):
        points, values = field(seed, 240)
        east = points[:, 0] > 0.5
        noise = east * np.random.default_rng(seed + 99).normal(0, 1.5, 240)
        rougher.append(compare_covariances(points, values + noise, east).p_value)
    assert np.mean(np.array(same) <= 0.05) <= 0.1 and stats.kstest(same, "uniform").pvalue > 0.01
    assert max(rougher) < 0.05
    assert compare_covariances(points, values, np.arange(240) < 10) is None


def test_what_cannot_be_tested_says_why():
    points, values = field(0, 60)
    for assessment, words in [
        (assess_field(points[:12], values[:12]), "Too few areas to test: 12"),
        (assess_field(points, values * np.nan), "Too few areas to test: 0"),
        (assess_field(points, np.full(60, 2.7)), "do not vary"),
        (assess_field(points * 0, values), "too few distinct places"),
    ]:
        assert assessment.gaussian is None
        assert words in repr(assessment)


def test_shared_places_and_points_on_a_line_are_tested():
    points, values = field(0, 60)
    for awkward in (np.repeat(points[:30], 2, axis=0), points * [1, 0]):
        assert p_values(assess_field(awkward, values)).between(0, 1).all()


def test_bad_input_is_refused():
    points, values = field(0, 40)
    with pytest.raises(InputError, match="one row of values for each point"):
        assess_field(points, values[1:])
    with pytest.raises(InputError, match="one value for each point"):
        assess_field(points, points)
    with pytest.raises(InputError, match="missing for 40 points"):
        assess_field(points, values, counts=np.zeros(40))
