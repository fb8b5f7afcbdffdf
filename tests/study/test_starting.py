import tomllib

import pandas as pd
import pytest

import ecmicro as ec

DAYS = pd.date_range("2020-01-01", periods=40)


@pytest.fixture
def init(write, tmp_path):
    """Return the study file for a table of these columns beside some usage."""

    def init(**columns):
        usage = write("use.csv", "zip,month,customers,kwh\n90001,2024-01,100,4000\n")
        pd.DataFrame(columns).to_csv(tmp_path / "t.csv", index=False)
        text = ec.init_study([usage, tmp_path / "t.csv"], tmp_path / "s.toml").read_text()
        return tomllib.loads(text), " ".join(text.replace("#", "").split())

    return init


@pytest.mark.parametrize("name", ["load_mw", "Demand", "total (MWh)"])
@pytest.mark.parametrize("weather", [{}, {"tmean_c": 10.5}])
def test_daily_load_is_not_taken_for_weather(init, name, weather):
    study, text = init(date=DAYS, **weather, **{name: range(900, 940)})
    assert study["daily"] == {"files": ["t.csv"], "target": name}
    assert not study["weather"] and "Check this" not in text


@pytest.mark.parametrize(
    "columns",
    [
        {"date": DAYS, "GHI (kWh/m2)": 4.0, "download": 1, "load_flag": "ok"},
        {"month": pd.period_range("2020-01", periods=40, freq="M"), "load_mw": 5},
    ],
)
def test_sunshine_and_monthly_load_leave_a_table_weather(init, columns):
    study, _ = init(**columns, tmean_c=10.5)
    assert study["weather"] == {"files": ["t.csv"]} and not study["daily"]


def test_a_column_called_load_comes_first_and_its_rival_is_named(init):
    study, text = init(date=DAYS, wind_mw=3, load_mw=range(900, 940))
    assert study["daily"]["target"] == "load_mw" and "'wind_mw' could be the demand" in text


def test_load_that_needs_another_key_is_left_as_a_comment_that_names_it(init):
    hours = pd.date_range("2020-01-01", periods=96, freq="h", tz="UTC")
    study, text = init(time=hours, load_mw=range(900, 996), tmean_c=10.5)
    assert not study["daily"] and not study["weather"]
    assert '`timezone = "Europe/Paris"` under [daily]' in text and 'target = "load_mw"' in text


def test_geoparquet_is_taken_for_areas_and_may_hold_usage_too(tmp_path):
    city = ec.simulate_city(30, months=12)
    city.areas.to_parquet(tmp_path / "a.parquet")
    city.areas[["geometry"]].merge(city.usage, on="area_id").to_parquet(tmp_path / "u.parquet")
    study = ec.init_study([tmp_path / "a.parquet", tmp_path / "u.parquet"], tmp_path / "s.toml")
    assert 'file = "a.parquet"' in study.read_text() and '"u.parquet",' in study.read_text()
    assert ec.read_usage(tmp_path / "u.parquet").usage.sum(axis=None) == city.usage.kwh.sum()
