"""From the bytes of a text file or a workbook to a grid of trimmed text.

Blank cells are ``""``; cells past the end of a short row are NaN.
"""

import datetime
import io
import json
import re
from collections.abc import Iterator
from itertools import zip_longest

import numpy as np
import pandas as pd
import pyarrow as pa

from ecmicro.core.errors import InputError
from ecmicro.io.delimited import Dialect, dialect_of, read_rows

OPEN_POINT = r"-?[1-9]\d{0,2}\.\d{3}"
MOST_EXTRA_CELLS = 100


def text_grid(name: str, data: bytes) -> tuple[pd.DataFrame, Dialect]:
    """Return the cells of a delimited file, indexed by row number, and how it is written."""
    dialect, text = dialect_of(name, data)
    grid = grid_of_text(name, text, dialect)
    _require_whole(name, text, grid, dialect.width)
    return grid, dialect


def grid_of_text(name: str, text: str, dialect: Dialect, cut_short: bool = False) -> pd.DataFrame:
    """Return the cells of a file's text. If that is ``cut_short``, its last row is left out."""
    # The cut may fall inside a quoted cell, which this closes.
    text += '"\n' * cut_short
    content = pa.BufferReader(text.encode(errors="replace"))
    blocks = list(read_rows(name, content, dialect._replace(encoding="utf-8")))
    grid = pa.concat_tables(rows.cells for rows in blocks).to_pandas()
    grid.columns = range(dialect.width)
    grid.index = np.concatenate([rows.numbers for rows in blocks])
    if overfull := {number: cells for rows in blocks for number, cells in rows.overfull.items()}:
        for number, cells in overfull.items():
            while not cells[-1].strip():
                cells.pop()
            if len(cells) > dialect.width + MOST_EXTRA_CELLS:
                raise overfull_row(name, number)
        columns = dict(enumerate(zip_longest(*overfull.values())))
        grid = pd.concat([grid, pd.DataFrame(columns, list(overfull), dtype=str)]).sort_index()
    return _trimmed(grid[: len(grid) - cut_short])


def is_json_rows(data: bytes) -> bool:
    """Say whether a file begins as a JSON list of rows."""
    return bool(re.match(rb'\s*\[\s*\[\s*"', data))


def json_grid(name: str, data: bytes) -> pd.DataFrame:
    """Return the cells of a JSON list of rows, as the Census API answers."""
    try:
        rows = [["" if cell is None else str(cell) for cell in row] for row in json.loads(data)]
    except (ValueError, TypeError):
        raise InputError(f"{name}: this is not a list of rows. It may be truncated.") from None
    return _trimmed(pd.DataFrame(rows, range(1, len(rows) + 1), dtype=str))


def workbook_grids(
    name: str, data: bytes, decimal: str | None
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the name and the cells of each visible sheet that holds anything."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for sheet in workbook.sheets_metadata:
            if sheet.visible != SheetVisibleEnum.Visible:
                continue
            content = workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
            rows = content.to_python(skip_empty_area=False)
            if rows:
                cells = [[_as_text(cell, decimal) for cell in row] for row in rows]
                yield sheet.name, _trimmed(pd.DataFrame(cells, range(1, len(rows) + 1), dtype=str))
    except CalamineError as error:
        raise InputError(
            f"{name}: cannot be opened as a workbook ({error}). It may be truncated or protected."
        ) from None


def _as_text(cell: object, decimal: str | None) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, float) and decimal:
        return str(cell).replace(".", decimal)
    if isinstance(cell, float) and re.fullmatch(OPEN_POINT, str(cell)):
        return f"{cell}0"  # A fourth decimal shows that the point groups no thousands.
    if isinstance(cell, datetime.date):
        return cell.isoformat()
    return str(cell)


def _trimmed(grid: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({key: cells.str.strip().str.strip("\x00") for key, cells in grid.items()})


def overfull_row(name: str, number: int) -> InputError:
    """Return the error for a row whose cells no longer line up with the header."""
    return InputError(
        f"{name}, row {number}: there are more cells than the header has names. A value may hold "
        "the separator, as 1,234 does; put it in quotes."
    )


def _require_whole(name: str, text: str, grid: pd.DataFrame, width: int) -> None:
    """Refuse a file that stops inside a row of data."""
    if text[-1] in "\r\n":
        return
    tail = text[max(text.rfind("\n"), text.rfind("\r")) + 1 :]
    *before, cells = (row.dropna().tolist() for _, row in grid.tail(2).iterrows())
    is_note = len(tail.split()) > 3 and not re.fullmatch(r"[\d.]+", cells[0] if cells else "")
    cut_short = 0 < len(cells) < width and all(len(row) == width for row in before)
    if cut_short and re.search(r"\d", tail) and not is_note:
        raise InputError(
            f"{name}: the file ends in the middle of row {grid.index[-1]}, so it looks truncated. "
            "Export or fetch it again."
        )
