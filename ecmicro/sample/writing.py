"""The simulated city as the files of a study."""

from pathlib import Path

import pandas as pd

from ecmicro.io.files import PathLike
from ecmicro.io.formats import write_csv, write_geopackage
from ecmicro.io.output import replacing_results
from ecmicro.sample import large_scale
from ecmicro.sample.bills import simulate_bills
from ecmicro.sample.daily import simulate_days
from ecmicro.sample.simulation import simulate_city

FILES = (
    "study.toml", "usage.csv", "areas.gpkg", "income.csv", "weather.csv", "daily.csv",
    "bills.parquet", "tariff.toml", "README.md", *large_scale.FILES,
)  # fmt: skip
MOST_ACCOUNTS, ACCOUNTS_IN_AN_AREA = 200_000, 60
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

[daily]
files = ["daily.csv"]
target = "load_mw"
carbon_intensity = "carbon_intensity"
draws = 3

[downscaling]
stations = "weather.csv"
predictors = ["reanalysis.nc"]
scenarios = ["sim-*.nc"]

[projection]
periods = ["2041-2060"]

[rates]
tariff = "tariff.toml"
bills = ["bills.parquet"]
baseline_share = { all = 0.55, "winter/electric" = 0.65 }
cap = 0.02
"""

TARIFF = """\
name = "Simulated tariff"
allowance_kwh_per_day = 9.0
fixed_charge_per_day = 0.30
minimum_bill_per_day = 0.60
tier_limits = [1.0, 3.0]
tier_prices = [0.20, 0.28, 0.38]

[seasons]
summer = [6, 7, 8, 9, 10]
winter = [11, 12, 1, 2, 3, 4, 5]

[discounts]
assistance = 0.3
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
| `daily.csv` | The city's daily load and carbon intensity, with weather and holidays | |
| `bills.parquet` | A year of bills for some accounts | Rebills, cancellations, estimated reads |
| `tariff.toml` | The present tariff | |
| `reanalysis.nc`, `sim-*.nc` | Large-scale weather; two climate models under two scenarios | Bias |
"""


def write_sample(folder: PathLike, size: int = 600, seed: int = 0) -> Path:
    """Write a simulated city's files, and a study file that uses every stage.

    Parameters
    ----------
    folder
        It is made if it does not exist. An earlier sample there is replaced, unless it was edited.
    size
        The number of areas.
    seed
        The same seed gives the same files.

    Returns
    -------
    pathlib.Path
        The study file, for `run_study`.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_sample(folder, size=30).name
    'study.toml'
    """
    record = {"command": "sample", "simulated": True, "size": size, "seed": seed}
    with replacing_results(
        folder, FILES, (), record, manifest="sample.json", refuse_edits=True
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
        write_csv(simulate_days(city, seed=seed), fresh / "daily.csv")
        accounts = max(min(ACCOUNTS_IN_AN_AREA, MOST_ACCOUNTS // size), 1)
        simulate_bills(city, accounts, seed=seed).to_parquet(
            fresh / "bills.parquet", compression="zstd"
        )
        large_scale.write_large_scale(fresh, city.weather, seed)
        (fresh / "tariff.toml").write_text(TARIFF, encoding="utf-8")
        (fresh / "study.toml").write_text(STUDY, encoding="utf-8")
        (fresh / "README.md").write_text(README.format(size=size, seed=seed), encoding="utf-8")
    return Path(folder) / "study.toml"
