import csv
import time

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ecmicro as ec
from ecmicro.io import formats
from ecmicro.io.formats import write_csv, write_table
from ecmicro.io.raster import PointGrid, write_geotiff

TEXTS = ["=1+1", "@SUM(A1)", "-12", 'a,"b"\nc', "007", "a\tb", "{=1}"]


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    write_csv(pd.DataFrame({"+name": TEXTS[:5], "value": -1.5}), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="") as file:
        first, second = zip(*csv.reader(file), strict=True)
    assert first == ("'+name", "'=1+1", "'@SUM(A1)", "-12", 'a,"b"\nc', "007")
    assert set(second[1:]) == {"-1.5"}


def test_a_workbook_holds_no_formula(tmp_path):
    import openpyxl

    write_table(pd.DataFrame({"{=A2}": TEXTS, "n": np.inf}), tmp_path / "t.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]
    assert [(c.value, c.data_type) for c in cells] == [(t, "s") for t in ["{=A2}", *TEXTS]]


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("t", lambda path: pd.read_csv(path, dtype={"id": str})),
        ("t.CSV.GZ", lambda path: pd.read_csv(path, dtype={"id": str}, compression="gzip")),
        ("t.tsv", lambda path: pd.read_csv(path, dtype={"id": str}, sep="\t")),
        ("t.tsv.gz", lambda path: pd.read_csv(path, dtype={"id": str}, sep="\t")),
        ("t.parquet", pd.read_parquet),
        ("t.xlsx", lambda path: pd.read_excel(path, engine="openpyxl", dtype={"id": str})),
    ],
)
def test_other_programs_read_each_format_back(tmp_path, name, read):
    months = ["2020-01", "2020-02", "2020-03"]
    table = pd.DataFrame({"id": ["007", "a\tb", None], "month": months, "hec": [1.5, np.nan, -2]})
    write_table(table.astype({"month": "period[M]"}).set_axis([5, 5, 3]), tmp_path / name)
    pd.testing.assert_frame_equal(read(tmp_path / name), table)


def test_a_packed_table_is_the_same_bytes_at_any_time(tmp_path, monkeypatch):
    def packed():
        write_table(pd.DataFrame({"a": [1]}), tmp_path / "t.csv.gz")
        return (tmp_path / "t.csv.gz").read_bytes()

    first = packed()
    monkeypatch.setattr(time, "time", lambda: 1e9)
    assert packed() == first


def test_a_table_too_long_for_a_sheet_is_not_cut_short(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "MOST_SHEET_ROWS", 3)
    with pytest.raises(ec.InputError, match="3 rows do not fit"):
        write_table(pd.DataFrame({"a": [1, 2, 3]}), tmp_path / "t.xlsx")


def test_a_name_that_promises_another_format_is_refused(tmp_path):
    with pytest.raises(ec.InputError, match=r"cannot be written as \.gpkg"):
        write_table(pd.DataFrame({"a": [1]}), tmp_path / "t.gpkg")
    with pytest.raises(ec.InputError, match=r"cannot be written as \.png"):
        write_geotiff(tmp_path / "t.png", None, {}, "")


@given(st.integers(2, 400), st.integers(2, 5), st.floats(0.02, 5e3), st.floats(-1e6, 1e6))
def test_rounded_centres_of_any_grid_find_their_cells(columns, rows, step, origin):
    row, column = np.indices((rows, columns)).reshape(2, -1)
    x, y = np.round([origin + step * column, origin - 2 * step * row], 4)
    grid = PointGrid.of(x, y, None)
    assert grid.shape == (rows, columns)
    np.testing.assert_array_equal(grid.cells, (row, column))


@pytest.mark.parametrize(
    ("x", "y"),
    [([0, 1, 2.4], [0, 1, 0]), ([0, 1, 1], [0, 1, 1]), ([0, 1, 90], [0, 1, 50]), ([0, 1], [0, 0])],
)
def test_uneven_repeated_or_scattered_points_are_no_grid(x, y):
    assert PointGrid.of(np.array(x, float), np.array(y, float), None) is None
