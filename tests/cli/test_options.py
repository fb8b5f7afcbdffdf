"""Every flag and study key reaches the public function that acts on it, or is refused.

What each then does there is tested once, in test_option_effects.py.
"""

import inspect
import runpy
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pytest
import tomli_w
import typer.main

import ecmicro as ec
from ecmicro.cli import app
from ecmicro.study.description import Study
from ecmicro.study.running import STAGES

COMMANDS = typer.main.get_command(app).commands
SAME = object()


class Option(NamedTuple):
    """A parameter, its flag and study key, what is given, and what must arrive (or a test)."""

    parameter: str
    flag: str | None
    key: str | None
    given: object
    arrives: object = SAME


def of(table, **options):
    """Options whose flag and key go by the parameter's name."""
    return [
        Option(name, "--" + name.replace("_", "-"), table and f"{table}.{name}", given)
        for name, given in options.items()
    ]


def named(name):
    return lambda got: name in str(got)


def columns(flag, table):
    return Option("columns", flag, table and f"{table}.columns", {"month": "When", "lon": "E"})


def seed():
    return Option("seed", "--seed", "seed", 7)


SIZES = {"temperature_unit": "F", "precipitation_unit": "in"}
IS_WEATHER = lambda got: isinstance(got, ec.Weather) and len(got.months) == 12  # noqa: E731
PERIODS = Option("periods", "--period", "projection.periods", ["2051-2060", "2061-2070"])
PATHS = Option("paths", "--paths", "projection.paths", "paths.csv", named("population"))
HISTORY = [
    *of(None, by="state", unit="MWh", sheet="Use", decimal=",", **SIZES),
    Option("source", "FILE", None, "other.csv", named("other.csv")),
    Option("target", "--target", None, "sales"),
    Option("per_household", "--per-household", None, True),
    columns("--column", None),
]

