"""From the bytes of a text file or a workbook to a grid of trimmed text.

Blank cells are ``""``; cells past the end of a short row are NaN.
"""

import csv
import datetime
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, zip_longest

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ecmicro.errors import InputError
from ecmicro.io.files import decode

SEPARATORS = ("\t", ";", "|", ",")
OPEN_POINT = r"-?[1-9]\d{0,2}\.\d{3}"
SAMPLE_ROWS = 200
MOST_EXTRA_CELLS = 100
SAMPLE_CHARACTERS = 1_000_000


def text_grid(name: str, data: bytes) -> tuple[pd.DataFrame, str]:
    """Return the cells of a delimited file, indexed by row number, and its separator."""
    text = decode(data)
    if not text or text.isspace():
        raise InputError(f"{name}: the file is empty.")
    if re.match(r"\s*(<(!doctype|html|\?xml)|%PDF|PK\x03\x04)", text, re.IGNORECASE):
        raise InputError(f"{name}: this is not a table. Save it as CSV, Excel or Parquet.")
    try:
        separator, width = _dialect(text[:SAMPLE_CHARACTERS])
        if f'{separator} "' in text[:SAMPLE_CHARACTERS]:
            text = text.replace(f'{separator} "', f'{separator}"')
        grid = _parse(name, text, separator, width)
    except (csv.Error, pa.ArrowInvalid):
        raise InputError(f"{name}: this is not a table, or a quote is never closed.") from None
    return _trimmed(grid), separator


def workbook_grids(name: str, data: bytes) -> Iterator[tuple[str, pd.DataFrame]]:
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
                cells = [[_as_text(cell) for cell in row] for row in rows]
                yield sheet.name, _trimmed(pd.DataFrame(cells, range(1, len(rows) + 1), dtype=str))
    except CalamineError as error:
        raise InputError(
            f"{name}: cannot be opened as a workbook ({error}). It may be truncated or protected."
        ) from None


def _as_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, float) and re.fullmatch(OPEN_POINT, str(cell)):
        return f"{cell}0"  # A fourth decimal shows that the point groups no thousands.
    if isinstance(cell, datetime.date):
        return cell.isoformat()
    return str(cell)


def _trimmed(grid: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({key: cells.str.strip().str.strip("\x00") for key, cells in grid.items()})


def _records(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)


def _dialect(sample: str) -> tuple[str, int]:
    """Return the separator that splits most rows into equally many cells, and that number."""
    fits = []
    for separator in SEPARATORS:
        rows = islice(_records(sample, separator), SAMPLE_ROWS) if separator in sample else ()
        widths = Counter(len(row) for row in rows if len(row) > 1)
        width, agreeing = max(widths.items(), key=lambda pair: pair[::-1], default=(1, 0))
        fits.append((agreeing, separator if agreeing else ",", width))
    # On a tie the comma loses, because it also occurs inside numbers.
    return max(fits, key=lambda fit: fit[0])[1:]


def _parse(name: str, text: str, separator: str, width: int) -> pd.DataFrame:
    ragged: dict[int, list[str]] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number] = next(_records(row.text, separator), [])
        return "skip"

    names = [str(position) for position in range(width)]
    grid = pyarrow.csv.read_csv(
        pa.BufferReader(text.encode(errors="replace")),
        # Only the serial reader knows the number of a ragged row.
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    ).to_pandas()
    last = len(grid) + len(ragged)
    _require_whole(name, text, ragged, last, width)
    grid.columns = range(width)
    grid.index = np.delete(np.arange(1, last + 1), np.array(list(ragged), int) - 1)
    if not ragged:
        return grid
    for number, cells in ragged.items():
        while len(cells) > width and not cells[-1].strip():
            cells.pop()
        if len(cells) > width + MOST_EXTRA_CELLS:
            raise overfull_row(name, number)
    odd_rows = pd.DataFrame(dict(enumerate(zip_longest(*ragged.values()))), list(ragged), dtype=str)
    return pd.concat([grid, odd_rows]).sort_index()


def overfull_row(name: str, number: int) -> InputError:
    """Return the error for a row whose cells no longer line up with the header."""
    return InputError(
        f"{name}, row {number}: there are more cells than the header has names. A value may hold "
        "the separator, as 1,234 does; put it in quotes."
    )


def _require_whole(
    name: str, text: str, ragged: dict[int, list[str]], last: int, width: int
) -> None:
    """Refuse a file that stops inside a row of data."""
    if text[-1] in "\r\n":
        return
    tail = text[max(text.rfind("\n"), text.rfind("\r")) + 1 :]
    cells = ragged.get(last, [])
    is_note = len(tail.split()) > 3 and not re.fullmatch(r"[\d.]+", cells[0] if cells else "")
    cut_short = 0 < len(cells) < width and last - 1 not in ragged and bool(re.search(r"\d", tail))
    if (cut_short and not is_note) or ('"' in tail and text.count('"') % 2):
        raise InputError(
            f"{name}: the file ends in the middle of row {last}, so it looks truncated. "
            "Export or fetch it again."
        )
