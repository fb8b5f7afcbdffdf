"""Simulated grids with the conventions of ERA5, gridMET and the climate-model archives."""

import zipfile

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ecmicro as ec

# The netCDF4 wheel warns about NumPy's struct size when it is first imported.
pytestmark = pytest.mark.filterwarnings("ignore:numpy.ndarray size changed")

MONTHS = pd.date_range("2020-01-01", periods=12, freq="MS")
DAYS = pd.date_range("2020-01-01", "2020-03-31")
HOURS = pd.date_range("2020-01-01", "2020-02-02", freq="h")


def grid(times, time="time", lon=0.0, attrs=None, **variables):
    """Every cell has the same series. Each variable is its values and its attributes."""
    cubes = {
        name: ((time, "lat", "lon"), np.multiply.outer(v * np.ones(len(times)), np.ones((2, 2))), a)
        for name, (v, a) in variables.items()
    }
    return xr.Dataset(cubes, {time: times, "lat": [34.0, 34.5], "lon": [lon, lon + 0.5]}, attrs)


@pytest.fixture
def read(tmp_path):
    def saved_and_read(dataset, **options):
        dataset.to_netcdf(tmp_path / "grid.nc")
        return ec.read_weather(tmp_path / "grid.nc", **options)

    return saved_and_read


KELVIN = (283.15, {"units": "K"})
ACCUMULATED = {"units": "m", "GRIB_stepType": "accum"}


@pytest.mark.parametrize("attrs", [{"GRIB_stepType": "avgad"}, {}])
def test_era5_monthly_rain_is_metres_a_day(read, attrs):
    weather = read(grid(MONTHS, "valid_time", t2m=KELVIN, tp=(0.003, {"units": "m"} | attrs)))
    np.testing.assert_allclose(weather.precip_mm.iloc[0], 3 * MONTHS.days_in_month)


def test_era5_rain_that_may_be_a_sum_or_a_mean_is_refused_until_stated(read):
    dataset = grid(DAYS, t2m=KELVIN, tp=(0.001, ACCUMULATED))
    with pytest.raises(ec.InputError, match="a total or an hourly mean"):
        read(dataset)
    assert read(dataset, precipitation_unit="m").precip_mm.iloc[0, 0] == pytest.approx(31)
    assert read(dataset, precipitation_unit="m/hour").precip_mm.iloc[0, 0] == pytest.approx(744)


@pytest.mark.parametrize("running", [False, True])
def test_hourly_rain_falls_on_the_day_in_which_its_hour_ran(read, running):
    metres = pd.Series(np.random.default_rng(0).exponential(1e-4, len(HOURS)), HOURS)
    day = (HOURS - pd.Timedelta(hours=1)).normalize()
    stored = metres.groupby(day).cumsum() if running else metres
    weather = read(grid(HOURS, t2m=KELVIN, tp=(stored.to_numpy(), ACCUMULATED)))
    found = weather["pr"].values.iloc[:, 0].dropna()
    np.testing.assert_allclose(found, 1000 * metres.groupby(day).sum()[1:])


def test_every_third_hour_of_era5_holds_one_hour_of_rain(read):
    weather = read(grid(HOURS[::3], t2m=KELVIN, tp=(1e-4, ACCUMULATED)))
    assert weather.precip_mm.iloc[0, 0] == pytest.approx(31 * 2.4)


@pytest.mark.parametrize("timezone", ["America/Los_Angeles", None])
def test_a_hot_evening_stays_on_its_local_day(tmp_path, timezone):
    hot = np.where(pd.Timestamp("2020-01-11 03:00") == HOURS, 24.0, 0)
    grid(HOURS, lon=-118.0, t2m=(283.15 + hot, {"units": "K"})).to_netcdf(path := tmp_path / "a.nc")
    load = pd.DataFrame({"date": DAYS[:30], "mw": np.random.default_rng(0).normal(90, 3, 30)})
    for weather in (path, ec.read_weather(path, timezone=timezone)):
        data = ec.read_daily(load, "mw", weather=weather, timezone=timezone)
        day = data.records["all"].features.loc["2020-01-10"]
        assert [day.tmean_c, day.tmax_c, day.tmin_c] == pytest.approx([11, 34, 10])