# The public function, the command and the study's stage that lead to it, and the options.
ROUTES = [
    ("read_areas", "zones", "inputs", [
        Option("source", "--areas", "areas.file", "other.csv", named("other.csv")),
        Option("id_pattern", None, "areas.id_pattern", "(.+)"),
        columns("--area-column", "areas"),
        *of("areas", crs="EPSG:3310", layer="tracts"),
    ]),
    ("join_attributes", "zones", "inputs", [
        Option("source", "--attributes", "attributes.file", "other.csv", named("other.csv")),
        *(each._replace(flag=None) for each in of("attributes", id_pattern="(.+)", sheet="S")),
        Option("decimal", None, "attributes.decimal", ","),
        columns(None, "attributes"),
    ]),
    ("find_zones", "zones", "zones", [
        Option("n_zones", "--zones", "zones.count", 5),
        Option("variables", "--variable", "zones.variables", ["elevation_m", "income"]),
        Option("variable_share", None, "zones.variable_share", 0.5),
        Option("neighbours", "--neighbours", "zones.neighbours", "pairs.csv", named("099")),
        *of("zones", max_pieces=8, min_areas=3, min_households=9.5, compactness=0, weighted=True),
        *of("zones", method="kmeans", normalise="mean"),
        seed(),
    ]),
    ("assign_zones", "zones", "zones", [
        Option("zones", "--zone-table", "zones.existing", "zones.csv", named("north")),
        Option("neighbours", "--neighbours", "zones.neighbours", "pairs.csv", named("099")),
        seed(),
    ]),
    ("snap_zones", "zones", "zones", [Option("units", "--snap-to", "zones.snap_to", "district")]),
    ("compare_zones", "zones", "compare", [
        Option("other", "--compare", "zones.compare", "district"),
    ]),
    ("climate_evidence", "zones", "climate", [
        Option("stations", "--stations", "climate.stations", "other.csv", named("other.csv")),
        Option("columns", "--climate-column", "climate.columns", ["elevation_m", "income"]),
    ]),
    ("regress", "zones", "regression", [
        Option("covariates", "--covariate", "models.covariates", ["elevation_m"]),
    ]),
    ("fit_curves", None, "gp", of("models", covariates=["elevation_m"])),
    *((name, None, stage, [*of("models", covariates=["elevation_m"]), seed()])
      for name, stage in [("assess_fields", "fields"), ("compare_zone_models", "models")]),
    ("krige_surface", None, "kriging", of("kriging", cell_km=2.5, use_income=False)),
    ("fit_kriging", "krige", None, [
        *of(None, drift="linear", covariance="gaussian", engine="classical"),
        Option("values", "--log", None, True, lambda got: got.between(4, 6).all()),
        Option("points", "--covariate", None, ["height"], named("height")),
    ]),
    ("fit_kriging", "krige", None, [
        Option("values", "--value", None, "height", lambda got: got.max() == 29),
        Option("points", "--column", None, {"x": "y", "y": "x"}, lambda got: got.x.max() < 1),
    ]),
    ("fit_kriging", "krige", None, [
        Option("points", "POINTS", None, "open.csv", lambda got: len(got) == 2),
        Option("values", "--decimal", None, ",", lambda got: got.max() == 2.5),
        Option("points", "--at", None, "open.csv", lambda got: len(got) == 2),
    ]),
    ("read_weather", "forecast", "weather", [
        Option("source", "--weather", "weather.files", ["other.csv"], named("other.csv")),
        Option("sheet", "--weather-sheet", "weather.sheet", "Days"),
        columns("--weather-column", "weather"),
        *of("weather", decimal=".", **SIZES),
    ]),
    ("zone_history", "forecast", None, [
        Option("zones", "--zone-table", None, "zones.csv", named("north")),
        Option("areas", "--areas", None, "areas.gpkg", lambda got: "district" in got),
    ]),
    ("forecast_demand", "forecast", "forecast", [
        *of("forecast", months=5, normal_years=3),
        Option("weather", "--normal-weather", "forecast.normal_weather", True, "normal"),
    ]),
    ("forecast_demand", "forecast", "forecast", [
        Option("weather", "--scenario", "forecast.scenario", ["year.csv"], IS_WEATHER),
    ]),
    ("read_history", "impact", None, [
        *HISTORY, Option("covariates", "--covariate", None, ["price", "jobs"]),
    ]),
    ("read_history", "project", None, HISTORY),
    ("climate_impact", "impact", "impact", [
        *of("impact", protocol="paper", repeats=2, draws=0),
        Option("models", "--regressor", "impact.models", ["ridge", "mars"]),
        Option("cold_months", "--cold-month", "impact.cold_months", [6, 7]),
        seed(),
    ]),
    ("read_daily", "daily", "daily", [
        Option("source", "FILE", "daily.files", ["other.csv"], named("other.csv")),
        Option("weather", "--weather", "daily.weather", ["year.csv"], named("year.csv")),
        *(each._replace(arrives=named(each.given)) for each in of(
            "daily", population="p.csv", stringency="s.csv", mobility="m.csv", gdp="g.csv"
        )),
        *of("daily", target="mw", by="region", country="FR", carbon_intensity="co2", unit="GW"),
        *of("daily", ignore=["wind", "price"], temperature_unit="F", timezone="Europe/Paris"),
        *of("daily", hour_ending=True, first_day="2020-01-02", last_day="2021-03-04"),
        *of("daily", sheet="Load", decimal=","),
        Option("zones", "--zone", "daily.zones", ["north", "south"]),
        Option("features", "--feature", "daily.features", ["sun", "rain"]),
        columns("--column", "daily"),
    ]),
    ("model_daily", "daily", "daily", [
        Option("quantiles", "--quantile", "daily.quantiles", [0.1, 0.9]),
        Option("test", "--test", "daily.test", True),
        *of("daily", draws=4),
        seed(),
    ]),
    ("model_daily", "daily", "daily", [
        Option("test", "--no-test", "daily.test", False), *of("daily", draws=0),
    ]),
    ("project_daily", "daily", "daily_projection", [
        Option("scenarios", "--scenarios", "projection.scenarios", ["runs.csv"], named("ssp126")),
        Option("income_elasticity", None, "projection.income_elasticity", 0.9),
        PERIODS,
        PATHS,
    ]),
    ("read_stations", "downscale", "downscaling", [
        Option("source", "FILE", "downscaling.stations", "other.csv", named("other.csv")),
        *of("downscaling", target="rain", unit="in", sheet="Obs", decimal=","),
    ]),
    *((name, "downscale", "downscaling", [
        Option("source", f"--{key}", f"downscaling.{key}", ["other.csv"], named("other.csv")),
        Option("indices", "--index", "downscaling.indices", ["NAO", "EA"]),
    ]) for name, key in [("read_predictors", "predictors"), ("read_model_runs", "scenarios")]),
    ("downscale", "downscale", "downscaling", [
        *of("downscaling", regressor="ridge", cells=2, radius_km=80.5, components=3, lags=0),
        *of("downscaling", keep=2, change="regression", detrend=True, impute=True),
        Option("selection", "--select", "downscaling.selection", "tree"),
        Option("indices", "--index", "downscaling.indices", ["NAO"]),
        Option("period", "--period", "downscaling.period", "2051-2060", (2051, 2060)),
        seed(),
    ]),
    ("downscale", "downscale", "downscaling", [
        Option("predictors", "--predictors", "downscaling.predictors", [], lambda got: not got),
        *of("downscaling", bias="delta"),
    ]),
    ("compare_regressors", "downscale", "downscaling", [
        Option("predictors", "--compare", "downscaling.compare", True, lambda got: "psl" in got),
        seed(),
    ]),
    ("read_scenarios", "project", "projection", [
        Option("source", "--scenarios", "projection.scenarios", ["other.csv"], named("other.csv")),
        Option("temperature_unit", None, "projection.temperature_unit", "C"),
        Option("precipitation_unit", None, "projection.precipitation_unit", "mm"),
        Option("by", "--by", None, "zone"),
        Option("decimal", "--decimal", None, "."),
        columns(None, "projection"),
    ]),
    ("project_demand", "project", "projection", [
        *of("projection", method="paper", bias="delta", adapt={"1": "2"}, income_elasticity=0.9),
        Option("response", "--response", None, "response.zip", lambda got: len(got.zones) == 2),
        PERIODS,
        PATHS,
        seed(),
    ]),
    ("write_sample", "sample", None, [
        *of(None, size=50, seed=7), Option("folder", "FILE", None, "here", named("here")),
    ]),
    ("run_study", "run", None, [
        Option("path", "FILE", None, "my.toml", named("my.toml")),
        Option("reuse", "--fresh", None, True, False),
    ]),
    *(("cluster", name, None, of(None, scheduler="tcp://127.0.0.1:1"))
      for name in ("run", "impact", "daily", "downscale")),
]  # fmt: skip

