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

import ecmicro as ec
from ecmicro.cli import COMMANDS
from ecmicro.study.description import load_study, study_keys
from ecmicro.study.stages import STAGES

SAME = object()


class Option(NamedTuple):
    """A parameter, its flag and study key, what is given, and what must arrive (or a test)."""

    parameter: str
    flag: str | None
    key: str | None
    given: object
    arrives: object = SAME


def of(table, /, **options):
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

READING = [
    Option("customer_class", "--class", "usage.customer_class", ["R", "C"]),
    columns("--column", "usage"),
    *of("usage", id_pattern="(.+)", fuel="gas", unit="CCF", heat_content=1.03, sheet=["A", "B"]),
    *of("usage", decimal=",", first_month="2020-02", last_month="2021-03", table="bills"),
    *of("usage", end_inclusive=True, memory_gb=0.5, without_solar=True, months_per_bill=2),
    *of("privacy", min_accounts=99, max_share=0.4),
]
RATES = [
    Option("tariff", "--tariff", "rates.tariff", "other.csv", named("other.csv")),
    Option("baseline_share", "--baseline-share", "rates.baseline_share", {"winter": 0.6}),
    Option("allowed", "--allowed", "rates.allowed", (0.5, 0.7)),
    Option("present_zones", "--present-zones", "rates.present_zones", "zones.csv", named("north")),
    *of("rates", schedule=["E1", "E6"], rule="quantile", target_revenue=1e6, adjust="fixed"),
    *of("rates", cap=0.03, spread=0.4),
]

# The public function, the command and the study's stage that lead to it, and the options.
ROUTES = [
    *(("read_usage", name, stage, [
        Option("source", "FILE", "usage.files", ["other.csv"], named("other.csv")),
        Option("weather", "--degree-days", "usage.degree_days", ["year.csv"], IS_WEATHER),
        *READING,
    ]) for name, stage in [("panel", "inputs"), ("zones", None), ("forecast", None)]),
    ("read_usage", "panel", "inputs", [
        Option("end_inclusive", "--end-exclusive", "usage.end_inclusive", False),
    ]),
    ("design_rates", "rates", None, [
        *READING,
        *RATES,
        Option("zones", "--zone-table", None, "zones.csv", named("north")),
        Option("areas", "--areas", None, "areas.gpkg", lambda got: "district" in got),
        Option("normalised", "--normalised", None, "n.csv", named("n.csv")),
        Option("projections", "--projections", None, "p.csv", named("p.csv")),
    ]),
    ("design_rates", None, "rates", [
        *RATES,
        Option("usage", None, "rates.bills", ["other.csv"], named("other.csv")),
        columns(None, "rates"),
        *of("rates", first_month="2020-02", last_month="2021-03"),
        *of("privacy", min_accounts=20, max_share=0.4),
    ]),
    ("design_rates", None, "rates", [
        Option("usage", None, "usage.files", ["bills.parquet"], named("bills.parquet")),
        Option("published", None, "usage.fuel", "electricity", lambda got: len(got.ledger)),
        *of("usage", unit="kWh", id_pattern="(.+)", memory_gb=1.5, last_month="2031-01"),
    ]),
    ("design_rates", None, "normal rates", [
        Option("normalised", None, "rates.normalise", True, lambda got: len(got) == 3 * 72),
    ]),
    *(("read_areas", name, None, [
        Option("source", "--areas", None, "other.csv", named("other.csv")),
        columns("--area-column", None),
        *of(None, crs="EPSG:3310", layer="tracts"),
    ]) for name in ("panel", "forecast", "rates")),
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
        *of("zones", adjust_for=["income"]),
        Option("variable_share", None, "zones.variable_share", 0.5),
        Option("neighbours", "--neighbours", "zones.neighbours", "pairs.csv", named("099")),
        *of("zones", method="spatial"),
        *of("zones", max_pieces=8, min_areas=3, min_households=9.5, compactness=0, weighted=True),
        seed(),
    ]),
    ("find_zones", "zones", "zones", of("zones", method="kmeans", normalise="mean")),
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
        Option("compare", "--compare", "zones.compare", "district"),
        seed(),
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
        *of("weather", decimal=".", timezone="America/Lima", **SIZES),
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
        Option("income_elasticity", "--income-elasticity", "projection.income_elasticity", 0.9),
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
        Option("decimal", "--decimal", "projection.decimal", "."),
        columns("--scenario-column", "projection"),
    ]),
    ("read_scenarios", "daily", None, [
        Option("source", "--scenarios", None, ["other.csv"], named("other.csv")),
        columns("--scenario-column", None),
        *of(None, decimal=".", temperature_unit="C", precipitation_unit="in"),
    ]),
    ("project_demand", "project", "projection", of("projection", method="paper")),
    ("project_demand", "project", "projection", [
        *of("projection", bias="delta", adapt={"1": "2"}, income_elasticity=0.9),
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
      for name in ("run", "panel", "zones", "forecast", "impact", "daily", "downscale", "rates")),
]  # fmt: skip

