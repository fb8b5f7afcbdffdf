"""The declared options agree with the functions, and Python refuses what the others refuse."""

import dataclasses
import inspect
import math
import re
from pathlib import Path
from pkgutil import resolve_name

import pandas as pd
import pytest

import ecmicro as ec
from ecmicro.cli import COMMANDS
from ecmicro.cli.flags import with_flags_repeated
from ecmicro.core.options import among, pairs
from ecmicro.downscaling.features import Recipe
from ecmicro.downscaling.model import Method
from ecmicro.study.description import study_keys, validate_study
from ecmicro.study.stages import STAGES
from ecmicro.zones.problem import Settings

# By table, what takes its options. The first with a default other than None settles one.
TAKERS = {
    "usage": [ec.read_usage],
    "privacy": [ec.read_usage, ec.design_rates],
    "areas": [ec.read_areas],
    "attributes": [ec.join_attributes],
    "zones": [ec.find_zones, Settings],
    "climate": [ec.climate_evidence],
    "models": [ec.assess_fields, ec.fit_curves, ec.compare_zone_models],
    "kriging": [ec.krige_surface, ec.fill_panel],
    "krige": [ec.fit_kriging],
    "weather": [ec.read_weather],
    "history": [ec.read_history],
    "forecast": [ec.forecast_demand],
    "impact": [ec.climate_impact],
    "daily": [ec.read_daily, ec.model_daily],
    "downscaling": [ec.read_stations, ec.downscale, Method, Recipe],
    "projection": [ec.project_demand, ec.project_daily, ec.read_scenarios],
    "rates": [ec.design_rates],
    "": [ec.write_sample, ec.find_zones, ec.climate_impact, ec.model_daily, ec.project_demand],
}
DECLARED = among([study_keys(), *(command.options for command in COMMANDS.values())])


def default_in(taker, option):
    parameter = inspect.signature(taker).parameters.get(option.keyword or option.name)
    if parameter is None or parameter.default in (parameter.empty, (), dataclasses.MISSING):
        return None
    return parameter.default


def test_every_declared_default_is_that_of_the_function():
    checked = set()
    for option in DECLARED:
        found = {default_in(taker, option) for taker in TAKERS[option.table]} - {None}
        if found and not option.required:
            assert found == {option.default}, option.path
            checked.add(option.path)
    # These are no keyword of any function, or are switches that a stage acts on.
    unchecked = {o.path for o in DECLARED if o.default not in (None, False, ())} - checked
    assert unchecked == {"format", "title", "rates.spread"}


def test_the_declared_spread_is_the_one_that_area_means_get():
    rows = pd.DataFrame({"zip": "90001", "month": ["2024-06"], "kwh": 9e4, "customers": 100})
    tariff = ec.Tariff(allowance_kwh_per_day=30, tier_limits=[1], tier_prices=[0.2, 0.3])
    (spread,) = (option.default for option in DECLARED if option.path == "rates.spread")
    revenues = [
        ec.design_rates(rows, pd.Series({"90001": 1}), tariff, 0.5, **options).revenues[0]
        for options in ({}, {"spread": spread}, {"spread": spread / 2})
    ]
    assert revenues[0] == revenues[1] != revenues[2]


def test_conditions_name_options_of_their_own_table():
    paths = {option.path for option in DECLARED}
    for option in DECLARED:
        named = (*option.needs, *option.excludes, *option.when[:1])
        assert {f"{option.table}.{name}" for name in named} <= paths


SOME = object()


