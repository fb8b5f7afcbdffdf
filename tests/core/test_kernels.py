import os
import runpy
import sys
import tempfile
from pathlib import Path

import numba
import pytest

import ecmicro

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
SOURCE = """
from ecmicro.core.kernels import kernel

@kernel(error_model="numpy")
def ratio(a, b):
    return a / b
"""


@pytest.fixture
def folder(monkeypatch):
    """A folder that others can enter, as they cannot enter pytest's own."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    with tempfile.TemporaryDirectory(dir=None if sys.platform == "win32" else "/tmp") as name:
        Path(name).chmod(0o755)
        yield Path(name)


def load(folder):
    (folder / "module.py").write_text(SOURCE)
    return runpy.run_path(str(folder / "module.py"))["ratio"]


def cache_in(cache, folder, monkeypatch, *modes):
    """Point Numba at a cache, and give it and the folder that Numba makes in it these modes."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(cache))
    load(folder)
    for path, mode in zip([cache, *cache.iterdir()], modes, strict=True):
        path.chmod(mode)


def test_a_kernel_takes_its_options_and_is_cached_beside_its_source(folder):
    folder.chmod(0o775)
    ratio = load(folder)
    assert ratio(1.0, 0.0) == float("inf")
    assert ratio.targetoptions["nogil"]
    assert list(folder.glob("__pycache__/*.nbi"))


@posix_only
def test_a_kernel_runs_where_no_cache_can_be_written(folder, monkeypatch):
    # A file in the place of a folder stops root too, which permissions do not.
    (folder / "__pycache__").touch()
    (folder / "home").touch()
    monkeypatch.setenv("HOME", str(folder / "home"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    ratio = load(folder)
    assert ratio(1.0, 0.0) == float("inf")
    assert ratio.signatures
    assert ratio.stats.cache_path is None


@posix_only
@pytest.mark.parametrize(
    ("outer", "inner", "cached"),
    [
        (0o755, 0o755, True),
        (0o700, 0o777, True),
        (0o1777, 0o755, True),
        (0o777, 0o700, False),
        (0o775, 0o755, False),
        (0o750, 0o770, False),
        (0o755, 0o757, False),
        (0o755, 0o1777, False),
    ],
)
def test_code_is_cached_only_where_others_cannot_write(folder, monkeypatch, outer, inner, cached):
    cache_in(folder / "cache", folder, monkeypatch, outer, inner)
    assert (load(folder).stats.cache_path is not None) == cached


@posix_only
def test_a_link_does_not_hide_a_shared_folder(folder, monkeypatch):
    (folder / "shared/cache").mkdir(parents=True)
    (folder / "link").symlink_to(folder / "shared/cache")
    cache_in(folder / "link", folder, monkeypatch, 0o755, 0o755)
    (folder / "shared").chmod(0o755)
    assert load(folder).stats.cache_path
    (folder / "shared").chmod(0o777)
    assert load(folder).stats.cache_path is None


@posix_only
def test_a_link_that_others_can_replace_is_not_followed(folder, monkeypatch):
    (folder / "cache").mkdir()
    (folder / "shared").mkdir()
    (folder / "shared/link").symlink_to(folder / "cache")
    cache_in(folder / "shared/link", folder, monkeypatch, 0o755, 0o755)
    (folder / "shared").chmod(0o777)
    assert load(folder).stats.cache_path is None
    (folder / "shared").chmod(0o1777)
    assert load(folder).stats.cache_path
    if os.geteuid() == 0:
        os.lchown(folder / "shared/link", 12345, -1)
        assert load(folder).stats.cache_path is None


@posix_only
def test_code_is_not_cached_in_another_users_folder(folder, monkeypatch):
    cache_in(folder / "cache", folder, monkeypatch, 0o755, 0o755)
    if os.geteuid() == 0:
        os.chown(folder / "cache", 12345, -1)
    else:
        monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert load(folder).stats.cache_path is None


def test_kernels_are_plain_functions_when_numba_is_turned_off(folder, monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", True)
    assert load(folder)(1.0, 2.0) == 0.5


def test_every_kernel_goes_through_the_one_decorator():
    sources = Path(ecmicro.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if b"cache=True" in path.read_bytes()] == ["kernels.py"]
