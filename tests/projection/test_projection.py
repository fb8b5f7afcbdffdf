import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ecmicro as ec
from ecmicro.sample.climate import degrees_above

MONTHS = pd.period_range("2010-01", "2019-12", freq="M")
ZONES = {"cool": (12, 0.02), "hot": (18, 0.08)}


def use_of(tmean_c, cooling):
    return 15 * (1 + 0.04 * degrees_above(-tmean_c, -15) + cooling * degrees_above(tmean_c, 19))


@pytest.fixture(scope="module")
def observed():
    rng, parts = np.random.default_rng(0), []
    for zone, (mean, cooling) in ZONES.items():
        tmean_c = (
            mean - 10 * np.cos((MONTHS.month.to_numpy() - 1) * np.pi / 6) + rng.normal(0, 1.3, 120)
        )
        hec = use_of(tmean_c, cooling) * MONTHS.days_in_month * rng.normal(1, 0.004, 120)
        columns = {
            "kwh": 1000 * hec,
            "households": 1000,
            "tmean_c": tmean_c,
            "precip_mm": rng.gamma(4, 15, 120),
        }
        parts.append(pd.DataFrame({"zone": zone, "month": MONTHS, **columns}))
    return pd.concat(parts, ignore_index=True)


@pytest.fixture(scope="module")
def history(observed):
    return ec.read_history(observed.astype({"month": str}), "kwh")


def runs(observed, bias=5.0, **warming):
    """Each model repeats the observed years, with a bias, and then repeats them warmer."""
    weather = observed[["zone", "month", "tmean_c", "precip_mm"]]
    return pd.concat(
        weather.assign(
            model=model,
            scenario=scenario,
            month=(weather.month + later).astype(str),
            tmean_c=weather.tmean_c + bias + added,
        )
        for model, degrees in warming.items()
        for scenario, later, added in [("historical", 0, 0), ("SSP5-8.5", 720, degrees)]
    )


def planted(observed, degrees, cooling=None):
    own = observed.zone.map({zone: slope for zone, (_, slope) in ZONES.items()})
    keys = [observed.zone, observed.month.dt.month]
    before = use_of(observed.tmean_c, own).groupby(keys).mean()
    return 100 * (
        use_of(observed.tmean_c + degrees, cooling or own).groupby(keys).mean() / before - 1
    )


@pytest.mark.parametrize("bias", ["mean", "quantile", "delta"])
def test_a_planted_warming_has_its_planted_effect_whatever_the_bias(observed, history, bias):
    table = ec.project_demand(
        history, ec.read_scenarios(runs(observed, m=4)), "2070-2079", bias=bias
    ).table
    np.testing.assert_allclose(table.warming_c, 4, atol=0.01)
    np.testing.assert_allclose(table.change_pct, planted(observed, 4), rtol=0.1, atol=0.8)
    np.testing.assert_allclose(table.temperature_pct + table.precipitation_pct, table.change_pct)
    beyond = table.set_index(["zone", "month_of_year"]).beyond_observed_c
    hot = observed[observed.zone == "hot"]
    excess = (hot.tmean_c + 4 - hot.tmean_c.max()).clip(lower=0).groupby(hot.month.dt.month).mean()
    np.testing.assert_allclose(beyond["hot"], excess, atol=0.01)


def test_bias_alone_is_no_change_and_is_tabulated(observed, history):
    projection = ec.project_demand(history, ec.read_scenarios(runs(observed, m=0)), "2070-79")
    np.testing.assert_allclose(projection.table.change_pct, 0, atol=1e-6)
    np.testing.assert_allclose(projection.bias.bias_tmean_c, 5)


def test_the_papers_method_agrees_inside_the_observed_range_and_is_silent_outside(observed):
    hot = observed[observed.zone == "hot"]
    scenarios = ec.read_scenarios(runs(hot, mild=1.5, wild=8))
    projection = ec.project_demand(
        ec.read_history(hot.astype({"month": str}), "kwh"), scenarios, "2070-79", method="paper"
    )
    change = projection.table.set_index(["model", "month_of_year"]).change_pct
    np.testing.assert_allclose(
        change["mild"][[3, 5, 9, 11]], planted(hot, 1.5)["hot"][[3, 5, 9, 11]], atol=2.5
    )
    assert np.isnan(change["wild", 7])


def test_the_ensemble_interval_holds_the_spread_between_models(observed, history):
    projection = ec.project_demand(history, ec.read_scenarios(runs(observed, a=2, b=5)), "2070-79")
    july = projection.ensemble.set_index(["zone", "month_of_year"]).loc["hot", 7]
    assert july.lower < july.lowest_model < july.change_pct < july.highest_model < july.upper


