"""Projected changes, their intervals and their totals, against a planted law."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

import ecmicro as ec
from ecmicro.projection.changes import across_models, share_of_further_models

MONTHS = pd.period_range("2010-01", "2019-12", freq="M")
DAYS = MONTHS.days_in_month.to_numpy()
PERIOD = "2070-2079"


def daily_use(rows, warming_c=0.0, rain=1.0):
    """Cooling above 19 °C, with days scattered by 3 °C about the month's mean."""
    z = (rows.tmean_c + warming_c - 19) / 3
    cooling_degrees = 3 * (z * stats.norm.cdf(z) + stats.norm.pdf(z))
    return 15 * (1 + rows.slope * cooling_degrees + rows.per_mm * (rain * rows.precip_mm - 60))


def observations(zones, noise, seed, per_mm=0.0):
    rng, parts = np.random.default_rng(seed), []
    for zone in range(zones):
        season = 17 - 10 * np.cos((MONTHS.month.to_numpy() - 1) * np.pi / 6)
        rows = pd.DataFrame({
            "zone": f"z{zone:02}", "month": MONTHS, "households": 1_000,
            "tmean_c": season + rng.normal(0, 1.3, 120), "precip_mm": rng.gamma(4, 15, 120),
            "slope": rng.normal(0.06, 0.015), "per_mm": per_mm,
        })  # fmt: skip
        parts.append(rows.assign(kwh=1_000 * DAYS * daily_use(rows) * rng.normal(1, noise, 120)))
    return pd.concat(parts, ignore_index=True)


def project(observed, warming_c, rain=1.0, **options):
    """Each model in ``warming_c`` repeats the observed years, and then repeats them changed."""
    weather = observed[["zone", "month", "tmean_c", "precip_mm"]]
    runs = pd.concat(
        weather.assign(
            model=model,
            scenario=scenario,
            month=(weather.month + later).astype(str),
            tmean_c=weather.tmean_c + added,
            precip_mm=weather.precip_mm * times,
        )
        for model, degrees in warming_c.items()
        for scenario, later, added, times in [
            ("historical", 0, 0, 1),
            ("ssp585", 720, degrees, rain),
        ]
    )
    rows = observed.drop(columns=["slope", "per_mm"]).astype({"month": str})
    return ec.project_demand(
        ec.read_history(rows, "kwh"), ec.read_scenarios(runs), PERIOD, **options
    )


def planted_pct(observed, **change):
    days = observed.month.dt.days_in_month
    before, after = (
        (daily_use(observed, **each) * days).groupby(observed.zone).sum() for each in ({}, change)
    )
    return 100 * (after / before - 1).to_numpy()


def test_intervals_hold_the_planted_change_at_their_stated_rate():
    observed = observations(60, noise=0.03, seed=0)
    years = project(observed, {"m": 3}).years
    planted = planted_pct(observed, warming_c=3)
    in_half_widths = (years.change_pct - planted) / (years.upper - years.change_pct)
    assert ((years.lower < planted) & (planted < years.upper)).mean() >= 0.88
    # A 95% interval is about two root-mean-square errors wide on each side, and no wider.
    assert 0.35 < np.sqrt(np.square(in_half_widths).mean()) < 0.65


def test_a_heating_slope_that_is_not_there_is_seldom_kept():
    rows = observations(30, noise=0.03, seed=0).drop(columns=["slope", "per_mm"])
    response = ec.forecast_demand(ec.read_history(rows.astype({"month": str}), "kwh")).response
    kept = response.estimates.ne(0).mean()
    assert kept.cooling_slope == 1 and kept.heating_slope <= 0.15


@pytest.mark.parametrize("models", [2, 5])
def test_a_further_model_falls_in_the_ensembles_interval_as_often_as_is_said(models):
    changes = np.random.default_rng(0).normal(size=(2_000, models + 1))
    rows = pd.DataFrame(changes[:, 1:]).rename_axis(index="zone", columns="model").stack()
    rows = pd.DataFrame({"change_pct": rows, "lower": rows, "upper": rows}).reset_index()
    ensemble = across_models(rows.assign(scenario="s", period=PERIOD))
    held = (ensemble.lower < changes[:, 0]) & (changes[:, 0] < ensemble.upper)
    assert held.mean() == pytest.approx(share_of_further_models(models), abs=0.03)


@pytest.mark.slow
def test_the_daily_models_draws_hold_the_planted_effect_of_warming():
    rng, days = np.random.default_rng(0), pd.date_range("2018-01-01", periods=730)
    errors = []
    for _ in range(12):
        weather, noise = signal.lfilter([0.8], [1, -0.6], rng.normal(size=(2, 730)))
        tmean_c = 16 - 9 * np.cos(days.day_of_year.to_numpy() / 58.1) + 2.5 * weather
        features = pd.DataFrame({"tmean_c": tmean_c}, days)
        model = ec.DailyModel().fit(features, 100 + tmean_c + 2 * noise)
        changes = (model.simulate(features + 3, 30) - model.simulate(features, 30)).mean()
        errors.append((changes[0] - 3) / changes[1:].std())
    # In standard errors; intervals that hold 95% have 1.
    assert 0.4 < np.sqrt(np.mean(np.square(errors))) < 1.4


