"""Kriging of simulated fields, whose truth is known."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import KFold, cross_val_score

from ecmicro.geostat.covariance import Covariance
from ecmicro.geostat.kriging import fit_kriging
from ecmicro.geostat.kriging.estimator import Kriging
from ecmicro.geostat.lognormal import from_log10
from ecmicro.geostat.simulation import simulate_field

ROUGH = Covariance.of("exponential", variance=1, scale=0.1, nugget=0.1)


def field(covariance, size, seed=0):
    points = np.random.default_rng(seed).random((size, 2))
    return points, simulate_field(covariance, points, seed=seed + 1000)[:, 0]


def covered(truth, predicted):
    return np.mean((predicted["lower"] <= truth) & (truth <= predicted["upper"]))


def textbook(covariance, points, values, targets):
    """Ordinary kriging by its bordered system of equations."""
    ones = np.ones((len(points), 1))
    system = np.block([[covariance.matrix(points), ones], [ones.T, np.zeros((1, 1))]])
    sides = np.vstack([covariance.between(points, targets), np.ones(len(targets))])
    weights = np.linalg.solve(system, sides)
    return values @ weights[:-1], np.sqrt(covariance.sill - (weights * sides).sum(axis=0))


def test_small_data_are_kriged_exactly():
    points, values = field(ROUGH, 120)
    predicted = fit_kriging(points[:100], values[:100], covariance=ROUGH).predict(points[90:])
    expected = textbook(ROUGH, points[:100], values[:100], points[90:])
    np.testing.assert_allclose(predicted[["mean", "sd"]].T, expected, atol=1e-9)


def test_neighbourhoods_match_exact_kriging_even_across_a_gap_and_outside():
    covariance = ROUGH + Covariance.of("exponential", variance=2, scale=0.6)
    points, values = field(covariance, 2500)
    seen = np.hypot(*(points - 0.5).T) > 0.2
    targets = np.random.default_rng(5).uniform(-0.2, 1.2, (600, 2))
    model = fit_kriging(points[seen], values[seen], covariance=covariance)
    predicted = model.predict(targets)
    mean, sd = textbook(covariance, points[seen], values[seen], targets)
    assert not model.predictor.is_exact
    # An error of 5% of the standard deviation adds 0.1% to it.
    assert np.sqrt(np.mean(((predicted["mean"] - mean) / sd) ** 2)) < 0.05
    np.testing.assert_allclose(predicted["sd"], sd, rtol=0.01)
    np.testing.assert_allclose(model.predict(targets[:7]), predicted[:7], rtol=1e-9)


def test_planted_smoothness_and_anisotropy_are_recovered():
    truth = Covariance.of(
        "matern", variance=2, scale=0.1, smoothness=1.5, ratio=0.4, angle=120, nugget=0.05
    )
    model = fit_kriging(*field(truth, 2500))
    (part,) = model.covariance.structures
    assert part.family == "matern"
    assert part.smoothness == pytest.approx(1.5, abs=0.5)
    assert part.ratio == pytest.approx(0.4, abs=0.06)
    assert part.angle == pytest.approx(120, abs=5)
    assert model.covariance.nugget == pytest.approx(0.05, rel=0.2)


def test_two_scales_are_told_apart():
    truth = Covariance.of("gaussian", variance=1, scale=0.012, nugget=0.02)
    truth += Covariance.of("exponential", variance=4, scale=0.5)
    near, far = fit_kriging(*field(truth, 3000)).covariance.structures
    assert near.practical_range == pytest.approx(0.03, rel=0.3)
    assert far.practical_range > 0.3


def test_plain_field_gets_a_plain_model_with_honest_intervals():
    points, values = field(ROUGH, 3500)
    model = fit_kriging(points[:1500], values[:1500])
    (part,) = model.covariance.structures
    assert (part.ratio, model.local_variance, model.findings) == (1, None, ())
    assert covered(values[1500:], model.predict(points[1500:])) == pytest.approx(0.95, abs=0.02)


def test_intervals_allow_for_an_estimate_from_a_dozen_points():
    shares = []
    for seed in range(60):
        points, values = field(ROUGH.rescaled(distance=2), 62, seed)
        shares.append(
            covered(values[12:], fit_kriging(points[:12], values[:12]).predict(points[12:]))
        )
    assert np.mean(shares) == pytest.approx(0.95, abs=0.025)


def test_white_noise_is_predicted_by_its_mean():
    random = np.random.default_rng(0)
    predicted = fit_kriging(random.random((400, 2)), random.normal(5, 2, 400)).predict(
        random.random((200, 2))
    )
    assert np.sqrt(np.mean((predicted["mean"] - 5) ** 2)) < 0.4
    assert predicted["sd"].mean() == pytest.approx(2, rel=0.1)


def test_intervals_widen_where_the_field_is_rough():
    points, values = field(ROUGH, 3000)
    values *= 0.3 + 2 * points[:, 0]
    predicted = fit_kriging(points[:1000], values[:1000]).predict(points[1000:])
    calm, rough = points[1000:, 0] < 0.25, points[1000:, 0] > 0.75
    assert predicted["sd"][rough].mean() > 1.5 * predicted["sd"][calm].mean()
    # One variance for the region covers about 80% there.
    assert covered(values[1000:][rough], predicted[rough]) > 0.88


def test_drift_recovers_planted_slopes():
    points, values = field(ROUGH, 500)
    income = np.random.default_rng(3).normal(4.8, 0.3, 500)
    values += 7 + 2 * income + 20 * (points[:, 1] - points[:, 1].mean())
    terms = fit_kriging(np.column_stack([points, income]), values, drift="linear").coefficients
    assert (np.abs(terms["estimate"] - [7, 0, 20, 2]) < 3 * terms["sd"]).all()
    assert terms["sd"].iloc[-1] < 0.15


def test_leave_one_out_equals_refitting_without_the_point():
    points, values = field(ROUGH, 40)
    table = fit_kriging(points, values, covariance=ROUGH, drift="linear").leave_one_out()
    without = fit_kriging(points[1:], values[1:], covariance=ROUGH, drift="linear")
    np.testing.assert_allclose(
        table.iloc[0], [values[0], *without.predict(points[:1]).iloc[0]], rtol=1e-6
    )


def test_back_transform_is_unbiased_where_the_plain_power_is_not():
    points, logs = field(Covariance.of("exponential", variance=0.03, scale=0.05, nugget=0.05), 6000)
    predicted = from_log10(fit_kriging(points[:2000], 3 + logs[:2000]).predict(points[2000:]))
    use = 10 ** (3 + logs[2000:])
    assert predicted["mean"].sum() / use.sum() == pytest.approx(1, abs=0.04)
    assert predicted["median"].sum() / use.sum() < 0.9
    assert np.std((use - predicted["mean"]) / predicted["sd"]) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("drift", ["constant", "quadratic"])
def test_pykrige_agrees_with_our_own_equations(drift):
    covariance = Covariance.of(
        "matern", variance=2, scale=0.3, smoothness=1.2, ratio=0.5, angle=25, nugget=0.2
    )
    points, values = field(covariance, 70)
    ours, theirs = (
        fit_kriging(
            points[:50], values[:50], covariance=covariance, drift=drift, engine=engine
        ).predict(points[45:])
        for engine in ("likelihood", "classical")
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_estimator_works_in_scikit_learn():
    points, values = field(ROUGH.rescaled(distance=4), 200)
    estimator = clone(Kriging("exponential", drift="linear"))
    assert cross_val_score(estimator, points, values, cv=KFold(3)).mean() > 0.4
    mean, sd = estimator.fit(points, values).predict(points[:3], return_std=True)
    np.testing.assert_array_equal(
        [mean, sd], estimator.model_.predict(points[:3])[["mean", "sd"]].T
    )
