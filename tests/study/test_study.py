import json
import shutil
import tomllib

import geopandas as gpd
import pandas as pd
import pytest
import rasterio

import ecmicro as ec
from ecmicro.study.description import load_study
from ecmicro.study.stages import STAGES

LATER_STAGES = [stage.name for stage in STAGES if not stage.required]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    return ec.run_study(ec.write_sample(folder / "city", 100), folder / "results")


@pytest.fixture
def copy(finished, tmp_path):
    shutil.copytree(finished.folder.parent, tmp_path, dirs_exist_ok=True)
    return tmp_path / "city/study.toml", tmp_path / "results"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def redone_in(results):
    return [stage.name for stage in STAGES if stage.name not in results.reused]


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def test_the_sample_runs_every_stage_and_writes_what_the_manifest_lists(finished):
    assert not finished.skipped
    manifest = json.loads((finished.folder / "manifest.json").read_text())
    assert {*manifest["outputs"], "manifest.json"} == set(contents(finished.folder))
    assert {"usage.csv", "bills.parquet", "sim-a_ssp585.nc"} <= {
        each["file"] for each in manifest["inputs"]
    }
    zones = gpd.read_file(finished.folder / "zones.gpkg")
    assert sorted(zones.zone.unique()) == [1, 2, 3, 4]
    with rasterio.open(finished.folder / "surface.tif") as surface:
        assert surface.descriptions == ("mean", "sd", "lower", "upper")
    for name in ("forecast", "climate_impact", "projections", "allowances"):
        assert set(pd.read_csv(finished.folder / f"{name}.csv").zone) == {1, 2, 3, 4}


def test_another_period_is_projected_with_the_forecasts_response_and_no_new_fit(copy, monkeypatch):
    monkeypatch.delattr("ecmicro.projection.monthly.fit_demand")
    edit(copy[0], "2041-2060", "2051-2060")
    again = ec.run_study(*copy, reuse=True)
    assert redone_in(again) == ["projection", "daily_projection", "rates"]
    used = again["projection"].response.to_frame()
    written = pd.read_csv(copy[1] / "weather_response.csv")
    assert used.estimate.tolist() == pytest.approx(written.estimate.tolist(), 1e-4, nan_ok=True)


def test_a_rerun_with_nothing_changed_redoes_nothing_and_gives_the_same_files(copy):
    earlier = contents(copy[1])
    again = ec.run_study(*copy, reuse=True)
    assert again.reused == [stage.name for stage in STAGES]
    later = contents(copy[1])
    # folium gives the map's elements random names.
    assert {name for name in earlier if earlier[name] != later[name]} <= {
        "map.html",
        "stages.zip",
        "manifest.json",
    }


@pytest.mark.parametrize(
    ("file", "old", "new", "redone"),
    [
        ("city/tariff.toml", "0.38]", "0.40]", ["rates"]),
        ("city/study.toml", '"official_zone"', '"district"', ["compare", "climate"]),
        ("results/regression.csv", "zone", "edited", ["regression"]),
    ],
)
def test_a_rerun_redoes_only_what_depends_on_the_change(copy, file, old, new, redone):
    edit(copy[1].parent / file, old, new)
    assert redone_in(ec.run_study(*copy, reuse=True)) == redone


def test_a_changed_input_reaches_the_zones_and_skipped_stages_take_their_files_along(copy):
    study, out = copy
    edit(study, "format = 1", f"format = 1\nskip = {LATER_STAGES}")
    usage = pd.read_csv(study.parent / "usage.csv", dtype=str)
    usage[usage.month < "2024"].to_csv(study.parent / "usage.csv", index=False)
    (out / "notes.txt").write_text("mine")
    again = ec.run_study(study, out, reuse=True)
    assert again.reused == ["areas"] and str(again["panel"].months[-1]) == "2023-12"
    assert "forecast.csv" not in contents(out) and contents(out)["notes.txt"] == b"mine"
    assert "What was skipped" in (out / "report.html").read_text()


def swap_coordinates(city):
    points = gpd.read_file(city / "areas.gpkg").set_index("area_id").representative_point()
    pd.DataFrame({"lon": points.y, "lat": points.x}).to_csv(city / "points.csv")
    edit(city / "study.toml", "areas.gpkg", "points.csv")