@pytest.mark.parametrize(
    ("function", "arguments", "options", "message"),
    [
        (ec.find_zones, 2, {"method": "ward", "weighted": True}, "or use spatial or kmeans"),
        (ec.find_zones, 2, {"normalise": "sum"}, '`normalise=` has no effect with `method="spat'),
        (ec.find_zones, 2, {"variable_share": 0.25}, "without `variables=`"),
        (ec.model_daily, 1, {"draws": 3, "test": False}, "with `test=False`"),
        (ec.downscale, 1, {"cells": 3}, "`cells=` has no effect without `predictors=`"),
        (ec.downscale, 2, {"bias": "mean"}, "`bias=` has no effect with `predictors=`"),
        (ec.downscale, 2, {"period": (2040, 2050)}, "without `runs=`"),
        (ec.downscale, 2, {"keep": 3}, "without `selection=`"),
        (ec.project_demand, 3, {"income_elasticity": 1}, "without `paths=`"),
        (ec.project_demand, 3, {"method": " Paper", "adapt": "auto"}, "`adapt=` has no effect"),
        (ec.downscale, 2, {"regresor": "knn"}, "no keyword `regresor=`. Did you mean `regressor=`"),
        (ec.downscale, 2, {"compare": True}, "downscale has no keyword `compare=`"),
        (ec.design_rates, 4, {"sprad": 1}, "Did you mean `spread=`"),
        (ec.design_rates, 4, {"spread": 4}, "`spread=` must be above 0 and at most 3"),
        (ec.design_rates, 4, {"zzz": 4}, "It takes usage, zones,"),
        (ec.climate_impact, 1, {"draws": 5}, "`draws=` must be 0 or at least 10"),
        (ec.project_daily, 3, {"income_elasticity": 1}, "without `paths=`"),
    ],
)
def test_a_bad_or_idle_keyword_is_refused(function, arguments, options, message):
    with pytest.raises(ec.InputError) as refusal:
        function(*[SOME] * arguments, **options)
    assert message in str(refusal.value)


def test_python_is_advised_in_keywords():
    rows = pd.DataFrame({"zip": ["90001"], "month": "2024-01", "Sold": 5, "customers": 100})
    with pytest.raises(ec.InputError, match=r'with `columns=\{"usage": "NAME"\}`\.'):
        ec.read_usage(rows)
    with pytest.raises(ec.InputError, match="Rename the column that is meant to area_id"):
        ec.read_zone_table(pd.DataFrame({"Ref": ["T"], "zone": 1}))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"zone": {}}, "`zone` is not a known key. Did you mean `zones`?"),
        ({"zones": {"x": 1}}, "`x` under [zones] is not a known key. The keys here are count,"),
        ({"rates": {"normalised": "n.csv"}}, "Did you mean `normalise`?"),
        ({"zones": 3}, "`zones` must be one table"),
        ({"zones": [{}]}, "`zones` must be one table"),
        ({"attributes": [{"sheet": "S"}]}, "`file` is missing under [[attributes]]"),
        ({"seed": -1}, "`seed` must be from 0 to 4,294,967,295"),
        ({"impact": {"cold_months": [1, 13]}}, "must be from 1 to 12"),
        ({"forecast": {"months": 1.5}}, "`months` under [forecast]: input should be"),
        ({"areas": {"file": ["a", "b"]}}, "`file` under [areas]: input should be"),
    ],
)
def test_a_faulty_study_file_gets_one_plain_complaint(content, message):
    with pytest.raises(ec.InputError) as refusal:
        validate_study(content, "s.toml")
    assert str(refusal.value).startswith("s.toml: ") and message in str(refusal.value)


def test_keys_may_be_written_loosely():
    content = {"areas": {"crs": 3310}, "zones": {"count": " Auto", "variables": "height"}}
    study = validate_study(content | {"rates": {"rule": "Quantile"}}, "s.toml")
    paths = ("areas.crs", "zones.count", "zones.variables", "rates.rule", "forecast.months")
    assert [study[path] for path in paths] == ["3310", "auto", ["height"], "quantile", 12]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("u --weather a b --log", "u --weather a --weather b --log"),
        ("--weather=a b --out o u", "--weather a --weather b --out o u"),
        ("--weather a u v --out o", "--weather a u v --out o"),
        ("u --areas a.dbf a.shp a.shx", "u --areas a.shp"),
        ("u --out -o --weather a b", "u --out -o --weather a --weather b"),
        ("--log u --weather a b", "--log u --weather a --weather b"),
    ],
)
def test_files_after_a_flag_are_its_own_unless_the_command_has_no_others(typed, meant):
    values = {"--weather": 1, "--areas": 1, "--out": 1, "--log": 0}
    assert with_flags_repeated(typed.split(), values, ["--weather", "--areas"]) == meant.split()


