"""The dependency lists, and the scripts that install from them."""

import ast
import runpy
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]
DECLARED = [*map(Requirement, PROJECT["dependencies"] + EXTRAS["dask"] + EXTRAS["xgboost"])]
# Each is installed by a declared package whose own interface hands out its objects.
BROUGHT_ALONG = {"affine": "rasterio", "branca": "folium", "dask": "distributed"}
PLATFORMS = [("linux", "x86_64"), ("win32", "AMD64"), ("darwin", "arm64"), ("darwin", "x86_64")]

lowest = runpy.run_path(str(ROOT / ".ci/lowest.py"))["lowest"]


def imported_modules():
    for path in (ROOT / "ecmicro").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_every_library_that_is_imported_is_declared():
    declared = {canonicalize_name(requirement.name) for requirement in DECLARED}
    homes = packages_distributions()
    undeclared = {
        module
        for module in set(imported_modules()) - {"ecmicro", *sys.stdlib_module_names}
        if not declared
        & {canonicalize_name(BROUGHT_ALONG.get(name, name)) for name in homes.get(module, [module])}
    }
    assert not undeclared


@pytest.mark.parametrize(("system", "machine"), PLATFORMS)
def test_each_dependency_has_one_pin_that_meets_its_bounds(system, machine):
    def applies(requirement):
        platform = {"sys_platform": system, "platform_machine": machine}
        return not requirement.marker or requirement.marker.evaluate(platform)

    lines = (ROOT / "constraints.txt").read_text("utf-8").splitlines()
    pins = [*filter(applies, (Requirement(line) for line in lines if not line.startswith("#")))]
    versions = {pin.name: str(pin.specifier).removeprefix("==") for pin in pins}
    assert len(versions) == len(pins)
    wanted = [*filter(applies, DECLARED)]
    assert [str(each) for each in wanted if versions[each.name] not in each.specifier] == []
    has_torch = {"torch", "gpytorch"} & {each.name for each in wanted}
    assert len(has_torch) == (0 if (system, machine) == ("darwin", "x86_64") else 2)


def test_lower_bounds_become_pins_and_other_pins_become_caps():
    declared = ["Tomli_W>=1.2", "numba>=0.62", "numba<0.63; os_name == 'a'", "torch>=2.5"]
    declared += ["xgboost >= 3, <4; python_version >= '3.11'"]
    pins = ["tomli-w==1.3", "numba==0.68", "llvmlite==0.50; os_name == 'b'", "torch==2.13"]
    assert sorted(lowest(declared, pins, kept=["torch"])) == [
        "llvmlite<=0.50; os_name == 'b'",
        "numba==0.62",
        "tomli-w==1.2",
        "torch==2.13",
        "xgboost==3; python_version >= '3.11'",
    ]


def test_a_dependency_without_a_lower_bound_is_refused():
    with pytest.raises(SystemExit, match=r"no lower bound .* for rich"):
        lowest(["numpy>=2", "rich; python_version >= '3.11'"], [])


def test_the_lowest_versions_cover_the_extras_too(capsys):
    runpy.run_path(str(ROOT / ".ci/lowest.py"))["main"]()
    pins = [*map(Requirement, capsys.readouterr().out.splitlines())]
    exact = {pin.name for pin in pins if str(pin.specifier).startswith("==")}
    assert exact == {requirement.name for requirement in DECLARED}


@pytest.mark.parametrize(
    ("status", "printed", "fault"),
    [(0, "triton==3", ""), (0, "stray==1", "not pinned: stray==1"), (1, "", "no wheel")],
)
def test_one_system_that_is_not_served_fails_the_check(monkeypatch, capsys, status, printed, fault):
    def run(command, **options):
        if "x86_64-pc-windows-msvc" in command:
            return subprocess.CompletedProcess(command, status, printed, "no wheel")
        return subprocess.CompletedProcess(command, 0, "", "")

    monkeypatch.setattr(subprocess, "run", run)
    assert runpy.run_path(str(ROOT / ".ci/resolve.py"))["main"]() == bool(fault)
    assert f"windows-msvc, Python 3.12: {fault or 'ok'}\n" in capsys.readouterr().out


class TestBootstrap:
    @pytest.fixture
    def calls(self):
        return []

    @pytest.fixture
    def failing(self):
        return set()

    @pytest.fixture
    def main(self, tmp_path, monkeypatch, calls, failing):
        """The script, in a folder of its own, with venv and its Python replaced by recorders."""
        for name in ("bootstrap.py", "pyproject.toml", "constraints.txt"):
            (tmp_path / name).write_bytes((ROOT / name).read_bytes())
        script = runpy.run_path(str(tmp_path / "bootstrap.py"))

        def create(folder, **options):
            calls.append(["venv"])
            script["PYTHON"].parent.mkdir(parents=True, exist_ok=True)
            script["PYTHON"].touch()
            if "venv" in failing:
                sys.exit("ensurepip is not available")
            script["PYTHON"].with_name("pip").touch()

        def call(command, cwd):
            calls.append(command[2:])
            return 3 * (command[2] in failing)

        monkeypatch.setattr("venv.create", create)
        monkeypatch.setattr(subprocess, "call", call)
        return script["main"]

    def test_it_installs_pinned_wheels_and_only_what_is_missing(self, main, calls):
        assert [main(job) for job in ("sample", "develop", "test", "sample")] == [0] * 4
        assert [call[0] for call in calls] == ["venv", "pip", "ecmicro", "pip", "pytest", "ecmicro"]
        assert " ".join(calls[3]).endswith("--only-binary :all: -c constraints.txt -e .[test,lint]")

    def test_it_installs_again_whenever_the_pins_change(self, main, calls, tmp_path):
        for pins in ("a==1", "a==2", "a==1"):
            (tmp_path / "constraints.txt").write_text(pins)
            main("develop")
        assert [call[0] for call in calls] == ["venv", "pip", "pip", "pip"]

    @pytest.mark.parametrize(("step", "message"), [("venv", "ensurepip"), ("pip", "installing.md")])
    def test_a_step_that_failed_is_tried_again(self, main, calls, failing, step, message):
        failing.add(step)
        with pytest.raises(SystemExit, match=message):
            main("sample")
        failing.clear()
        assert main("sample") == 0
        assert [call[0] for call in calls].count(step) == 2

    @pytest.mark.parametrize(("job", "module"), [("sample", "ecmicro"), ("test", "pytest")])
    def test_it_returns_the_status_of_the_job(self, main, failing, job, module):
        failing.add(module)
        assert main(job) == 3
