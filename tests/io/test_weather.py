import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecmicro.errors import InputError
from ecmicro.io.units import to_celsius, to_millimetres
from ecmicro.io.weather import read_weather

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
    with pytest.raises(InputError, match="--temperature-unit"):
        read_weather(winter)
    with pytest.raises(InputError, match="--precipitation-unit"):
        read_weather(winter, temperature_unit="F")
    weather = read_weather(winter, temperature_unit="F", precipitation_unit="in")
    assert weather.tmean_c.iloc[0].tolist() == pytest.approx([0, -5])
    assert weather.precip_mm.iloc[0].tolist() == pytest.approx([25.4, 50.8])


def test_fahrenheit_under_a_celsius_heading_is_refused():
    with pytest.raises(InputError, match="cannot be mean temperatures in C"):
        to_celsius([55, 70, 85], "a.csv", "tmean_c")


def test_a_flux_becomes_a_depth():
    assert to_millimetres([1e-5], "a.nc", "pr kg m-2 s-1", days=30) == pytest.approx(25.92)


@given(st.floats(-5, 35))
def test_degree_days_are_counted_from_the_days(balance):
    rows = daily()
    weather = read_weather(rows)
    excess = rows.tmean_c - balance
    for counted, by_hand in [(weather.degrees_above, excess), (weather.degrees_below, -excess)]:
        expected = by_hand.clip(lower=0).groupby(DAYS.month).mean()
        np.testing.assert_allclose(counted(balance)[0], expected, atol=1e-9)


def test_a_month_at_its_balance_point_still_has_degree_days():
    weather = read_weather(monthly().assign(tmean_c=18.0))
    # The mean of the positive part of a normal variable.
    np.testing.assert_allclose(weather.degrees_above(18), 3 / np.sqrt(2 * np.pi))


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