# Options that act in no public function, and where each is tested.
OTHERS = {
    "krige": {"--crs", "--blocks", "--plot"},  # test_krige.py
    "panel": {"--ledger"},  # below
    "rates": {"--degree-days"},  # refused
    "forecast": {"--by-area", "--normalised", "--response", "--report"},  # below
    "study": {"format", "title", "skip"},  # below, and tests/study
}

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
    "rates": {"FILE": "usage.csv", "--zone-table": "zones.csv", "--tariff": "tariff.toml"}
    | {"--baseline-share": 0.5},
    "init": {"FILE": "usage.csv"},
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
USUAL_KEYS["rates"] = {"rates.tariff": "tariff.toml"}
USUAL_KEYS["normal rates"] = USUAL_KEYS["rates"] | USUAL_KEYS["weather"]
NEEDS = {"forecast": "weather", "impact": "weather", "projection": "weather"}
NEEDS |= {"daily_projection": "daily", "normal rates": "weather forecast rates"}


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
        **{name: {"a": [1]} for name in ("other", *"psmgn")},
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
            values = [] if isinstance(each, bool) else each if isinstance(each, tuple) else [each]
            spelled += [*[flag] * flag.startswith("--"), *values]
    return spelled


def study_file(stage, keys):
    """Write a study that runs one stage, with its usual inputs."""
    running = {stage, *NEEDS.get(stage, "").split()}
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
            raise Arrived(bound | bound.get("options", {}) | bound.get("reading", {}))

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
def test_options_arrive(city, command, spy_on, monkeypatch, function, interface, way, options):
    # The run stops before any report is written, so earlier stages' figures need no rendering.
    monkeypatch.setattr("ecmicro.report.page.drawn", lambda section: section)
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


@pytest.mark.parametrize("name", sorted(COMMANDS.keys() - {"init"}))
def test_every_flag_is_listed(name):
    listed = {o.flag for _, own, _, options in ROUTES if own == name for o in options}
    listed |= {"--out", *OTHERS.get(name, ())}
    assert {option.dashed for option in COMMANDS[name].options} - listed == set()


def test_every_key_is_listed():
    listed = {o.key for _, _, stage, options in ROUTES if stage for o in options}
    assert {option.path for option in study_keys()} - listed == OTHERS["study"]


def test_init_writes_every_reading_flag_as_its_key(city, command, monkeypatch):
    monkeypatch.setattr("ecmicro.study.starting._kind", lambda *given: "usage")
    monkeypatch.setattr("ecmicro.study.starting.combine", lambda *given: None)
    monkeypatch.setattr("ecmicro.study.starting.read_usage_rows", lambda *given: [])
    options = [
        *(each for each in READING if each.parameter != "columns"),
        Option("", "--column", "usage.columns", {"month": "When"}),
        *of("usage", degree_days=["year.csv"]),
        columns("--area-column", "areas"),
        *of("areas", crs="EPSG:3310", layer="tracts"),
    ]
    flags = {option.flag: option.given for option in options}
    assert {each.dashed for each in COMMANDS["init"].options} == {*flags, "--out", "--scheduler"}
    assert command(*words("init", flags))[0] == 0
    assert [each for each in options if load_study("out")[each.key] != each.given] == []


