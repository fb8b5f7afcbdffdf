"""The estimators follow scikit-learn, and the models follow GeoPandas, Matplotlib and pickle."""

import pickle

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.model_selection import cross_val_predict
from sklearn.utils.estimator_checks import check_estimator

import ecmicro as ec
from ecmicro.geostat.kriging import empirical_variogram
from ecmicro.geostat.lognormal import from_log10
from ecmicro.geostat.simulation import simulate_field
from ecmicro.plots.surface import plot_zone_variograms
from ecmicro.zonal.zone_kriging import ZoneKriging

TRUTH = ec.Covariance.of("exponential", variance=1, scale=0.3, nugget=0.1)
POINTS = np.random.default_rng(0).random((60, 2))
VALUES = simulate_field(TRUTH, POINTS, seed=1)[:, 0]
LONLAT = pd.DataFrame(POINTS + np.array([-118, 34]), np.arange(60)[::-1] // 2, ["lon", "lat"])
SHAPES = gpd.GeoSeries(gpd.points_from_xy(*LONLAT.T.to_numpy()), LONLAT.index, 4326).to_crs(3310)


@pytest.mark.parametrize("name", ["Kriging", "GPRegression"])
def test_estimators_pass_scikit_learns_checks(name):
    check_estimator(getattr(ec, name)(), on_skip=None)


def test_kriging_finds_coordinates_by_name_or_geometry_in_cross_validation():
    tables = LONLAT, LONLAT[["lat", "lon"]], SHAPES, SHAPES.to_frame("outline")
    first, *others = (cross_val_predict(ec.Kriging("exponential"), X, VALUES, cv=2) for X in tables)
    direct = ec.fit_kriging(LONLAT[30:], VALUES[30:], covariance="exponential").predict(LONLAT[:30])
    np.testing.assert_allclose(first[:30], direct["mean"])
    np.testing.assert_allclose(others, [first] * 3, atol=1e-6)


def test_gp_regression_names_its_features_and_takes_a_series_but_no_flat_array():
    income = pd.Series(POINTS[:, 0], name="income")
    named = ec.GPRegression().fit(income.to_frame(), VALUES)
    assert named.feature_names_in_.tolist() == ["income"]
    plain = ec.GPRegression().fit(income, VALUES)
    assert not hasattr(plain, "feature_names_in_")
    np.testing.assert_array_equal(plain.predict(income), named.predict(income.to_frame()))
    assert named.predict_bands(income.to_frame()[:0]).empty
    with pytest.raises(ec.InputError, match=r"reshape\(-1, 1\)"):
        plain.predict(POINTS[:, 0])


def test_shapes_come_back_in_their_own_order_and_crs():
    model, blocks = ec.fit_kriging(SHAPES, VALUES), SHAPES[:3].buffer(2000)
    predicted = model.predict(SHAPES)
    for table, shapes in [
        (predicted, SHAPES),
        (from_log10(predicted), SHAPES),
        (model.leave_one_out(), SHAPES),
        (model.predict_blocks(blocks), blocks),
    ]:
        assert isinstance(table, gpd.GeoDataFrame)
        assert table.crs == 3310
        assert table.index.equals(shapes.index)
        assert table.geometry.tolist() == shapes.tolist()
    plain = model.predict(LONLAT)
    assert type(plain) is type(from_log10(plain)) is pd.DataFrame
    np.testing.assert_allclose(predicted[plain.columns], plain, atol=1e-6)


@pytest.mark.parametrize("count", [60, 1100])
def test_a_kriging_model_pickles_after_use(count):
    points = np.random.default_rng(0).random((count, 2))
    values = simulate_field(TRUTH, points)[:, 0] * (1 + 5 * points[:, 0])
    model = ec.fit_kriging(points, values, covariance="exponential")
    expected = model.predict(POINTS)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(model)).predict(POINTS), expected)


def test_the_variogram_is_drawn_on_the_axes_given_and_nowhere_else():
    figure = Figure()
    other, ax = figure.subplots(2)
    assert ec.fit_kriging(POINTS, VALUES, covariance=TRUTH).plot(ax=ax) is figure
    assert (len(ax.lines), ax.get_ylabel()) == (1, "Semivariance")
    assert not other.has_data()
    assert not figure.get_suptitle()


def test_the_zones_variograms_are_drawn_on_the_axes_given():
    figure = Figure()
    kriging = ZoneKriging(TRUTH).fit(LONLAT, VALUES, np.ones(60))
    assert plot_zone_variograms(kriging, ax=figure.subplots()) is figure
    assert (figure.axes[0].get_xlabel(), figure.get_supxlabel()) == ("Distance (km)", "")


def test_one_angle_stands_for_a_list_and_its_tolerance_counts():
    alone, listed, wide = (
        empirical_variogram(POINTS, VALUES, **options).table
        for options in ({"angles": 0}, {"angles": [0]}, {"angles": 0, "tolerance": 90})
    )
    pd.testing.assert_frame_equal(alone, listed)
    assert alone.pairs.sum() / wide.pairs.sum() == pytest.approx(22.5 / 90, abs=0.05)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: ec.Covariance.of("gaussian", variance=1, scale=1, smoothness=2),
            "Only the matern",
        ),
        (lambda: ec.Covariance.of("gaussian", variance=1, scale=1, angle=30), "needs a ratio"),
        (lambda: ec.fit_kriging(POINTS, VALUES, covariance=TRUTH, anisotropic=True), "is fitted"),
        (lambda: empirical_variogram(POINTS, VALUES, tolerance=10), "needs angles"),
        (lambda: empirical_variogram(POINTS, VALUES, angles=0, tolerance=0), "above 0"),
        (lambda: ec.fit_kriging(SHAPES, VALUES).predict_blocks(SHAPES, nodes=0), "one node"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(call, message):
    with pytest.raises(ec.InputError, match=message):
        call()
