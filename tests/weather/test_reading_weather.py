from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from ecmicro.core.errors import InputError
from ecmicro.downscaling.stations import read_stations
from ecmicro.weather.normals import station_normals
from ecmicro.weather.reading import read_weather

MONTHS = pd.period_range("2020-01", "2021-12", freq="M")
DAYS = pd.period_range("2020-01-01", "2020-12-31", freq="D")


def monthly():
    celsius = 14 - 10 * np.cos(2 * np.pi * np.arange(24) / 12)
    return pd.DataFrame({"month": MONTHS.astype(str), "tmean_c": celsius, "precip_mm": 25.4})


def daily():
    celsius = np.random.default_rng(0).normal(16, 6, len(DAYS)).round(1)
    return pd.DataFrame({"date": DAYS.astype(str), "tmean_c": celsius, "precip_mm": 2.0})


@pytest.mark.parametrize(
    ("heading", "factor", "offset"),
    [
        ("tmean (degrees F)", 1.8, 32),
        ("TAVG_F", 1.8, 32),
        ("Mean Temp (°C)", 1, 0),
        ("tas_K", 1, 273.15),
        ("temperature", 1.8, 32),
        ("temperature", 1, 273.15),
        ("temperature", 1, 0),
        ("TG (0.1 °C)", 10, 0),
    ],
)
def test_named_or_certain_units_give_the_same_weather(heading, factor, offset):
    rows = monthly()
    other = {"month": rows.month, heading: rows.tmean_c * factor + offset, "ppt (inches)": 1.0}
    weather = read_weather(pd.DataFrame(other))
    np.testing.assert_allclose(weather.tmean_c.iloc[0], rows.tmean_c)
    np.testing.assert_allclose(weather.precip_mm, 25.4)


def test_an_open_unit_is_refused_until_it_is_stated():
    winter = pd.DataFrame({"month": ["2020-01", "2020-02"], "temp": [32, 23], "precip": [1, 2]})
    with pytest.raises(InputError, match="`temperature_unit=`"):
        read_weather(winter)
    with pytest.raises(InputError, match="`precipitation_unit=`"):
        read_weather(winter, temperature_unit="F")
    weather = read_weather(winter, temperature_unit="F", precipitation_unit="in")
    assert weather.tmean_c.iloc[0].tolist() == pytest.approx([0, -5])
    assert weather.precip_mm.iloc[0].tolist() == pytest.approx([25.4, 50.8])


def test_fahrenheit_under_a_celsius_heading_is_refused():
    with pytest.raises(InputError, match="cannot be mean temperatures in C"):
        read_weather(monthly().assign(tmean_c=70))


def test_a_flux_becomes_a_depth():
    rows = monthly().drop(columns="precip_mm").assign(**{"pr (kg m-2 s-1)": 1e-5})
    weather = read_weather(rows, columns={"precipitation": "pr (kg m-2 s-1)"})
    assert weather.precip_mm.loc["all", "2020-04"] == pytest.approx(25.92)


@given(st.floats(-5, 35))
def test_degree_days_are_counted_from_the_days(balance):
    rows = daily()
    weather = read_weather(rows)
    excess = rows.tmean_c - balance
    for counted, by_hand in [
        (weather.cooling_degree_days, excess),
        (weather.heating_degree_days, -excess),
    ]:
        expected = by_hand.clip(lower=0).groupby(DAYS.month).mean()
        np.testing.assert_allclose(counted(balance)[0], expected, atol=1e-9)


def test_a_month_at_its_balance_point_still_has_degree_days():
    weather = read_weather(monthly().assign(tmean_c=18.0))
    # The mean of the positive part of a normal variable.
    np.testing.assert_allclose(weather.cooling_degree_days(18), 3 / np.sqrt(2 * np.pi))


def test_a_month_needs_most_of_its_days_and_its_rain_is_scaled_up():
    weather = read_weather(daily().drop([0, 1, *range(31, 50)]))
    assert weather.precip_mm.iloc[0, 0] == pytest.approx(62)
    assert np.isnan(weather.tmean_c.iloc[0, 1])


def test_hours_are_averaged_and_their_rain_is_added_up():
    hours = pd.date_range("2020-01-01", "2020-01-31 23:00", freq="h")
    rows = pd.DataFrame({"time": hours, "temp_c": hours.hour, "precip_mm": 0.5})
    weather = read_weather(rows)
    assert weather.tmean_c.iloc[0, 0] == pytest.approx(11.5)
    assert weather.precip_mm.iloc[0, 0] == pytest.approx(372)


def test_missing_value_codes_are_not_weather():
    rows = monthly()
    rows.loc[3, "tmean_c"] = -99.9
    weather = read_weather(rows)
    assert np.isnan(weather.tmean_c.iloc[0, 3])
    assert [finding.code for finding in weather.findings] == ["impossible_weather"]


