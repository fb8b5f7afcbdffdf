"""Saved models take the files that they were fitted to, although today's reader renames columns.

ecmicro 0.1 fitted the models in ``format_1/*_headings.zip`` to the simulated inputs below, and
the CSV file has that release's predictions.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ecmicro as ec
from ecmicro.io.state import load_state, save_state

STORED = Path(__file__).parent / "stored" / "format_1"
MONTHS = pd.period_range("2001-01", periods=48, freq="M")
WARMTH = 14 - 8 * np.cos(np.arange(48) * np.pi / 6) + 2 * np.sin(np.arange(48) ** 2)
RAIN = 60 + 40 * np.cos(np.arange(48) ** 3)
FAHRENHEIT, MM_A_DAY = 32 + 1.8 * WARMTH, RAIN / MONTHS.days_in_month.to_numpy()
TABLES = {
    "inches": {"precip_in": RAIN / 25.4, "tmean_f": FAHRENHEIT},
    "converted then too": {"precip_mm": RAIN, "tavg_f": FAHRENHEIT},
    "tenths": {"RR (0.1 mm)": RAIN * 10, "TG (0.1 C)": WARMTH * 10},
    "no units": {"Rain": RAIN, "Temp": WARMTH + 273.15},
    "a rate, and soil": {"rain (mm/day)": MM_A_DAY, "Soil_Temp_F": FAHRENHEIT},
    "two of a kind": {"temp": WARMTH[::-1], "tmean_f": FAHRENHEIT, "precip_cm": RAIN / 10},
}
GRIDS = {
    "NCEP": {"prate": (MM_A_DAY / 86_400, "kg m-2 s-1"), "mx2t": (WARMTH + 278, "K")},
    "ERA5": {"tp": (MM_A_DAY / 1000, "m"), "t2m": (WARMTH + 273.15, "K")},
}
CASES = [*TABLES, *GRIDS, "days", "hours"]


def predictors(case, folder):
    if case in TABLES:
        return pd.DataFrame({"month": MONTHS.astype(str), **TABLES[case]})
    if case in GRIDS:
        axes = {"time": MONTHS.to_timestamp(), "lat": [40.0], "lon": [-3.0]}
        fields = {n: ([*axes], v[:, None, None], {"units": u}) for n, (v, u) in GRIDS[case].items()}
        xr.Dataset(fields, axes).to_netcdf(folder / "grid.nc")
        return folder / "grid.nc"
    step = {"days": "D", "hours": "6h"}[case]
    times = pd.date_range("2001-01-01", "2004-12-31 23:00", freq=step)
    return pd.DataFrame(
        {"date": times, "precip_in": RAIN[MONTHS.get_indexer(times.to_period("M"))] / 800}
    )


def days():
    rows = pd.DataFrame({"date": pd.date_range("2021-03-01", periods=70)})
    warmth, high, dew, rain = np.sin(np.arange(70) ** 2 * np.arange(1, 5)[:, None])
    columns = {
        "tmean_c": 15 + 6 * warmth,
        "TX (0.1 C)": 220 + 60 * warmth + 20 * high,
        "tmmn": 280 + 6 * warmth + dew,
        "T2MDEW (C)": 6 + 6 * warmth + 2 * dew,
        "prcp": 4 + 4 * rain,
    }
    return rows.assign(mw=100 + 5 * (warmth + high + dew + rain), **columns)


@pytest.mark.filterwarnings("ignore:numpy.ndarray size changed")
@pytest.mark.parametrize("case", CASES)
def test_a_downscaling_model_predicts_as_it_did_and_after_saving_again(case, tmp_path):
    model = load_state(STORED / "downscaling_headings.zip", dict)[case]
    save_state(model, tmp_path / "again.zip")
    fields = ec.read_predictors(predictors(case, tmp_path))
    expected = pd.read_csv(STORED / "downscaling_headings.csv")[case]
    for each in (model, ec.DownscalingModel.load(tmp_path / "again.zip")):
        assert np.ravel(each.predict(fields)) == pytest.approx(expected, abs=1e-6)


def test_a_new_downscaling_model_takes_its_predictors_in_any_unit(tmp_path):
    station = pd.DataFrame({"month": MONTHS, "tmean_c": WARMTH + RAIN / 20})
    inches, mm = (ec.read_predictors(predictors(case, tmp_path)) for case in CASES[:2])
    ec.downscale(ec.read_weather(station), inches).model.save(tmp_path / "new.zip")
    model = ec.DownscalingModel.load(tmp_path / "new.zip")
    assert np.ravel(model.predict(mm)) == pytest.approx(np.ravel(model.predict(inches)))


@pytest.mark.parametrize("rain", ["prcp", "RR (0.1 mm)"])
def test_a_daily_model_finds_its_features_under_todays_names(rain):
    # Only each model's training days are stored, since they complete the features that it gets.
    fitted = load_state(STORED / "daily_headings.zip", dict)[rain]
    # On the fitted dates, a feature that was not found would be taken from those days.
    later = days().assign(date=lambda rows: rows.date + pd.Timedelta(days=364))
    features = ec.read_daily(later.rename(columns={"prcp": rain}), "mw").records["all"].features
    found = fitted.around(features).loc[features.index]
    assert list(features) != list(fitted.days)[:-1]
    np.testing.assert_allclose(found, fitted.days)
