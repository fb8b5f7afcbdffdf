import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ecmicro import InputError
from ecmicro.io.formats import TABLE_FORMATS
from ecmicro.io.output import (
    Output,
    replacing_file,
    replacing_files,
    replacing_results,
    write_result,
)


def write_results(folder, inputs=(), record=None, **files):
    with replacing_results(folder, files, inputs, record) as fresh:
        for name, text in files.items():
            (fresh / name).write_text(text)


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.suffix != ".json"}


def test_results_are_replaced_as_a_set_and_other_files_stay(tmp_path):
    write_results(tmp_path, a="old", stale="old", annotated="old")
    (tmp_path / "notes").write_text("mine")
    (tmp_path / "annotated").write_text("edited")
    write_results(tmp_path, a="new")
    assert contents(tmp_path) == {"a": "new", "notes": "mine", "annotated": "edited"}


def test_an_interrupt_leaves_the_earlier_results(tmp_path):
    write_results(tmp_path, a="old")
    with pytest.raises(KeyboardInterrupt), replacing_results(tmp_path, ["a"]) as fresh:
        (fresh / "a").write_text("half")
        raise KeyboardInterrupt
    assert contents(tmp_path) == {"a": "old"}


def test_a_failed_move_is_undone(tmp_path, monkeypatch):
    write_results(tmp_path, a="old", b="old")
    move = Path.replace

    def failing(source, target):
        if source.parent.name == "fresh" and source.name == "b":
            raise PermissionError(13, "Permission denied")
        return move(source, target)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises(InputError, match=r"Cannot write.*Permission denied"):
        write_results(tmp_path, a="new", b="new")
    assert contents(tmp_path) == {"a": "old", "b": "old"}


def test_a_strangers_file_and_an_input_are_never_overwritten(tmp_path, write):
    mine = write("a", "mine")
    with pytest.raises(InputError, match="not written by ecmicro"):
        write_results(tmp_path, a="new")
    with pytest.raises(InputError, match="is an input"), replacing_file(mine, [mine]):
        pass
    assert contents(tmp_path) == {"a": "mine"}


def test_results_of_a_newer_format_are_left_alone(tmp_path, write):
    manifest = {"format_version": 99, "versions": {"ecmicro": "9"}, "outputs": {}}
    write("manifest.json", json.dumps(manifest))
    with pytest.raises(InputError, match="newer"):
        write_results(tmp_path, a="new")


def test_every_edit_survives_beside_the_new_result_and_the_user_is_told(tmp_path, caplog):
    write_results(tmp_path, **{"zones.csv": "old"})
    for edit in ("first", "second"):
        (tmp_path / "zones.csv").write_text(edit)
        write_results(tmp_path, **{"zones.csv": "new"})
    write_results(tmp_path, **{"zones.csv": "newer"})
    kept = {"zones.edited.csv": "first", "zones.edited-2.csv": "second"}
    assert contents(tmp_path) == {"zones.csv": "newer", **kept}
    assert all(name in told for name, told in zip(kept, caplog.messages, strict=True))


def test_an_edit_or_a_file_made_during_the_run_survives(tmp_path):
    write_results(tmp_path, a="old")
    with replacing_results(tmp_path, "ab") as fresh:
        for name in "ab":
            (tmp_path / name).write_text("mine")
            (fresh / name).write_text("new")
    assert contents(tmp_path) == {"a": "new", "b": "new", "a.edited": "mine", "b.earlier": "mine"}


def test_an_edited_manifest_survives(tmp_path):
    write_results(tmp_path, a="old")
    manifest = tmp_path / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"docket": "A.24"}))
    write_results(tmp_path, a="new")
    write_results(tmp_path, a="newer")
    (kept,) = tmp_path.glob("manifest.edited*")
    assert "A.24" in kept.read_text()


def test_a_file_added_to_the_results_does_not_stop_their_command(tmp_path):
    write_results(tmp_path, a="old")
    (tmp_path / "b").write_text("mine")
    with replacing_results(tmp_path, "ab") as fresh:
        (fresh / "a").write_text("new")
    assert contents(tmp_path) == {"a": "new", "b": "mine"}


def test_a_result_that_is_now_an_input_stays(tmp_path):
    write_results(tmp_path, a="old", b="old")
    write_results(tmp_path, [tmp_path / "b"], a="new")
    assert contents(tmp_path) == {"a": "new", "b": "old"}


