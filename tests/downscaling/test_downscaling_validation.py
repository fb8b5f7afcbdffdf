"""Downscaling's intervals, scores and checks, against stations with a planted link to a field."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import signal

import ecmicro as ec

pytestmark = pytest.mark.filterwarnings("ignore:numpy.ndarray size changed:RuntimeWarning")

QUICK = {"regressor": "least_squares"}


def write_field(path, name, units, values, times):
    """Write a field that has one value in all nine cells, but for a trace of noise."""
    cells = values[:, None, None] + np.random.default_rng(0).normal(0, 1e-3, (len(times), 3, 3))
    axes = {"time": times, "lat": [38.0, 40, 42], "lon": [-4.0, -2, 0]}
    xr.Dataset({name: (tuple(axes), cells, {"units": units})}, axes).to_netcdf(path, engine="scipy")
    return path


def stations_of(values, column):
    """``values`` is times by stations."""
    rows = values.rename_axis(index="date", columns="station_id").stack().rename(column)
    return ec.read_stations(rows.reset_index().assign(lon=-2.2, lat=39.5), column)


def months(first_year, years):
    return pd.date_range(f"{first_year}-01-01", periods=12 * years, freq="MS")


def season(times):
    return 12 - 8 * np.cos((times.month.to_numpy() - 1) * np.pi / 6)


def tails(result, truth):
    """Return the predictions of the times in ``truth``, with whether it fell below or above."""
    rows = result.predictions
    rows = rows.assign(time=rows.date.dt.to_timestamp()).join(
        truth.stack().rename("truth"), on=["time", "station_id"], how="inner"
    )
    return rows.assign(below=rows.truth < rows.lower, above=rows.truth > rows.upper)


@pytest.fixture(scope="module")
def temperature(tmp_path_factory):
    """Forty years, of which the stations report the first twenty. Their errors are skewed."""
    rng, times = np.random.default_rng(1), months(1980, 40)
    field_c = season(times) + rng.normal(0, 2, len(times))
    errors = rng.gamma(3, 0.5, (len(times), 6))
    truth = pd.DataFrame(field_c[:, None] - 4 + errors, times, list("ABCDEF"))
    path = tmp_path_factory.mktemp("fields") / "reanalysis.nc"
    predictors = ec.read_predictors(write_field(path, "tas", "K", field_c + 273.15, times))
    return truth, predictors, ec.downscale(stations_of(truth[:240], "tmean_c"), predictors, **QUICK)


def test_each_tail_of_the_interval_misses_one_unseen_month_in_forty(temperature):
    truth, _, result = temperature
    rows = tails(result, truth[240:])
    assert len(rows) == 1_440
    # The standard error is about 0.006, half of it from the quantiles being estimated.
    assert 0.01 < rows.below.mean() < 0.045
    assert 0.01 < rows.above.mean() < 0.045


def test_intervals_of_rain_cover_on_wet_days_and_on_drier_ones_alike(tmp_path):
    rng, times = np.random.default_rng(2), pd.date_range("2000-01-01", "2011-12-31")
    pressure = rng.normal(size=len(times))
    amounts = np.exp(1 - 0.7 * pressure)[:, None] * rng.gamma(6, 1 / 6, (len(times), 2))
    truth = pd.DataFrame(amounts, times, ["A", "B"])
    field = write_field(tmp_path / "psl.nc", "psl", "hPa", 1013 + 5 * pressure, times)
    stations = stations_of(truth[:"2005"], "precip_mm")
    rows = tails(ec.downscale(stations, ec.read_predictors(field), **QUICK), truth["2006":])
    missed = (rows.below | rows.above).groupby(pd.qcut(rows["mean"], 3)).mean()
    assert missed.between(0.02, 0.09).all()


def test_scores_are_those_of_the_planted_errors(temperature):
    truth, _, result = temperature
    scores = result.scores.set_index("station_id")
    # Means of fifteen years are subtracted, which adds a fifteenth to each variance.
    assert scores.rmse_raw.mean() == pytest.approx(np.sqrt(0.75 * 16 / 15), rel=0.05)
    assert scores.rmse.mean() == pytest.approx(np.sqrt(0.75 * 16 / 15), rel=0.06)
    np.testing.assert_allclose(scores.skill, 1 - (scores.rmse / scores.rmse_climatology) ** 2)
    seen = truth[:240]
    about_means = (seen - seen.groupby(seen.index.month).transform("mean")).std(ddof=0)
    # Means that had seen the held-out years would make this ratio 1.
    assert (scores.rmse_climatology / about_means).between(1.02, 1.15).all()


def test_a_held_out_year_is_predicted_without_its_own_observations(temperature):
    truth, predictors, result = temperature
    spoilt = truth[:240].copy()
    spoilt.loc["1990"] += 1.5
    again = ec.downscale(stations_of(spoilt, "tmean_c"), predictors, **QUICK)
    np.testing.assert_allclose(again.held_out.loc["1990"], result.held_out.loc["1990"])
    assert not np.allclose(again.held_out, result.held_out)


def test_a_runs_bias_and_its_change_over_a_period_are_those_planted(tmp_path):
    rng, times = np.random.default_rng(3), months(1980, 50)
    weather_c = np.tile(season(times[:240]) + rng.normal(0, 1, 240), 3)[:600]
    warming_c = 0.2 * (times.year.to_numpy() - 2000).clip(0)
    run = write_field(tmp_path / "gcm_rcp85.nc", "tas", "K", weather_c + warming_c + 275.15, times)
    stations = stations_of(pd.DataFrame({"A": weather_c[:240]}, times[:240]), "tmean_c")
    result = ec.downscale(stations, None, ec.read_model_runs(run), bias="mean", period=(2000, 2019))
    assert result.added_value.raw_bias.item() == pytest.approx(2, abs=0.01)
    assert result.changes.period.item() == "2000-2019"
    np.testing.assert_allclose(result.changes[["change", "raw_change"]], 1.9, atol=0.01)


def test_predictor_checks_pass_persistent_weather_and_catch_another_distribution(tmp_path):
    rng, times = np.random.default_rng(4), pd.date_range("2000-01-01", "2005-12-31")

    def write(name, pressure):
        return write_field(tmp_path / f"{name}.nc", "psl", "hPa", 1013 + 3 * pressure, times)

    def persistent():
        return signal.lfilter([0.25], [1, -0.97], rng.normal(size=len(times)))

    seen = persistent()
    predictors = ec.read_predictors(write("reanalysis", seen))
    for number in range(20):
        write(f"like{number}_historical", persistent())
    local = pd.DataFrame({"A": season(times) + seen + rng.normal(0, 1, len(times))}, times)
    runs = ec.read_model_runs(tmp_path / "*_historical.nc")
    checks = ec.downscale(stations_of(local, "tmean_c"), predictors, runs, **QUICK).checks
    assert len(checks) == 20 and (checks.verdict == "differs").sum() <= 2

    seen = rng.normal(size=len(times))
    predictors = ec.read_predictors(write("brief", seen))
    runs = ec.read_model_runs(write("skewed_rcp85", rng.exponential(size=len(times))))
    result = ec.downscale(stations_of(local, "tmean_c"), predictors, runs, **QUICK)
    assert result.checks.verdict.tolist() == ["differs"]
    assert "predictor_unlike_observed" in [finding.code for finding in result.findings]
