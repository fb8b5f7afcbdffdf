"""The one parser of CSV and its kin, for files of any size. No row is lost without a word."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ecmicro.core.errors import InputError
from ecmicro.io.dates import looks_like_date
from ecmicro.io.files import sniffed
from ecmicro.io.numbers import looks_like_number

SEPARATORS = ("\t", ";", "|", ",")
SAMPLE_ROWS = 200
SAMPLE_CHARACTERS = 1_000_000
# The parser reads some dozens of blocks ahead, and no row can be longer than a block.
BLOCK_BYTES = 1_500_000
MOST_CONTROL_SHARE = 0.02


class Dialect(NamedTuple):
    """How a file is written.

    Attributes
    ----------
    width
        The number of cells in most rows.
    padded
        Whether a space stands between a separator and an opening quote.
    """

    encoding: str
    separator: str
    width: int
    padded: bool


class Rows(NamedTuple):
    """Consecutive rows of text, with columns named by position and null past a short row's end.

    Attributes
    ----------
    numbers
        Each row's number as a spreadsheet shows it.
    overfull
        By number, the cells of the rows that have too many. They are not in ``cells``.
    """

    cells: pa.Table
    numbers: np.ndarray
    overfull: dict[int, list[str]]


def dialect_of(name: str, start: bytes) -> tuple[Dialect, str]:
    """Return the dialect of a file that starts with these whole lines, and their text."""
    text, encoding = sniffed(start)
    sample = text[:SAMPLE_CHARACTERS].rstrip("\x00\x1a")
    if not text or text.isspace():
        raise InputError(f"{name}: the file is empty.")
    controls = len(re.findall(r"[\x00-\x08\x0e-\x1f]", sample[:10_000]))
    if controls > max(MOST_CONTROL_SHARE * len(sample[:10_000]), 3) or re.match(
        r"\s*(<(!doctype|html|\?xml)|%PDF|PK\x03\x04)", sample, re.IGNORECASE
    ):
        raise InputError(f"{name}: this is not a table. Save it as CSV, Excel or Parquet.")
    fits = []
    for separator in SEPARATORS:
        rows = islice(_records(sample, separator), SAMPLE_ROWS) if separator in sample else ()
        widths = Counter(len(row) for row in rows if len(row) > 1)
        width, agreeing = max(widths.items(), key=lambda pair: pair[::-1], default=(1, 0))
        fits.append((agreeing, separator if agreeing else ",", width))
    # On a tie the comma loses, because it also occurs inside numbers.
    _, separator, width = max(fits, key=lambda fit: fit[0])
    return Dialect(encoding, separator, width, f'{separator} "' in sample), text


def read_rows(
    name: str, content: pa.NativeFile, dialect: Dialect, coded: Collection[int] = ()
) -> Iterator[Rows]:
    """Yield every row of a file, a block at a time.

    Parameters
    ----------
    coded
        The columns with few distinct values, which are read as dictionaries.
    """
    ragged: list[tuple[int, str]] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged.append((row.number, row.text))
        return "skip"

    dictionary = pa.dictionary(pa.int32(), pa.string())
    schema = pa.schema(
        (str(at), dictionary if at in coded else pa.string()) for at in range(dialect.width)
    )
    if dialect.encoding not in ("utf-8", "ascii"):
        content = pa.transcoding_input_stream(content, dialect.encoding, "utf-8")
    if dialect.padded:
        content = pa.TransformInputStream(content, _unpadding(dialect.separator))
    first = 1
    try:
        with pyarrow.csv.open_csv(
            content,
            # Only the serial reader knows the number of a ragged row.
            pyarrow.csv.ReadOptions(
                column_names=schema.names, use_threads=False, block_size=BLOCK_BYTES
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(check_utf8=False, column_types=schema),
        ) as blocks:
            for block in blocks:
                # The parser may be ahead, so only the ragged rows among these are taken.
                taken = 0
                while taken < len(ragged) and ragged[taken][0] <= first + len(block) + taken:
                    taken += 1
                yield _rows(name, pa.table(block), first, dict(ragged[:taken]), dialect)
                first += len(block) + taken
                del ragged[:taken]
    except pa.ArrowInvalid:
        raise _open_quote(name, first + len(ragged)) from None
    except UnicodeError:
        raise InputError(
            f"{name}: past row {first}, the text is not {dialect.encoding}. Save it as UTF-8."
        ) from None
    if ragged:
        yield _rows(name, schema.empty_table(), first, dict(ragged), dialect)


def _rows(name: str, cells: pa.Table, first: int, ragged: dict[int, str], dialect: Dialect) -> Rows:
    """Number a block's rows, put the short ones back among them, and check the quoting."""
    numbers = np.arange(first, first + len(cells) + len(ragged))
    numbers = np.delete(numbers, np.array(list(ragged), int) - first) if ragged else numbers
    split = {n: next(_records(text, dialect.separator), []) for n, text in ragged.items()}
    multiline = [(int(numbers[at]), _texts(cells, at)) for at in _with_line_breaks(cells, dialect)]
    suspects = [n for n, row in [*multiline, *split.items()] if _swallows_rows(row, dialect)]
    suspects += [n for n, text in ragged.items() if _is_malformed(text, dialect)]
    if suspects:
        raise _open_quote(name, min(suspects))
    overfull = {n: row for n, row in split.items() if "".join(row[dialect.width :]).strip()}
    if not (short := {n: row for n, row in split.items() if n not in overfull}):
        return Rows(cells, numbers, overfull)
    padded = pa.Table.from_pylist(
        [dict(zip(cells.column_names, row, strict=False)) for row in short.values()], cells.schema
    )
    numbers = np.append(numbers, list(short))
    order = np.argsort(numbers)
    return Rows(pa.concat_tables([cells, padded]).take(order), numbers[order], overfull)


