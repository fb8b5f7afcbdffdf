import numpy as np
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from scipy.spatial.distance import cdist
from statsmodels.stats.oneway import anova_oneway

import ecmicro as ec
from ecmicro.sample.simulation import INCOME_ELASTICITY
from ecmicro.zonal.regression import fit_conley, p_equal


@pytest.mark.parametrize("weighted", [False, True])
def test_estimates_agree_with_statsmodels(small_zoning, weighted):
    result = ec.regress(small_zoning, ["log_income", "elevation_m"], weighted=weighted)
    for zone, rows in result.table.groupby("zone", sort=False):
        data = result.data if zone == "all" else result.data[result.data.zone == zone]
        weights = data.households if weighted else 1.0
        expected = smf.wls("level ~ log_income + elevation_m", data, weights=weights).fit()
        np.testing.assert_allclose(rows.estimate, expected.params, rtol=1e-6)
        np.testing.assert_allclose(rows.r2, expected.rsquared)
        bounds = stats.t.interval(0.95, rows.df, rows.estimate, rows.se)
        np.testing.assert_allclose(rows[["lower", "upper"]].T, bounds)


def test_the_planted_slope_is_found_and_a_planted_difference_detected(small_city, small_zoning):
    slopes = ec.regress(small_zoning).term("log_income")
    zones = slopes.drop("all")
    assert np.average(zones.estimate, weights=zones.n) == pytest.approx(INCOME_ELASTICITY, abs=0.1)
    assert slopes.p_zones_differ["all"] > 0.05

    areas = small_city.areas.copy()
    areas.loc[small_zoning.zones == 3, "income"] **= 0.25
    changed = ec.regress(ec.assign_zones(small_zoning.panel, areas, small_zoning.zones))
    assert changed.term("log_income").p_zones_differ["all"] < 0.05


@pytest.mark.parametrize("length", [1e-6, 0.1])
def test_intervals_cover_and_the_slope_test_keeps_its_size(length):
    rng = np.random.default_rng(0)
    xy = rng.random((150, 2))
    root = np.linalg.cholesky(np.exp(-cdist(xy, xy) / length))
    fits, naive = [], []
    for _ in range(300):
        x, y = (root @ rng.normal(size=(150, 2))).T
        fit = fit_conley(np.column_stack([np.ones(150), x]), y, np.ones(150), xy)
        fits.append((fit.estimates[1], fit.errors[1], fit.dof[1], fit.half_widths()[1]))
        naive.append(stats.linregress(x, y).pvalue > 0.05)
    fits = np.array(fits)
    assert 0.9 <= np.mean(np.abs(fits[:, 0]) < fits[:, 3]) <= 0.995
    assert np.mean([p_equal(*three[:, :3].T) < 0.05 for three in np.split(fits, 100)]) <= 0.1
    assert length < 0.01 or np.mean(naive) < 0.85


def test_the_test_that_zones_differ_is_welchs():
    samples = [np.random.default_rng(n).normal(n / 10, n / 5, n) for n in (5, 8, 12)]
    summaries = np.array([(s.mean(), stats.sem(s), len(s) - 1) for s in samples])
    assert p_equal(*summaries.T) == pytest.approx(anova_oneway(samples, use_var="unequal").pvalue)


def test_a_constant_covariate_is_refused(small_city, small_zoning):
    zoning = ec.assign_zones(small_zoning.panel, small_city.areas.assign(flat=1), "true_zone")
    with pytest.raises(ec.InputError, match="constant"):
        ec.regress(zoning, ["flat"])
