"""What a release stored must open in every later one. Add a folder for each new format."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ecmicro as ec
from ecmicro.io.fields import Field
from ecmicro.study.description import load_study

STORED = Path(__file__).parent / "stored" / "format_1"


def test_a_study_file_and_a_tariff():
    study = load_study(STORED / "study.toml")
    assert (study.zones.count, study.rates.baseline_share["winter/electric"]) == (4, 0.65)
    # 9.00 + 270 * 0.20 + 30 * 0.28
    assert ec.read_tariff(STORED / "tariff.toml").bill(300, "2024-06-01", "2024-07-01") == 71.40


def test_saved_models_give_the_predictions_stored_with_them():
    expected = pd.read_csv(STORED / "predictions.csv")
    tmean_c = np.linspace(8, 26, 12)
    days = pd.DataFrame({"tmean_c": tmean_c}, pd.date_range("2030-03-01", periods=12))
    months = pd.DataFrame({"all": tmean_c}, pd.period_range("2030-01", periods=12, freq="M"))
    found = {
        "response": ec.WeatherResponse.load(STORED / "weather_response.zip").curve(1, tmean_c),
        "daily": ec.DailyModels.load(STORED / "daily.zip").demand["all"].predict(days),
        "downscaling": ec.DownscalingModel.load(STORED / "downscaling.zip").predict(
            {"tas": Field(months, None)}
        ),
    }
    for name, values in found.items():
        assert np.ravel(values) == pytest.approx(expected[name], rel=1e-6)
