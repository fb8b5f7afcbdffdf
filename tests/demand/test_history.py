"""One history serves the forecast, the impact of climate and the projection."""

import pickle

import numpy as np
import pandas as pd
import pytest

import ecmicro as ec

DAYS = pd.period_range("2016-01-01", "2021-12-31", freq="D")
MONTHS = DAYS.asfreq("M").unique()
COOLING_SLOPE = 0.08


@pytest.fixture(scope="module")
def days():
    """Simulated days that scatter twice as widely as monthly weather is assumed to."""
    rng = np.random.default_rng(0)
    season = 15 - 8 * np.cos(2 * np.pi * DAYS.day_of_year / 365.25)
    spells = rng.normal(0, 1.5, len(MONTHS))[MONTHS.get_indexer(DAYS.asfreq("M"))]
    return pd.DataFrame({"date": DAYS, "tmean_c": season + spells + rng.normal(0, 6, len(DAYS))})


@pytest.fixture(scope="module")
def history(days):
    use = 1 + COOLING_SLOPE * (days.tmean_c - 21).clip(0) + 0.03 * (14 - days.tmean_c).clip(0)
    hec = use.groupby(DAYS.asfreq("M")).sum().to_numpy()
    noise = np.random.default_rng(1).normal(1, 0.003, (2, len(MONTHS)))
    rows = pd.concat(
        pd.DataFrame({"area_id": area, "month": MONTHS, "therms": 100 * hec * e, "households": 100})
        for area, e in zip("ab", noise, strict=True)
    )
    zones = pd.Series({"a": 1, "b": 2})
    return ec.zone_history(ec.read_usage(rows), zones, ec.read_weather(days))


@pytest.fixture(scope="module")
def scenarios(history):
    past = history.weather.to_frame().query("zone == 1")[["month", "tmean_c"]]
    future = past.assign(month=past.month + 360, tmean_c=past.tmean_c + 2)
    return ec.read_scenarios(pd.concat([past, future]).assign(scenario="ssp245"))


def test_the_projection_finds_the_forecasts_response_from_the_days(history, scenarios):
    forecast = ec.forecast_demand(history)
    projection = ec.project_demand(history, scenarios, "2046-2051")
    slopes = projection.response.parameters.cooling_slope.to_numpy()
    np.testing.assert_allclose(slopes, COOLING_SLOPE, rtol=0.08)
    np.testing.assert_allclose(slopes, forecast.response.parameters.cooling_slope)


def test_the_fuel_travels_through_the_file_into_every_table(history, scenarios, tmp_path):
    history.to_frame().to_csv(tmp_path / "zone_history.csv", index=False)
    again = ec.read_history(tmp_path / "zone_history.csv", "hec", by="zone")
    np.testing.assert_allclose(again.hec, history.hec)
    forecast, impact = ec.forecast_demand(again), ec.climate_impact(again, models=["knn"], draws=0)
    projection = ec.project_demand(again, scenarios, "2046-2051", response=forecast)
    tables = [forecast.table, forecast.normalised(), forecast.backtest(1).rows, impact.table]
    tables += [projection.table, projection.years, projection.ensemble]
    assert {unit for table in tables for unit in table.unit} == {"therms"}
    assert forecast.table.households.eq(100).all()


def test_a_unit_column_scales_and_never_mixes(history):
    rows = history.to_frame().assign(unit="MWh")
    np.testing.assert_allclose(ec.read_history(rows, "hec").hec, 1000 * history.hec)
    with pytest.raises(ec.InputError, match="mixes"):
        ec.read_history(rows.assign(unit=np.where(rows.zone == 1, "kWh", "therms")), "hec")


def test_totals_are_forecast_per_household(history):
    rows = history.to_frame().drop(columns="unit")
    rows = rows.assign(kwh=rows.pop("hec") * rows.households)
    np.testing.assert_allclose(ec.read_history(rows, "kwh").hec, history.hec)
    with pytest.raises(ec.InputError, match="is a total"):
        ec.forecast_demand(ec.read_history(rows.drop(columns="households"), "kwh"))


def test_impact_leaves_out_what_lacks_weather_and_says_so(history):
    rows = history.to_frame().assign(precip_mm=30.0)
    rows.loc[3, "tmean_c"], rows.loc[5, "precip_mm"] = np.nan, np.nan
    kept = ec.read_history(rows[(rows.zone == 1) | (rows.month > "2019-06")], "hec").for_climate()
    assert (kept.labels.tolist(), len(kept.table)) == (["1"], 70)
    assert [f.code for f in kept.findings] == [*["history_no_weather"] * 2, "history_too_short"]