@pytest.mark.parametrize(
    ("path", "accepted", "refused", "message"),
    [
        ("impact.draws", [0, 10], [-1, 5, 9], "must be 0 or at least 10, not"),
        ("impact.cold_months", [[1, 12]], [[1, 13], 0], "must be from 1 to 12"),
        ("impact.models", ["Random Forest"], ["random_forrest"], "Did you mean 'random_forest'"),
        ("impact.protocol", [" Paper"], ["months"], "must be one of years, paper, not 'months'"),
        ("weather.temperature_unit", ["F"], ["mm"], "not a unit of temperature"),
        ("weather.precipitation_unit", ["in"], ["F"], "not a unit of precipitation"),
        ("daily.quantiles", [[0.001, 0.999]], [[0.5, 99], 0], "from 0.001 to 0.999"),
        ("daily.timezone", ["europe/paris"], ["Paris"], "not a time zone"),
        ("daily.unit", ["mwh"], ["amps"], "not a unit of load"),
        ("daily.last_day", ["2020-02-29"], ["soon"], "not a day"),
        ("downscaling.lags", [0], [-1], "at least 0"),
        ("downscaling.keep", [1], [0], "at least 1"),
        ("downscaling.regressor", ["knn"], ["magic"], "not one of the regressors"),
        ("projection.periods", ["2050s"], [["2050s", "2060"]], "not a period"),
        ("projection.income_elasticity", [-0.1], [math.nan, math.inf], "a finite number"),
        ("rates.cap", [1], [0, 10], "must be above 0 and at most 1"),
        ("rates.baseline_share", [2], [55, {"all": 0.5, "winter": 65}], "at most 2"),
        ("rates.allowed", [[0.5, 0.6]], [[0.6, 0.5], [0.5, 0.5]], "from low to high"),
        ("rates.target_revenue", [1], [0], "above 0"),
    ],
)
def test_a_bad_value_is_refused_before_any_stage_runs(path, accepted, refused, message):
    table, name = path.split(".")
    for value in accepted:
        validate_study({table: {name: value}}, "s.toml")
    for value in refused:
        with pytest.raises(ec.InputError, match=rf"`{name}` under \[{table}\].*{message}"):
            validate_study({table: {name: value}}, "s.toml")


def test_every_default_keeps_its_own_bounds_and_every_check_exists():
    for option in DECLARED:
        option.require_within_bounds([option.default, option.study_default], option.path)
        assert not option.check or callable(resolve_name(f"ecmicro.{option.check}"))


def test_the_manual_lists_each_tables_keys_and_the_stages_to_skip():
    manual = (Path(__file__).parents[2] / "docs/study-file.md").read_text(encoding="utf-8")
    rows = dict(re.findall(r"^\| \[?`\[*(\w+)\S* \| (.*) \|$", manual, re.MULTILINE))
    listed = {name: set(re.findall(r"`([a-z_]+)`", row)) for name, row in rows.items()}
    assert listed.pop("skip") == {stage.name for stage in STAGES if not stage.required}
    assert {f"{table}.{name}" for table, names in listed.items() for name in names} == {
        option.path for option in study_keys() if option.table
    }


def test_a_role_may_have_spaces_around_it_and_its_column_an_equals_sign():
    assert pairs(["month = Bill date", "usage=Use (1=kWh)"]) == {
        "month": "Bill date",
        "usage": "Use (1=kWh)",
    }