# Options that act in no public function, and where each is tested.
OTHERS = {
    "krige": {"--crs", "--blocks", "--plot"},  # test_krige.py
    "panel": {"--areas", "--ledger"},  # below
    "forecast": {"--by-area", "--normalised", "--response", "--report"},  # below
    "study": {"format", "title", "skip"},  # below, and tests/study
}
# Reading usage and designing rates have tests of their own.
READING = {p.opts[0] for p in COMMANDS["panel"].params} - {"--out", "--areas", "--ledger"}
APART = {"usage", "privacy", "rates", "init"}

USUAL_FLAGS = {
    "zones": {"FILE": "usage.csv", "--areas": "areas.gpkg", "--method": "ward"},
    "krige": {"POINTS": "points.csv", "--value": "income", "--at": "points.csv"},
    "forecast": {"FILE": "usage.csv", "--zone-table": "zones.csv", "--weather": "weather.csv"}
    | {"--areas": "areas.gpkg"},
    "impact": {"FILE": "history.csv", "--target": "hec"},
    "project": {"FILE": "history.csv", "--target": "hec", "--scenarios": "runs.csv"}
    | {"--period": "2041-2050"},
    "daily": {"FILE": "daily.csv", "--target": "load_mw", "--no-test": False},
    "downscale": {"FILE": "weather.csv", "--target": "tmean_c", "--predictors": "reanalysis.nc"}
    | {"--scenarios": "sim-a_ssp585.nc"},
    "panel": {"FILE": "usage.csv"},
    "run": {"FILE": "study.toml"},
    "sample": {},
}
USUAL_KEYS = {
    "weather": {"weather.files": ["weather.csv"]},
    "daily": {"daily.files": ["daily.csv"], "daily.target": "load_mw", "daily.test": False},
    "downscaling": {"downscaling.stations": "weather.csv"}
    | {"downscaling.predictors": ["reanalysis.nc"], "downscaling.scenarios": ["sim-a_ssp585.nc"]},
}
USUAL_KEYS["forecast"] = USUAL_KEYS["impact"] = USUAL_KEYS["weather"]
USUAL_KEYS["projection"] = USUAL_KEYS["weather"] | {"projection.scenarios": ["runs.csv"]}
USUAL_KEYS["daily_projection"] = USUAL_KEYS["daily"] | {"projection.scenarios": ["runs.csv"]}
NEEDS = {"forecast": "weather", "impact": "weather", "projection": "weather"}
NEEDS["daily_projection"] = "daily"


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = ec.write_sample(tmp_path_factory.mktemp("city"), 30).parent
    areas = ec.read_areas(folder / "areas.gpkg")
    ids, weather = areas.index, pd.read_csv(folder / "weather.csv")
    zones = pd.Series(["north", "south"] * 15, ids, name="zone")
    panel = ec.read_usage(folder / "usage.csv")
    history = ec.zone_history(panel, zones, ec.read_weather(weather), areas)
    ec.forecast_demand(history).response.save(folder / "response.zip")
    months = pd.period_range("2015-01", "2070-12", freq="M")
    run = {"month": months, "scenario": "ssp126", "model": "m", "tmean_c": 10 + months.month}
    points = {"x": range(30), "y": [n % 7 / 7 for n in range(30)], "height": range(30)}
    tables = {
        "zones": zones.reset_index(),
        "pairs": {"area_id": ids[1:], "neighbour": ids[:-1]},
        "history": history.to_frame(),
        "year": weather[weather.month >= sorted(set(weather.month))[-12]],
        "runs": run,
        "paths": {"year": [2000, 2100], "population": [1, 2], "gdp": [1, 3]},
        "points": points | {"income": range(50_000, 80_000, 1_000)},
        "open": {"x": [0, 1], "y": [0, 1], "income": ["1,500", "2,500"]},
        "other": {"a": [1]},
        "daily": pd.read_csv(folder / "daily.csv")[-200:],
    }
    for name, table in tables.items():
        pd.DataFrame(table).to_csv(folder / f"{name}.csv", index=False)
    return folder


