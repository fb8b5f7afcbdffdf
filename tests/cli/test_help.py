import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer.main

import ecmicro as ec
from ecmicro.cli import app

ROOT = Path(__file__).parents[2]
COMMANDS = typer.main.get_command(app).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_every_commands_example_uses_only_its_own_options(name, command):
    status, printed = command(name, "--help")
    example = printed.partition("Example:")[2].partition("\n\n")[0]
    known = {option for parameter in COMMANDS[name].params for option in parameter.opts}
    assert status == 0 and f"ecmicro {name}" in example
    assert set(re.findall(r"--[a-z-]+", example)) <= known


def test_the_command_starts_without_any_heavy_library():
    code = (
        "import atexit, sys, ecmicro.cli; atexit.register(lambda: print(*sys.modules));"
        "ecmicro.cli.main(['forecast', '--help'])"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout
    assert "--timezone" in loaded and "ecmicro.rates.options" in loaded
    assert not {"numpy", "pandas", "matplotlib", "bs4"} & set(loaded.split())


def test_the_docs_name_every_public_function():
    reference = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    assert [
        name for name in ec.__all__ if not getattr(ec, name).__doc__ or f"`{name}" not in reference
    ] == []
