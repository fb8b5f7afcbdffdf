"""The simulated city as the files of a study."""

from pathlib import Path

import pandas as pd

from ecmicro.io.files import PathLike
from ecmicro.io.output import replacing_results, write_csv, write_geopackage
from ecmicro.sample.simulation import simulate_city

FILES = ("study.toml", "usage.csv", "areas.gpkg", "income.csv", "weather.csv", "README.md")
TOP_CODE = 150_000

STUDY = """\
# A simulated city. Nothing here describes a real place. Paths are relative to this file.
format = 1
title = "Simulated coastal city"

[usage]
files = ["usage.csv"]

[areas]
file = "areas.gpkg"

[[attributes]]
file = "income.csv"

[zones]
count = 4
compare = "official_zone"

[climate]
stations = "weather.csv"

[weather]
files = ["weather.csv"]
"""

README = """\
# Simulated data

Every figure in this folder is simulated. The city is invented and is drawn in the open Pacific.
`ecmicro sample FOLDER --size {size} --seed {seed}` writes it, and
`ecmicro run study.toml --out results` studies it.

| File | Holds | Defects put there on purpose |
|---|---|---|
| `usage.csv` | kWh and households by area, monthly | Suppressed cells, gaps, errors, net metering |
| `areas.gpkg` | Polygons, elevation, districts, an official zoning, the planted `true_zone` | |
| `income.csv` | Median household income | Leading zeros lost, a top-code, a missing value |
| `weather.csv` | Monthly temperature and precipitation at stations | |
"""


def write_sample(folder: PathLike, size: int = 600, seed: int = 0) -> Path:
    """Write a simulated study of ``size`` areas, and return the path of its study file."""
    record = {"simulated": True, "size": size, "seed": seed}
    with replacing_results(
        folder, FILES, (), record, manifest="sample.json", keep_edits=True
    ) as fresh:
        city = simulate_city(size, seed=seed)
        write_csv(city.usage, fresh / "usage.csv")
        write_csv(city.stations, fresh / "weather.csv")
        write_geopackage(city.areas.drop(columns=["income", "households"]), fresh / "areas.gpkg")
        income = [
            f"{TOP_CODE:,}+" if value > TOP_CODE else f"{value:.0f}" for value in city.areas.income
        ]
        income[len(income) // 2] = "-"
        table = pd.DataFrame(
            {"GEOID": city.areas.index.astype(int), "Median household income": income}
        )
        write_csv(table, fresh / "income.csv")
        (fresh / "study.toml").write_text(STUDY, encoding="utf-8")
        (fresh / "README.md").write_text(README.format(size=size, seed=seed), encoding="utf-8")
    return Path(folder) / "study.toml"