@pytest.fixture
def city(inputs, tmp_path, monkeypatch):
    shutil.copytree(inputs, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def words(name, flags):
    """Spell a command, with its usual inputs."""
    spelled = [name] if name == "sample" else [name, "--out", "out"]
    for flag, given in (USUAL_FLAGS[name] | flags).items():
        if isinstance(given, dict):
            given = [f"{role}={column}" for role, column in given.items()]
        for each in given if isinstance(given, list) else [given]:
            spelled += [flag] * flag.startswith("--") + [each] * (not isinstance(each, bool))
    return spelled


def study_file(stage, keys):
    """Write a study that runs one stage, with its usual inputs."""
    running = {stage, NEEDS.get(stage)}
    content = {"skip": [s.name for s in STAGES if not s.required and s.name not in running]}
    usual = {"usage.files": ["usage.csv"], "areas.file": "areas.gpkg", "zones.method": "ward"}
    for key, given in (usual | USUAL_KEYS.get(stage, {}) | keys).items():
        table, _, name = key.rpartition(".")
        if given != []:
            (content.setdefault(table, {}) if table else content)[name] = given
    Path("study.toml").write_text(tomli_w.dumps(content))
    return "study.toml"


class Arrived(BaseException):
    pass


@pytest.fixture
def spy_on():
    """Stop at a public function, wherever it is imported, with its arguments by name."""
    swaps = []

    def swap(name, old, new):
        for module in [m for each, m in sys.modules.items() if each.startswith("ecmicro.")]:
            if vars(module).get(name) is old:
                setattr(module, name, new)

    def spy_on(name):
        function = getattr(ec, name)

        def spy(*arguments, **options):
            bound = inspect.signature(function).bind(*arguments, **options).arguments
            raise Arrived(bound | bound.get("options", {}))

        swap(name, function, spy)
        swaps.append((name, spy, function))

    yield spy_on
    # A module that was first imported meanwhile holds the spy too.
    for each in swaps:
        swap(*each)


def routes():
    for function, name, stage, options in ROUTES:
        for interface, way in {"flag": name, "key": stage}.items():
            if way:
                own = [option for option in options if getattr(option, interface)]
                yield pytest.param(
                    function, interface, way, own, id=f"{function}-{way}-{interface}"
                )


@pytest.mark.parametrize(("function", "interface", "way", "options"), list(routes()))
def test_options_arrive(city, command, spy_on, function, interface, way, options):
    given = {getattr(option, interface): option.given for option in options}
    if function == "assign_zones":
        given[{"flag": "--method", "key": "zones.method"}[interface]] = []
    if "--test" in given:
        given["--no-test"] = []
    arguments = words(way, given) if interface == "flag" else ["run", study_file(way, given)]
    spy_on(function)
    with pytest.raises(Arrived) as arrival:
        pytest.fail(command(*arguments, *["--out", "out"] * (interface == "key"))[1])
    for option in options:
        got = arrival.value.args[0].get(option.parameter)
        expected = option.given if option.arrives is SAME else option.arrives
        assert expected(got) if callable(expected) else got == expected, (option, got)


@pytest.mark.parametrize("name", sorted(COMMANDS.keys() - APART))
def test_every_flag_is_listed(name):
    listed = {o.flag for _, own, _, options in ROUTES if own == name for o in options}
    listed |= {"--out", *OTHERS.get(name, ())}
    listed |= READING if name in ("panel", "zones", "forecast") else set()
    spellings = [[*p.opts, *p.secondary_opts] for p in COMMANDS[name].params]
    assert [each for each in spellings if each[0][0] == "-" and not listed & set(each)] == []


def test_every_key_is_listed():
    schema, keys = Study.model_json_schema(), set()
    for name, about in schema["properties"].items():
        table = about.get("items", about).get("$ref", "").rpartition("/")[2]
        if name not in APART:
            keys |= (
                {f"{name}.{k}" for k in schema["$defs"][table]["properties"]} if table else {name}
            )
    listed = {o.key for _, _, stage, options in ROUTES if stage for o in options}
    assert keys - listed == OTHERS["study"]


def test_every_option_has_its_effect_tested():
    tested = runpy.run_path(str(Path(__file__).with_name("test_option_effects.py")))["TESTED"]
    # What a function cannot do without is no option, and a cluster has tests of its own.
    optional = {
        (function, option.parameter)
        for function, *_, options in ROUTES
        for option in options
        if (own := inspect.signature(getattr(ec, function)).parameters.get(option.parameter))
        is None
        or own.default is not own.empty
    }
    assert sorted(optional - tested) == []


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("zones", {"--compare": ["district", "official_zone"]}, "--compare is given 2 times"),
        ("zones", {"--column": ["month=a", "month=b"]}, "--column gives 'month' 2 times"),
        ("zones", {"--method": "kmeans", "--compactness": 1}, "cannot keep to compactness"),
        ("zones", {"--method": [], "--normalise": "sum"}, "cannot keep to normalise"),
        ("zones", {"--zone-table": "zones.csv"}, "Existing zones are kept"),
        ("krige", {"POINTS": "areas.gpkg", "--at": "areas.gpkg", "--decimal": ","}, "on shapes"),
        ("panel", {"--crs": 3310}, "--crs has no effect without --areas"),
        ("panel", {"--ledger": "ledger.csv"}, "Only account-level bills"),
        ("panel", {"--ledger": "ledger.gpkg"}, "cannot be written as .gpkg"),
        ("forecast", {"--report": "report.pdf"}, "cannot be written as .pdf"),
        ("forecast", {"--by-area": "zones.csv"}, "is an input"),
        ("forecast", {"--scenario": "year.csv", "--normal-weather": True}, "Choose one"),
        ("daily", {"--test": True, "--no-test": False}, "--test/--no-test is given 2 times"),
        ("daily", {"--no-test": False, "--draws": 10}, "--draws has no effect with --no-test"),
        ("daily", {"--paths": "paths.csv"}, "--paths has no effect without --scenarios"),
        ("downscale", {"--bias": "quantile"}, "--bias has no effect with --predictors"),
        ("downscale", {"--keep": 3}, "--keep has no effect without --select"),
        ("downscale", {"--predictors": [], "--cells": 0}, "--cells has no effect without"),
        ("downscale", {"--predictors": [], "--compare": True}, "--compare has no effect without"),
        ("downscale", {"--scenarios": [], "--period": "2051-2060"}, "without --scenarios"),
        ("downscale", {"--lags": 2}, "Lags are days"),
        ("project", {"--income-elasticity": 0.3}, "has no effect without --paths"),
        ("project", {"--adapt": ["1=2", "1=3"]}, "--adapt gives '1' 2 times"),
    ],
)
def test_a_flag_that_would_be_ignored_is_refused(city, command, name, flags, message):
    status, printed = command(*words(name, flags))
    assert (status, printed.count("\n")) == (2, 1) and message in printed
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("stage", "keys", "message"),
    [
        ("zones", {"zones.variable_share": 0.25}, "no effect without variables"),
        ("zones", {"zones.compactness": 2}, "cannot keep to compactness"),
        ("weather", {"weather.files": [], "weather.sheet": "S"}, "`sheet` under [weather]"),
        ("forecast", {"weather.files": [], "forecast.months": 12}, "`files` under [weather]"),
        ("forecast", {"forecast.scenario": "a", "forecast.normal_weather": True}, "Choose one"),
        ("impact", {"weather.files": [], "impact.draws": 0}, "`draws` under [impact]"),
        ("daily", {"daily.files": []}, "`target` under [daily] has no effect"),
        ("daily", {"daily.test": False, "daily.draws": 3}, "with `test = false`"),
        ("downscaling", {"downscaling.stations": []}, "without `stations`"),
        ("downscaling", {"downscaling.lags": 1}, "Lags are days"),
        ("downscaling", {"downscaling.predictors": [], "downscaling.compare": True}, "`compare`"),
        ("projection", {"weather.files": []}, "`scenarios` under [projection] has no effect"),
        ("projection", {"projection.scenarios": [], "projection.bias": "mean"}, "`scenarios`"),
        ("projection", {"projection.income_elasticity": 1}, "without `paths`"),
        (
            "projection",
            {"weather.files": [], "daily.files": "d", "projection.bias": "none"},
            "`bias`",
        ),
        ("rates", {"rates.cap": 0.1}, "without `tariff`"),
        ("rates", {"rates.tariff": "t", "rates.columns": {"a": "b"}}, "without `bills`"),
    ],
)
def test_a_key_that_would_be_ignored_is_refused(city, stage, keys, message):
    with pytest.raises(ec.InputError) as refusal:
        ec.run_study(study_file(stage, keys), "out")
    assert message in str(refusal.value)


