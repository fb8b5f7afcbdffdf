"""Simulated weather, written as each provider writes it, reads the same through every reader."""

import numpy as np
import pandas as pd
import pytest

import ecmicro as ec

DAYS = pd.date_range("2020-01-01", "2020-02-29")
HOURS = pd.date_range("2020-01-01", "2020-02-29 23:00", freq="h")
# Multiples of 5 °C and of 2.54 mm are whole °F and tenths of an inch, so nothing is rounded.
TMEAN = 5.0 * np.round(1.2 + np.sin(np.arange(60)))
RAIN = np.where(np.arange(60) % 5 == 0, 12.7, 0.0)
DATES = DAYS.strftime("%Y-%m-%d")
STATION = {"STATION": "USW00099999", "DATE": DATES, "LATITUDE": 37.7, "LONGITUDE": -122.4}


def fahrenheit(celsius):
    return np.round(celsius * 1.8 + 32).astype(int)


def ghcn(high, low, rain):
    rows = pd.DataFrame(STATION | {"PRCP": rain, "PRCP_ATTRIBUTES": ",,W", "TMAX": high})
    return rows.assign(TMAX_ATTRIBUTES=",,W", TMIN=low)


def ghcn_archive(tmean=TMEAN):
    return ghcn(*(np.round(10 * v).astype(int) for v in (tmean + 5, tmean - 5, RAIN)))


def gsod():
    values = {"TEMP": fahrenheit(TMEAN), "MAX": fahrenheit(TMEAN + 10), "MIN": fahrenheit(TMEAN)}
    return pd.DataFrame(STATION | {"STATION": "72099999999"} | values | {"PRCP": RAIN / 25.4})


def lcd(metric=False):
    degrees = np.repeat(TMEAN, 24) + np.tile([0.4, -0.4], 12 * 60)
    rain = np.where(HOURS.hour == 6, np.repeat(RAIN, 24), 0)
    routine = pd.DataFrame(STATION | {"DATE": HOURS + pd.Timedelta(minutes=53)}).assign(
        REPORT_TYPE="FM-15",
        HourlyDryBulbTemperature=degrees if metric else fahrenheit(np.repeat(TMEAN, 24)),
        HourlyPrecipitation=np.where(rain > 0, (rain if metric else rain / 25.4).astype(str), "T"),
    )
    special = routine[rain > 0].assign(REPORT_TYPE="FM-16")
    return pd.concat([routine, special.assign(DATE=special.DATE - pd.Timedelta(minutes=9))])


def cimis():
    rain = np.where(HOURS.hour == 23, np.repeat(RAIN, 24) / 25.4, 0)
    cells = zip(HOURS, rain, fahrenheit(np.repeat(TMEAN, 24)), strict=True)
    rows = [f"6,{t:%m/%d/%Y},{t.hour + 1:02}00,{t.day_of_year},{r}, ,{f}, " for t, r, f in cells]
    rows[5] = rows[5].rsplit(",", 2)[0] + ",120,S"
    return "\n".join(["Stn Id,Date,Hour (PST),Jul,Precip (in),qc,Air Temp (F),qc", *rows, ""])


def nasa_power():
    rows = {"YEAR": 2020, "DOY": DAYS.day_of_year, "T2M": TMEAN, "PRECTOTCORR": RAIN}
    return (
        "-BEGIN HEADER-\nLocation: latitude  37.7   longitude -122.4\n"
        "T2M          Temperature, at 2 m (C)\nPRECTOTCORR  Rain (mm/day)\n-END HEADER-\n"
    ) + pd.DataFrame(rows).to_csv(index=False)


def open_meteo():
    rows = {"time": DATES, "temperature_2m_mean (°F)": fahrenheit(TMEAN)}
    return (
        "latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation\n"
        "37.7,-122.4,16.0,-28800,America/Los_Angeles,PST\n\n"
    ) + pd.DataFrame(rows | {"precipitation_sum (mm)": RAIN}).to_csv(index=False)


