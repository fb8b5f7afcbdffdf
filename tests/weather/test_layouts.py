"""Simulated weather in the providers' files that are not plain tables."""

import json

import numpy as np
import pandas as pd
import pytest

import ecmicro as ec

DAYS = pd.date_range("2020-01-01", "2020-02-29")
# A dry winter, whose values alone would not tell tenths of °C from °F.
TENTHS = pd.Series(30 + 20 * (DAYS.month == 2), DAYS)
ELEMENTS = {"TMAX": TENTHS + 20, "TMIN": TENTHS - 20, "PRCP": 0 * TENTHS, "SNOW": TENTHS}
STATION, FAILED = "USW00099999", DAYS[9]


def by_element():
    return "".join(
        f"{STATION},{day:%Y%m%d},{name},{'999,,I' if day == FAILED else f'{value},,'},W,\n"
        for name, values in ELEMENTS.items()
        for day, value in values.items()
    )


def dly():
    def cells(values):
        known = [f"{v + 99:5d} IW" if day == FAILED else f"{v:5d}  W" for day, v in values.items()]
        return "".join(known).ljust(31 * 8, "#").replace("#" * 8, "-9999   ")

    return "".join(
        f"{STATION}2020{month:02d}{name}{cells(values[DAYS.month == month])}\n"
        for month in (1, 2)
        for name, values in ELEMENTS.items()
    )


def open_meteo():
    daily = {"time": [*DAYS.strftime("%Y-%m-%d")], "temperature_2m_mean": [*(32 + 0.18 * TENTHS)]}
    daily["temperature_2m_mean"][9] = None
    about = {"latitude": 37.7, "longitude": -122.4, "utc_offset_seconds": 0, "timezone": "GMT"}
    units = {"time": "iso8601", "temperature_2m_mean": "°F"}
    return json.dumps(about | {"daily_units": units, "daily": daily})


POWER_MONTHS = """-BEGIN HEADER-
NASA/POWER Monthly and Annual
Location: Latitude  37.7   Longitude -122.4
T2M             Temperature at 2 Meters (C)
PRECTOTCORR     Precipitation Corrected (mm/day)
-END HEADER-
PARAMETER,YEAR,JAN,FEB,MAR,APR,MAY,JUN,JUL,AUG,SEP,OCT,NOV,DEC,ANN
PRECTOTCORR,2020,2,1,-999,-999,-999,-999,-999,-999,-999,-999,-999,-999,-999
T2M,2020,3,5,-999,-999,-999,-999,-999,-999,-999,-999,-999,-999,-999
"""
PRISM = """PRISM Time Series Data
Location:  Lat: 37.7000   Lon: -122.4000   Elev: 98ft
Climate variables: tmean
Date,tmean (degrees F)
2020-01,37.4
2020-02,41.0
"""
FILES = {
    "by_station.csv": by_element(),
    "by_year.csv": "ID,DATE,ELEMENT,DATA_VALUE,M_FLAG,Q_FLAG,S_FLAG,OBS_TIME\n" + by_element(),
    "station.dly": dly(),
    "open_meteo.json": open_meteo(),
    "power.csv": POWER_MONTHS,
    "prism.csv": PRISM,
}


@pytest.fixture
def folder(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    return tmp_path


@pytest.mark.parametrize("name", FILES)
def test_each_layout_gives_the_planted_months_at_its_place(folder, name):
    weather = ec.read_weather(folder / name)
    np.testing.assert_allclose(weather.tmean_c, [[3, 5]])
    if STATION in FILES[name]:
        assert weather.places.tolist() == [STATION]
        assert [finding.code for finding in weather.findings] == ["flagged_weather"]
    else:
        assert weather.lonlat.to_numpy().tolist() == [[-122.4, 37.7]]


def test_the_months_of_nasa_power_are_in_mm_a_day(folder):
    np.testing.assert_allclose(ec.read_weather(folder / "power.csv").precip_mm, [[62, 29]])


def test_a_truncated_answer_is_refused(folder):
    (folder / "cut.json").write_text(open_meteo()[:300])
    with pytest.raises(ec.InputError, match="truncated"):
        ec.read_weather(folder / "cut.json")
