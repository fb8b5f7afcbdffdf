"""A table of any size, a batch of rows at a time: CSV, Parquet or a DuckDB table."""

from __future__ import annotations

import gzip
import io
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from ecmicro.errors import InputError, quote_some
from ecmicro.io.files import WORKBOOK_SUFFIXES, encoding_of
from ecmicro.io.grids import text_grid
from ecmicro.io.layout import find_layout
from ecmicro.io.tables import Table

DATABASE_SUFFIXES = (".duckdb", ".ddb", ".db")
# Smaller files go whole through the one table reader.
STREAMED_FROM_BYTES = 4_000_000
HEAD_BYTES, BATCH_BYTES, BATCH_ROWS = 100_000, 6_000_000, 500_000
HEAD_ROWS = 2_000


class Batch(NamedTuple):
    """Some rows.

    Attributes
    ----------
    lines
        Each row's place in the batch, from 0; None if that is its position.
    size, ragged
        The lines in all, and those that have too many or too few cells.
    """

    columns: pa.Table
    size: int
    lines: np.ndarray | None = None
    ragged: Sequence[int] = ()


# Given the columns wanted, and those among them with few distinct values, yields a way to load each
# batch and the share of the table that it ends at.
Loaders = Callable[[Sequence[str], Sequence[str]], Iterator[tuple[Callable[[], Batch], float]]]


@dataclass(frozen=True)
class Stream:
    """A table's first rows, from which its layout is learnt, and the way to all of them."""

    head: Table
    loaders: Loaders
    first_line: int = 1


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

    def load(names: Sequence[str], start: int) -> Batch:
        rows = table.frame[list(names)].iloc[start : start + BATCH_ROWS]
        loose = [c for c in rows if pd.api.types.infer_dtype(rows[c]).startswith("mixed")]
        columns = pa.Table.from_pandas(rows.astype(dict.fromkeys(loose, str)), preserve_index=False)
        return Batch(columns, 0, rows.index.to_numpy())

    def loaders(
        names: Sequence[str], _: Sequence[str]
    ) -> Iterator[tuple[Callable[[], Batch], float]]:
        for start in range(0, len(table.frame), BATCH_ROWS):
            yield partial(load, names, start), min((start + BATCH_ROWS) / len(table.frame), 1)

    return Stream(replace(table, frame=table.frame.head(HEAD_ROWS)), loaders, 0)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    # The libraries' own messages quote the rows at fault, which are customers'.
    try:
        yield
    except (OSError, EOFError, zlib.error, pa.ArrowException) as error:
        reason = getattr(error, "strerror", None) or "it may be truncated, or a quote never closed"
        raise InputError(f"{name}: cannot be read ({reason}). Export or fetch it again.") from None


def _parquet(path: Path) -> Stream:
    with _reading(path.name), pyarrow.parquet.ParquetFile(path) as file:
        rows, first = file.metadata.num_rows, next(file.iter_batches(HEAD_ROWS), None)
        head = Table.from_frame(pd.DataFrame() if first is None else _frame(first), path.name)
        own = dict(zip(head.frame, file.schema_arrow.names, strict=True))

    def loaders(
        names: Sequence[str], few: Sequence[str]
    ) -> Iterator[tuple[Callable[[], Batch], float]]:
        done, coded = 0, [own[name] for name in few]
        with (
            _reading(path.name),
            pyarrow.parquet.ParquetFile(path, read_dictionary=coded, pre_buffer=False) as file,
        ):
            for batch in file.iter_batches(BATCH_ROWS, columns=[own[name] for name in names]):
                done += len(batch)
                yield partial(Batch, pa.table(batch.columns, names), len(batch)), done / rows

    return Stream(head, loaders)


def _frame(batch: pa.RecordBatch | pa.Table) -> pd.DataFrame:
    return batch.to_pandas(ignore_metadata=True)


def _database(path: Path, table: str | None) -> Stream:
    import duckdb

    try:
        connection = duckdb.connect(path, read_only=True, config={"enable_external_access": False})
        names = [row[0] for row in connection.execute("SHOW TABLES").fetchall()]
    except duckdb.Error:
        raise InputError(
            f"{path.name}: cannot be opened as a DuckDB database, or is in use."
        ) from None
    wanted = [name for name in names if name.casefold() == (table or name).casefold()]
    if len(wanted) != 1:
        raise InputError(
            f"{path.name} has the tables {quote_some(names, 12)}. Name one with --table."
        )
    quoted = '"' + wanted[0].replace('"', '""') + '"'
    return _relation(connection.sql(f"FROM {quoted}"), f"{path.name} [{wanted[0]}]", connection)


