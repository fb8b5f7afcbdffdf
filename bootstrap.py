"""Set ecmicro up in .venv, with the pinned versions, and run the sample study or the tests.

python bootstrap.py sample
python bootstrap.py test [PYTEST OPTION...]
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
OLDEST_PYTHON = (3, 11)


def run_module(*arguments: str) -> None:
    if status := subprocess.call([str(PYTHON), "-m", *arguments], cwd=ROOT):
        sys.exit(status)


def install(requirement: str) -> None:
    """Install into .venv, unless that was done since the requirements last changed."""
    if not PYTHON.exists():
        venv.create(VENV, with_pip=True)
    wanted = [(ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt")]
    digest = hashlib.sha256(b"".join([*wanted, requirement.encode()])).hexdigest()
    stamp = VENV / f"installed-{digest[:16]}"
    if not stamp.exists():
        print("Installing into .venv. The first time, this takes a few minutes.", flush=True)
        run_module("pip", "install", "--quiet", "-c", "constraints.txt", "-e", requirement)
        stamp.touch()


def main(job: str = "", *options: str) -> None:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit("ecmicro needs Python 3.11 or later.")
    if job == "sample":
        install(".")
        run_module("ecmicro", "run", "sample_data/study.toml", "--out", "results")
    elif job == "test":
        install(".[test]")
        run_module("pytest", "-n", "auto", "--maxprocesses", "4", "--dist", "loadfile", *options)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:])