def test_a_stated_time_zone_comes_before_the_sun(read):
    hot = np.where(pd.Timestamp("2020-01-11 03:00") == HOURS, 24.0, 0)
    weather = read(grid(HOURS, lon=-118.0, t2m=(283.15 + hot, {"units": "K"})), timezone="UTC")
    assert str(weather.daily_c.iloc[0].idxmax()) == "2020-01-11"


def test_time_bounds_say_which_month(read):
    ends = MONTHS + pd.offsets.MonthBegin()
    dataset = grid(ends, tas=(np.arange(1, 13), {"units": "degC"}))
    dataset["limits"] = ("time", "two"), np.column_stack([MONTHS, ends])
    dataset.time.attrs["bounds"], dataset.time.encoding["units"] = "limits", "days since 2000-1-1"
    tmean_c = read(dataset).tmean_c.iloc[0]
    assert tmean_c.tolist() == tmean_c.index.month.tolist()


def test_axes_are_known_by_their_units(read):
    dataset = grid(DAYS, "day", lon=242.0, tas=KELVIN).rename(lon="i", lat="j")
    dataset.i.attrs["units"], dataset.j.attrs["units"] = "degrees_east", "degree_N"
    assert read(dataset).lonlat.min().tolist() == [-118, 34]


def test_final_era5_comes_before_the_preliminary_version(read):
    early = np.arange(len(DAYS)) < 40
    final = grid(DAYS, t2m=(np.where(early, 280.15, np.nan), {"units": "K"}))
    both = xr.concat([final, grid(DAYS, t2m=KELVIN)], pd.Index([1, 5], name="expver"))
    np.testing.assert_allclose(read(both).daily_c.iloc[0], np.where(early, 7, 10))


def test_extremes_in_files_of_their_own_give_the_mean(tmp_path):
    for name, kelvin in {"tmmx": 325.15, "tmmn": 305.15}.items():
        variable = (kelvin, {"units": "K", "standard_name": name})
        grid(DAYS, "day", air_temperature=variable).to_netcdf(tmp_path / f"{name}_ssp245.nc")
    files = tmp_path / "*.nc"
    (run,), (scenario,) = ec.read_model_runs(files).values(), ec.read_scenarios(files).runs.values()
    for weather in (ec.read_weather(files), run, scenario):
        np.testing.assert_allclose(weather.tmean_c, 42)
    with pytest.raises(ec.InputError, match=r"tmmx_ssp245\.nc: no month has a mean temperature"):
        ec.read_weather(tmp_path / "tmmx_ssp245.nc").require_temperature()


def test_predictors_are_in_pascals_and_celsius_at_each_level(tmp_path):
    levels = xr.DataArray([85_000, 50_000], dims="p", attrs={"units": "Pa"})
    dataset = grid(DAYS, msl=(1013.0, {"units": "hPa"}), t=KELVIN)
    dataset = dataset.assign(t=dataset.t.expand_dims(p=2)).assign_coords(p=levels)
    dataset.to_netcdf(tmp_path / "a.nc")
    found = {name: f.values.iloc[0, 0] for name, f in ec.read_predictors(tmp_path / "a.nc").items()}
    assert found == pytest.approx({"psl": 101_300, "ta500": 10, "ta850": 10})


CORDEX = {"source_id": "RegCM", "driving_experiment_id": "ssp370"}
CMIP5 = {"model_id": "M", "experiment_id": "rcp85"}
PAIRS = {
    "drivers": {"a": CORDEX | {"driving_source_id": "A"}, "b": CORDEX | {"driving_source_id": "B"}},
    "versions": {n: CORDEX | {"version_realization": n} for n in ("v1-r1", "v2-r1")},
    "members": {"a": CMIP5 | {"realization": 1}, "b": CMIP5 | {"realization": 2}},
    "grids": {label: CMIP5 | {"grid_label": label} for label in ("gn", "gr")},
    "ISIMIP": {f"{m}_r1i1p1f1_w5e5_ssp585_tas_global_daily_2020_2020": {} for m in ("a-1", "b-1")},
    "LOCA": {f"tas.{m}.ssp245.r1i1p1f1.2015-2044": {} for m in ("A-CM2", "B-ESM")},
    "CORDEX": {f"tas_EUR-11_G_rcp85_r1i1p1_{m}_v1_mon_202001-202012": {} for m in ("RCA", "REMO")},
}


