"""A message advises only what its reader can do, in the reader's own spelling."""

import ast
import re
from pathlib import Path

import pandas as pd
import pytest

import ecmicro as ec
from ecmicro.cli import COMMANDS
from ecmicro.core.spelling import FOR_ONE_FILE, IN_PLACE_OF, Flags, Keys, Keywords, find
from ecmicro.io.options import ATTRIBUTES
from ecmicro.panel.options import USAGE
from ecmicro.study.description import study_keys
from ecmicro.study.stages import STAGES

FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]+")
KEYS = Keys(study_keys())
DECLARED = [*study_keys(), *(option for each in COMMANDS.values() for option in each.options)]


def texts_with_flags():
    """Yield every text in the source that names a flag, with X for what is filled in."""
    for path in Path(ec.__file__).parent.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        inner = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
        inner |= {id(v) for node in nodes if isinstance(node, ast.JoinedStr) for v in node.values}
        for node in nodes:
            parts = node.values if isinstance(node, ast.JoinedStr) else [node]
            if id(node) not in inner and isinstance(node, ast.JoinedStr | ast.Constant):
                text = "".join(str(p.value) if isinstance(p, ast.Constant) else "X" for p in parts)
                # The rest are commands to type, or the command's own machinery.
                if FLAG.search(text) and "ecmicro " not in text and path.name != "__init__.py":
                    yield text


TEXTS = sorted(set(texts_with_flags()))


def test_every_flag_that_the_source_names_is_a_declared_option():
    named = {flag for text in TEXTS for flag in FLAG.findall(text)}
    assert len(named) > 30
    assert [flag for flag in named if not find(flag, DECLARED)] == []


def test_no_message_speaks_for_an_interface_itself():
    assert [text for text in TEXTS if "study file" in text or "under [" in text] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_no_message_advises_a_flag_that_the_command_lacks(name):
    interface = COMMANDS[name].interface
    own = {flag for each in COMMANDS[name].options for flag in (each.dashed, each.negative)}
    own.add(COMMANDS[name].argument.dashed)
    for scope in ([], interface.options.values()):
        for text in TEXTS:
            assert set(FLAG.findall(interface.worded(text, scope))) <= own, text


@pytest.mark.parametrize("stage", STAGES, ids=lambda stage: stage.name)
def test_no_message_advises_a_flag_or_an_unknown_key_in_a_study(stage):
    scope = [option for options in stage.options for option in options]
    for text in TEXTS:
        worded = KEYS.worded(text, scope)
        assert not FLAG.search(worded), text
        for key, table in re.findall(r"`(\w+)[^`]*` under \[+(\w+)", worded):
            assert f"{table}.{key}" in KEYS.options


@pytest.mark.parametrize(
    ("flags", "keys", "keywords"),
    [
        ("--class NAME;", "`customer_class` under [usage];", "`customer_class=`;"),
        ("--fuel gas to", '`fuel = "gas"` under [usage] to', '`fuel="gas"` to'),
        ("--unit to", "`unit` under [usage] to", "`unit=` to"),
        ("--heat-content 1.03.", "`heat_content = 1.03` under [usage].", "`heat_content=1.03`."),
        ("--decimal , here", '`decimal = ","` under [usage] here', '`decimal=","` here'),
        ("--end-exclusive.", "`end_inclusive = false` under [usage].", "`end_inclusive=False`."),
        (
            "--column usage=Net kWh if so",
            '`columns = { usage = "Net kWh" }` under [usage] if so',
            '`columns={"usage": "Net kWh"}` if so',
        ),
        ("'--class x' of a --class.csv",) * 3,
    ],
)
def test_each_interface_spells_an_option_in_its_own_way(flags, keys, keywords):
    spelled = [kind(USAGE).worded(f"Say {flags}", USAGE) for kind in (Flags, Keys, Keywords)]
    assert spelled == [f"Say {each}" for each in (flags, keys, keywords)]


def test_an_option_of_another_file_is_not_advised_but_one_of_the_whole_study_is():
    message = "It is unclear. Choose with --class NAME. Or set --min-accounts."
    assert KEYS.worded(message, ATTRIBUTES) == (
        f"It is unclear. {FOR_ONE_FILE['--class']} Or set `min_accounts` under [privacy]."
    )
    assert Flags([]).worded("It needs --areas.") == f"It needs areas. {IN_PLACE_OF['--areas']}"


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    usage = pd.DataFrame({"zip": ["90001", "90002"], "month": "2024-01", "kwh": 5e4, "homes": 100})
    usage.rename(columns={"homes": "customers"}).to_csv("usage.csv", index=False)
    usage.drop(columns="kwh").assign(Sold=5).to_csv("odd.csv", index=False)
    Path("areas.csv").write_text("zip,lon,lat\n90001,-118,34\n90002,-118.1,34\n")
    Path("income.csv").write_text("zip;income\n90001;41,500\n90002;42.500\n")
    Path("zones.csv").write_text("Ref,zone\nT,1\n")

    def study(usage="usage.csv", more=""):
        Path("s.toml").write_text(f'usage.files = "{usage}"\nareas.file = "areas.csv"\n{more}')
        return "s.toml"

    return study


def test_one_fault_gets_each_interfaces_own_advice(files, command):
    assert "with --column usage=NAME." in command("panel", "odd.csv", "--out", "p.csv")[1]
    assert "with --column usage=NAME." in command("init", "odd.csv")[1]
    printed = command("run", files("odd.csv"), "--out", "out")[1]
    assert 'with `columns = { usage = "NAME" }` under [usage].' in printed and "--" not in printed


def test_a_file_that_a_flag_does_not_serve_gets_advice_that_works(files, command):
    zones = ["zones", "usage.csv", "--areas", "areas.csv", "--out", "out"]
    status, printed = command(*zones, "--attributes", "income.csv")
    assert status == 2 and FOR_ONE_FILE["--decimal"] in printed and "--" not in printed
    printed = command("run", files(more='attributes.file = "income.csv"'), "--out", "out")[1]
    assert '`decimal = ","` under [[attributes]]' in printed
    printed = command(*zones, "--zone-table", "zones.csv")[1]
    assert "Rename the column that is meant to area_id." in printed and "--" not in printed