def test_every_option_has_its_effect_tested():
    tested = runpy.run_path(str(Path(__file__).with_name("test_option_effects.py")))["TESTED"]
    # What a function cannot do without is no option, and a cluster has tests of its own.
    optional = {
        (function, option.parameter)
        for function, *_, options in ROUTES
        # The options of these two have their effects tested in tests/panel, bills and rates.
        if function not in ("read_usage", "design_rates")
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
        ("zones", {"--method": "kmeans", "--compactness": 1}, "no effect with --method kmeans"),
        ("zones", {"--method": [], "--normalise": "sum"}, "with --method spatial. Leave it"),
        ("zones", {"--zone-table": "zones.csv"}, "--method has no effect with --zone-table"),
        ("krige", {"POINTS": "areas.gpkg", "--at": "areas.gpkg", "--decimal": ","}, "on shapes"),
        ("panel", {"--crs": 3310}, "--crs has no effect without --areas"),
        ("rates", {"--degree-days": "year.csv"}, "--degree-days does not apply"),
        ("rates", {"--baseline-share": [0.5, 0.6]}, "--baseline-share gives 'all' 2 times"),
        ("rates", {"--baseline-share": [0.5, "=0.6"]}, "--baseline-share gives 'all' 2 times"),
        ("rates", {"--baseline-share": [0.5, "All=0.6"]}, "are for the same homes"),
        ("forecast", {"--months": 121}, "--months must be from 1 to 120, not 121"),
        ("impact", {"--draws": -1}, "--draws must be 0 or at least 10"),
        ("impact", {"--draws": "many"}, "--draws: input should be a valid integer"),
        ("impact", {"--target": ""}, "--target cannot be empty"),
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
        ("zones", {"zones.variable_share": 0.25}, "no effect without `variables`"),
        ("zones", {"zones.compactness": 2}, 'with `method = "ward"` under [zones]'),
        ("forecast", {"forecast.scenario": "a", "forecast.normal_weather": True}, "Choose one"),
        ("daily", {"daily.test": False, "daily.draws": 3}, "with `test = false` under [daily]"),
        ("downscaling", {"downscaling.lags": 1}, "Leave out `lags` under [downscaling]"),
        ("downscaling", {"downscaling.predictors": [], "downscaling.compare": True}, "`compare`"),
        ("projection", {"projection.income_elasticity": 1}, "without `paths`"),
        ("rates", {"rates.columns": {"a": "b"}}, "without `bills`"),
        ("rates", {"rates.normalise": True}, "Name weather with `files` under [weather]"),
    ],
)
def test_a_key_that_would_be_ignored_is_refused(city, stage, keys, message):
    with pytest.raises(ec.InputError) as refusal:
        ec.run_study(study_file(stage, keys), "out")
    assert message in str(refusal.value)


def test_keys_of_stages_without_an_input_are_named_and_the_study_runs(city, command):
    unused = {
        "weather.sheet": "S", "forecast.months": 12, "daily.target": "mw", "daily.draws": 3,
        "downscaling.keep": 2, "projection.scenarios": ["runs.csv"], "rates.baseline_share": 0.5,
    }  # fmt: skip
    skip = ["reliability", "regression", "gp", "fields", "kriging", "models", "impact"]
    others = {"skip": skip, "impact.draws": 0, "daily.test": False}
    status, printed = command("run", study_file("zones", unused | others), "--out", "out")
    assert status == 0 and printed.startswith("- READ FIRST: These were not used")
    report = Path("out/report.html").read_text().partition("In brief")[0]
    for table, key in (name.split(".") for name in unused):
        assert f"`{key}` under [{table}]" in " ".join(printed.split())
        assert f"`{key}` under [{table}]" in report
    assert "[impact]" not in printed and "[zones]" not in printed
    assert "present tariff with `tariff` under [rates]" in Path("out/report.html").read_text()


@pytest.mark.parametrize(
    ("name", "flag", "function", "parameter"),
    [
        ("forecast", "--weather", "read_weather", "source"),
        ("panel", "--degree-days", "read_weather", "source"),
        ("zones", "--stations", "climate_evidence", "stations"),
        ("daily", "--weather", "read_daily", "weather"),
        ("downscale", "--predictors", "read_predictors", "source"),
        ("project", "--scenarios", "read_scenarios", "source"),
    ],
)
def test_a_flag_takes_all_that_a_shell_makes_of_a_glob(
    city, command, spy_on, name, flag, function, parameter
):
    spy_on(function)
    with pytest.raises(Arrived) as arrival:
        pytest.fail(command(*words(name, {flag: ("weather.csv", "year.csv")}))[1])
    assert [path.name for path in arrival.value.args[0][parameter]] == ["weather.csv", "year.csv"]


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
        pd.read_parquet("l.parquet"), ec.read_usage("bills.parquet").tables()["ledger.csv"]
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
