import numpy as np
import pandas as pd
import pytest

import ecmicro as ec
from ecmicro.demand.monthly.backtest import backtest
from ecmicro.demand.monthly.model import fit_demand
from ecmicro.sample import simulation


@pytest.fixture(scope="module")
def city():
    return ec.simulate_city(200, months=96, seed=4, noise=0.5, defects=False)


@pytest.fixture(scope="module")
def history(city):
    tmean_c = pd.DataFrame(
        city.weather.tmean_c(city.centres), city.areas.index, city.weather.months.astype(str)
    )
    weather = ec.read_weather(
        tmean_c.rename_axis(columns="month").stack().rename("tmean_c").reset_index()
    )
    return ec.zone_history(ec.read_usage(city.usage), city.areas.true_zone, weather)


@pytest.fixture(scope="module")
def forecast(history):
    return ec.forecast_demand(history.until(history.months[-13]))


def test_the_planted_balance_points_slopes_and_lag_are_recovered(forecast):
    fitted = forecast.response.parameters.mean()
    assert fitted.heating_balance_c == pytest.approx(simulation.HEATING_BALANCE_C, abs=1)
    assert fitted.cooling_balance_c == pytest.approx(simulation.COOLING_BALANCE_C, abs=1)
    assert fitted.heating_slope == pytest.approx(simulation.HEATING_SLOPE, rel=0.15)
    assert fitted.cooling_slope == pytest.approx(simulation.COOLING_SLOPE, rel=0.15)
    assert fitted.lag_1 == pytest.approx(simulation.BILLING_LAG, abs=0.04)


def test_flat_load_has_no_weather_response(history):
    noise = np.random.default_rng(0).normal(0, 0.01, history.hec.shape)
    flat = history.hec * 0 + 15 * history.months.days_in_month.to_numpy() * np.exp(noise)
    response = fit_demand(flat, history.weather).response
    assert (response.parameters[["heating_slope", "cooling_slope"]] == 0).all(axis=None)


def test_the_unseen_year_is_foretold_and_normal_weather_widens_the_interval(history, forecast):
    rows, actual = forecast.table, history.hec.iloc[:, -12:].to_numpy().ravel()
    np.testing.assert_allclose(rows.hec, actual, rtol=0.03)
    assert ((rows.lower < actual) & (actual < rows.upper)).mean() > 0.9
    normal = forecast.model.predict(12, "normal")
    assert set(rows.weather) == {"actual"} and set(normal.weather) == {"normal"}
    assert (normal.upper / normal.lower > rows.upper / rows.lower).all()


def test_given_weather_moves_the_forecast_and_normalising_removes_the_weather(history, forecast):
    hot = history.weather.with_monthly(tmean_c=history.weather.tmean_c + 3)
    change = (
        (forecast.model.predict(12, hot).hec / forecast.table.hec)
        .groupby(forecast.table.month.dt.month)
        .mean()
    )
    assert change[8] > 1.1 and change[2] < 0.95
    rows = forecast.normalised().set_index(["zone", "month"])
    yearly = np.log(rows.drop(columns="unit")).groupby("zone").diff(12).std()
    assert yearly.normalised_hec < 0.4 * yearly.hec


def test_areas_add_up_to_their_zone(forecast):
    areas = forecast.by_area().groupby(["zone", "month"]).usage.sum()
    np.testing.assert_allclose(areas, forecast.table.usage)


def test_a_saved_response_reloads(forecast, history, tmp_path):
    forecast.response.save(tmp_path / "r.zip")
    again = ec.WeatherResponse.load(tmp_path / "r.zip")
    pd.testing.assert_frame_equal(
        again.hec(history.weather), forecast.response.hec(history.weather)
    )


def test_a_short_history_and_weather_that_misses_it_are_refused(history):
    with pytest.raises(ec.InputError, match="18 months of use"):
        ec.forecast_demand(history.until(history.months[17]))
    with pytest.raises(ec.InputError, match="weather does not cover"):
        fit_demand(history.hec, history.weather.over(history.months[:40]))


def test_the_command_writes_the_forecast_and_its_report(city, command, tmp_path):
    city.usage[city.usage.month < "2022"].to_csv(tmp_path / "u.csv", index=False)
    city.stations.to_csv(tmp_path / "w.csv", index=False)
    city.areas.to_file(tmp_path / "a.gpkg")
    city.areas.true_zone.rename("zone").to_csv(tmp_path / "z.csv")
    files = {
        "--areas": "a.gpkg",
        "--zone-table": "z.csv",
        "--weather": "w.csv",
        "--out": "f.csv",
        "--report": "f.html",
    }
    options = [word for option, name in files.items() for word in (option, tmp_path / name)]
    status, printed = command("forecast", tmp_path / "u.csv", *options, "--months", 6)
    assert status == 0, printed
    assert (
        pd.read_csv(tmp_path / "f.csv").groupby("zone").month.agg(["min", "size"]).values.tolist()
        == [["2022-01", 6]] * 4
    )
    assert "degree-day regression" in (tmp_path / "f.html").read_text()


def test_most_states_are_forecast_better_than_by_both_baselines(real_data):
    states = ec.read_history(real_data / "states/monthly.csv", "kwh", by="state")
    hec = states.table.eval("hec = use / households").pivot(
        index="zone", columns="month", values="hec"
    )
    tested = backtest(fit_demand(hec, states.weather), folds=1)
    errors = tested.errors("zone")
    assert (errors.model < errors[["last_year", "degree_days"]].min(axis=1)).mean() > 0.8
    assert 0.9 < tested.coverage < 0.995