# What the manifests of format 1 recorded, before they named their command.
UNNAMED = {
    "run": ({"usage": {}, "rates": {"baseline_share": 0.55}}, "study.toml"),
    "zones": ({"usage": {}, "rates": {"baseline_share": 0.55}}, "usage.csv"),
    "rates": ({"baseline_share": {"all": 0.55}, "cap": 0.1}, "bills.csv"),
    "daily": ({"target": "mw", "quantiles": [0.01], "draws": 10}, "days.csv"),
    "impact": ({"target": "kwh", "protocol": "years", "draws": 50}, "use.csv"),
    "downscale": ({"target": "tmean_c", "detrend": False, "bias": "quantile"}, "stations.csv"),
    "project": ({"target": "kwh", "income_elasticity": 0.3, "bias": "mean"}, "use.csv"),
}


@pytest.mark.parametrize("first", UNNAMED)
def test_a_folder_belongs_to_one_command_even_if_its_manifest_names_none(tmp_path, first):
    write_results(tmp_path, a="old")
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    del manifest["command"], manifest["sha256"]
    manifest |= {"settings": UNNAMED[first][0], "inputs": [{"file": UNNAMED[first][1]}]}
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    for text in ("new", "newer"):
        for second in UNNAMED.keys() - {first}:
            with pytest.raises(InputError, match=f"results of `ecmicro {first}`"):
                replacing_results(tmp_path, ["b"], (), {"command": second}).__enter__()
        write_results(tmp_path, record={"command": first}, a=text)
        assert contents(tmp_path) == {"a": text}
    assert len(list(tmp_path.iterdir())) == 2


def write_single(path, option, text):
    with replacing_files({option: Output(path, TABLE_FORMATS)}) as fresh:
        fresh[option].write_text(text)


def test_only_the_file_named_by_out_is_overwritten_whoever_made_it(tmp_path, write, caplog):
    out, ledger = write("out.csv", "mine"), write("ledger.csv.gz", "mine")
    for text in ("new", "newer"):
        write_single(out, "--out", text)
        write_single(ledger, "--ledger", text)
    kept = {"out.csv": "newer", "ledger.earlier.csv.gz": "mine"}
    assert contents(tmp_path) == kept | {"ledger.csv.gz": "newer"} and len(caplog.messages) == 1
    ledger.write_text("edit")
    write_single(ledger, "--ledger", "ledger")
    write_single(ledger, "--by-area", "areas")
    kept |= {"ledger.edited.csv.gz": "edit", "ledger.earlier-2.csv.gz": "ledger"}
    assert contents(tmp_path) == kept | {"ledger.csv.gz": "areas"}


def test_a_file_that_comes_out_the_same_is_not_kept_twice(tmp_path, write):
    write_single(write("ledger.csv", "same"), "--ledger", "same")
    assert contents(tmp_path) == {"ledger.csv": "same"}


def test_out_does_not_destroy_one_of_a_folders_results(tmp_path):
    write_results(tmp_path, **{"panel.csv": "study"})
    write_single(tmp_path / "panel.csv", "--out", "command")
    write_single(tmp_path / "panel.csv", "--out", "command again")
    assert contents(tmp_path) == {"panel.csv": "command again", "panel.earlier.csv": "study"}


def test_two_outputs_cannot_share_a_file(tmp_path):
    outputs = dict.fromkeys(["--out", "--ledger"], Output(tmp_path / "a.csv", TABLE_FORMATS))
    with pytest.raises(InputError, match="same name"), replacing_files(outputs):
        pass


def test_a_results_own_write_keeps_edits_and_is_plain_inside_a_command(tmp_path):
    class Result(str):
        def write(self, folder, prefix=""):
            write_result(folder, "write", {}, {"a": lambda path: path.write_text(self)}, prefix)

    Result("old").write(tmp_path / "own")
    Result("new").write(tmp_path / "own")
    (tmp_path / "own/a").write_text("edit")
    Result("newer").write(tmp_path / "own")
    assert contents(tmp_path / "own") == {"a": "newer", "a.edited": "edit"}
    with replacing_results(tmp_path / "study", ["my_a"]) as fresh:
        Result("new").write(fresh, "my_")
    assert sorted(each.name for each in (tmp_path / "study").iterdir()) == ["manifest.json", "my_a"]


def test_the_staging_of_a_live_run_is_left_alone(tmp_path):
    with replacing_results(tmp_path, ["a"]) as fresh:
        (fresh / "a").write_text("slow")
        write_results(tmp_path, a="quick", b="quick")
    assert contents(tmp_path) == {"a": "slow"}


posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals, fork and ulimit")

# One child for each move, and one for none, each killed there in a folder of its own.
KILLED = """
import os, sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from ecmicro.io.output import replacing_results

number, *folders = sys.argv[1:]
move = Path.replace
for left, folder in enumerate(folders):
    if os.fork():
        print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
        continue
    def replace(source, target):
        global left
        left -= 1
        moved = move(source, target)
        if left == 0:
            os.kill(os.getpid(), int(number))
        return moved
    Path.replace = replace
    with replacing_results(folder, "abc") as fresh:
        for name in "abc":
            (fresh / name).write_text("new")
        if left == 0:
            os.kill(os.getpid(), int(number))
    os._exit(0)
"""