@given(st.sampled_from(",;\t"), st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y"]))
def test_a_file_reads_the_same_however_it_is_saved(tmp_path_factory, separator, spelling):
    rows = daily().assign(date=DAYS.strftime(spelling)).sample(frac=1, random_state=0)
    path = tmp_path_factory.mktemp("weather") / "saved.csv"
    text = rows.rename(columns=str.upper).to_csv(sep=separator, index=False)
    path.write_text("Weather of 2020\n\n" + text)
    pd.testing.assert_frame_equal(read_weather(path).daily_c, read_weather(daily()).daily_c)


@given(st.lists(st.integers(1, 365), max_size=3), st.booleans(), st.randoms())
def test_weather_is_the_same_however_files_split_it(tmp_path_factory, cuts, by_variable, random):
    rows, folder = daily(), tmp_path_factory.mktemp("split")
    parts = [rows[a:b] for a, b in pairwise([0, *sorted(set(cuts)), len(rows)])]
    if by_variable:
        parts = [part[["date", name]] for part in parts for name in ("tmean_c", "precip_mm")]
    # A lone day could as well be a month.
    assume(min(map(len, parts)) > 3)
    random.shuffle(parts)
    for number, part in enumerate(parts):
        part.to_csv(folder / f"{number}.csv", index=False)
    pd.testing.assert_frame_equal(read_weather(folder).to_frame(), read_weather(rows).to_frame())


def test_the_later_file_wins_and_is_named(write):
    first = write("a.csv", monthly().to_csv(index=False))
    weather = read_weather([first, write("b.csv", "month,tmean_c\n2020-02,30\n")])
    assert weather.tmean_c.iloc[0, :3].round().tolist() == [4, 30, 9]
    assert [(f.code, f.examples) for f in weather.findings] == [
        ("conflicting_weather_files", ("b.csv",))
    ]


def test_normals_give_each_stations_summer_winter_and_elevation():
    months = np.arange(1, 13)
    rows = pd.DataFrame({"lon": -120, "lat": 36, "elev_ft": 1000, "month": months})
    stations, units = station_normals(rows.assign(tmean_f=32 + 1.8 * months), [7, 8])
    assert stations.iloc[0].tolist() == pytest.approx([-120, 36, 7.5, 6.5, 304.8])
    assert list(units.values()) == ["°C", "°C", "m"]
    assert station_normals(rows[:1].drop(columns="month"), [7, 8])[0].elevation.item() == 304.8
    annual = station_normals(rows[:1].drop(columns="month").assign(temp=61), [7, 8])[0]
    assert annual.temperature.item() == 61


def test_a_fault_in_a_column_that_is_not_needed_stops_nothing():
    rows = monthly().assign(elevation="unknown", wind=["calm", *["3"] * 23])
    weather = read_weather(rows)
    assert (list(weather), weather.findings[0].code) == (["tas", "pr"], "weather_not_read")
    stations = read_stations(rows.assign(precip_mm=["?!", *["3"] * 23]), "tmean_c")
    np.testing.assert_allclose(stations.values["all"], rows.tmean_c)


def test_several_series_without_a_key_are_refused():
    rows = pd.concat([monthly(), monthly().assign(tmean_c=3.0)])
    with pytest.raises(InputError, match="tells places apart"):
        read_weather(rows)


# The netCDF4 wheel warns about NumPy's struct size when it is first imported.
@pytest.mark.filterwarnings("ignore:numpy.ndarray size changed")
@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day"])
def test_a_grid_is_read_in_any_calendar_and_longitude(tmp_path, calendar):
    import xarray as xr

    time = xr.date_range("2020-01-01", periods=365, calendar=calendar, use_cftime=True)
    kelvin = np.broadcast_to(283.15 + np.arange(6).reshape(2, 3), (365, 2, 3))
    dims = ("time", "lat", "lon")
    variables = {
        "tas": (dims, kelvin, {"units": "K"}),
        "pr": (dims, np.full(kelvin.shape, 1 / 86_400), {"units": "kg m-2 s-1"}),
    }
    grid = xr.Dataset(variables, {"time": time, "lat": [34, 35], "lon": [241, 242, 243]})
    grid.to_netcdf(tmp_path / "grid.nc")
    weather = read_weather(tmp_path / "grid.nc")
    cell = weather.lonlat.query("lon == -118 and lat == 35").index[0]
    np.testing.assert_allclose(weather.tmean_c.loc[cell], 14)
    np.testing.assert_allclose(weather.precip_mm.loc[cell], weather.months.days_in_month)


def test_a_raw_prism_export(real_data):
    weather = read_weather(real_data / "weather" / "prism_export.csv")
    assert weather.tmean_c.iloc[0, 0] == pytest.approx((46.3 - 32) / 1.8)
    assert weather.precip_mm.iloc[0, 0] == pytest.approx(9.32 * 25.4)
