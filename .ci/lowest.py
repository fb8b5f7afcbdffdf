"""Print pip constraints that hold each dependency at the lower bound in pyproject.toml.

python .ci/lowest.py [PACKAGE...]

The packages named keep their pins. Indirect dependencies are capped at theirs, so that a new
release elsewhere changes nothing.
"""

import re
import sys
import tomllib
from collections.abc import Collection
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
USERS_EXTRAS = ("dask", "xgboost")


def name_of(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


def lowest(declared: list[str], pins: list[str], kept: Collection[str] = ()) -> list[str]:
    """Turn each lower bound into a pin, and the pin of each undeclared package into a cap."""
    lines = []
    for requirement in declared:
        specifier, separator, marker = requirement.partition(";")
        if bound := re.search(r">=\s*([\w.]+)", specifier):
            lines.append(f"{name_of(requirement)}=={bound[1]}{separator}{marker}")
    bounded = set(map(name_of, lines))
    if unbounded := sorted(set(map(name_of, declared)) - bounded):
        sys.exit(f"pyproject.toml gives no lower bound (>=) for {', '.join(unbounded)}.")
    return [
        *(line for line in lines if name_of(line) not in kept),
        *(pin for pin in pins if name_of(pin) in kept),
        *(pin.replace("==", "<=", 1) for pin in pins if name_of(pin) not in {*bounded, *kept}),
    ]


def main(*kept: str) -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = [line for extra in USERS_EXTRAS for line in project["optional-dependencies"][extra]]
    lines = (ROOT / "constraints.txt").read_text("utf-8").splitlines()
    pins = [line for line in lines if line and not line.startswith("#")]
    print(*lowest(project["dependencies"] + extras, pins, kept), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
