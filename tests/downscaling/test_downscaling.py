from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ecmicro as ec
from ecmicro.downscaling.analysis import matched, method_of
from ecmicro.downscaling.anomalies import Climatology
from ecmicro.downscaling.indices import index_pattern
from ecmicro.downscaling.runs import with_history
from ecmicro.downscaling.stations import koppen_class
from ecmicro.weather.model import Field
from ecmicro.weather.netcdf import quiet_netcdf4

WARMING = 4.0


def large_scale(first_year, seed, calendar="standard", warming=0.0, lon=(-4, -2, 0), spread=1.0):
    """Twenty years of months: a shared warm or cold spell, and a pressure that brings rain."""
    rng, time = (
        np.random.default_rng(seed),
        xr.date_range(
            f"{first_year}-01-01", periods=240, freq="MS", calendar=calendar, use_cftime=True
        ),
    )
    spell, pressure = rng.normal(size=(2, 240, 1, 1)) + 0.2 * rng.normal(size=(2, 240, 3, 3))
    tas = 285 - 8 * np.cos(np.arange(240) * np.pi / 6)[:, None, None] + 2 * spread * spell + warming
    axes = ("time", "lat", "lon")
    variables = {
        "tas": (axes, tas, {"units": "K"}),
        "psl": (axes, 1013 + 5 * pressure, {"units": "hPa"}),
    }
    return xr.Dataset(variables, {"time": time, "lat": [38.0, 40, 42], "lon": np.array(lon, float)})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng, seen = (
        tmp_path_factory.mktemp("fields"),
        np.random.default_rng(9),
        large_scale(1990, 0),
    )
    model = {"calendar": "360_day", "lon": (355.5, 358.1, 0.7), "spread": 1.5}
    future = large_scale(2080, 2, warming=WARMING - 3, **model)
    with quiet_netcdf4():
        seen.to_netcdf(folder / "reanalysis.nc")
        large_scale(1990, 1, warming=-3, **model).to_netcdf(folder / "gcm_historical.nc")
        for name, part in {"a": slice(100), "b": slice(100, None)}.items():
            future.isel(time=part).to_netcdf(folder / f"gcm_rcp85_{name}.nc")
    centre = seen.isel(lat=1, lon=1)
    local_c = centre.tas - 276 + 0.2 * (centre.psl - 1013)
    pd.concat(
        pd.DataFrame({
            "station_id": name, "lon": -2.2, "lat": lat, "zone": "south" if lat < 40 else "north",
            "month": centre.time.dt.strftime("%Y-%m"),
            "tmean_f": 32 + 1.8 * (local_c + rng.normal(0, 0.3, 240)),
            "precip_mm": (12 * (1014 - centre.psl) + rng.normal(0, 15, 240)).clip(0),
        })
        for name, lat in {"A": 39.5, "B": 40.6}.items()
    ).to_csv(folder / "stations.csv", index=False)  # fmt: skip
    return folder


@pytest.fixture(scope="module")
def inputs(folder):
    stations = ec.read_stations(folder / "stations.csv", "tmean_f")
    return (
        stations,
        ec.read_predictors(folder / "reanalysis.nc"),
        ec.read_model_runs(folder / "gcm_*.nc"),
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"change": "regression"},
        {
            "change": "regression",
            "regressor": "random_forest",
            "selection": "sequential",
            "keep": 3,
        },
        {
            "change": "regression",
            "regressor": "gamma",
            "cells": 0,
            "radius_km": 400,
            "components": 2,
            "detrend": True,
        },
    ],
    ids=str,
)
def test_a_planted_link_is_learnt_and_a_planted_warming_survives(inputs, options):
    result = ec.downscale(*inputs, **options)
    assert (result.scores.skill > 0.85).all()
    np.testing.assert_allclose(result.changes.change, result.changes.raw_change, rtol=0.1)
    assert result.changes.raw_change.mean() == pytest.approx(WARMING, abs=0.5)
    assert (result.added_value.added_value > 0).all() and set(result.checks.verdict) == {"alike"}


@pytest.mark.parametrize("bias", ["quantile", "mean", "delta"])
def test_without_predictors_the_models_own_warming_survives(inputs, bias):
    result = ec.downscale(inputs[0], None, inputs[2], bias=bias)
    np.testing.assert_allclose(result.changes.change, result.changes.raw_change, rtol=0.02)
    assert result.added_value.downscaled_bias.abs().max() < 0.1


