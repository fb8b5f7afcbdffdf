"""Set ecmicro up in .venv, with the pinned versions, and run the sample study or the tests.

python bootstrap.py sample
python bootstrap.py test [PYTEST OPTION...]
python bootstrap.py develop    (only installs, with the test tools and linters)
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


def run_module(*arguments: str) -> int:
    return subprocess.call([str(PYTHON), "-m", *arguments], cwd=ROOT)


def install(*extras: str) -> None:
    """Install into .venv, unless that was done since the requirements last changed."""
    # Where Debian's python3-venv is absent, an attempt leaves a Python without pip behind.
    if not (PYTHON.exists() and any(PYTHON.parent.glob("pip*"))):
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    wanted = [(ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt")]
    digest = hashlib.sha256(b"".join(wanted)).hexdigest()[:16]
    stamps = [VENV / f"installed-{digest}-{part}" for part in ("package", *extras)]
    if all(stamp.exists() for stamp in stamps):
        return
    print("Installing into .venv. The first time, this takes a few minutes.", flush=True)
    requirement = f".[{','.join(extras)}]" if extras else "."
    # Without a wheel, pip would try to compile the likes of GDAL, and fail much later.
    options = ["--quiet", "--only-binary", ":all:", "-c", "constraints.txt"]
    if run_module("pip", "install", *options, "-e", requirement):
        sys.exit(
            "pip could not install ecmicro. If it found no matching version, see which systems "
            "and Pythons are served in docs/installing.md. Delete .venv to change Python."
        )
    for stamp in VENV.glob("installed-*"):
        if digest not in stamp.name:
            stamp.unlink()
    for stamp in stamps:
        stamp.touch()


def main(job: str = "", *options: str) -> int:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit("ecmicro needs Python 3.11 or later.")
    if job == "sample":
        install()
        return run_module("ecmicro", "run", "sample_data/study.toml", "--out", "results")
    if job == "test":
        install("test")
        workers = ["-n", "auto", "--maxprocesses", "4", "--dist", "loadfile"]
        # tests/conftest.py orders the files by their time, and xdist would by their tests.
        workers.append("--no-loadscope-reorder")
        return run_module("pytest", *workers, *options)
    if job == "develop":
        install("test", "lint")
        return 0
    sys.exit(__doc__)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
