"""A table of any size, a batch of rows at a time: CSV, Parquet or a DuckDB table."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from ecmicro.core.errors import InputError, quote_some
from ecmicro.io.delimited import dialect_of, read_rows
from ecmicro.io.files import WORKBOOK_SUFFIXES
from ecmicro.io.grids import grid_of_text
from ecmicro.io.tables import Table, laid_out

DATABASE_SUFFIXES = (".duckdb", ".ddb", ".db")
# Smaller files are read whole, which also finds the notes and totals at their foot.
STREAMED_FROM_BYTES = 4_000_000
HEAD_BYTES, BATCH_BLOCKS, BATCH_ROWS = 200_000, 6, 500_000
HEAD_ROWS = 2_000


class Batch(NamedTuple):
    """Some rows.

    Attributes
    ----------
    numbers, overfull
        Each row's number in the table, and the numbers of further rows that have too many cells.
    done
        The share of the table that is read after it.
    """

    columns: pa.Table
    numbers: np.ndarray
    done: float
    overfull: Sequence[int] = ()


# Takes the columns wanted, and those among them with few distinct values.
Batches = Callable[[Sequence[str], Sequence[str]], Iterator[Batch]]


@dataclass(frozen=True)
class Stream:
    """A table's first rows, from which its layout is learnt, and the way to all of them."""

    head: Table
    batches: Batches


def is_database(source: object) -> bool:
    """Say whether a source is a DuckDB file."""
    return isinstance(source, Path) and source.suffix.lower() in DATABASE_SUFFIXES


def is_streamed(source: object) -> bool:
    """Say whether a source is read in batches, not whole."""
    if not isinstance(source, Path):
        return not isinstance(source, pd.DataFrame)
    suffix = source.suffix.lower()
    large = source.stat().st_size > STREAMED_FROM_BYTES / (5 if suffix == ".gz" else 1)
    return is_database(source) or (large and suffix not in (".zip", *WORKBOOK_SUFFIXES))


def open_stream(source: Any, table: str | None = None) -> Stream:
    """Open a file that `is_streamed`, or a DuckDB relation."""
    if not isinstance(source, Path):
        return _relation(source, "the database table")
    if is_database(source):
        return _database(source, table)
    with _reading(source.name), source.open("rb") as file:
        is_parquet = file.read(4) == b"PAR1"
    return _parquet(source) if is_parquet else _text(source)


def whole(table: Table) -> Stream:
    """Present a table that is already in memory as a stream."""

    def batches(names: Sequence[str], _: Sequence[str]) -> Iterator[Batch]:
        for start in range(0, len(table.frame), BATCH_ROWS):
            rows = table.frame[list(names)].iloc[start : start + BATCH_ROWS]
            loose = [c for c in rows if rows[c].dtype == object and not _is_uniform(rows[c])]
            columns = pa.Table.from_pandas(
                rows.astype(dict.fromkeys(loose, str)), preserve_index=False
            )
            yield Batch(columns, rows.index.to_numpy(), (start + len(rows)) / len(table.frame))

    # Rows from all over the table say more about its columns than the first ones.
    step = len(table.frame) // HEAD_ROWS + 1
    sample = pd.concat([table.frame.head(HEAD_ROWS), table.frame.iloc[HEAD_ROWS::step]])
    return Stream(replace(table, frame=sample), batches)


def _is_uniform(cells: pd.Series) -> bool:
    kind = pd.api.types.infer_dtype(cells)
    return not kind.startswith("mixed") and kind not in ("unknown-array", "complex")


def _numbered(
    batches: Iterator[pa.RecordBatch], names: Sequence[str], rows: int
) -> Iterator[Batch]:
    done = 0
    for batch in batches:
        numbers = np.arange(done + 1, (done := done + len(batch)) + 1)
        yield Batch(pa.table(batch.columns, names), numbers, done / rows)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    # The libraries' own messages quote the rows at fault, which are customers'.
    try:
        yield
    except (OSError, EOFError, zlib.error, pa.ArrowException) as error:
        reason = getattr(error, "strerror", None) or "it may be truncated"
        raise InputError(f"{name}: cannot be read ({reason}). Export or fetch it again.") from None


