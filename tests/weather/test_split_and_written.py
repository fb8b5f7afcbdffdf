"""Weather and load that is cut into files, or that we wrote, reads as the whole did."""

import numpy as np
import pandas as pd
import pytest

import ecmicro as ec
from ecmicro.weather.netcdf import write_station_series

HOURS = pd.date_range("2020-03-04", "2020-03-12 07:00", freq="h", tz="UTC")
NOISE = np.random.default_rng(0).exponential(1, (3, len(HOURS))).round(2)
ROWS = pd.DataFrame({"time": HOURS, "temp_c": 5 + 3 * NOISE[0], "precip_mm": NOISE[1]})


def cut(rows, folder, days):
    """Write files that end at midnight UTC, named against the order of time."""
    rows.to_csv(folder / "whole.csv", index=False)
    for number, part in rows.groupby((rows.time - HOURS[0]).dt.days // days):
        part.to_csv(folder / f"part_{9 - number}.csv", index=False)
    return folder / "whole.csv", folder / "part_*.csv"


def counts(result):
    return {each.code: each.count for each in result.findings}


@pytest.mark.parametrize(("zone", "days"), [("America/Los_Angeles", 1), ("Europe/Paris", 4)])
def test_hours_of_weather_split_over_tables_read_as_they_do_from_one(tmp_path, zone, days):
    rows = pd.concat([ROWS.assign(zone="a"), ROWS.assign(zone="b", temp_c=ROWS.temp_c + 4)])
    whole, split = (ec.read_weather(files, timezone=zone) for files in cut(rows, tmp_path, days))
    rain = ROWS.precip_mm[HOURS.tz_convert(zone).day == 8].sum()
    assert split["pr"].values.a["2020-03-08"] == pytest.approx(rain)
    for name in ("tas", "tasmax", "tasmin", "pr"):
        pd.testing.assert_frame_equal(split[name].values.dropna(), whole[name].values.dropna())
    assert counts(split) == counts(whole)


def test_hours_of_load_split_over_tables_read_as_they_do_from_one(tmp_path):
    whole, split = (
        ec.read_daily(files, "load_mwh", timezone="America/New_York")
        for files in cut(ROWS.assign(load_mwh=100 + NOISE[2]), tmp_path, 3)
    )
    assert whole.to_frame().demand.count() == 8
    pd.testing.assert_frame_equal(split.to_frame(), whole.to_frame())
    assert counts(split) == counts(whole)


def test_the_part_days_at_the_ends_of_a_short_table_do_not_pass_for_whole():
    """Two days of UTC are 8, 24 and 16 hours of three local days."""
    days = ec.read_weather(ROWS[:48], timezone="America/Los_Angeles")["tas"].values.dropna()
    assert days.index.day.tolist() == [4]


def test_a_day_that_two_files_both_have_is_compared_and_not_joined(tmp_path):
    rows = ROWS.drop(columns="precip_mm")
    rows[:96].to_csv(tmp_path / "a.csv", index=False)
    rows[72:].assign(temp_c=20.0).to_csv(tmp_path / "b.csv", index=False)
    weather = ec.read_weather(tmp_path / "*.csv", timezone="UTC")
    assert weather.daily_c.loc["all", "2020-03-07"] == 20
    assert "conflicting_weather_files" in counts(weather)


def test_the_hours_of_two_runs_are_not_joined(tmp_path):
    rows = ROWS.assign(lon=-150, lat=60)
    rows[:96].to_csv(tmp_path / "a_ssp245.csv", index=False)
    rows[96:].to_csv(tmp_path / "b_ssp245.csv", index=False)
    runs = ec.read_scenarios(tmp_path / "*.csv").runs.values()
    known = [set(run["tas"].values.dropna().index.day) for run in runs]
    assert known == [{4, 5, 6}, {8, 9, 10, 11}]


@pytest.mark.parametrize("located", [True, False])
@pytest.mark.parametrize("step", ["M", "D"])
def test_written_runs_read_back_as_scenarios(tmp_path, located, step):
    times = pd.period_range("2040-01-01", "2042-12-31", freq=step)
    values = pd.DataFrame({"007": 10.0 + times.month, "hill": 5.0}, times)
    runs = {("ssp245", "A 1"): values[:"2041"], ("ssp585", "b"): values + 2}
    lonlat = pd.DataFrame({"lon": [-118, -117], "lat": 34.0}, values.columns) if located else None
    named = {f"{model} under {scenario}": each for (scenario, model), each in runs.items()}
    write_station_series(tmp_path / "simulations.nc", named, lonlat, "tmean_c", "°C")
    from_netcdf = ec.read_scenarios(tmp_path / "simulations.nc")
    from_netcdf.write(tmp_path)
    from_table = ec.read_scenarios(
        tmp_path / f"{'daily' if step == 'D' else 'monthly'}_scenarios.csv"
    )
    for scenarios in (from_netcdf, from_table):
        assert list(scenarios.runs) == list(runs)
        for run, weather in scenarios.runs.items():
            pd.testing.assert_frame_equal(weather["tas"].values, runs[run], check_names=False)
            assert weather.keyed_by == "station" and (weather.lonlat is not None) == located