@pytest.fixture(scope="module")
def observed():
    return observations(2, noise=0.004, seed=1, per_mm=0.0002)


def test_the_ensemble_adds_the_variance_between_models_to_that_of_the_demand_model():
    projection = project(observations(1, noise=0.03, seed=2), {"a": 2.8, "b": 3, "c": 3.3})
    each, together = projection.years, projection.summary.iloc[0]
    within = np.mean(((each.upper - each.change_pct) / 1.96) ** 2)
    half_width = 1.96 * np.sqrt(within + np.var(each.change_pct, ddof=1))
    assert together.change_pct == pytest.approx(each.change_pct.mean())
    assert together.upper - together.change_pct == pytest.approx(half_width, rel=1e-3)
    assert together.change_pct - together.lower == pytest.approx(half_width, rel=1e-3)


def test_a_change_is_split_into_its_planted_parts(observed):
    years = project(observed, {"m": 3}, rain=2).years
    of_warming = planted_pct(observed, warming_c=3)
    of_rain = planted_pct(observed, warming_c=3, rain=2) - of_warming
    np.testing.assert_allclose(years.warming_c, 3, atol=0.01)
    np.testing.assert_allclose(years.temperature_pct, of_warming, rtol=0.06)
    np.testing.assert_allclose(years.precipitation_pct, of_rain, rtol=0.25)


@pytest.mark.parametrize(("warming_c", "flagged"), [(3, False), (5.5, True)])
def test_months_over_two_degrees_beyond_the_observed_are_flagged(observed, warming_c, flagged):
    projection = project(observed, {"m": warming_c})
    farthest = projection.table.groupby("zone").beyond_observed_c.max()
    np.testing.assert_allclose(projection.years.beyond_observed_c, farthest)
    assert 0 < farthest.max() < 5 and (farthest.max() > 2) == flagged
    assert ("far_beyond_observed" in [each.code for each in projection.findings]) == flagged


def test_growth_runs_from_the_last_observed_year_and_compounds_with_the_climate(observed):
    # Population rises by 1% of its 2019 value a year, so by 55.5% to the middle of the period.
    paths = ec.read_paths(pd.DataFrame({"year": [2019, 2079], "population": [100, 160]}))
    plain, grown = (project(observed, {"m": 3}, paths=each).years for each in (None, paths))
    np.testing.assert_allclose(grown.total_change_pct, 1.555 * (100 + plain.change_pct) - 100)
    np.testing.assert_allclose(grown.usage, 1.555 * plain.usage)
    np.testing.assert_allclose(grown.hec, plain.hec)


def test_a_daily_projections_peaks_totals_and_emissions_are_those_of_its_days():
    days = ec.simulate_days(ec.simulate_city(30, months=24, seed=5), seed=5)
    data = ec.read_daily(days, "load_mw", carbon_intensity="carbon_intensity")
    models = ec.model_daily(data, test=False).models
    monthly = days.groupby(days.date.dt.to_period("M").rename("month")).tmean_c.mean().reset_index()
    runs = pd.concat(
        monthly.assign(
            model=model,
            scenario="ssp585",
            month=(monthly.month + later).astype(str),
            tmean_c=monthly.tmean_c + warming_c * bool(later),
        )
        for model, warming_c in {"same": 0, "warm": 3}.items()
        for later in (0, 12 * 56)
    )
    paths = pd.DataFrame(
        {"year": [2020, 2070, 2080], "population": [1, 2, 2], "carbon_intensity": [300, 50, 50]}
    )
    projection = ec.project_daily(
        models, ec.read_scenarios(runs), "2075-2076", paths=ec.read_paths(paths)
    )
    table = projection.table.set_index("model")
    # One day in a hundred, to the nearest of the days in two years.
    assert table.peak_days["same"] == pytest.approx(3.65, abs=0.5)
    for model, rows in projection.days.groupby("model"):
        peaks = rows.groupby(rows.date.dt.year).demand.max()
        assert table.peak[model] == pytest.approx(peaks.mean(), rel=1e-3)
        assert table.demand[model] == pytest.approx(rows.demand.mean(), rel=1e-3)
        tonnes_a_year = table.demand[model] * 8_766 * 0.05
        assert table.emissions_t[model] == pytest.approx(tonnes_a_year, rel=0.03)
    assert table.demand["same"] == pytest.approx(2 * days.load_mw.mean(), rel=0.05)
