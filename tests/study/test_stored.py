"""What a release stored must open in every later one. Add a folder for each new format.

The models in ``format_1`` were fitted to simulated data by ecmicro 0.1, and each CSV file has that
release's predictions. Those that hold a library's regressor are from scikit-learn 1.7.2.
"""

import json
import re
import warnings
import zipfile
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import ecmicro as ec
from ecmicro.io.state import RefitWarning, load_state, save_state
from ecmicro.io.state_format_1 import to_format_2
from ecmicro.io.stored_classes import CACHED, MIGRATIONS, MODELS
from ecmicro.study.description import load_study
from ecmicro.weather.model import Field

STORED = Path(__file__).parent / "stored" / "format_1"
MONTHS = pd.period_range("2030-01", periods=12, freq="M")


def test_a_study_file_and_a_tariff():
    study = load_study(STORED / "study.toml")
    assert (study["zones.count"], study["rates.baseline_share"]["winter/electric"]) == (4, 0.65)
    # 9.00 + 270 * 0.20 + 30 * 0.28
    assert ec.read_tariff(STORED / "tariff.toml").bill(300, "2024-06-01", "2024-07-01") == 71.40


def test_saved_models_give_the_predictions_stored_with_them():
    expected = pd.read_csv(STORED / "predictions.csv")
    tmean_c = np.linspace(8, 26, 12)
    days = pd.DataFrame({"tmean_c": tmean_c}, pd.date_range("2030-03-01", periods=12))
    months = pd.DataFrame({"all": tmean_c}, MONTHS)
    found = {
        "response": ec.WeatherResponse.load(STORED / "weather_response.zip").curve(1, tmean_c),
        "daily": ec.DailyModels.load(STORED / "daily.zip").demand["all"].predict(days),
        "downscaling": ec.DownscalingModel.load(STORED / "downscaling.zip").predict(
            {"tas": Field(months, None)}
        ),
    }
    for name, values in found.items():
        assert np.ravel(values) == pytest.approx(expected[name], rel=1e-6)


def assert_as_stored(found, name):
    expected = pd.read_csv(STORED / name)
    assert list(found) == list(expected)
    for model, values in found.items():
        assert np.ravel(values) == pytest.approx(expected[model], rel=1e-6, abs=1e-9), model


def test_every_regressor_opens_and_survives_saving_again(tmp_path):
    pytest.importorskip("xgboost")
    rows = np.column_stack([np.linspace(-2, 2, 12), np.cos(np.arange(12))])
    with warnings.catch_warnings(action="ignore", category=RefitWarning):
        models = load_state(STORED / "regressors.zip", dict)
    expected = pd.read_csv(STORED / "regressors.csv")
    save_state(models, tmp_path / "again.zip")
    again = load_state(tmp_path / "again.zip", dict)
    assert list(models) == list(expected)
    for name, model in models.items():
        assert again[name].predict(rows) == pytest.approx(model.predict(rows)), name
        if model.features is None:
            # A field that was renamed without a migration shows even if predicting needs none.
            fresh = clone(model.estimator).fit(rows, rows[:, 0] ** 2)
            assert vars(model.estimator).keys() == vars(fresh).keys(), name
        # A library's refit may move, but then it must say so.
        if not model.refit_shift:
            tolerance = 1e-8 if model.features is None else 0.01
            assert model.predict(rows) == pytest.approx(expected[name], abs=tolerance), name
    assert sum(bool(model.refit_shift) for model in models.values()) <= 5


def test_downscaling_with_every_selector_with_indices_and_of_rain():
    lonlat = [(lon, lat) for lat in (30.0, 50.0, 70.0) for lon in (-50.0, -20.0, 10.0)]
    cells = pd.DataFrame(lonlat, [f"c{number}" for number in range(9)], ["lon", "lat"])
    wave = pd.DataFrame(np.sin(np.arange(108.0)).reshape(12, 9), MONTHS, cells.index)
    fields = {
        "tas": Field(12 + 2 * wave, cells),
        "psl": Field(101_300 + 500 * wave[::-1].set_axis(MONTHS), cells),
    }
    models = load_state(STORED / "downscaling_methods.zip", dict)
    assert_as_stored({n: m.predict(fields) for n, m in models.items()}, "downscaling_methods.csv")


def test_bias_adjustments():
    run = pd.Series(np.linspace(8, 26, 12), MONTHS)
    adjustments = load_state(STORED / "bias_adjustments.zip", dict)
    assert_as_stored({n: a.apply(run) for n, a in adjustments.items()}, "bias_adjustments.csv")


def test_a_finding():
    found = load_state(STORED / "finding.zip", ec.Finding)
    assert (found.code, found.count, found.examples) == ("gross_error", 2, ("a", "b"))


def test_every_class_of_a_model_is_in_some_stored_file():
    held = set()
    for path in STORED.parent.glob("*/*.zip"):
        with zipfile.ZipFile(path) as archive:
            content = json.loads(archive.read("state.json"))
        state = to_format_2(content["state"]) if content["format_version"] == 1 else content
        held |= set(re.findall(r'{"object": \["([^"]+)"', json.dumps(state)))
    assert held == set(MODELS)


def test_every_stable_name_leads_to_where_its_class_is_defined():
    assert not set(MODELS) & set(CACHED)
    assert set(MIGRATIONS) <= set(MODELS)
    for home in (MODELS | CACHED).values():
        module, _, name = home.rpartition(".")
        assert getattr(import_module(module), name).__module__ == module
