"""The one reader of users' tables."""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from ecmicro.core.errors import InputError, quote_some
from ecmicro.core.findings import Finding, finding_if_any
from ecmicro.io import numbers
from ecmicro.io.delimited import SAMPLE_ROWS
from ecmicro.io.files import WORKBOOK_SUFFIXES, PathLike, unpack
from ecmicro.io.grids import OPEN_POINT, is_json_rows, json_grid, text_grid, workbook_grids
from ecmicro.io.layout import find_layout

Content = TypeVar("Content")
OPEN_DECIMAL = (
    "could have a decimal point or a decimal comma. State which: --decimal . or --decimal ,"
)


class NotThisTable(InputError):
    """The table lacks a column that is needed, so another sheet may be the one meant."""


@dataclass
class Table:
    """Rows of data under their column names.

    Attributes
    ----------
    source
        The file, and the sheet or archive member, for messages.
    frame
        Indexed by row number as a spreadsheet shows it. Cells of text files and workbooks are
        text until `numbers` is asked for them, so ids keep their leading zeros.
    headings
        All that the header says of each column: group, name, label and unit.
    findings
        Grows as columns are read.
    option
        The command-line option that names this table's columns, for messages.
    labels
        The lowest header cell of each column.
    title
        What stands above the header.
    """

    source: str
    frame: pd.DataFrame
    headings: dict[str, str] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    sheet: str | None = None
    separator: str | None = None
    decimal: str | None = None
    option: str | None = "--column"
    labels: dict[str, str] = field(default_factory=dict)
    title: str = ""

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, source: str = "the table") -> "Table":
        """Wrap a DataFrame. A named index counts as a column."""
        named = [name for name in frame.index.names if name and name not in frame.columns]
        frame = pd.DataFrame(frame).reset_index(named) if named else pd.DataFrame(frame)
        frame = frame.set_axis([str(name).strip() for name in frame.columns], axis=1)
        if not len(frame):
            raise InputError(f"{source}: there are no rows of data.")
        if frame.columns.has_duplicates:
            twice = frame.columns[frame.columns.duplicated()]
            raise InputError(f"{source}: two columns are both named {twice[0]!r}. Rename one.")
        return cls(source, frame.set_axis(range(1, len(frame) + 1)))

    def heading(self, column: str) -> str:
        """Return all that the header says of a column."""
        return self.headings.get(column, column)

    def label(self, column: str) -> str:
        """Return the lowest header cell of a column."""
        return self.labels.get(column, column)

    def text(self, column: str) -> pd.Series:
        """Return a column as text, with blanks as ``""``."""
        cells = self.frame[column]
        if column in self.headings:
            return cells
        if cells.dtype == object and pd.api.types.infer_dtype(cells) == "bytes":
            # Such as the shapes in GeoParquet, which are no text in any encoding.
            cells = cells.map(lambda raw: raw.decode(errors="backslashreplace"), na_action="ignore")
        return cells.astype(str).fillna("").str.strip()

    def numbers(self, column: str) -> pd.Series:
        """Return a column as floats, with NaN where the file has no value."""
        if pd.api.types.is_numeric_dtype(self.frame[column]):
            values = self.frame[column].to_numpy(float, na_value=np.nan, copy=True)
        else:
            cells = self.text(column)
            point_is_decimal = self.decimal == "." or (not self.decimal and self.separator != ";")
            plain = numbers.plain_numbers(cells) if point_is_decimal else None
            if plain is None or (self.separator == "\t" and self._table_marks() == {","}):
                codes, distinct = pd.factorize(cells)
                plain = self._spelled_numbers(column, pd.Series(distinct)).to_numpy()[codes]
            values = np.array(plain)
        values[np.isinf(values) | np.isin(values, numbers.CENSUS_NO_VALUE)] = np.nan
        return pd.Series(values, self.frame.index, name=column)

    def decimal_mark(self, column: str) -> str:
        """Return the decimal mark of a column's numbers, without quoting any of them."""
        if pd.api.types.is_numeric_dtype(self.frame[column]):
            return "."
        cells = self.text(column).drop_duplicates()
        try:
            return self._decimal_mark(column, cells, numbers.bare_digits(cells))
        except InputError:
            raise InputError(f"{self.source}: {column!r} {OPEN_DECIMAL}") from None

    def cell_error(self, column: str, value: str, problem: str) -> InputError:
        """Return an error that points at the first cell of the column to hold ``value``."""
        row = self.text(column).eq(value).idxmax()
        return InputError(f"{self.source}, row {row}, {column!r}: {quote_some([value])} {problem}")

    def _spelled_numbers(self, column: str, cells: pd.Series) -> pd.Series:
        missing = cells.str.fullmatch(numbers.MISSING)
        text = numbers.bare_digits(cells).mask(missing, "")
        values = numbers.with_decimal(text, self._decimal_mark(column, cells, text))
        if (unread := values.isna() & ~missing).any():
            raise self.cell_error(
                column, cells[unread].iloc[0], "is not a number. Correct it or leave it empty."
            )
        bounds = self.text(column)[self.text(column).isin(cells[numbers.is_bound(cells)])]
        self.findings += finding_if_any(
            "top_coded",
            [f"{self.source}, row {row}: {text}" for row, text in bounds.items()],
            "Values are given only as an upper or lower bound.",
            "The bound was used as the value.",
        )
        return values

    def _decimal_mark(self, column: str, cells: pd.Series, text: pd.Series) -> str:
        if self.decimal:
            return self.decimal
        marked = text.str.contains(r"[.,]")
        marks = numbers.decimal_marks(text, self.separator)
        if not marks and marked.any() and self.separator:
            marks = self._table_marks()
        if len(marks) == 1:
            return marks.pop()
        # Only separators other than the comma are used where the comma is the decimal mark.
        doubtful = self.separator == ";" or (
            self.separator == "\t" and text.str.contains(",").any()
        )
        if not marked.any() or not doubtful:
            return "."
        raise self.cell_error(
            column,
            cells[marked].iloc[0],
            OPEN_DECIMAL,
        )

    def _table_marks(self) -> set[str]:
        sample = self.frame.head(SAMPLE_ROWS * 5).iloc[:, :SAMPLE_ROWS]
        cells = pd.Series(sample.to_numpy().ravel(), dtype=str)
        cells = cells[~cells.str.fullmatch(r"\d{1,3}|\d{1,2}\.\d{4}|\d{4}\.\d\d?")]
        return numbers.decimal_marks(numbers.bare_digits(cells), self.separator)


