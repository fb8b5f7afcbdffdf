"""The intervals and tables of the climate impact, against a planted law and statsmodels."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.signal import lfilter

import ecmicro as ec
from ecmicro.demand.impact.regressors import ClimateRegressor
from ecmicro.demand.impact.zone import coefficient_table, monthly_impacts

MONTHS = pd.period_range("2010-01", periods=120, freq="M")
SLOPE = 0.5
LINEAR = {"models": ["least_squares"], "repeats": 1}


def region(rng, yearly_sd=0.0):
    """Daily use is a straight line in temperature, so least squares is the true model."""
    tmean_c = 22 - 6 * np.cos((MONTHS.month.to_numpy() - 1) * np.pi / 6) + rng.normal(0, 1.2, 120)
    daily = 10 + SLOPE * tmean_c + rng.normal(0, 1, 120) + rng.normal(0, yearly_sd, 10).repeat(12)
    columns = {"kwh": daily * MONTHS.days_in_month, "tmean_c": tmean_c}
    return pd.DataFrame({"month": MONTHS.astype(str), **columns})


@pytest.mark.parametrize("yearly_sd", [0, 1.5], ids=["steady", "high and low years"])
def test_a_months_interval_holds_its_planted_impact_at_the_stated_rate(yearly_sd):
    rng = np.random.default_rng(0)
    rows = pd.concat(region(rng, yearly_sd).assign(zone=f"z{n:02}") for n in range(30))
    table = ec.climate_impact(ec.read_history(rows, "kwh"), draws=10, **LINEAR).table
    about_mean = table.tmean_c - table.groupby("zone").tmean_c.transform("mean")
    planted = SLOPE * 365.25 / 12 * about_mean
    # One slope sets all of a zone's months, so a zone is one trial.
    july = table.month_of_year == 7
    z = ((table.impact - planted) / (table.upper - table.impact))[july]
    assert planted.between(table.lower, table.upper)[july].mean() >= 0.85
    # A 95% interval is about two root-mean-square errors wide on each side, and no wider.
    assert 0.3 < np.sqrt(np.square(z).mean()) < 0.65
    np.testing.assert_allclose(table.upper - table.impact, table.impact - table.lower)


def test_flat_use_seldom_has_a_season():
    rng = np.random.default_rng(0)
    rows = pd.concat(region(rng)[:72].assign(zone=f"z{n:02}") for n in range(30))
    rows["kwh"] -= SLOPE * rows.tmean_c * np.tile(MONTHS.days_in_month[:72], 30)
    summary = ec.climate_impact(ec.read_history(rows, "kwh"), draws=10, **LINEAR).summary
    assert (summary.season != "neither").mean() <= 0.1


def test_the_interval_is_widened_by_the_bias_of_the_refits(impact, monkeypatch):
    year = np.cos(np.arange(12) * np.pi / 6)
    # Every refit flattens the year alike, so their spread alone would give no width.
    means = np.array([10 * year, *[8 * year + level for level in range(5)]])
    monkeypatch.setattr(ClimateRegressor, "mean_use_in", lambda *_: means)
    months = monthly_impacts(replace(impact["all"].regressor, draws=5))
    np.testing.assert_allclose(months.upper - months.impact, 2 * abs(year), atol=1e-9)


def test_a_linear_slope_is_significant_one_time_in_twenty_when_months_are_alike():
    rng, p_values = np.random.default_rng(0), []
    for _ in range(150):
        features = region(rng)[["tmean_c"]].set_axis(MONTHS)[:72]
        use = pd.Series(lfilter([1], [1, -0.7], rng.normal(size=72)), features.index)
        p_values.append(coefficient_table(features, use).p_value[1])
    assert 0.01 < np.mean(np.array(p_values) < 0.05) < 0.09


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(1)
    return region(rng).assign(precip_mm=rng.gamma(4, 20, 120), year=MONTHS.year)


@pytest.fixture(scope="module")
def impact(rows):
    history = ec.read_history(rows.drop(columns="year"), "kwh")
    return ec.climate_impact(history, protocol="paper", draws=0, cold_months=[12, 1, 2], **LINEAR)


@pytest.mark.parametrize("season", ["year", "cold"])
def test_the_least_squares_table_is_that_of_statsmodels(rows, impact, season):
    rows = rows if season == "year" else rows[MONTHS.month.isin([12, 1, 2])]
    fit = smf.ols("kwh ~ tmean_c + precip_mm + year", rows).fit()
    table = impact["all"].least_squares().query("season == @season")
    np.testing.assert_allclose(table.estimate, fit.params, rtol=1e-5)
    # These errors are independent, so allowing for their correlation changes little.
    np.testing.assert_allclose(table.se[:3], fit.bse[:3], rtol=0.3)
    np.testing.assert_allclose(table.r2, fit.rsquared)


def test_the_usual_weather_and_the_peak_are_those_of_the_calendar_month(rows, impact):
    usual = rows.groupby(MONTHS.month)[["tmean_c", "precip_mm"]].agg(["mean", "std"])
    table = impact.table
    np.testing.assert_allclose(
        table[["tmean_c", "tmean_sd_c", "precip_mm", "precip_sd_mm"]], usual, rtol=1e-5
    )
    assert impact.summary.peak_month.item() == usual["tmean_c", "mean"].idxmax()
