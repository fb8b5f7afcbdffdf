import numpy as np
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.stats.oneway import anova_oneway

import ecmicro as ec
from ecmicro.report.sections.regression import regression_section
from ecmicro.sample.simulation import INCOME_ELASTICITY
from ecmicro.zonal.regression import p_equal


@pytest.mark.parametrize("weighted", [False, True])
def test_estimates_agree_with_statsmodels(small_zoning, weighted):
    result = ec.regress(small_zoning, ["log_income", "elevation_m"], weighted=weighted)
    for zone, rows in result.table.groupby("zone", sort=False):
        within = zone == "within zones"
        data = result.data[(result.data.zone == zone) | within | (zone == "all")]
        weights = data.households if weighted else 1.0
        base = "level ~ C(zone)" if within else "level ~ 1"
        null, expected = (
            smf.wls(base + terms, data, weights=weights).fit()
            for terms in ("", " + log_income + elevation_m")
        )
        np.testing.assert_allclose(rows.estimate, expected.params[-len(rows) :], rtol=1e-6)
        np.testing.assert_allclose(rows.r2, 1 - expected.ssr / null.ssr)
        bounds = stats.t.interval(0.95, rows.df, rows.estimate, rows.se)
        np.testing.assert_allclose(rows[["lower", "upper"]].T, bounds)


def test_the_planted_slope_is_found_and_a_planted_difference_detected(small_city, small_zoning):
    slopes = ec.regress(small_zoning).term("log_income")
    zones = slopes.drop(["all", "within zones"])
    assert np.average(zones.estimate, weights=zones.n) == pytest.approx(INCOME_ELASTICITY, abs=0.1)
    assert slopes.p_zones_differ["all"] > 0.05

    areas = small_city.areas.copy()
    areas.loc[small_zoning.zones == 3, "income"] **= 0.25
    changed = ec.regress(ec.assign_zones(small_zoning.panel, areas, small_zoning.zones))
    assert changed.term("log_income").p_zones_differ["all"] < 0.05


def test_the_headline_is_the_slope_within_zones_where_hot_zones_are_poorer(
    small_city, small_zoning
):
    zones, level = small_zoning.zones, small_zoning.panel.level
    income = small_city.areas.income / 10 ** (8 * level.groupby(zones).transform("mean"))
    areas = small_city.areas.assign(income=income)
    result = ec.regress(ec.assign_zones(small_zoning.panel, areas, zones))
    slopes = result.term("log_income")
    within = slopes.loc["within zones"]
    assert slopes.estimate["all"] < 0.1 < within.lower < INCOME_ELASTICITY < within.upper
    assert within.gls_lower < INCOME_ELASTICITY < within.gls_upper
    assert "% more per household" in regression_section(result, None).conclusions[0]


def test_a_trend_in_one_zones_income_is_no_difference_in_slope(small_city, small_zoning):
    zones, east = small_zoning.zones, small_zoning.territory.neighbours.centres[:, 0]
    trend = (zones == 2) * (east - east.mean()) / east[zones == 2].std()
    areas = small_city.areas.assign(income=small_city.areas.income * 10**trend)
    slopes = ec.regress(ec.assign_zones(small_zoning.panel, areas, zones)).term("log_income")
    assert slopes.estimate[2] < 0.1 and slopes.p_zones_differ["all"] > 0.05


def test_a_covariate_that_is_constant_in_each_zone_has_only_an_overall_slope(tiny_inputs):
    panel, areas = tiny_inputs
    zoning = ec.assign_zones(panel, areas.assign(step=areas.true_zone * 0.1), "true_zone")
    result = ec.regress(zoning, "step")
    assert set(result.table.zone) == {"all"}
    assert regression_section(result, None).conclusions[0].startswith("An area with one unit")


def test_the_test_that_zones_differ_is_welchs():
    samples = [np.random.default_rng(n).normal(n / 10, n / 5, n) for n in (5, 8, 12)]
    summaries = np.array([(s.mean(), stats.sem(s), len(s) - 1) for s in samples])
    assert p_equal(*summaries.T) == pytest.approx(anova_oneway(samples, use_var="unequal").pvalue)


def test_a_constant_covariate_is_refused(small_city, small_zoning):
    zoning = ec.assign_zones(small_zoning.panel, small_city.areas.assign(flat=1), "true_zone")
    with pytest.raises(ec.InputError, match="constant"):
        ec.regress(zoning, ["flat"])