def killed(tmp_path, number):
    # Four files go out and five come in, so the eighth move is the last but one.
    folders = [tmp_path / str(moves) for moves in range(9)]
    for folder in folders:
        write_results(folder, a="old", b="old", stale="old")
        (folder / "b").write_text("edit")
    command = [sys.executable, "-W", "ignore", "-c", KILLED, str(number.value), *folders]
    statuses = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return folders, set(map(int, statuses.split()))


@posix_only
def test_termination_at_any_moment_leaves_the_earlier_results_and_no_litter(tmp_path):
    folders, statuses = killed(tmp_path, signal.SIGTERM)
    assert statuses == {128 + signal.SIGTERM}
    for folder in folders:
        assert contents(folder) == {"a": "old", "b": "edit", "stale": "old"}
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@posix_only
def test_after_a_kill_at_any_moment_the_next_run_restores_the_results_and_clears_up(tmp_path):
    folders, statuses = killed(tmp_path, signal.SIGKILL)
    assert statuses == {-signal.SIGKILL}
    (folders[-1] / "a").write_text("edited since")
    for folder in folders:
        assert list(folder.glob(".ecmicro-*/fresh"))
        with pytest.raises(KeyboardInterrupt), replacing_results(folder, "abc"):
            raise KeyboardInterrupt
        since = {"a.edited": "edited since"} if folder is folders[-1] else {}
        assert contents(folder) == {"a": "old", "b": "edit", "stale": "old", **since}
        assert "stale" in json.loads((folder / "manifest.json").read_text())["outputs"]


def test_clearing_up_that_was_itself_cut_short_takes_no_result_along(tmp_path, monkeypatch):
    write_results(tmp_path, a="same", b="old")
    move = Path.replace

    def failing(source, target):
        if source.parent.name == "fresh" and source.name == "b":
            raise KeyboardInterrupt
        return move(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", failing)
        patch.setattr(shutil, "rmtree", lambda root, **_: (root / "fresh/a").unlink())
        write_results(tmp_path, a="same", b="new")
    write_single(tmp_path / "c", "--out", "other")
    assert contents(tmp_path) == {"a": "same", "b": "old", "c": "other"}


def test_a_programs_own_signal_handler_stays(tmp_path):
    usual = signal.signal(signal.SIGTERM, print)
    try:
        write_results(tmp_path, a="new")
    finally:
        assert signal.signal(signal.SIGTERM, usual) is print


def test_runs_that_race_leave_one_whole_set(tmp_path):
    def run(number):
        write_results(tmp_path / "out", **dict.fromkeys("abc", str(number)))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(12)))
    found = contents(tmp_path / "out")
    assert found == dict.fromkeys("abc", found["a"])


def test_a_folder_of_the_users_is_not_taken_for_litter(tmp_path):
    (tmp_path / ".ecmicro-notes").mkdir()
    write_results(tmp_path, a="new")
    assert (tmp_path / ".ecmicro-notes").is_dir()


NO_ROOM = """
import resource, sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
import geopandas as gpd, numpy as np, pandas as pd, pyproj, xarray, xlsxwriter
from ecmicro import InputError
from ecmicro.io import formats, output, raster, state
from ecmicro.weather import netcdf

noise = np.random.default_rng(0).random((2_000, 4))
table = pd.DataFrame(noise, pd.period_range("2000", periods=2_000, freq="D"), list("abcd"))
shapes = gpd.GeoSeries.from_xy(table.a, table.b, crs=4326)
grid = raster.Grid(pyproj.CRS(3310), 0, 0, 30, noise.shape)
writers = {
    ".tif": lambda path: raster.write_geotiff(path, grid, {"mean": noise}, "kWh"),
    ".nc": lambda path: netcdf.write_station_series(path, {"run": table}, None, "t", "K"),
    ".zip": lambda path: state.save_state(noise, path),
}
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
for suffix in sys.argv[2:]:
    try:
        with output.replacing_file(Path(sys.argv[1], "a" + suffix)) as path:
            writers.get(suffix, lambda path: formats.write_table(table, path, shapes))(path)
    except InputError as error:
        print(error)
"""


@posix_only
def test_every_writer_says_plainly_that_there_is_no_room(tmp_path):
    suffixes = [".csv", ".csv.gz", ".parquet", ".xlsx", ".gpkg", ".geojson", ".tif", ".nc", ".zip"]
    command = [sys.executable, "-c", NO_ROOM, tmp_path, *suffixes]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    message = f"Cannot write to {tmp_path}: File too large. Choose another place."
    assert (ended.returncode, ended.stderr) == (0, "")
    assert ended.stdout.splitlines() == [message] * len(suffixes)
    assert not list(tmp_path.iterdir())
