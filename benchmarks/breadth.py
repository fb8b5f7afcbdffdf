"""Every feature through Python, the command and the study, on simulated cities.

    python benchmarks/breadth.py [SIZE...] [--first-run]

Python and the command are whole processes from files; only the command writes its report. The study
column is that stage's share of one run, report section included. The daily and downscaling inputs
do not grow with the city. With --first-run, each command also runs with nothing compiled.
"""

import json
import os
import sys
import tempfile
import time

from measuring import ECMICRO, cost_of, print_header, print_row

READ = (
    "a = ec.join_attributes(ec.read_areas('areas.gpkg'), 'income.csv'); p = "
    "ec.read_usage('usage.csv'); "
)
GIVEN = READ + "z = ec.assign_zones(p, a, ec.read_zone_table('study/zones.csv')); "
HISTORY = "h = ec.read_history('study/zone_history.csv', 'hec'); "
RUNS = "study/downscaling_simulations.csv"
# For each feature: its stages, its Python, and its command.
FEATURES = {
    "Area totals": (["inputs"], "ec.read_usage('usage.csv')", "panel usage.csv --out out.csv"),
    "Bills": (
        [],
        "ec.read_usage('bills.parquet', min_accounts=1, max_share=1)",
        "panel bills.parquet --min-accounts 1 --max-share 1 --out out.csv",
    ),
    "Zones and regression": (
        ["zones", "reliability", "compare", "climate", "regression"],
        READ + "z = ec.find_zones(p, a, 4); z.holdout; ec.regress(z)",
        "zones usage.csv --areas areas.gpkg --attributes income.csv --zones 4 --out zones",
    ),
    "GP regression": (["gp"], GIVEN + "ec.fit_curves(z)", None),
    "Field tests": (["fields"], GIVEN + "ec.assess_fields(z)", None),
    "Kriging": (
        ["kriging"],
        GIVEN + "ec.krige_surface(p, a, z.zones); ec.fill_panel(p, a)",
        "krige study/zones.gpkg --value hec --log --at areas.gpkg --out out.csv",
    ),
    "Does zoning help": (["models"], GIVEN + "ec.compare_zone_models(z)", None),
    "Forecast": (
        ["weather", "forecast"],
        READ + "z = ec.read_zone_table('study/zones.csv'); "
        "ec.forecast_demand(ec.zone_history(p, z, ec.read_weather('weather.csv'), a))",
        "forecast usage.csv --areas areas.gpkg --zone-table study/zones.csv --weather "
        "weather.csv --out out.csv",
    ),
    "Climate impact": (
        ["impact"],
        HISTORY + "ec.climate_impact(h)",
        "impact study/zone_history.csv --target hec --out impact",
    ),
    "Daily demand": (
        ["daily"],
        "ec.model_daily(ec.read_daily('daily.csv', 'load_mw', "
        "carbon_intensity='carbon_intensity'), draws=3)",
        "daily daily.csv --target load_mw --carbon-intensity carbon_intensity --draws 3 "
        "--out daily",
    ),
    "Downscaling": (
        ["downscaling"],
        "ec.downscale(ec.read_stations('weather.csv', 'tmean_c'), "
        "ec.read_predictors('reanalysis.nc'), ec.read_model_runs('sim-*.nc'))",
        "downscale weather.csv --target tmean_c --predictors reanalysis.nc --scenarios "
        "sim-*.nc --out downscaled",
    ),
    "Projections": (
        ["projection", "daily_projection"],
        HISTORY + "ec.project_demand(h, ec.read_scenarios('runs.csv'), '2041-2060')",
        "project study/zone_history.csv --target hec --scenarios runs.csv --period 2041-2060 "
        "--out future",
    ),
    "Rates": (
        ["rates"],
        "ec.design_rates('bills.parquet', ec.read_zone_table('study/zones.csv'), "
        "'tariff.toml', 0.55, cap=0.02)",
        "rates bills.parquet --zone-table study/zones.csv --tariff tariff.toml "
        "--baseline-share 0.55 --cap 0.02 --out rates",
    ),
}


def time_stages():
    """Run the study in the current folder, and print each stage's seconds."""
    import pandas as pd

    import ecmicro as ec
    from ecmicro.study.stages import STAGES

    marks = {}
    ec.run_study(
        "study.toml", "study", progress=lambda step: marks.setdefault(step, time.perf_counter())
    )
    starts = [*(marks[stage.title] for stage in STAGES), marks["Writing the report and the map"]]
    print(json.dumps({stage.name: starts[at + 1] - starts[at] for at, stage in enumerate(STAGES)}))
    pd.read_csv(RUNS).query("station_id == 'SIM01'").to_csv("runs.csv", index=False)


def spelled(cost):
    return f"{cost.seconds:.1f} s, {cost.peak_mb:,.0f} MB"


def uncompiled(*command):
    with tempfile.TemporaryDirectory() as cache:
        return spelled(cost_of("env", f"NUMBA_CACHE_DIR={cache}", *command))


def main(sizes, first_run):
    script = os.path.realpath(__file__)
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            cost_of(*ECMICRO, "sample", ".", "--size", size, "--seed", 15)
            first = (
                [uncompiled(*ECMICRO, "run", "study.toml", "--out", "first")] if first_run else []
            )
            whole = cost_of(sys.executable, script, "--stages")
            seconds = json.loads(whole.stdout)
            print_header(
                f"{size:,} areas", "Python", "Command", "Study", *["Command, first run"] * first_run
            )
            for feature, (stages, code, command) in FEATURES.items():
                words = command and [*ECMICRO, *command.split()]
                print_row(
                    feature,
                    spelled(cost_of(sys.executable, "-c", f"import ecmicro as ec; {code}")),
                    spelled(cost_of(*words)) if words else "",
                    f"{sum(seconds[stage] for stage in stages):.1f} s" if stages else "",
                    *([uncompiled(*words) if words else ""] if first_run else []),
                )
            print_row("The whole study", "", "", spelled(whole), *first)
            again = cost_of(*ECMICRO, "run", "study.toml", "--out", "study")
            print_row("A rerun, unchanged", "", "", spelled(again), *[""] * first_run)
            print()
            os.chdir(tempfile.gettempdir())


if __name__ == "__main__":
    if "--stages" in sys.argv:
        time_stages()
    else:
        asked = [int(word) for word in sys.argv[1:] if word.isdigit()]
        main(asked or [350, 7_000], "--first-run" in sys.argv)
