"""A stand-in home, for a container's user who has neither an account nor ``HOME``."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path


def ensure_home() -> None:
    """Point ``HOME`` at a private, temporary folder if the process has no home at all.

    Without one, libpysal fails on import and Numba makes a folder named ``~`` where it is run.
    A home that is missing or read-only troubles neither, and is left as it is.
    """
    if os.name != "posix":
        return
    try:
        Path.home()
    except RuntimeError:
        os.environ["HOME"] = home = tempfile.mkdtemp(prefix="ecmicro-home-")
        atexit.register(shutil.rmtree, home, ignore_errors=True)