def test_a_studys_folder_keeps_its_edits_and_refuses_other_commands(city, command):
    study = study_file("zones", {"title": "Docket 24", "forecast.months": 3})
    assert command("run", study, "--out", "out")[0] == 0
    assert "Docket 24" in Path("out/report.html").read_text()
    Path("out/zones.csv").write_text("area_id,zone\n")
    rates = ["--zone-table", "zones.csv", "--tariff", "tariff.toml", "--baseline-share", 0.5]
    others = [words(name, {}) for name in ("zones", "impact", "daily", "downscale", "project")]
    for other in [*others, ["rates", "usage.csv", *rates, "--out", "out"]]:
        status, printed = command(*other)
        assert status == 2 and "holds the results of `ecmicro run`" in printed
    status, printed = command("run", study, "--out", "out")
    assert status == 0 and "zones.csv was edited, so it is kept as zones.edited.csv" in printed
    assert len(pd.read_csv("out/zones.csv")) == 30 and pd.read_csv("out/zones.edited.csv").empty


def test_each_output_of_a_forecast_gets_its_own_table_in_its_own_format(city, command):
    flags = {"--by-area": "a.parquet", "--normalised": "n.tsv", "--response": "r.csv.gz"}
    Path("f.html").write_text("mine")
    # One of the thirty areas has no usable month.
    assert command(*words("forecast", flags | {"--report": "f.html"}))[0] == 0
    assert (len(pd.read_csv("out")), len(pd.read_parquet("a.parquet"))) == (2 * 12, 29 * 12)
    assert (len(pd.read_csv("n.tsv", sep="\t")), len(pd.read_csv("r.csv.gz"))) == (2 * 72, 2 * 7)
    assert "<html" in Path("f.html").read_text() and Path("f.earlier.html").read_text() == "mine"