FILES = {
    "GHCN archive": ghcn_archive,
    "GHCN standard": lambda: ghcn(fahrenheit(TMEAN + 5), fahrenheit(TMEAN - 5), RAIN / 25.4),
    "GHCN metric": lambda: ghcn(TMEAN + 4.4, TMEAN - 4.4, RAIN),
    "GSOD": gsod,
    "LCD": lcd,
    "LCD 2": lambda: lcd(metric=True),
    "CIMIS": cimis,
    "NASA POWER": nasa_power,
    "Open-Meteo": open_meteo,
}


def saved(content, path):
    path.write_text(content if isinstance(content, str) else content.to_csv(index=False), "utf-8")
    return path


@pytest.mark.parametrize("provider", FILES)
def test_every_reader_finds_the_planted_weather(provider, tmp_path):
    path = saved(FILES[provider](), tmp_path / "ssp245.csv")
    load = pd.DataFrame({"date": DATES, "load_mw": np.random.default_rng(0).normal(90, 3, 60)})
    features = ec.read_daily(load, "load_mw", weather=path).records["all"].features
    np.testing.assert_allclose(features[["tmean_c", "precip_mm"]].T, [TMEAN, RAIN], atol=1e-9)
    np.testing.assert_allclose(ec.read_stations(path, "tmean_c").values.iloc[:, 0], TMEAN)
    np.testing.assert_allclose(ec.read_stations(path, "precip_mm").values.iloc[:, 0], RAIN)
    (run,), (scenario,) = ec.read_model_runs(path).values(), ec.read_scenarios(path).runs.values()
    for weather in (ec.read_weather(path), run, scenario):
        np.testing.assert_allclose(weather.daily_c.iloc[0], TMEAN)
        totals = pd.Series(RAIN).groupby(DAYS.month).sum()
        np.testing.assert_allclose(weather.precip_mm.iloc[0], totals)


def test_tenths_are_never_taken_for_kelvin():
    tropical = ghcn_archive(np.full(60, 26.0))
    np.testing.assert_allclose(ec.read_weather(tropical).tmean_c, 26)
    with pytest.raises(ec.InputError, match="names no unit"):
        ec.read_weather(tropical[["DATE", "TMAX", "TMIN"]])
    stated = ec.read_weather(tropical[["DATE", "TMAX", "TMIN"]], temperature_unit="tenths C")
    np.testing.assert_allclose(stated.tmean_c, 26)


def test_minus_99_tenths_is_a_cold_day():
    assert ec.read_weather(ghcn_archive(np.full(60, -4.9)))["tasmin"].values.iloc[0, 0] == -9.9


def test_a_value_that_failed_its_quality_check_is_missing():
    rows = ghcn_archive()
    rows.loc[3, ["TMAX", "TMAX_ATTRIBUTES"]] = 440, ",X,W"
    weather = ec.read_weather(rows)
    assert np.isnan(weather.daily_c.iloc[0, 3])
    assert [(f.code, f.count) for f in weather.findings] == [("flagged_weather", 1)]


def test_gsod_nines_are_missing_and_its_maximum_is_a_temperature():
    rows = gsod().assign(WDSP=4.0)
    rows.loc[1, ["PRCP", "WDSP"]] = 99.99, 999.9
    weather = ec.read_weather(rows)
    assert weather["pr"].values.iloc[1].isna().all() and weather["wdsp"].values.max().item() == 4
    np.testing.assert_allclose(ec.read_stations(rows, "MAX").values.iloc[:, 0], TMEAN + 10)


def test_a_suspect_lcd_value_is_missing():
    rows = lcd().astype(str).reset_index(drop=True)
    rows.loc[2, "HourlyDryBulbTemperature"] = "99s"
    assert ec.read_weather(rows)["tasmax"].values.iloc[0, 0] == pytest.approx(TMEAN[0])


