import os
from pathlib import Path

import pytest
from hypothesis import settings

import ecmicro as ec
from ecmicro.cli import main

# Test processes already fill the cores, where idle BLAS threads spin. This precedes NumPy's import.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

LONGEST_FILES = ("test_study.py", "test_notebooks.py")


def pytest_collection_modifyitems(items):
    """Start the longest files first, so that no core waits for another at the end."""
    items.sort(key=lambda item: item.path.name not in LONGEST_FILES)


@pytest.fixture(scope="session")
def real_data():
    """The folder of published data that docs/development.md describes."""
    folder = os.environ.get("ECMICRO_REAL_DATA")
    if not folder:
        pytest.skip("ECMICRO_REAL_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def small_city():
    return ec.simulate_city(240, months=48, seed=1)


@pytest.fixture(scope="session")
def small_zoning(small_city):
    return ec.find_zones(ec.read_usage(small_city.usage), small_city.areas, 4)


@pytest.fixture(scope="session")
def tiny_inputs():
    """The panel and the areas of a city that any analysis finishes at once."""
    city = ec.simulate_city(60, months=24, seed=1)
    return ec.read_usage(city.usage), city.areas


@pytest.fixture(scope="session")
def tiny_zoning(tiny_inputs):
    return ec.assign_zones(*tiny_inputs, "official_zone")


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a file in the test's folder, and return its path."""

    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def command(capsys):
    """Run the ecmicro command, and return its exit status and all that it printed."""

    def run(*arguments):
        with pytest.raises(SystemExit) as ending:
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return ending.value.code, printed.out + printed.err

    return run