def _with_line_breaks(cells: pa.Table, dialect: Dialect) -> list[int]:
    """Return the positions of the rows with a cell that spans lines and could hold a row."""
    found: set[int] = set()
    for column in cells.itercolumns():
        for chunk in column.chunks:
            content = bytes(getattr(chunk, "dictionary", chunk).buffers()[2] or b"")
            if b"\n" in content or b"\r" in content:
                text = chunk.cast(pa.string()).view(pa.binary())
                wide = pc.count_substring(text, dialect.separator).to_numpy() >= dialect.width - 1
                found.update(np.flatnonzero(wide).tolist())
    return sorted(found)


def _texts(cells: pa.Table, at: int) -> list[str]:
    return [
        column[at].cast(pa.string()).as_buffer().to_pybytes().decode(errors="replace")
        for column in cells.itercolumns()
    ]


def _swallows_rows(row: Sequence[str], dialect: Dialect) -> bool:
    """Say whether a cell that spans lines holds other rows, as after a quote that is left open.

    The parser takes that for one long cell. Unlike an address or a note, it has as many pieces as a
    row has cells, and as many numbers and dates among them.
    """
    for cell in row:
        if re.search(r"[\r\n]", cell) and cell.count(dialect.separator) >= dialect.width - 1 > 0:
            pieces = re.split(rf"[\r\n{re.escape(dialect.separator)}]", cell[:100_000])
            if _count_values(pieces) >= min(_count_values(row), 3):
                return True
    return False


def _count_values(cells: Sequence[str]) -> int:
    bare = (cell.strip(' "') for cell in cells[:1_000])
    return sum(looks_like_number(cell) or looks_like_date(cell) for cell in bare)


def _is_malformed(text: str, dialect: Dialect) -> bool:
    """Say whether a row of data is ragged because of its quotes. A title may have any."""
    if '"' not in text or text.count(dialect.separator) < dialect.width - 1:
        return False
    try:
        list(_records(text, dialect.separator, strict=True))
    except csv.Error:
        return True
    return False


def _open_quote(name: str, number: int) -> InputError:
    return InputError(
        f"{name}, row {number}: a quote is opened and not closed within its cell, so what follows "
        'cannot be told apart. Remove it, or close it; a quote inside quotes is written "".'
    )


def _records(text: str, separator: str, strict: bool = False) -> Iterator[list[str]]:
    # A cell past the module's limit is a quote left open, which its first part shows as well.
    lines = io.StringIO(text[: csv.field_size_limit() - 1], newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _unpadding(separator: str) -> Callable[[pa.Buffer], bytes]:
    """Return a filter that drops the space before an opening quote, which would make it text."""
    held = b""

    def unpadded(block: pa.Buffer) -> bytes:
        nonlocal held
        data = held + bytes(block)
        end = len(data.rstrip(f"{separator} ".encode())) if len(block) else len(data)
        held = data[end:]
        return data[:end].replace(f'{separator} "'.encode(), f'{separator}"'.encode())

    return unpadded