@pytest.mark.parametrize("adapt", [{"cool": "hot"}, "auto"], ids=str)
def test_a_zone_can_take_on_a_hotter_zones_cooling(observed, history, adapt):
    table = ec.project_demand(
        history, ec.read_scenarios(runs(observed, m=4)), "2070-79", adapt=adapt
    ).table
    july = table[table.month_of_year == 7].set_index("zone")
    assert july.change_pct["cool"] == pytest.approx(
        planted(observed, 4, cooling=0.08)["cool", 7], rel=0.15
    )
    assert july.adaptation_pct["hot"] == 0 < july.adaptation_pct["cool"]


def test_paths_scale_totals_and_give_emissions(observed, history):
    paths = pd.DataFrame(
        {
            "year": [2019, 2070, 2079],
            "population": [2, 3, 3],
            "gdp": [1, 3, 3],
            "carbon_intensity": [400, 100, 100],
        }
    )
    years = ec.project_demand(
        history, ec.read_scenarios(runs(observed, m=0)), "2070-79", paths=ec.read_paths(paths)
    ).years
    np.testing.assert_allclose(years.total_change_pct, 100 * (1.5 * 2**0.3 - 1))
    np.testing.assert_allclose(
        years.usage, observed.groupby("zone").kwh.sum() / 10 * 1.5 * 2**0.3, rtol=0.01
    )
    np.testing.assert_allclose(years.emissions_t, years.usage / 1e4)


@pytest.mark.parametrize(
    ("keep", "options", "cause"),
    [
        ("scenario != 'historical'", {}, "Add the model's historical run"),
        ("zone == 'hot'", {}, "has no rows for 'cool'"),
        ("tmean_c < 99", {"periods": "2036-2045"}, "the period asked for"),
        ("tmean_c < 99", {"adapt": {"hot": "cool"}}, "no hotter"),
    ],
)
def test_what_cannot_be_projected_is_refused(observed, history, keep, options, cause):
    with pytest.raises(ec.InputError, match=cause):
        ec.project_demand(
            history,
            ec.read_scenarios(runs(observed, m=3).query(keep)),
            **({"periods": "2070-79"} | options),
        )


def test_the_command_writes_csv_and_netcdf_and_reuses_a_saved_response(observed, command, tmp_path):
    observed.to_csv(tmp_path / "h.csv", index=False)
    runs(observed, m=3).to_csv(tmp_path / "s.csv", index=False)
    shared = [
        "project",
        tmp_path / "h.csv",
        "--target",
        "kwh",
        "--scenarios",
        tmp_path / "s.csv",
        "--period",
        "2070-2079",
    ]
    assert command(*shared, "--out", tmp_path / "a")[0] == 0
    assert (
        command(
            *shared, "--response", tmp_path / "a/weather_response.zip", "--out", tmp_path / "b"
        )[0]
        == 0
    )
    table = pd.read_csv(tmp_path / "a/projections.csv")
    pd.testing.assert_frame_equal(table, pd.read_csv(tmp_path / "b/projections.csv"))
    with xr.open_dataset(tmp_path / "a/projections.nc") as written:
        np.testing.assert_allclose(written.change_pct.values.ravel(), table.change_pct)


def test_daily_and_monthly_runs_give_the_same_daily_projection():
    days = ec.simulate_days(ec.simulate_city(30, months=36, seed=5), seed=5)
    models = ec.model_daily(
        ec.read_daily(days, "load_mw", carbon_intensity="carbon_intensity"), test=False
    ).models
    later = days.assign(date=days.date + pd.DateOffset(years=56), tmean_c=days.tmean_c + 3)
    daily = (
        pd.concat([days, later])
        .assign(scenario="ssp585")
        .eval("tmean_c = tmean_c - 2")[["date", "scenario", "tmean_c"]]
    )
    monthly = (
        daily.groupby(["scenario", daily.date.dt.strftime("%Y-%m")]).tmean_c.mean().reset_index()
    )
    rows = [
        ec.project_daily(models, ec.read_scenarios(run), "2075-2077").table.iloc[0]
        for run in (daily, monthly)
    ]
    for row in rows:
        assert row.warming_c == pytest.approx(3, abs=0.05)
        assert row.lower < row.change_pct < row.upper and row.peak_change_pct > row.change_pct > 0
        assert row.peak_days > 10
        assert row.emissions_t == pytest.approx(row.demand * 8766 * 0.275, rel=0.1)
    assert rows[0].change_pct == pytest.approx(rows[1].change_pct, abs=0.3)


def test_the_states_cool_more_in_the_south_and_heat_less_in_the_north(real_data):
    history = ec.read_history(real_data / "states/monthly.csv", "kwh", by="state")
    scenarios = ec.read_scenarios(real_data / "states/scenarios.csv.gz", by="state")
    table = ec.project_demand(history, scenarios, ["2036-45", "2070-99"]).table
    change = (
        table.query("scenario == 'rcp85' and period == '2070-2099'")
        .set_index(["month_of_year", "zone"])
        .change_pct
    )
    assert len(table) == 48 * 2 * 2 * 12
    assert (change[7][["Texas", "Georgia", "Florida", "Alabama"]] > 10).all()
    assert (change[1][["Minnesota", "Maine", "Washington", "North Dakota"]] < -3).all()
