import numpy as np
import pandas as pd
import pytest

import ecmicro as ec
from ecmicro.demand.daily.validation import splits_of, validate


@pytest.fixture(scope="module")
def days():
    return ec.simulate_days(ec.simulate_city(30, months=36, seed=5), seed=5)


@pytest.fixture(scope="module")
def result(days):
    return ec.model_daily(
        ec.read_daily(days, "load_mw", carbon_intensity="carbon_intensity"), draws=1
    )


def test_the_default_model_beats_same_day_models_and_its_intervals_cover(result):
    for _, scores in result.scores.groupby("test"):
        scores = scores.set_index("model")
        assert scores.rmse["default"] < 0.7 * scores.rmse.drop("default").min()
        assert 0.88 < scores.coverage["default"] <= 1
    rows = result.predictions
    assert (rows.q01 < rows.lower).all() and (rows.upper < rows.q99).all()


def test_hidden_demand_never_reaches_a_prediction(result):
    record = result.data.records["all"]
    split = splits_of(record.usable.index, 0)["weeks"]
    spoilt = record.demand.copy()
    spoilt.iloc[split.test] *= 1.5
    holdout = validate(type(record)(record.features, spoilt), split, ec.DailyModel(), 1)
    pd.testing.assert_frame_equal(holdout.predictions, result.holdouts["all"]["weeks"].predictions)


def test_explanations_find_the_planted_drivers(result):
    holdout = result.holdouts["all"]["weeks"]
    assert holdout.importance().index[:2].tolist() == ["tmean_c", "day_of_week"]
    weekday = holdout.effects("day_of_week").effect
    assert weekday[[5, 6]].max() < 0 < weekday[[1, 2, 3]].min()
    assert 14 < result.models.demand["all"].temperature_response().idxmin() < 21
    curve = holdout.validation_curve("random_forest")
    assert curve.training.is_monotonic_increasing and (curve.training > curve.validation).all()


def test_demand_keeps_rising_beyond_the_observed_heat_with_a_wider_interval(result):
    model, features = (
        result.models.demand["all"],
        result.data.records["all"].features.loc["2021-08"],
    )
    hotter = [model.predict_interval(features.assign(tmean_c=t)).iloc[-1] for t in (25, 35, 45)]
    means, sds = ([row[name] for row in hotter] for name in ("mean", "sd"))
    assert means[2] - means[1] == pytest.approx(means[1] - means[0], rel=0.4)
    assert sds == sorted(sds) and hotter[2].beyond_observed_c > 10


def test_emissions_are_demand_times_intensity(result, days):
    actual = days.load_mw * 24 * days.carbon_intensity / 1000
    rows = result.predictions
    assert rows.emissions_t.sum() == pytest.approx(actual.sum(), rel=0.005)
    assert actual.between(rows.emissions_lower, rows.emissions_upper).mean() > 0.9


def test_saved_models_predict_the_same(result, tmp_path):
    result.models.save(tmp_path / "m.zip")
    features = result.data.records["all"].features.tail(30)
    again = ec.DailyModels.load(tmp_path / "m.zip").demand["all"]
    pd.testing.assert_frame_equal(
        again.predict_interval(features), result.models.demand["all"].predict_interval(features)
    )


@pytest.mark.parametrize("spelling", ["utc", "local", "offset"])
def test_hours_become_local_days_across_daylight_saving(spelling):
    hours = pd.date_range("2021-03-26", "2021-11-02", freq="h", tz="Europe/Paris", inclusive="left")
    times = {
        "utc": hours.tz_convert("UTC").strftime("%Y-%m-%dT%H:%MZ"),
        "local": hours.strftime("%d/%m/%Y %H:%M"),
        "offset": hours.astype(str),
    }
    rows = pd.DataFrame({"time": times[spelling], "load (MWh)": 1.0 + hours.day % 2})
    demand = ec.read_daily(rows, "load (MWh)", timezone="Europe/Paris").records["all"].demand
    assert demand[["2021-03-27", "2021-03-28", "2021-10-31"]].tolist() == [48, 23, 50]


def test_missing_days_repeated_dates_and_outliers_become_findings(days):
    spoilt = pd.concat([days.drop(index=[50, 51]), days.iloc[[70]]], ignore_index=True)
    spoilt.loc[300, "load_mw"] *= 10
    spoilt.loc[600, "load_mw"] *= 1.3
    result = ec.model_daily(
        ec.read_daily(spoilt, "load_mw", ignore=["carbon_intensity"]), test=False
    )
    counts = {finding.code: finding.count for finding in result.findings}
    assert counts == {
        "missing_days": 2,
        "duplicate_dates": 1,
        "gross_daily_error": 1,
        "outlying_days": 1,
    }


@pytest.mark.parametrize("name", ["carbon_intensity", "Carbon Intensity", "CO2 (g/kWh)"])
def test_carbon_intensity_is_no_feature_of_demand(days, name):
    data = ec.read_daily(days.rename(columns={"carbon_intensity": name}), "load_mw")
    assert name not in data.records["all"].features
    assert "demand_as_feature" in {finding.code for finding in data.findings}


