import os
import subprocess
import sys
from pathlib import Path

import pytest

import ecmicro
from ecmicro.core.home import ensure_home

pytestmark = pytest.mark.skipif(os.name != "posix", reason="Windows always has a profile")
WITHOUT_AN_ACCOUNT = """
import pathlib, pwd
pwd.getpwuid = {}.__getitem__
import ecmicro, libpysal
home = pathlib.Path.home()
print(home, oct(home.stat().st_mode))
"""


def test_a_user_with_no_home_at_all_gets_a_private_one_that_does_not_stay(tmp_path):
    env = {"PYTHONPATH": str(Path(ecmicro.__file__).parents[1]), "TMPDIR": str(tmp_path)}
    command = [sys.executable, "-c", WITHOUT_AN_ACCOUNT]
    printed = subprocess.check_output(command, cwd=tmp_path, env=env, text=True)
    assert printed.startswith(str(tmp_path))
    assert printed.endswith("700\n")
    assert not list(tmp_path.iterdir())


def test_a_home_that_is_set_is_left_alone(monkeypatch):
    monkeypatch.setenv("HOME", "/nonexistent")
    ensure_home()
    assert os.environ["HOME"] == "/nonexistent"