def test_a_zone_with_scraps_of_precipitation_has_none(history):
    rows = history.to_frame()
    rows["precip_mm"] = np.where((rows.zone == 1) | (rows.month < "2017-01"), 30.0, np.nan)
    kept = ec.read_history(rows, "hec").for_climate().table.groupby("zone")
    assert (kept.size().tolist(), kept.precip_mm.count().tolist()) == ([72, 72], [72, 0])


def test_a_zoning_and_its_weather_go_on_to_the_next_step(small_zoning, small_city):
    tmean_c = small_city.weather.tmean_c(small_city.centres)
    centres = small_city.areas.to_crs(3857).centroid.to_crs(4326)
    places = pd.MultiIndex.from_arrays([centres.x, centres.y], names=["lon", "lat"])
    rows = pd.DataFrame(tmean_c, places, small_city.weather.months.rename("month"))[::4]
    rows = rows.stack().rename("tmean_c").reset_index()
    weather = ec.read_weather(rows)
    history = pickle.loads(pickle.dumps(ec.zone_history(small_zoning.panel, small_zoning, weather)))
    assert history.labels.tolist() == [1, 2, 3, 4]
    assert ec.climate_impact(history, models=["knn"], draws=0)[4].summary["season"] == "summer"
    clean = ec.climate_evidence(small_zoning, stations=weather).table
    assert clean.explained[0] > 0.7
    rows.loc[6, "tmean_c"] = -9999
    coded = ec.climate_evidence(small_zoning, stations=rows.rename(columns={"tmean_c": "temp"}))
    np.testing.assert_allclose(coded.table.explained, clean.explained, atol=0.01)


def test_zones_weather_takes_labels_in_any_form(small_zoning, small_city):
    weather, areas = ec.read_weather(small_city.stations), small_zoning.areas
    expected = ec.weather_by_zone(weather, small_zoning.zones, areas=areas).tmean_c
    for given in [
        (small_zoning,),
        (small_zoning.zones.to_dict(), None, areas),
        ("zone", None, areas),
    ]:
        pd.testing.assert_frame_equal(ec.weather_by_zone(weather, *given).tmean_c, expected)


def test_a_step_that_was_left_out_is_named(history, scenarios):
    calls = [
        ("read_weather", lambda: ec.zone_history(history.panel, history.zones, "weather.csv")),
        ("read_usage", lambda: ec.zone_history("usage.csv", history.zones, history.weather)),
        ("zone_history", lambda: ec.forecast_demand(history.panel)),
        ("zone_history", lambda: ec.climate_impact(history.table)),
        ("read_scenarios", lambda: ec.project_demand(history, "runs.csv", "2050s")),
        ("read_daily", lambda: ec.model_daily(history.table)),
        ("read_model_runs", lambda: ec.downscale(history.weather, runs=scenarios)),
    ]
    for step, call in calls:
        with pytest.raises(ec.InputError, match=step):
            call()


def test_a_zone_is_its_households_in_weather_and_in_who_must_report():
    rows = pd.concat(
        pd.DataFrame({"area_id": area, "month": MONTHS, "households": count, "tmean_c": degrees})
        for area, count, degrees in [("a", 300, 10.0), ("b", 100, 30.0)]
    )
    weather = ec.read_weather(rows.drop(columns="households"))
    usage = rows.drop(columns="tmean_c").assign(kwh=rows.households * (400 + rows.tmean_c))
    usage = usage[(usage.area_id == "b") | (usage.month != MONTHS[20])]
    history = ec.zone_history(ec.read_usage(usage), {"a": 1, "b": 1}, weather)
    np.testing.assert_allclose(history.weather.tmean_c, 15)
    assert history.hec.columns[history.hec.loc[1].isna()].tolist() == [MONTHS[20]]
    np.testing.assert_allclose(history.hec.loc[1].dropna(), 415)


def test_climate_needs_every_calendar_month_twice(history):
    rows = history.to_frame()
    rows = rows[(rows.zone == 1) | (rows.month.dt.month != 7) | (rows.month.dt.year == 2016)]
    kept = ec.read_history(rows, "hec").for_climate()
    assert kept.labels.tolist() == ["1"]
    assert "history_too_short" in {finding.code for finding in kept.findings}


def test_one_cold_month_and_a_period_in_words_will_do(history, scenarios):
    impact = ec.climate_impact(history, models="knn", draws=0, cold_months=1)
    assert "impact_least_squares.csv" in impact.tables()
    changes = ec.downscale(
        ec.read_weather(history.weather.to_frame().query("zone == 1")[["month", "tmean_c"]]),
        runs=scenarios.runs,
        bias="mean",
        period="2046-2051",
    ).changes
    assert (changes.period.item(), changes.change.item()) == ("2046-2051", pytest.approx(2))
