"""Simulated bills at utility scale, as whole processes. The files are deleted afterwards.

python benchmarks/bills.py panel [MILLIONS...]    from Parquet; 500 million need 30 GB of disk
python benchmarks/bills.py pandas                 10 million from CSV, beside vectorised pandas
python benchmarks/bills.py rates                  the rates command on 10 million
python benchmarks/bills.py approximation          the error of rate impacts from area means
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from measuring import ECMICRO, cost_of, print_header, print_row

import ecmicro as ec
from ecmicro.sample.writing import TARIFF

MONTHS, AREAS = 30, 5_000
IDS = pa.array([f"0999{number:08}" for number in range(AREAS)])


def write_bills(folder, millions, suffix):
    """Write a file for each billing month, with one bill in 200 issued again."""
    rng, accounts = np.random.default_rng(13), int(float(millions) * 1e6 / MONTHS)
    numbers, area = 10**9 + rng.permutation(accounts), rng.integers(0, AREAS, accounts, np.int32)
    daily, start = (
        rng.gamma(4, 3 + 3 * area / AREAS),
        17_000 + rng.integers(0, 30, accounts, np.int32),
    )
    for month in range(MONTHS):
        days = rng.integers(28, 34, accounts, np.int32)
        rows = np.append(np.arange(accounts), rng.integers(0, accounts, accounts // 200))
        table = pa.table({
            "account_id": numbers[rows],
            "area_id": pa.DictionaryArray.from_arrays(area[rows], IDS),
            "start": pa.array(start[rows], pa.date32()),
            "end": pa.array((start + days)[rows], pa.date32()),
            "kwh": ((daily * days)[rows] * rng.uniform(0.8, 1.2, len(rows))).astype(np.int32),
        })  # fmt: skip
        write = pyarrow.csv.write_csv if suffix == "csv" else pyarrow.parquet.write_table
        write(table, Path(folder, f"bills_{month}.{suffix}"))
        start = start + days


def with_pandas(folder):
    files = [Path(folder, f"bills_{month}.csv") for month in range(MONTHS)]
    bills = pd.concat(
        pd.read_csv(f, dtype={"area_id": "category"}, parse_dates=["start", "end"]) for f in files
    )
    bills = bills.drop_duplicates(["account_id", "start", "end"], keep="last")
    first, last = (bills[side].to_numpy("M8[D]") for side in ("start", "end"))
    rate, pieces = bills.kwh.to_numpy() / (last - first).astype(int), []
    for later in range(3):
        month = first.astype("M8[M]") + later
        days = (np.minimum(last, month + 1) - np.maximum(first, month)).astype(int).clip(0)
        piece = pd.DataFrame(
            {"area_id": bills.area_id.array, "month": month, "usage": rate * days, "days": days}
        )
        pieces.append(piece.groupby(["area_id", "month"]).sum())
    pd.concat(pieces).groupby(level=[0, 1]).sum().to_csv(Path(folder, "pandas.out"))


def own(step, *arguments):
    return cost_of(sys.executable, __file__, step.__name__, *arguments)


def show(job, cost):
    print_row(job, f"{cost.seconds:.1f}", f"{cost.peak_mb:,.0f}")


def panel(*sizes):
    for millions in sizes or (5, 50, 500):
        with tempfile.TemporaryDirectory() as folder:
            own(write_bills, folder, millions, "parquet")
            show(
                f"{millions} million bills",
                cost_of(*ECMICRO, "panel", folder, "--out", f"{folder}/out/panel.csv"),
            )


def pandas():
    with tempfile.TemporaryDirectory() as folder:
        own(write_bills, folder, 10, "csv")
        show(
            "ecmicro panel", cost_of(*ECMICRO, "panel", folder, "--out", f"{folder}/out/panel.csv")
        )
        show("pandas, without masks or a ledger", own(with_pandas, folder))


def rates():
    with tempfile.TemporaryDirectory() as folder:
        own(write_bills, folder, 10, "parquet")
        pd.DataFrame({"area_id": IDS, "zone": np.arange(AREAS) * 9 // AREAS + 1}).to_csv(
            f"{folder}/zones.csv"
        )
        Path(folder, "tariff.toml").write_text(TARIFF)
        options = [
            "--zone-table",
            f"{folder}/zones.csv",
            "--tariff",
            f"{folder}/tariff.toml",
            "--baseline-share",
            0.55,
        ]
        show(
            "ecmicro rates, 10 million bills",
            cost_of(*ECMICRO, "rates", f"{folder}/*.parquet", *options, "--out", f"{folder}/out"),
        )


def approximation():
    print_header(
        "Assumed spread",
        "Revenue",
        "Price factor",
        "A zone's change, points",
        "Share that pay more, points",
    )
    city = ec.simulate_city(300, seed=14)
    bills = ec.simulate_bills(city, 200, seed=14).drop(columns=["heating", "programme"])
    tariff = ec.Tariff(
        allowance_kwh_per_day=9,
        fixed_charge_per_day=0.3,
        tier_limits=[1, 3],
        tier_prices=[0.2, 0.28, 0.38],
    )
    exact, means = ec.design_rates(bills, city.areas.true_zone, tariff, 0.55), ec.read_usage(bills)
    for spread in (0.3, 0.6, 0.9):
        rough = ec.design_rates(means, city.areas.true_zone, tariff, 0.55, spread=spread)
        ours, true = (
            each.impacts.query("by == 'zone'")[["change_pct", "losers_pct"]]
            for each in (rough, exact)
        )
        ratios = rough.revenues[0] / exact.revenues[0], rough.factor / exact.factor
        print_row(
            spread, *(f"{ratio - 1:+.2%}" for ratio in ratios), *(ours - true).abs().max().round(2)
        )


if __name__ == "__main__":
    steps = {
        step.__name__: step
        for step in (panel, pandas, rates, approximation, write_bills, with_pandas)
    }
    if not sys.argv[1:]:
        sys.exit(__doc__)
    if sys.argv[1] in ("panel", "pandas", "rates"):
        print_header("Job", "Seconds", "Peak MB")
    steps[sys.argv[1]](*sys.argv[2:])