def _relation(relation: Any, source: str, connection: Any = None) -> Stream:
    head = Table.from_frame(relation.limit(HEAD_ROWS).df(), source)
    own = dict(zip(head.frame, relation.columns, strict=True))

    def loaders(
        names: Sequence[str], _: Sequence[str]
    ) -> Iterator[tuple[Callable[[], Batch], float]]:
        done, [(rows,)] = 0, relation.count("*").fetchall()
        chosen = relation.project(", ".join('"' + own[n].replace('"', '""') + '"' for n in names))
        with _reading(source):
            for batch in pa.RecordBatchReader.from_stream(chosen):
                done += len(batch)
                yield partial(Batch, pa.table(batch.columns, names), len(batch)), done / rows
        if connection:
            connection.close()

    return Stream(head, loaders)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    """Yield a file's content, unpacked, and the file itself."""
    with _reading(path.name), path.open("rb") as file:
        yield gzip.open(file) if path.suffix.lower() == ".gz" else file, file  # noqa: SIM115


def _text(path: Path) -> Stream:
    with _opened(path) as (content, _):
        start = content.read(HEAD_BYTES)
    encoding = encoding_of(start)
    sample = start.decode(encoding, "replace")
    sample = sample[: max(sample.rfind("\n"), sample.rfind("\r")) + 1]
    grid, separator = text_grid(path.name, sample.encode())
    layout = find_layout(path.name, grid)
    head = Table(path.name, layout.frame, layout.headings, separator=separator)
    filled = np.flatnonzero(grid.fillna("").ne("").any())
    position = dict(zip(head.frame, map(str, filled), strict=True))
    first_line = int(head.frame.index[0])
    width = int(grid.loc[head.frame.index].notna().sum(axis=1).mode()[0])

    def load(data: bytes, names: Sequence[str], few: Sequence[str]) -> Batch:
        ragged: dict[int, bool] = {}

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            ragged[row.number - 1] = bool(row.text.strip(f" {separator}\x1a"))
            return "skip"

        coded = pa.dictionary(pa.int32(), pa.string())
        types = {position[name]: coded if name in few else pa.string() for name in names}
        if b'"' in data:
            data = data.replace(f'{separator} "'.encode(), f'{separator}"'.encode())
        with _reading(path.name):
            columns = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    use_threads=False,
                    block_size=len(data) + 1,
                    column_names=[*map(str, range(width))],
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=separator, ignore_empty_lines=False, invalid_row_handler=set_aside
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False, column_types=types, include_columns=list(types)
                ),
            ).rename_columns(names)
        size = len(columns) + len(ragged)
        lines = np.delete(np.arange(size), list(ragged)) if ragged else None
        return Batch(columns, size, lines, [line for line, has_text in ragged.items() if has_text])

    def loaders(
        names: Sequence[str], few: Sequence[str]
    ) -> Iterator[tuple[Callable[[], Batch], float]]:
        with _opened(path) as (content, file):
            is_plain = encoding in ("utf-8", "ascii") and "\n" in sample
            reader = content if is_plain else _Recoded(content, encoding)
            for _ in range(first_line - 1):
                _to_end_of_row(reader, reader.readline())
            while data := reader.read(BATCH_BYTES):
                data = _to_end_of_row(reader, data + reader.readline())
                yield partial(load, data, names, few), file.tell() / path.stat().st_size

    return Stream(head, loaders, first_line)


class _Recoded:
    """Reads a file of any encoding and line ending as UTF-8."""

    def __init__(self, content: Any, encoding: str) -> None:
        self._text = io.TextIOWrapper(content, encoding, "replace")

    def read(self, size: int) -> bytes:
        return self._text.read(size).encode()

    def readline(self) -> bytes:
        return self._text.readline().encode()


def _to_end_of_row(reader: Any, data: bytes) -> bytes:
    """Read on while a quoted cell, such as an address, is still open."""
    is_open, more = b'"' in data and data.count(b'"') % 2 == 1, list[bytes]()
    while is_open and len(more) < 20 and (line := reader.readline()):
        more.append(line)
        is_open ^= line.count(b'"') % 2 == 1
    return data + b"".join(more) if more else data