@pytest.mark.parametrize("suffix", [".csv.gz", ".parquet", ".xlsx"])
def test_a_panel_is_read_back_from_each_format(city, command, suffix):
    assert command("panel", "usage.csv", "--out", f"p{suffix}")[0] == 0
    assert command("panel", "usage.csv", "--out", "p.csv")[0] == 0
    pd.testing.assert_frame_equal(ec.read_usage(f"p{suffix}").hec, ec.read_usage("p.csv").hec)


def test_a_panel_takes_households_from_the_areas_and_writes_the_ledger_of_bills(city, command):
    usage = pd.read_csv("usage.csv", dtype=str)
    usage.drop(columns="households").to_csv("totals.csv", index=False)
    usage[["area_id"]].drop_duplicates().assign(households=77, lon=1.0, lat=range(30)).to_csv(
        "homes.csv", index=False
    )
    assert command(*words("panel", {"FILE": "totals.csv", "--areas": "homes.csv"}))[0] == 0
    assert set(pd.read_csv("out").households.dropna()) == {77}
    assert command(*words("panel", {"FILE": "bills.parquet", "--ledger": "l.parquet"}))[0] == 0
    pd.testing.assert_frame_equal(
        pd.read_parquet("l.parquet"), ec.read_usage("bills.parquet").ledger
    )


@pytest.mark.parametrize("column", ["tmean_c", "temperature"])
@pytest.mark.parametrize("name", ["daily", "project"])
def test_a_stated_unit_reaches_only_the_runs_that_name_none(city, command, spy_on, name, column):
    for file in ("daily.csv", "history.csv"):
        past = pd.read_csv(file)
        past["temperature"] = 32 + 1.8 * past.pop("tmean_c")
        past.to_csv(file, index=False)
    runs = pd.read_csv("runs.csv")
    celsius = runs.pop("tmean_c") - 15
    runs[column] = celsius if column == "tmean_c" else 32 + 1.8 * celsius
    runs.to_csv("runs.csv", index=False)
    spy_on("project_daily" if name == "daily" else "project_demand")
    with pytest.raises(Arrived) as arrival:
        pytest.fail(
            command(*words(name, {"--scenarios": "runs.csv", "--temperature-unit": "F"}))[1]
        )
    (run,) = arrival.value.args[0]["scenarios"].runs.values()
    assert run.tmean_c.mean(axis=None) == pytest.approx(celsius.mean())
