"""Compiling numerical kernels with Numba, and deciding whether their code may be cached."""

import functools
import inspect
import os
import stat
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

ROOT_USER = 0


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator that compiles a function on first use, to run without the GIL.

    The code is cached where Numba chooses: in ``NUMBA_CACHE_DIR``, beside the source, or in the
    user's cache. If none is writable, or other users can write there, each process compiles anew.

    Parameters
    ----------
    options
        Passed to `numba.njit`, such as ``fastmath=True``.
    """
    jit = functools.partial(numba.njit, nogil=True, **options)

    def decorate(function: Callable[..., Any]) -> Any:
        if numba.config.DISABLE_JIT:
            return function
        try:
            cached = jit(function, cache=True)
        except RuntimeError:  # Numba found no folder to write to.
            return jit(function)
        folder = Path(cached.stats.cache_path)
        # Python runs the bytecode in this one anyway, so it is as trusted as the package.
        beside_source = folder == Path(inspect.getfile(function)).with_name("__pycache__")
        return cached if beside_source or _is_private(folder) else jit(function)

    return decorate


def _is_private(folder: Path) -> bool:
    """Tell whether no other user can put files in a folder. Loading a cache runs what it holds."""
    if sys.platform == "win32":  # The user's cache is in their profile, which Windows guards.
        return True
    return _is_guarded(folder.absolute()) and _is_guarded(folder.resolve())


def _is_guarded(folder: Path) -> bool:
    """Walk down from the root, since whoever can write to a parent can replace what is in it."""
    for step in [*reversed(folder.parents), folder]:
        if step.lstat().st_uid not in (ROOT_USER, os.geteuid()):
            return False
        mode = step.stat().st_mode
        if not mode & (stat.S_IXGRP | stat.S_IXOTH):  # Nobody else can reach what lies below.
            return True
        # In a sticky folder, such as /tmp, others can add entries but not replace ours.
        if mode & (stat.S_IWGRP | stat.S_IWOTH) and (step == folder or not mode & stat.S_ISVTX):
            return False
    return True