def test_station_weather_is_weighted_by_population(days):
    stations = pd.concat(
        days[["date"]].assign(station_id=name, lon=lon, lat=45.0, tmean_c=days.tmean_c + added)
        for name, lon, added in [("west", 1.0, 0), ("east", 3.0, 4)]
    )
    people = pd.DataFrame({"lon": [1.1, 2.9], "lat": 45.0, "population": [300, 100]})
    data = ec.read_daily(
        days[["date", "load_mw"]], "load_mw", weather=stations, population=people, country="FR"
    )
    features = data.records["all"].features
    np.testing.assert_allclose(features.tmean_c, days.tmean_c + 1)
    assert features.holiday["2020-07-14"] == 1


def test_each_zone_takes_its_own_stations_and_the_features_asked_for(days):
    days = days.head(60)
    load = pd.concat(days[["date", "load_mw"]].assign(feeder=name) for name in "AB")
    stations = pd.concat(
        days[["date"]].assign(feeder=zone, station=name, population=people, temp_c=added, wind=2.0)
        for zone, name, people, added in [("A", "x", 3, 0), ("A", "y", 1, 4), ("B", "x", 1, 9)]
    ).assign(sky=np.resize(["dew", "clear", "clear"], 180))
    records = ec.read_daily(load, "load_mw", by="feeder", weather=stations, ignore=["wind"]).records
    assert list(records["A"].features) == ["tmean_c", "sky is dew"]
    assert [records[zone].features.tmean_c.mean() for zone in "AB"] == pytest.approx([1, 9])
    weather = ec.read_weather(stations.query("feeder == 'B'"), columns={"zone": "feeder"})
    data = ec.read_daily(
        load, "load_mw", weather=weather, by="feeder", zones="B", features=["wind"]
    )
    assert list(data.records["B"].features) == ["wind"]


def test_the_command_predicts_empty_rows_in_every_zone(days, command, tmp_path):
    recent = days.tail(200).drop(columns="carbon_intensity")
    rows = pd.concat(
        [recent.assign(feeder="A"), recent.assign(feeder="B", load_mw=recent.load_mw * 3)]
    )
    rows.assign(load_mw=rows.load_mw.mask(rows.date > "2021-12-24")).to_csv(
        tmp_path / "d.csv", index=False
    )
    status, printed = command(
        "daily",
        tmp_path / "d.csv",
        "--target",
        "load_mw",
        "--by",
        "feeder",
        "--draws",
        0,
        "--out",
        tmp_path / "out",
    )
    assert status == 0, printed
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "out/predictions.csv")["mean"], rows.load_mw, rtol=0.15
    )


def test_france_in_the_pandemic_with_the_files_as_published(real_data):
    folder = real_data / "daily"
    activity = {
        "stringency": folder / "oxcgrt_stringency.csv.gz",
        "mobility": folder / "france_google_mobility.csv",
    }
    record = ec.read_daily(
        folder / "france.csv", "demand", country="FR", first_day="2020-02-15", **activity
    ).records["all"]
    lockdown = record.features.loc["2020-04-08"]
    assert lockdown.stringency > 85 and lockdown.workplaces < -55
    scores = validate(
        record, splits_of(record.usable.index, 0)["weeks"], ec.DailyModel("FR"), 0
    ).scores()
    assert scores.mape["default"] < 1.3


def test_brazils_south_is_modelled_better_than_by_the_papers_four(real_data):
    folder = real_data / "daily"
    options = {
        "by": "id_reg",
        "zones": ["S"],
        "country": "BR",
        "first_day": "2017-01-01",
        "last_day": "2019-12-31",
    }
    data = ec.read_daily(
        folder / "brazil_daily_load.csv.gz",
        "load_mwmed",
        weather=folder / "brazil_weather_daily_data.csv.gz",
        **options,
    )
    record = data.records["S"]
    errors = (
        validate(record, splits_of(record.usable.index, 0)["weeks"], ec.DailyModel("BR"), 1)
        .scores()
        .rmse
    )
    assert errors["default"] < 0.8 * errors.drop("default").min()


def test_stations_in_files_of_their_own_are_all_weighted(days, tmp_path):
    days = days.head(60)
    for name, lon, added in [("west", 1.0, 0), ("east", 3.0, 4)]:
        rows = days[["date"]].assign(station_id=name, lon=lon, lat=45.0)
        rows = rows.assign(tmax_c=days.tmean_c + added + 5, tmin_c=days.tmean_c + added - 5)
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    people = pd.DataFrame({"lon": [1.1, 2.9], "lat": 45.0, "population": [300, 100]})
    files, weather = (
        ec.read_daily(days[["date", "load_mw"]], "load_mw", weather=given, population=people)
        for given in (tmp_path / "*.csv", ec.read_weather(tmp_path / "*.csv"))
    )
    np.testing.assert_allclose(files.records["all"].features.tmean_c, days.tmean_c + 1)
    pd.testing.assert_frame_equal(files.to_frame(), weather.to_frame())
