"""Connected zones beside pygeoda and spopt, on simulated cities.

    python benchmarks/zones.py [SIZE...]

Every method draws 9 connected zones on the first three years and is judged on the last three. The
peers are handed ecmicro's profiles. Their seconds are those of neighbours and clustering; ecmicro's
also include making the profiles and each area's confidence.
"""

import json
import subprocess
import sys
import tempfile
import warnings

import numpy as np
import pandas as pd
from measuring import cost_of, print_header, print_row, timed

import ecmicro as ec

ZONES = 9
PATIENCE_SECONDS = 60


def by_geoda(method, areas, profiles):
    import pygeoda

    neighbours = pygeoda.queen_weights(pygeoda.open(areas[["geometry"]].reset_index(drop=True)))
    options = {"method": "fullorder-wardlinkage"} if method == "redcap" else {}
    found = getattr(pygeoda, method)(
        ZONES, neighbours, profiles, scale_method="raw", cpu_threads=2, **options
    )
    return np.array(found["Clusters"])


def by_spopt(method, areas, profiles):
    import libpysal
    import spopt.region

    frame = areas[["geometry"]].join(profiles).reset_index(drop=True)
    neighbours = libpysal.weights.Queen.from_dataframe(frame, use_index=False)
    model = getattr(spopt.region, method)(frame, neighbours, list(profiles), n_clusters=ZONES)
    model.solve()
    return np.array(model.labels_)


# The peers put no cost on borders, so the second row is the same work as theirs.
COMPACTNESS = {"ecmicro": 1, "ecmicro, compactness 0": 0}
PEERS = {
    "pygeoda SKATER": (by_geoda, "skater"),
    "pygeoda REDCAP": (by_geoda, "redcap"),
    "pygeoda AZP": (by_geoda, "azp_greedy"),
    "spopt Ward": (by_spopt, "WardSpatial"),
    "spopt SKATER": (by_spopt, "Skater"),
}


def write_city(folder, size):
    city = ec.simulate_city(int(size), seed=11, defects=False)
    city.usage.to_parquet(f"{folder}/usage.parquet")
    city.areas.to_file(f"{folder}/areas.gpkg")


def measure(name, folder):
    warnings.simplefilter("ignore")
    panel, areas = ec.read_usage(f"{folder}/usage.parquet"), ec.read_areas(f"{folder}/areas.gpkg")
    early = panel.between(None, "2021-12")
    earlier, later = (
        ec.seasonal_profiles(part).rename(columns=str) for part in (early, panel.between("2022-01"))
    )
    if name in COMPACTNESS:
        small = ec.simulate_city(40, months=24)
        ec.find_zones(ec.read_usage(small.usage), small.areas, 2)  # Imports and kernels.
        seconds, zones = timed(
            lambda: ec.find_zones(
                early, areas, ZONES, max_pieces=ZONES, compactness=COMPACTNESS[name]
            ).zones.to_numpy()
        )
    else:
        run, method = PEERS[name]
        __import__("pygeoda" if run is by_geoda else "spopt.region")
        seconds, zones = timed(lambda: run(method, areas, earlier))
    left = later - later.groupby(pd.Series(zones, later.index)).transform("mean")
    print(json.dumps([seconds, 1 - left.var().sum() / later.var().sum()]))


def compare(size, folder, given_up):
    peers = [peer for peer in PEERS if peer not in given_up and size < 100_000]
    for name in [*COMPACTNESS, *peers]:
        limit = ["timeout", PATIENCE_SECONDS] if name in PEERS else []
        try:
            cost = cost_of(*limit, sys.executable, __file__, "measure", name, folder)
        except subprocess.CalledProcessError as error:
            given_up.add(name)
            outcome = f"over {PATIENCE_SECONDS}" if error.returncode == 124 else "failed"
            print_row(f"{size:,}", name, outcome, "", "")
            continue
        seconds, fit = json.loads(cost.stdout.splitlines()[-1])
        print_row(f"{size:,}", name, f"{seconds:.1f}", f"{cost.peak_mb:,.0f}", f"{fit:.3f}")


def main(*sizes):
    print_header("Areas", "Method", "Seconds", "Peak MB", "Held-out fit")
    given_up = set()
    for size in map(int, sizes or (700, 5_000, 50_000, 240_000)):
        with tempfile.TemporaryDirectory() as folder:
            cost_of(sys.executable, __file__, "write_city", folder, size)
            compare(size, folder, given_up)


if __name__ == "__main__":
    steps = {"measure": measure, "write_city": write_city}
    if step := steps.get("".join(sys.argv[1:2])):
        step(*sys.argv[2:])
    else:
        main(*sys.argv[1:])
