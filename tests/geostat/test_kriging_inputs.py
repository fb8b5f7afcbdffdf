"""Kriging of the awkward tables that users bring."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ecmicro.core.errors import InputError
from ecmicro.geostat.covariance import Covariance
from ecmicro.geostat.kriging import fit_kriging
from ecmicro.geostat.simulation import simulate_field

TRUTH = Covariance.of("exponential", variance=1, scale=0.3, nugget=0.1)
POINTS, TARGETS = np.random.default_rng(0).random((2, 60, 2))
VALUES = simulate_field(TRUTH, POINTS, seed=1)[:, 0]


@pytest.fixture(scope="module")
def expected():
    return fit_kriging(POINTS, VALUES).predict(TARGETS)


def codes(model):
    return {finding.code: finding.count for finding in model.findings}


@settings(max_examples=8)
@given(st.permutations(range(60)), st.floats(1e-3, 1e5), st.floats(1e-6, 1e6))
def test_order_and_units_do_not_matter(expected, order, metres, kwh):
    model = fit_kriging((POINTS[order] + 5000) * metres, (VALUES[order] + 1000) * kwh)
    predicted = model.predict((TARGETS + 5000) * metres) / kwh
    np.testing.assert_allclose(predicted["mean"] - 1000, expected["mean"], atol=1e-3)
    np.testing.assert_allclose(predicted["sd"], expected["sd"], atol=1e-3)


def test_incomplete_and_repeated_rows_change_nothing_but_the_findings(expected):
    points = np.vstack([POINTS, POINTS[:9], [[np.nan, 0], [0.5, 0.5]]])
    model = fit_kriging(points, [*VALUES, *VALUES[:9], 1, np.inf])
    assert codes(model) == {"incomplete_point": 2, "repeated_point": 9}
    pd.testing.assert_frame_equal(model.predict(TARGETS), expected)


def test_scatter_at_shared_places_gives_the_nugget():
    points = np.repeat(POINTS, 30, axis=0)
    model = fit_kriging(points, simulate_field(TRUTH, points)[:, 0])
    assert codes(model) == {"shared_place": 1800}
    assert model.covariance.nugget == pytest.approx(0.1, rel=0.1)


def test_shared_places_without_a_nugget_give_their_mean():
    exact = Covariance.of("spherical", variance=1, scale=5)
    model = fit_kriging([[0, 0], [0, 0], [1, 0]], [1, 3, 9], covariance=exact)
    np.testing.assert_allclose(model.predict([[0, 0]])[["mean", "sd"]], [[2, 0]], atol=1e-3)


@pytest.mark.parametrize("engine", ["likelihood", "classical"])
@pytest.mark.parametrize("level", [0.0, 650.1])
def test_constant_values_are_predicted_as_they_are(engine, level):
    model = fit_kriging(POINTS, np.full(60, level), engine=engine)
    assert codes(model) == {"constant_values": 60}
    np.testing.assert_allclose(model.predict(TARGETS)[["mean", "sd"]] - [level, 0], 0, atol=1e-8)


def test_noiseless_smooth_function_on_many_points_is_interpolated():
    points = np.random.default_rng(0).random((1500, 2))
    predicted = fit_kriging(points, np.sin(3 * points).sum(axis=1)).predict(TARGETS)
    np.testing.assert_allclose(predicted["mean"], np.sin(3 * TARGETS).sum(axis=1), atol=2e-3)


def test_points_along_one_road_lose_the_drift_across_it():
    road = np.linspace(0, 1, 40)[:, None] * [1, 2]
    model = fit_kriging(road, np.sin(6 * road[:, 0]), drift="linear")
    assert codes(model)["redundant_drift"] == 1
    assert model.predict([[0.51, 1.02]])["mean"][0] == pytest.approx(np.sin(3.06), abs=0.01)


def test_gross_error_is_pointed_out():
    points = np.random.default_rng(0).random((300, 2))
    values = simulate_field(TRUTH, points)[:, 0]
    values[41] += 15
    (finding,) = fit_kriging(points, values).findings
    assert (finding.code, finding.examples) == ("outlying_point", ("point 42",))


@pytest.mark.parametrize("west", [10, 179.5])
def test_degrees_become_kilometres_also_across_the_date_line(west):
    # At 60 degrees north, a degree east is half as long as a degree north.
    table = pd.DataFrame(
        {"lat": 60 + POINTS[:, 1] / 2, "lon": (west + POINTS[:, 0] + 180) % 360 - 180}
    )
    in_km = fit_kriging(table, VALUES, covariance="exponential").covariance.structures[0]
    plain = fit_kriging(POINTS, VALUES, covariance="exponential").covariance.structures[0]
    assert in_km.scale == pytest.approx(55.6 * plain.scale, rel=0.02)


def test_tables_keep_their_index_and_join_values_on_it():
    ids = pd.Index([f"0{n}" for n in range(60)], name="area_id")
    table = pd.DataFrame(POINTS + np.array([-118, 34]), ids, ["lon", "lat"])
    shapes = gpd.GeoDataFrame(
        geometry=gpd.points_from_xy(table.lon, table.lat), index=ids, crs=4326
    )
    predicted = fit_kriging(table, pd.Series(VALUES, ids)[::-1]).predict(shapes.to_crs(3310))
    predicted = predicted.drop(columns="geometry")
    pd.testing.assert_frame_equal(predicted, fit_kriging(table, VALUES).predict(table), atol=1e-6)
    assert predicted.index.equals(ids)


def test_target_without_a_place_gets_nothing(expected):
    model = fit_kriging(POINTS, VALUES)
    predicted = model.predict([[np.nan, 0], TARGETS[0]])
    np.testing.assert_allclose(predicted, [[np.nan] * 4, expected.iloc[0]])
    assert model.predict(TARGETS[:0]).empty


@pytest.mark.parametrize(
    ("points", "values", "options", "message"),
    [
        (POINTS[:3], VALUES[:3], {}, "3 distinct places.*at least 5"),
        (POINTS, VALUES[:5], {}, "one value for each point"),
        (POINTS, VALUES * np.nan, {}, "None of the 60 points"),
        (POINTS, VALUES, {"covariance": "cubic"}, "not a covariance"),
        (POINTS, VALUES, {"drift": "cubic"}, "not a drift"),
        (POINTS, VALUES, {"engine": "fast"}, "not an engine"),
        (pd.DataFrame(POINTS, columns=["a", "b"]), VALUES, {}, "lon and lat, or x and y"),
        (pd.DataFrame(POINTS + 100, columns=["lon", "lat"]), VALUES, {}, "not degrees"),
        (pd.DataFrame(POINTS, columns=["x", "y"]).assign(town="A"), VALUES, {}, "text in 'town'"),
        (
            np.arange(10_002).reshape(-1, 2),
            np.ones(5001),
            {"engine": "classical"},
            "over the limit",
        ),
    ],
)
def test_unusable_input_is_refused_with_its_cause(points, values, options, message):
    with pytest.raises(InputError, match=message):
        fit_kriging(points, values, **options)


def test_targets_must_be_like_the_points():
    table = pd.DataFrame(POINTS, columns=["lon", "lat"]).assign(income=TARGETS[:, 0])
    model = fit_kriging(table, VALUES)
    with pytest.raises(InputError, match="lack 'income'"):
        model.predict(table[["lon", "lat"]])
    with pytest.raises(InputError, match="fitted on longitude and latitude"):
        model.predict(table.to_numpy())


def test_equal_values_among_others_at_one_place_all_count():
    exact = Covariance.of("spherical", variance=1, scale=5)
    model = fit_kriging([[0, 0]] * 4 + [[1, 0]], [0, 0, 0, 1, 1], covariance=exact)
    assert model.predict([[0, 0]])["mean"][0] == pytest.approx(0.25)
