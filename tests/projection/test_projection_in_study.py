import pandas as pd

import ecmicro as ec

STUDY = """format = 1
skip = ["reliability", "regression", "gp", "fields", "kriging", "models", "projection"]
[usage]
files = ["usage.csv"]
[areas]
file = "areas.gpkg"
[zones]
count = 2
method = "kmeans"
[daily]
files = ["daily.csv"]
target = "load_mw"
draws = 0
test = false
[projection]
scenarios = ["run.csv"]
periods = ["2041-2050"]
"""


def test_the_daily_projections_findings_reach_the_study(small_city, tmp_path):
    small_city.usage.to_csv(tmp_path / "usage.csv", index=False)
    small_city.areas.to_file(tmp_path / "areas.gpkg")
    days = ec.simulate_days(small_city, years=1)
    days[["date", "load_mw", "tmean_c"]].to_csv(tmp_path / "daily.csv", index=False)
    months = pd.period_range("2000-01", "2050-12", freq="M")
    run = pd.DataFrame({"month": months, "scenario": "ssp245", "tmean_c": 15.0})
    run.loc[:9, "tmean_c"] = -9999
    run.to_csv(tmp_path / "run.csv", index=False)
    (tmp_path / "study.toml").write_text(STUDY)
    study = ec.run_study(tmp_path / "study.toml", tmp_path / "results")
    assert "daily_projection" not in study.skipped
    found = pd.read_csv(study.folder / "findings.csv").set_index("code").loc["impossible_weather"]
    assert (found["count"], found.severity) == (10, "major")
    assert "run.csv" in found.examples