def test_open_meteo_hours_in_gmt_become_local_days_at_each_location(tmp_path):
    hot = np.where(pd.Timestamp("2020-01-11 03:00") == HOURS, 34, 10)
    rows = pd.DataFrame({"location_id": 0, "time": HOURS, "temperature_2m (°C)": hot})
    text = "\ufefflocation_id,latitude,longitude,elevation,utc_offset_seconds,timezone\n"
    text += "0,34.0,-118.2,90,0,GMT\n1,35.0,-119.0,120,0,GMT\n,,,,,\n"
    text += pd.concat([rows, rows.assign(location_id=1)]).to_csv(index=False)
    weather = ec.read_weather(saved(text, tmp_path / "hours.csv"))
    assert weather.lonlat.lat.tolist() == [34, 35]
    assert weather.daily_c.idxmax(axis=1).astype(str).tolist() == ["2020-01-10"] * 2


@pytest.mark.parametrize("encoding", ["utf-8-sig", "windows-1252", "utf-16"])
def test_a_preamble_is_read_as_a_spreadsheet_saves_it(tmp_path, encoding):
    (tmp_path / "a.csv").write_bytes(open_meteo().replace("\n", "\r\n").encode(encoding))
    np.testing.assert_allclose(ec.read_weather(tmp_path / "a.csv").daily_c.iloc[0], TMEAN)


def test_each_file_of_a_point_service_is_its_own_station(tmp_path):
    saved(nasa_power(), tmp_path / "a.csv")
    saved(open_meteo().replace("37.7,", "38.5,"), tmp_path / "b.csv")
    assert ec.read_weather(tmp_path / "*.csv").lonlat.lat.tolist() == [37.7, 38.5]


def test_rain_without_a_unit_is_refused_however_much_falls():
    with pytest.raises(ec.InputError, match="`precipitation_unit=`"):
        ec.read_weather(pd.DataFrame({"date": DATES, "tmean_c": TMEAN, "precip": 10 * RAIN}))


def test_a_stated_unit_is_for_columns_that_name_none():
    rows = pd.DataFrame({"date": DATES, "tmean_c": TMEAN, "precip_mm": RAIN})
    weather = ec.read_weather(rows, temperature_unit="F", precipitation_unit="in")
    np.testing.assert_allclose(weather.daily_c.iloc[0], TMEAN)
    np.testing.assert_allclose(weather["pr"].values.iloc[:, 0], RAIN)
    assert [finding.code for finding in weather.findings] == ["own_weather_unit"]


def test_a_maximum_may_pass_any_mean():
    weather = ec.read_weather(pd.DataFrame({"date": DATES, "tmax_c": 53.0, "tmin_c": 35.0}))
    np.testing.assert_allclose(weather.daily_c, 44)


@pytest.mark.parametrize("spelled", [True, False])
def test_a_table_may_have_a_360_day_calendar(spelled):
    rows = pd.MultiIndex.from_product([[2003, 2004], range(1, 13), range(1, 31)])
    rows = rows.to_frame(index=False, name=["year", "month", "day"])
    if spelled:
        rows = pd.DataFrame({"date": [f"{y}-{m:02}-{d:02}" for y, m, d in rows.to_numpy()]})
    rows = rows.assign(tmean_c=np.arange(720) // 30)
    weather = ec.read_weather(rows)
    assert weather.tmean_c.iloc[0].tolist() == list(range(24))
    assert weather.daily_c.shape[1] == 720 - 3


def test_the_30th_of_february_is_a_slip_in_a_real_calendar():
    rows = pd.DataFrame({"date": [*DATES, "2020-02-30"], "tmean_c": 10})
    with pytest.raises(ec.InputError, match="2020-02-30"):
        ec.read_weather(rows)


def test_days_without_gusts_or_snow_are_no_finding(tmp_path):
    gsod().assign(GUST=999.9, SNDP=999.9).to_csv(tmp_path / "gsod.csv", index=False)
    assert not ec.read_weather(tmp_path / "gsod.csv").findings
