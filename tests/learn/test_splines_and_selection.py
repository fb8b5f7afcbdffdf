import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import mutual_info_regression
from sklearn.utils.estimator_checks import check_estimator
from statsmodels.tsa.seasonal import seasonal_decompose

from ecmicro.learn.gam import Gam
from ecmicro.learn.kernel_ridge import RidgePlusKernel
from ecmicro.learn.local_effects import accumulated_effects
from ecmicro.learn.mars import Mars
from ecmicro.learn.residuals import autocorrelation, taylor_statistics, weekly_decomposition
from ecmicro.learn.selection import SELECTORS, mutual_information, select_columns


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("estimator", [Mars(), Gam(), RidgePlusKernel()], ids=repr)
def test_our_estimators_pass_scikit_learns_checks(estimator):
    with warnings.catch_warnings(action="ignore"):
        outcomes = check_estimator(estimator, on_fail=None)
    assert [each["check_name"] for each in outcomes if each["status"] == "failed"] == []


def test_mars_finds_a_planted_hinge(rng):
    x = rng.uniform(0, 30, (400, 3))
    model = Mars().fit(x, 3 * (x[:, 0] - 18).clip(0) + rng.normal(0, 0.3, 400))
    np.testing.assert_allclose(model.predict([[5, 9, 9], [28, 1, 25]]), [0, 30], atol=0.5)


@pytest.mark.parametrize(
    ("name", "target", "degree", "r2"),
    [
        ("trees", "Volume", 1, 0.974203),
        ("ozone1", "O3", 1, 0.802387),
        ("ozone1", "O3", 2, 0.825386),
    ],
)
def test_mars_comes_as_close_as_r_earth(real_data, name, target, degree, r2):
    table = pd.read_csv(real_data / "mars" / f"{name}.csv")
    features = table.drop(columns=target)
    assert Mars(max_degree=degree).fit(features, table[target]).score(
        features, table[target]
    ) == pytest.approx(r2, abs=0.005)


def test_the_gam_drops_idle_columns_and_its_local_effect_is_the_planted_curve(rng):
    features = pd.DataFrame(rng.uniform(-3, 3, (600, 3)), columns=["a", "idle", "b"])
    model = Gam(significance=0.01).fit(
        features, np.sin(features.a) + features.b**2 + rng.normal(0, 0.1, 600)
    )
    assert model.selected_.tolist() == [True, False, True]
    effect = accumulated_effects(model, features, "a").effect
    np.testing.assert_allclose(
        effect - effect.mean(),
        np.sin(effect.index) - np.sin(effect.index).to_numpy().mean(),
        atol=0.08,
    )


@pytest.mark.parametrize("method", SELECTORS)
def test_every_selector_keeps_the_two_columns_that_matter(method, rng):
    x = rng.normal(size=(500, 12)) * np.geomspace(1e-3, 1e3, 12)
    y = x[:, 2] / x[:, 2].std() - x[:, 9] / x[:, 9].std() + rng.normal(0, 0.3, 500)
    assert sorted(select_columns(method, x, y, 2)) == [2, 9]


def test_mutual_information_is_scikit_learns(rng):
    x = rng.normal(size=(400, 3))
    y = x[:, 0] ** 2 + x[:, 1] + rng.normal(0, 0.3, 400)
    np.testing.assert_allclose(
        mutual_information(x, y), mutual_info_regression(x, y, random_state=0), atol=1e-3
    )


def test_checks_of_residuals_agree_with_outside_values(rng):
    days = pd.date_range("2020-01-06", periods=140)
    series = pd.Series(rng.normal(size=140).cumsum() + 3 * (days.day_of_week > 4), days)
    np.testing.assert_allclose(
        weekly_decomposition(series).weekly, seasonal_decompose(series).seasonal
    )
    alternating = pd.Series(np.resize([1.0, -1.0], 140), days).drop(days[20:40])
    assert autocorrelation(alternating)[[1, 2]].tolist() == [-1, 1]
    halved = taylor_statistics(series, (series / 2 + 7).to_frame("m")).loc["m"]
    assert halved.tolist() == pytest.approx([1, 0.5, 0.5])
