import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of published data that docs/development.md describes."""
    folder = os.environ.get("ECMICRO_REAL_DATA")
    if not folder:
        pytest.skip("ECMICRO_REAL_DATA is not set")
    return Path(folder)