@pytest.mark.parametrize(
    "options", [{}, {"selection": "correlation", "regressor": "least_squares"}], ids=str
)
def test_shuffled_targets_give_no_skill(inputs, options):
    stations, predictors, _ = inputs
    years = np.random.default_rng(0).permutation(20)
    shuffled = stations.values.to_numpy().reshape(20, 12, 2)[years].reshape(240, 2)
    values = pd.DataFrame(shuffled, stations.values.index, stations.values.columns)
    result = ec.downscale(replace(stations, values=values), predictors, **options)
    assert (result.scores.skill < 0.05).all()
    assert "no_downscaling_skill" in [finding.code for finding in result.findings]


def test_precipitation_is_never_negative_and_keeps_its_dry_times_and_its_total(folder, inputs):
    stations = ec.read_stations(folder / "stations.csv", "precip_mm")
    result = ec.downscale(stations, *inputs[1:])
    assert (
        min(result.predictions[["mean", "lower"]].min().min(), result.simulations.precip_mm.min())
        == 0
    )
    np.testing.assert_allclose(
        (result.held_out == 0).mean(), (stations.values == 0).mean(), atol=0.04
    )
    np.testing.assert_allclose(result.held_out.mean(), stations.values.mean(), rtol=0.08)


def test_gaps_are_dropped_or_imputed_and_a_drifting_station_is_followed(inputs):
    stations, predictors, _ = inputs
    drifting = stations.values.add(np.linspace(0, 2, 240), axis=0)
    gappy = replace(
        stations, values=drifting[:200].mask(np.random.default_rng(0).random((200, 2)) < 0.1)
    )
    errors = {
        i: (ec.downscale(gappy, predictors, impute=i).fitted - drifting)[200:]
        for i in (False, True)
    }
    # Without the drift, the later months would be 1 °C too cold.
    assert abs(errors[False].mean(axis=None)) < 0.35
    assert not errors[True].equals(errors[False])


@pytest.mark.parametrize("regressor", ["ridge_plus_kernel", "svr"])
def test_a_saved_model_predicts_and_simulates_the_same(inputs, regressor, tmp_path):
    stations, predictors = matched(*inputs[:2])
    model = ec.DownscalingModel.fit(stations, predictors, method_of({"regressor": regressor}))
    model.save(tmp_path / "m.zip")
    again, [(_, run)] = ec.DownscalingModel.load(tmp_path / "m.zip"), with_history(inputs[2])
    pd.testing.assert_frame_equal(again.predict(predictors), model.predict(predictors))
    pd.testing.assert_frame_equal(again.simulate(run), model.simulate(run))


def test_a_run_without_reference_years_and_a_station_off_the_grid_are_refused(folder, inputs):
    stations, predictors, _ = inputs
    with pytest.raises(ec.InputError, match="no run over the reference years 1990-2009"):
        ec.downscale(stations, predictors, ec.read_model_runs(folder / "gcm_rcp85*"))
    with pytest.raises(ec.InputError, match="'B' lies outside the grid"):
        ec.downscale(replace(stations, about=stations.about.assign(lon=[-2, 12])), predictors)


def test_the_command_writes_what_a_projection_can_read(folder, command, tmp_path):
    files = ["--predictors", folder / "reanalysis.nc", "--scenarios", *folder.glob("gcm_*.nc")]
    status, printed = command(
        "downscale",
        folder / "stations.csv",
        "--target",
        "tmean_f",
        *files,
        "--compare",
        "--out",
        tmp_path,
    )
    assert status == 0, printed
    assert len(pd.read_csv(tmp_path / "predictions.csv")) == 480
    assert set(pd.read_csv(tmp_path / "winners.csv").level) == {
        "station_id",
        "zone",
        "koppen",
        "all",
    }
    assert pd.read_csv(tmp_path / "regressors.csv").regressor.nunique() == 10
    [(run, weather)] = ec.read_scenarios(tmp_path / "simulations.csv").runs.items()
    assert tuple(run) == ("rcp85", "gcm")
    gridded = ec.read_scenarios(tmp_path / "simulations.nc").runs[run]
    pd.testing.assert_frame_equal(gridded.tmean_c, weather.tmean_c, atol=1e-3)


@pytest.mark.parametrize(
    ("coldest", "hottest", "winter_mm", "summer_mm", "expected"),
    [
        (20, 29, 45, 230, "Am"),
        (-11, 17, 18, 85, "Dfb"),
        (9, 25, 110, 5, "Csa"),
        (13, 35, 20, 10, "BWh"),
        (-25, 5, 5, 25, "ET"),
    ],
)
def test_koppen_classes_in_both_hemispheres(coldest, hottest, winter_mm, summer_mm, expected):
    summer = (1 - np.cos(np.arange(12) * np.pi / 6)) / 2
    year = coldest + (hottest - coldest) * summer, winter_mm + (summer_mm - winter_mm) * summer
    assert koppen_class(*year) == koppen_class(*np.roll(year, 6, axis=1)) == expected


