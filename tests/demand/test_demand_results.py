"""What the results of weather and demand take, write and flag, beyond the common contract."""

import numpy as np
import pandas as pd
import pytest

import ecmicro as ec

MONTHS = pd.period_range("2010-01", periods=120, freq="M")
TMEAN_C = 26 - 2 * abs(MONTHS.month - 7) + np.random.default_rng(0).normal(size=120)
ROWS = pd.DataFrame({"month": MONTHS, "tmean_c": TMEAN_C, "hec": 300 + 9 * TMEAN_C})
DAYS = pd.DataFrame({"date": pd.date_range("2021-01-01", periods=200)}).assign(
    tmean_c=lambda rows: rows.index % 9, mw=lambda rows: 90 + rows.index % 5, wind=TMEAN_C[0]
)


def severities(result):
    return {finding.code: finding.severity for finding in result.findings}


@pytest.mark.parametrize(("count", "severity"), [(1, "minor"), (3, "major")])
def test_a_finding_is_major_once_it_touches_over_one_percent(count, severity):
    def spoilt(rows, column, value):
        return rows.assign(
            **{column: rows[column].mask(rows.index.isin([20, 41, 62][:count]), value)}
        )

    found = {
        "history_not_positive": ec.read_history(spoilt(ROWS, "hec", 0), "hec"),
        "impossible_weather": ec.read_weather(spoilt(ROWS, "tmean_c", -9999)),
        "history_no_weather": ec.read_history(spoilt(ROWS, "tmean_c", None), "hec").for_climate(),
        "month_without_weather": ec.forecast_demand(
            ec.read_history(spoilt(ROWS, "tmean_c", None), "hec")
        ),
        "no_temperature": ec.read_daily(spoilt(DAYS, "tmean_c", None), "mw"),
        "feature_gaps": ec.read_daily(spoilt(DAYS, "wind", None), "mw"),
        "gross_daily_error": ec.read_daily(spoilt(DAYS, "mw", 9_000), "mw"),
        "missing_days": ec.read_daily(spoilt(DAYS, "mw", None).dropna(), "mw"),
    }
    for code, result in found.items():
        assert severities(result)[code] == severity, code


def test_a_forecast_shows_the_major_findings_of_its_history_once():
    history = ec.read_history(ROWS.assign(hec=ROWS.hec.mask(ROWS.index % 40 == 20, 0)), "hec")
    assert repr(ec.forecast_demand(history)).count("zero or negative") == 1


def test_a_history_takes_zones_in_any_form(small_zoning):
    panel, areas, zones = small_zoning.panel, small_zoning.areas, small_zoning.zones
    weather = ec.read_weather(pd.DataFrame({"month": panel.months, "tmean_c": 15.0}))
    history = ec.zone_history(panel, small_zoning, weather)
    assert history.areas is not None
    for form in (zones, zones.astype(float), zones.to_dict(), zones.reset_index(), "zone"):
        found = ec.zone_history(panel, form, weather, areas)
        pd.testing.assert_frame_equal(found.to_frame(), history.to_frame())
    assert "no_zone" not in severities(history)
    assert severities(ec.zone_history(panel, zones[20:], weather))["no_zone"] == "major"
    assert severities(ec.zone_history(panel, zones[1:], weather))["no_zone"] == "minor"
    assert "forecast_by_area.csv" in ec.forecast_demand(history).tables()


def test_one_name_needs_no_list():
    assert ec.read_history(
        ROWS.assign(price=MONTHS.year), "hec", covariates="price"
    ).covariates == ["price"]
    days = pd.concat([DAYS.assign(town="Arles"), DAYS.assign(town="Brest")])
    for options in ({"features": "tmean_c"}, {"ignore": "wind"}):
        records = ec.read_daily(days, "mw", by="town", zones="Brest", **options).records
        assert {zone: list(each.features) for zone, each in records.items()} == {
            "Brest": ["tmean_c"]
        }


@pytest.mark.parametrize("step", ["daily", "monthly"])
def test_written_weather_reads_back_the_same(step, tmp_path):
    rows = pd.concat(
        DAYS[["date"]].assign(
            station_id=name, lon=-3.0, lat=lat, tmean_f=DAYS.tmean_c + lat, precip_in=0.1, rh=60.0
        )
        for name, lat in {"b": 41.0, "a": 40.0}.items()
    )
    weather = ec.read_weather(rows)
    weather.write(tmp_path)
    again = ec.read_weather(tmp_path / f"{step}_weather.csv")
    assert set(again) == set(weather) == {"tas", "pr", "rh"}
    for name, field in getattr(weather, step).items():
        np.testing.assert_allclose(again[name].values, field.values, rtol=1e-5)
        assert again[name].unit == field.unit and again[name].lonlat.equals(field.lonlat)


def test_fitted_models_are_written_beside_the_tables(tmp_path):
    history = ec.read_history(ROWS, "hec")
    response = ec.forecast_demand(history).response
    response.write(tmp_path)
    assert ec.WeatherResponse.load(tmp_path / "weather_response.zip").parameters.equals(
        response.parameters
    )
    daily = ec.model_daily(ec.read_daily(DAYS, "mw"), draws=0, test=False)
    daily.write(tmp_path, prefix="daily_")
    model = ec.DailyModels.load(tmp_path / "daily_models.zip").demand["all"]
    assert model.plot().axes[0].has_data()
