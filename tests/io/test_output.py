import csv
import json
from pathlib import Path

import pandas as pd
import pytest

from ecmicro import InputError
from ecmicro.io.output import replacing_file, replacing_results, write_csv


def write_results(folder, inputs=(), **files):
    with replacing_results(folder, files, inputs) as fresh:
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


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    names = ["=1+1", "@SUM(A1)", "-12", 'a,"b"\nc', "007"]
    write_csv(pd.DataFrame({"+name": names, "value": -1.5}), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="") as file:
        first, second = zip(*csv.reader(file), strict=True)
    assert first == ("'+name", "'=1+1", "'@SUM(A1)", "-12", 'a,"b"\nc', "007")
    assert set(second[1:]) == {"-1.5"}