FAULTS = {
    "no column was recognised as energy use": lambda city: edit(city / "usage.csv", "kwh", "other"),
    "the file is empty": lambda city: (city / "usage.csv").write_text(""),
    "looks truncated": lambda city: (city / "usage.csv").write_text(
        (city / "usage.csv").read_text()[:4_000].rpartition("\n")[0] + "\n0990"
    ),
    "do not match": lambda city: (city / "usage.csv").write_text(
        (city / "usage.csv").read_text().replace("\n099", "\n55")
    ),
    "150 zones": lambda city: edit(city / "study.toml", "count = 4", "count = 150"),
    "look swapped": swap_coordinates,
    "Did you mean `count`": lambda city: edit(city / "study.toml", "count = 4", "cuont = 4"),
    "tiers are out of order": lambda city: edit(city / "tariff.toml", "[1.0, 3.0]", "[3.0, 1.0]"),
    "no such file": lambda city: (city / "daily.csv").unlink(),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_bad_input_gets_one_message_and_leaves_the_earlier_results(copy, command, cause):
    study, out = copy
    earlier = contents(out)
    FAULTS[cause](study.parent)
    status, printed = command("run", study, "--out", out)
    assert (status, printed.count("\n")) == (2, 1)
    assert cause in printed
    assert contents(out) == earlier


def test_a_folder_that_cannot_be_written_is_refused_before_the_work(copy, command):
    status, printed = command("run", copy[0], "--out", copy[0] / "inside a file")
    assert status == 2 and "Cannot write to" in printed


def test_init_prefers_the_month_column_without_a_mislabelled_month(copy):
    city = copy[0].parent
    usage = pd.read_csv(city / "usage.csv", dtype=str).rename(columns={"month": "Value Date"})
    usage.insert(0, "Text Date", usage["Value Date"].replace("2023-12", "2025-12"))
    usage.to_csv(city / "two_dates.csv", index=False)
    ec.init_study([city / "two_dates.csv", city / "areas.gpkg"], city / "mine.toml")
    assert load_study(city / "mine.toml")["usage.columns"] == {"month": "Value Date"}


def test_init_tells_the_samples_files_apart(copy, command):
    city = copy[0].parent
    names = [
        "usage.csv",
        "areas.gpkg",
        "income.csv",
        "weather.csv",
        "tariff.toml",
        "sim-a_ssp585.nc",
    ]
    assert command("init", *(city / name for name in names), "--out", city / "mine.toml")[0] == 0
    study = load_study(city / "mine.toml")
    found = [*study["usage.files"], study["areas.file"], *study["attributes.file"]]
    found += [*study["weather.files"], study["rates.tariff"], *study["projection.scenarios"]]
    assert found == names
    assert command("init", city / "usage.csv", "--out", city / "mine.toml")[0] == 2


def test_bills_can_stand_in_for_the_usage_throughout(copy, command):
    study, out = copy
    edit(study, '["usage.csv"]', '["bills.parquet"]')
    edit(study, 'bills = ["bills.parquet"]\n', "")
    edit(
        study, "format = 1", 'format = 1\nskip = ["daily", "downscaling", "models", "gp", "fields"]'
    )
    results = ec.run_study(study, out, reuse=True)
    assert results["rates"].approximation is None
    assert "12 months of use" in results.skipped["Forecasting demand"]
    ledger = pd.read_csv(out / "ledger.csv").usage
    assert ledger[0] == pytest.approx(ledger[1:].sum())
    assert "inputs" in ec.run_study(study, out, reuse=True).reused


def test_pge_from_its_raw_files_and_the_raw_income_table(real_data, command, tmp_path):
    gpd.read_file(real_data / "areas/california_zcta.gpkg").drop(columns="income").to_file(
        tmp_path / "zcta.gpkg"
    )
    files = [
        real_data / "billing/pge/*",
        tmp_path / "zcta.gpkg",
        real_data / "areas/acs_2016_income.csv",
    ]
    assert command("init", *files, "--out", tmp_path / "study.toml")[0] == 0
    edit(
        tmp_path / "study.toml",
        "format = 1",
        'format = 1\nskip = ["reliability", "models", "kriging", "fields", "gp"]',
    )
    results = ec.run_study(tmp_path / "study.toml", tmp_path / "out")
    assert results["zoning"].holdout.fit > 0.6
    assert results["regression"].term("log_income").n.iloc[0] > 650


def test_los_angeles_from_its_raw_file(real_data, command, tmp_path):
    areas = ["--areas", real_data / "areas/california_zcta.gpkg", "--column", "month=Value Date"]
    status, printed = command("zones", real_data / "billing/ladwp.csv", *areas, "--out", tmp_path)
    assert status == 0, printed
    slope = pd.read_csv(tmp_path / "regression.csv").query("zone == 'all' and term == 'log_income'")
    assert 0.5 < slope.estimate.item() < 0.7


def test_init_takes_the_census_api_and_every_station(copy):
    folder = copy[0].parent
    (folder / "acs.json").write_text('[["B19013_001E","state","county"],\n["50000","06","037"]]')
    (folder / "ghcn.dly").write_text("USW00099999202001TMAX" + "  120  W" * 31)
    weather = pd.read_csv(folder / "weather.csv")
    for number, (_, rows) in enumerate([*weather.groupby("station_id")][:2]):
        rows.to_csv(folder / f"station_{number}.csv", index=False)
    files = [folder / name for name in ("usage.csv", "acs.json", "station_*.csv", "ghcn.dly")]
    written = tomllib.loads(ec.init_study(files, folder / "new.toml").read_text())
    assert written["attributes"] == [{"file": "acs.json"}]
    assert written["climate"]["stations"] == ["station_0.csv", "station_1.csv"]
    assert written["weather"]["files"] == ["station_0.csv", "station_1.csv", "ghcn.dly"]
    (folder / "load.csv").write_text("date,sent_out\n2020-01-01,5\n2020-01-02,6\n")
    with pytest.raises(ec.InputError, match=r"daily demand goes under \[daily\]"):
        ec.init_study([folder / "usage.csv", folder / "load.csv"], folder / "other.toml")
