"""Regression with spatial errors, on simulated fields with no slope."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from ecmicro.core.statistics import least_squares
from ecmicro.geostat.linear import fit_linear
from ecmicro.zonal.regression import p_equal


def slopes(xy, x, y):
    return fit_linear(xy, np.c_[np.ones(len(x)), x], y, np.ones(len(x)), 1)


@pytest.mark.slow
def test_intervals_cover_and_equal_slopes_differ_one_time_in_twenty():
    rng, fits = np.random.default_rng(0), []
    for kind in ("rough", "trend", "noisy at the ends"):
        xy = rng.random((40, 2))
        root = np.linalg.cholesky(np.exp(-cdist(xy, xy) / (0.03 if kind == "trend" else 0.3)))
        for _ in range(150):
            x, y = (root @ rng.normal(size=(40, 2)) + 0.4 * rng.normal(size=(40, 2))).T
            if kind == "trend":
                x, y = rng.normal(0, 3, (2, 2)) @ xy.T + [x, y]
            if kind == "noisy at the ends":
                y += 2 * abs(x - x.mean()) * rng.normal(size=40)
            fits.append([[*fit, fit.half_widths()] for fit in slopes(xy, x, y)])
    # Kinds by runs by estimators, for each of the four figures.
    figures = np.moveaxis(np.reshape(fits, (3, 150, 2, 4)), -1, 0)
    covered = abs(figures[0]) < figures[3]
    assert covered.mean(axis=1).min() >= 0.88
    assert covered.mean(axis=(0, 1)) == pytest.approx(0.95, abs=0.03)
    ordinary, generalised = np.median(figures[3, :2], axis=(0, 1))
    assert generalised < 0.85 * ordinary
    triples = figures[:3, ..., 1].reshape(3, 150, 3).swapaxes(0, 1)
    assert np.mean([p_equal(*triple) < 0.05 for triple in triples]) <= 0.09


def test_order_units_and_origin_do_not_matter_and_places_may_repeat():
    rng = np.random.default_rng(0)
    xy, (x, y) = rng.random((30, 2)), rng.normal(size=(2, 30))
    y += np.sin(5 * xy[:, 0])
    moved = slopes(1e3 * xy[::-1] + 4e6, x[::-1] + 1e4, 1e-3 * y[::-1] + 50)
    for fit, other in zip(slopes(xy, x, y), moved, strict=True):
        np.testing.assert_allclose(other, np.array(fit) * [[1e-3], [1e-3], [1]], rtol=0.02)
    for fit in slopes(np.zeros((30, 2)), x, y):
        assert 0.1 < fit.errors[0] < 0.4


def test_a_plane_that_follows_the_covariates_trend_leaves_the_generalised_slope_alone():
    rng = np.random.default_rng(0)
    xy, (x, y) = rng.random((30, 2)), rng.normal(size=(2, 30))
    x += 8 * xy[:, 0]
    before, after = (slopes(xy, x, y + size * xy[:, 0]) for size in (0, 4))
    assert after[0].estimates - before[0].estimates > 0.3
    assert after[1].estimates == pytest.approx(before[1].estimates, abs=0.06)


def test_estimating_the_weights_costs_precision_where_errors_are_independent():
    rng, ratios = np.random.default_rng(0), []
    for _ in range(20):
        xy, (x, y) = rng.random((20, 2)), rng.normal(size=(2, 20))
        classical = least_squares(np.c_[np.ones(20), xy, x], y).covariance[-1, -1] ** 0.5
        ratios.append(slopes(xy, x, y)[1].errors[0] / classical)
    assert 1.04 < np.median(ratios) < 1.2


def test_an_exact_line_has_no_error():
    xy = np.random.default_rng(0).random((20, 2))
    for fit in slopes(xy, xy[:, 0], 2 + 3 * xy[:, 0]):
        assert (fit.estimates[0], fit.errors[0]) == (pytest.approx(3), 0)