def test_the_nao_is_the_azores_less_iceland(real_data):
    field = ec.read_predictors(real_data / "downscaling/north_atlantic_psl.nc")["psl"].monthly()
    normal = Climatology.of(field.values)
    anomalies = normal.standardised(field.values)
    index = anomalies @ index_pattern("NAO", anomalies, normal.sd.mean(axis=0), field.lonlat)
    assert index.corr(anomalies["-25.0000 37.5000"] - anomalies["-22.5000 65.0000"]) > 0.8
    assert index["2010-02"] < -2


def test_iberia_warms_as_its_driving_model_does(real_data):
    folder = real_data / "downscaling/iberia"
    stations = ec.read_stations(folder / "stations.csv", "tmean_c")
    stations = replace(stations, values=stations.values.iloc[:, :4], about=stations.about[:4])
    predictors = ec.read_predictors(
        [folder / f"ncep_{name}.nc" for name in ("tas", "ta850", "psl")], stations
    )
    result = ec.downscale(
        stations, predictors, ec.read_model_runs(folder / "cnrm_*.nc", stations), cells=4
    )
    assert result.changes.change.mean() == pytest.approx(3.2, rel=0.1)
    assert (result.scores.rmse < result.scores.rmse_raw).all()


def test_published_files_with_odd_calendars_and_tables_of_anomalies_are_read(real_data):
    folder = real_data / "downscaling"
    runs = ec.read_model_runs(folder / "calendars/*.nc")
    assert {run.model: len(fields["tas"].values) for run, fields in runs.items()} == {
        "CanESM2": 12,
        "HadGEM2-ES": 1129,
    }
    stations = ec.read_stations(folder / "germany/precipitation_1958-2000.csv", "Precipitation")
    assert (
        ec.downscale(
            stations, ec.read_predictors(folder / "germany/predictors_*")
        ).scores.skill.item()
        > 0.5
    )


@pytest.fixture(scope="module")
def one_station():
    """A simulated station that follows its predictor exactly, and a run that warms by 3 °C."""
    months = pd.period_range("2001-01", "2060-12", freq="M")
    celsius = 14 - 8 * np.cos(months.month / 1.91) + np.random.default_rng(0).normal(0, 1.5, 720)
    run = pd.DataFrame({"month": months, "temp": celsius + 3 * (months.year > 2020)})
    return ec.read_weather(run[:240].rename(columns={"temp": "tmean_c"})), run


@pytest.mark.parametrize(("factor", "offset"), [(1, 0), (1.8, 32), (1 / 6, -14 / 6)])
def test_warming_is_in_celsius_whatever_the_predictor_is_in(one_station, factor, offset):
    observed, run = one_station
    run = run.assign(temp=run.temp * factor + offset)
    runs = ec.read_model_runs(run.assign(scenario="rcp85"))
    result = ec.downscale(observed, ec.read_predictors(run[:240]), runs)
    assert result.changes.change.item() == pytest.approx(3, abs=0.4)


def test_a_model_that_learnt_unconverted_fahrenheit_is_given_fahrenheit(one_station):
    observed, run = one_station
    rows = run[:240].assign(temp=run.temp * 1.8 + 32)
    as_given = {"tas": Field(rows.set_index("month").set_axis(["all"], axis=1), None)}
    model = ec.downscale(observed, as_given).model
    np.testing.assert_allclose(model.predict(ec.read_predictors(rows)), model.predict(as_given))


def test_a_run_in_an_open_unit_is_not_adjusted(one_station):
    observed, run = one_station
    runs = ec.read_model_runs(run.assign(temp=run.temp / 10, scenario="rcp85"))
    with pytest.raises(ec.InputError, match="names no unit"):
        ec.downscale(observed, runs=runs)


def test_times_that_every_station_lacks_are_imputed_but_never_scored(inputs):
    stations, predictors, _ = inputs
    values = stations.values[12:]
    values = values[values.index.month != 8]
    gappy = replace(stations, values=values.drop(values.index[5::7]))
    dropped, imputed = (ec.downscale(gappy, predictors, impute=i) for i in (False, True))
    assert not np.allclose(imputed.fitted, dropped.fitted, atol=1e-3, equal_nan=True)
    # Neither the year before the record nor the month that it never has is a gap.
    assert imputed.stations.values.index.equals(values.index[: len(imputed.stations.values)])
    assert len(imputed.stations.values) >= len(values) - 1
    assert imputed.scores.n.tolist() == [len(gappy.values)] * 2


def test_one_index_may_be_named_without_a_list(inputs, folder):
    box = "psl:-4,0,38,42"
    predictors = ec.read_predictors(folder / "reanalysis.nc", inputs[0], box)
    assert box in ec.downscale(inputs[0], predictors, indices=box, cells=1).model.transfers[0].names