@pytest.mark.parametrize("kind", PAIRS)
def test_files_that_differ_in_what_identifies_them_are_two_runs(tmp_path, kind):
    for degrees, (name, attrs) in zip((11, 15), PAIRS[kind].items(), strict=True):
        grid(MONTHS, attrs=attrs, tas=(degrees, {"units": "degC"})).to_netcdf(
            f"{tmp_path}/{name}.nc"
        )
    for runs in (ec.read_model_runs(tmp_path / "*.nc"), ec.read_scenarios(tmp_path / "*.nc").runs):
        assert sorted(weather.tmean_c.iloc[0, 0] for weather in runs.values()) == [11, 15]


def test_a_run_split_by_variable_and_time_is_one_run_with_its_history(tmp_path):
    for scenario, times in {"historical": MONTHS[:6], "ssp585": MONTHS[6:]}.items():
        for name, variable in {"tas": KELVIN, "pr": (1.0, {"units": "mm d-1"})}.items():
            file = f"m-1_r1i1p1f1_w5e5_{scenario}_{name}_global_monthly_{times[0]:%Y%m}.nc"
            grid(times, **{name: variable}).to_netcdf(tmp_path / file)
    ((run, weather),) = ec.read_scenarios(tmp_path / "*.nc").runs.items()
    assert run == ("ssp585", "m-1")
    np.testing.assert_allclose(weather.precip_mm.iloc[0], MONTHS.days_in_month)


def test_files_that_claim_one_run_and_disagree_are_refused(tmp_path):
    for name, degrees in {"a": 11, "b": 15}.items():
        grid(MONTHS, attrs=CMIP5, tas=(degrees, {"units": "degC"})).to_netcdf(
            f"{tmp_path}/{name}.nc"
        )
    with pytest.raises(ec.InputError, match="are both M under rcp85"):
        ec.read_model_runs(tmp_path / "*.nc")


@pytest.mark.parametrize("lon", [-120.0, -75.0, 135.0])
def test_hours_split_over_files_read_as_they_do_from_one(tmp_path, lon):
    """Files end at midnight UTC, which leaves a part of a local day in each."""
    hours = pd.date_range("2020-01-29", "2020-02-03 07:00", freq="h")
    noise = np.random.default_rng(0).exponential(1, (2, len(hours)))
    dataset = grid(
        hours, lon=lon, t2m=(280 + noise[0], {"units": "K"}), tp=(noise[1] / 1e4, ACCUMULATED)
    )
    dataset.to_netcdf(tmp_path / "whole.nc")
    for number, (_, day) in enumerate(dataset.groupby("time.date")):
        day.to_netcdf(tmp_path / f"part_{9 - number}.nc")
    whole, split = (ec.read_weather(tmp_path / name) for name in ("whole.nc", "part_*.nc"))
    assert whole["tas"].values.iloc[:, 0].count() >= 4
    for name in ("tas", "tasmax", "tasmin", "pr"):
        pd.testing.assert_frame_equal(
            split[name].values.dropna(), whole[name].values.dropna(), check_freq=False
        )
    assert [finding.code for finding in split.findings] == ["weather_in_utc"]


def test_packed_or_opened_netcdf_is_told_what_to_do(tmp_path):
    dataset = grid(MONTHS, t2m=KELVIN)
    with zipfile.ZipFile(tmp_path / "download.zip", "w") as archive:
        archive.writestr("data_stream-moda.nc", b"CDF")
    with pytest.raises(ec.InputError, match="Unpack it"):
        ec.read_weather(tmp_path / "download.zip")
    with pytest.raises(ec.InputError, match="to_netcdf"):
        ec.read_weather(dataset)