def read_table(path: PathLike, *, sheet: str | None = None, decimal: str | None = None) -> Table:
    """Read the largest table in a CSV, TSV, Excel, Parquet, gzip or zip file."""
    found = read_each(path, lambda table: table, sheets=[sheet] if sheet else (), decimal=decimal)
    return max(found, key=lambda table: len(table.frame))


def read_each(
    source: PathLike | pd.DataFrame,
    interpret: Callable[[Table], Content],
    *,
    sheets: Sequence[str] = (),
    decimal: str | None = None,
) -> list[Content]:
    """Interpret every table in a file, passing over sheets and members that are something else.

    ``interpret`` raises `NotThisTable` for those. If none is left, the complaint about the largest
    is raised.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark is '.' or ',', not {decimal!r}.")
    if isinstance(source, pd.DataFrame):
        return [interpret(replace(Table.from_frame(source), decimal=decimal))]
    contents: list[Content] = []
    complaints: list[tuple[int, InputError]] = []
    for table in _tables(Path(source), sheets, decimal):
        if isinstance(table, InputError):
            complaints.append((0, table))
            continue
        table.decimal = decimal
        try:
            contents.append(interpret(table))
        except NotThisTable as complaint:
            complaints.append((table.frame.size, complaint))
    if not complaints and not contents:
        raise InputError(f"{Path(source).name}: the file is empty.")
    if not contents or (sheets and complaints):
        raise max(complaints, key=lambda pair: pair[0])[1]
    return contents


def _tables(path: Path, sheets: Sequence[str], decimal: str | None) -> Iterator[Table | InputError]:
    """Yield each table, or the reason why a sheet or a text file beside the data is none."""
    members = unpack(path)
    if not members:
        raise NotThisTable(f"{path.name}: the archive holds no CSV, Excel or Parquet file.")
    for name, data in members:
        if name.lower().endswith(WORKBOOK_SUFFIXES):
            yield from _sheets(name, data, sheets, decimal)
        elif data.startswith(b"PAR1"):
            yield _parquet(name, data)
        elif is_json_rows(data):
            yield laid_out(name, json_grid(name, data), None)
        else:
            try:
                grid, dialect = text_grid(name, data)
                yield laid_out(name, grid, dialect.separator)
            except InputError as error:
                if len(members) == 1 or not re.search(r"(?i)\.txt$", name):
                    raise
                yield error


def _sheets(
    name: str, data: bytes, wanted: Sequence[str], decimal: str | None
) -> Iterator[Table | InputError]:
    grids = dict(workbook_grids(name, data, decimal))
    by_key = {sheet.strip().casefold(): sheet for sheet in grids}
    if absent := [sheet for sheet in wanted if sheet.strip().casefold() not in by_key]:
        raise NotThisTable(f"{name}: no sheet {absent[0]!r}. It has {quote_some(grids, 12)}.")
    for sheet in [by_key[sheet.strip().casefold()] for sheet in wanted] or grids:
        try:
            # Text such as 1.234 in a sheet is as doubtful as it is between semicolons.
            doubtful = any(
                cells.str.fullmatch(OPEN_POINT).any() for _, cells in grids[sheet].items()
            )
            source = f"{name} [{sheet}]" if len(grids) > 1 else name
            table = laid_out(source, grids[sheet], ";" if doubtful else None)
        except InputError as error:
            yield error
        else:
            table.sheet = sheet
            yield table


def laid_out(source: str, grid: pd.DataFrame, separator: str | None) -> Table:
    """Return the table in a grid of text."""
    layout = find_layout(source, grid)
    return Table(
        source,
        layout.frame,
        layout.headings,
        layout.findings,
        separator=separator,
        labels=layout.labels,
        title=layout.title,
    )


def _parquet(name: str, data: bytes) -> Table:
    try:
        return Table.from_frame(pd.read_parquet(io.BytesIO(data)), name)
    except (pa.ArrowException, OSError):
        raise InputError(f"{name}: cannot be read as Parquet. It may be truncated.") from None
