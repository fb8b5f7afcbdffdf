"""A daily model reads a climate model's grid where its own weather was observed."""

import numpy as np
import pandas as pd
import pytest

import ecmicro as ec

DAYS = pd.date_range("2021-01-01", "2021-12-31")
TMEAN = 18 - 9 * np.cos(DAYS.day_of_year / 58) + DAYS.day % 7
LOAD = pd.DataFrame({"date": DAYS, "mw": 50 + 2 * TMEAN})
MONTHS = pd.period_range("2021-01", "2049-12", freq="M")
# Three quarters of the people live where it warms by 2 °C, and the rest where it warms by 6 °C.
STATIONS = pd.concat(
    pd.DataFrame({"date": DAYS, "lon": lon, "lat": 45.0, "population": people, "tmean_c": TMEAN})
    for lon, people in [(1.0, 300), (3.0, 100)]
)
RUN = pd.concat(
    pd.DataFrame({"month": MONTHS, "lon": lon, "lat": 45.0, "scenario": "ssp245"}).assign(
        tmean_c=15.0 + warming * (MONTHS.year >= 2040)
    )
    for lon, warming in [(1.0, 2), (3.0, 6), (9.0, 20)]
)


def test_the_command_and_its_saved_models_weight_the_grid_as_the_weather(command, tmp_path):
    for name, rows in {"load": LOAD, "stations": STATIONS, "run": RUN}.items():
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    status, printed = command(
        "daily", tmp_path / "load.csv", "--target", "mw", "--weather", tmp_path / "stations.csv",
        "--scenarios", tmp_path / "run.csv", "--period", "2040s", "--draws", 0, "--no-test",
        "--out", tmp_path / "out",
    )  # fmt: skip
    assert not status, printed
    written = pd.read_csv(tmp_path / "out" / "daily_projections.csv")
    assert written.warming_c.item() == pytest.approx(3, abs=0.01)
    models = ec.DailyModels.load(tmp_path / "out" / "models.zip")
    table = ec.project_daily(models, ec.read_scenarios(RUN), (2040, 2049)).table
    assert table.change_pct.item() == pytest.approx(written.change_pct.item())


def test_a_model_without_a_location_is_told_how_to_get_one():
    data = ec.read_daily(LOAD.assign(tmean_c=TMEAN), "mw")
    result = ec.model_daily(data, quantiles=0.9, draws=0, test=False)
    with pytest.raises(ec.InputError, match="daily model has no location"):
        ec.project_daily(result, ec.read_scenarios(RUN), "2040s")