def _parquet(path: Path) -> Stream:
    with _reading(path.name), pyarrow.parquet.ParquetFile(path) as file:
        rows, first = file.metadata.num_rows, next(file.iter_batches(HEAD_ROWS), None)
        head = Table.from_frame(pd.DataFrame() if first is None else _frame(first), path.name)
        own = dict(zip(head.frame, file.schema_arrow.names, strict=True))

    def batches(names: Sequence[str], few: Sequence[str]) -> Iterator[Batch]:
        coded = [own[name] for name in few]
        with (
            _reading(path.name),
            pyarrow.parquet.ParquetFile(path, read_dictionary=coded, pre_buffer=False) as file,
        ):
            wanted = file.iter_batches(BATCH_ROWS, columns=[own[name] for name in names])
            yield from _numbered(wanted, names, rows)

    return Stream(head, batches)


def _frame(batch: pa.RecordBatch | pa.Table) -> pd.DataFrame:
    return batch.to_pandas(ignore_metadata=True)


def _database(path: Path, table: str | None) -> Stream:
    import duckdb

    try:
        connection = duckdb.connect(path, read_only=True, config={"enable_external_access": False})
        places = connection.execute(
            "SELECT table_schema, table_name FROM information_schema.tables ORDER BY ALL"
        ).fetchall()
    except duckdb.Error:
        raise InputError(
            f"{path.name}: cannot be opened as a DuckDB database, or is in use."
        ) from None
    names = {f"{schema}.{name}".removeprefix("main."): (schema, name) for schema, name in places}
    asked = table and table.casefold()
    wanted = [
        n for n, place in names.items() if asked in (None, n.casefold(), ".".join(place).casefold())
    ]
    wanted = wanted or [n for n, (_, bare) in names.items() if bare.casefold() == asked]
    if len(wanted) != 1:
        raise InputError(
            f"{path.name} has the tables {quote_some(names, 12)}. Name one with --table."
        )
    # A schema may bear the database's own name, which makes the short form ambiguous.
    [(database,)] = connection.execute("SELECT current_database()").fetchall()
    place = ".".join(map(_quoted, (database, *names[wanted[0]])))
    return _relation(connection.sql(f"FROM {place}"), f"{path.name} [{wanted[0]}]", connection)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _relation(relation: Any, source: str, connection: Any = None) -> Stream:
    head = Table.from_frame(relation.limit(HEAD_ROWS).df(), source)
    own = dict(zip(head.frame, relation.columns, strict=True))

    def batches(names: Sequence[str], _: Sequence[str]) -> Iterator[Batch]:
        [(rows,)] = relation.count("*").fetchall()
        chosen = relation.project(", ".join(_quoted(own[name]) for name in names))
        with _reading(source):
            yield from _numbered(iter(pa.RecordBatchReader.from_stream(chosen)), names, rows)
        if connection:
            connection.close()

    return Stream(head, batches)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[pa.NativeFile, pa.NativeFile]]:
    """Yield a file's content, unpacked, and the file itself."""
    with _reading(path.name), pa.OSFile(str(path)) as file:
        yield pa.input_stream(file, "gzip" if path.suffix.lower() == ".gz" else None), file


def _text(path: Path) -> Stream:
    with _opened(path) as (content, _):
        start = content.read(HEAD_BYTES)
    # Whole lines, and whole characters of two bytes.
    end = max(start.rfind(b"\n"), start.rfind(b"\r")) + 1
    dialect, text = dialect_of(path.name, start[:end].ljust(end + end % 2, b"\0"))
    grid = grid_of_text(path.name, text.rstrip("\0"), dialect, cut_short=len(start) == HEAD_BYTES)
    head = laid_out(path.name, grid, dialect.separator)
    filled = np.flatnonzero(grid.fillna("").ne("").any())
    position = dict(zip(head.frame, filled.tolist(), strict=True))
    first = head.frame.index[0]

    def batches(names: Sequence[str], few: Sequence[str]) -> Iterator[Batch]:
        with _opened(path) as (content, file):
            blocks = read_rows(path.name, content, dialect, {position[name] for name in few})
            while some := list(islice(blocks, BATCH_BLOCKS)):
                cells = pa.concat_tables(rows.cells for rows in some)
                cells = cells.select([position[name] for name in names]).rename_columns(names)
                numbers = np.concatenate([rows.numbers for rows in some])
                above = int(np.searchsorted(numbers, first))
                overfull = [n for rows in some for n in rows.overfull if n > first]
                done = 1 if file.closed else file.tell() / path.stat().st_size
                yield Batch(cells[above:], numbers[above:], done, overfull)

    return Stream(replace(head, findings=[]), batches)
