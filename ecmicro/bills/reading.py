"""Reading bills once, into parts that each hold whole accounts."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ecmicro.bills.cells import KINDS, PROBLEMS, Converter, Lists
from ecmicro.bills.records import BUCKETS, UNREADABLE, Shelf, Slot, in_buckets
from ecmicro.errors import InputError, count_of
from ecmicro.findings import MOST_EXAMPLES, Finding
from ecmicro.geometry.projection import WGS84
from ecmicro.io.batches import Batch, Stream, is_streamed, open_stream, whole
from ecmicro.io.bill_columns import bill_columns
from ecmicro.io.ids import match_keys
from ecmicro.io.tables import Table, read_each
from ecmicro.io.usage import UsageOptions
from ecmicro.io.usage_columns import unit_of, wanted_labels
from ecmicro.limits import MOST_MONTHS, require_at_most
from ecmicro.parallel import stream_parallel

if TYPE_CHECKING:
    import geopandas as gpd

PART_ROWS = 150_000
LEAST_MEMORY_GB = 1.0
# What the program and the parts in hand need, whatever is kept on the shelf.
WORKING_GB = 0.9
# More bad rows than both of these in one file show a fault in the export, not in some rows.
MOST_BAD_SHARE, MOST_BAD_ROWS = 0.01, 5
MANY_VALUED = ("account_id", "meter_id", "usage", "lon", "lat")


def shelf_bytes(memory_gb: float) -> float:
    """Return how much of a memory limit is left for keeping bills."""
    if memory_gb < LEAST_MEMORY_GB:
        raise InputError(f"Bills need a memory limit of at least {LEAST_MEMORY_GB:g} GB.")
    return (memory_gb - WORKING_GB) * 1e9


@dataclass(frozen=True, eq=False)
class RawBills:
    """All rows as they were read.

    Attributes
    ----------
    area_ids, area_of
        The areas in order, and the position among them of each code in the bills.
    kinds
        ``class, heating, programme`` by code, and whether the class is ``wanted``.
    days
        The first start and the last end.
    """

    shelf: Shelf
    slots: list[tuple[Slot, np.ndarray]]
    sources: list[str]
    area_ids: pd.Index
    area_of: np.ndarray
    kinds: pd.DataFrame
    days: tuple[int, int]
    unit: str
    findings: list[Finding]

    @property
    def count(self) -> int:
        return sum(slot.length for slot, _ in self.slots)

    @property
    def part_count(self) -> int:
        """It follows from the bills alone, so results are the same on any machine."""
        # A part yields a table of areas by months, which should not outweigh it.
        rows = max(PART_ROWS, len(self.area_ids) * (self.days[1] - self.days[0]) // 120)
        return int(min(2 ** np.ceil(np.log2(max(self.count / rows, 1))), BUCKETS))

    def part(self, number: int) -> np.ndarray:
        """Return every bill of some accounts, in the order of the files."""
        step = BUCKETS // self.part_count
        return self.shelf.gather(
            [(s, at[number * step], at[(number + 1) * step]) for s, at in self.slots]
        )


@contextmanager
def read_bills(
    sources: Iterable[Any],
    options: UsageOptions,
    areas: gpd.GeoDataFrame | None,
    budget_bytes: float,
    progress: Callable[[str], None] | None = None,
) -> Iterator[RawBills]:
    """Read files, DataFrames or DuckDB relations. The bills last until the block ends."""
    located = areas.to_crs(WGS84) if hasattr(areas, "to_crs") and areas is not None else None
    lists, findings = Lists(located, options.id_pattern), list[Finding]()
    slots, names, units, spans, classed = [], list[str](), {}, [], False
    with closing(Shelf(budget_bytes)) as shelf:
        for stream in (stream for source in sources for stream in _streams(source, options)):
            head = stream.head
            columns = bill_columns(head, options.columns)
            unit, factor = unit_of(head, columns["usage"], options.unit)
            units[unit or "kWh"], classed = head.source, classed or "class" in columns
            convert = partial(_converted, Converter(head, columns, factor, lists), len(names))
            names.append(head.source)
            few = [column for role, column in columns.items() if role not in MANY_VALUED]
            faults = _Faults(head.source, stream.first_line)
            loaders = stream.loaders(list(columns.values()), few)
            for bills, starts, span, bad, size, done in stream_parallel(convert, loaders):
                slots.append((shelf.put(bills), starts))
                spans += span
                faults.add(bad, size, len(bills))
                if progress:
                    progress(f"Reading {head.source}: {done:.0%}")
            findings += faults.findings() + _without_content(head.findings)
        if len(units) > 1:
            raise InputError(
                f"{units['kWh']} is in kWh but {units['therms']} in therms. Study one fuel at "
                "a time."
            )
        if not spans or not lists.areas:
            raise InputError(
                f"{names[0]}: no bill has both dates and an area. If bills have coordinates, check "
                "that lon and lat are not swapped, and that they lie within the areas."
            )
        first, last = min(spans), max(spans)
        require_at_most(
            (last - first) * 12 // 365, MOST_MONTHS, "months of bills", "Check the dates."
        )
        kinds = _kinds(lists, options.classes, classed, names[0])
        yield RawBills(
            shelf, slots, names, *_areas(lists), kinds, (first, last), units.popitem()[0], findings
        )


def _streams(source: Any, options: UsageOptions) -> list[Stream]:
    if is_streamed(source) or (isinstance(source, Path) and source.suffix.lower() == ".parquet"):
        stream = open_stream(source, options.table)
        return [replace(stream, head=replace(stream.head, decimal=options.decimal))]

    def interpret(table: Table) -> Stream:
        bill_columns(table, options.columns)
        return whole(table)

    assert isinstance(source, Path | pd.DataFrame)
    return read_each(source, interpret, sheets=options.sheets, decimal=options.decimal)


def _converted(converter: Converter, source: int, job: tuple[Callable[[], Batch], float]) -> tuple:
    batch = job[0]()
    bills, problem = converter.bills(batch.columns)
    bills["source"] = source
    rows = np.flatnonzero(problem > 0)
    lines = rows if batch.lines is None else batch.lines[rows]
    bad = [(line, "has too many or too few cells") for line in batch.ragged]
    bad += [
        (line, PROBLEMS[code - 1]) for line, code in zip(lines.tolist(), problem[rows], strict=True)
    ]
    bills = bills[problem >= 0] if problem.any() else bills
    sound = bills[bills["flags"] & UNREADABLE == 0] if bad else bills
    span = [int(sound["start"].min()), int(sound["end"].max())] if len(sound) else []
    return *in_buckets(bills), span, sorted(bad), batch.size, job[1]


class _Faults:
    """The bad rows of one file."""

    def __init__(self, source: str, first_line: int) -> None:
        self.source, self.line, self.rows, self.count = source, first_line, 0, 0
        self.examples: list[str] = []

    def add(self, bad: list[tuple[int, str]], lines: int, rows: int) -> None:
        self.examples += [
            f"{self.source}, row {self.line + at} {why}" for at, why in bad[:MOST_EXAMPLES]
        ]
        self.count, self.line, self.rows = (
            self.count + len(bad),
            self.line + lines,
            self.rows + rows,
        )

    def findings(self) -> list[Finding]:
        if (
            self.count > max(MOST_BAD_ROWS, MOST_BAD_SHARE * self.rows)
            or 2 * self.count > self.rows
        ):
            raise InputError(
                f"{count_of(self.count, 'row')} cannot be read, which is over "
                f"{MOST_BAD_SHARE:.0%}: {'; '.join(self.examples[:3])}. Correct them, or name "
                "the right columns with --column ROLE=NAME."
            )
        message, action = (
            "Rows of bills cannot be read.",
            "They were left out, and are in the ledger.",
        )
        examples = tuple(self.examples[:MOST_EXAMPLES])
        return (
            [Finding("bad_bill_rows", self.count, message, action, examples)] if self.count else []
        )


def _without_content(findings: list[Finding]) -> list[Finding]:
    """Keep the place that an example names, and drop the cell that it quotes."""
    return [replace(f, examples=tuple(e.partition(": ")[0] for e in f.examples)) for f in findings]


def _areas(lists: Lists) -> tuple[pd.Index, np.ndarray]:
    """Give an area that lost its leading zeros in some rows its fullest spelling."""
    spellings = pd.Series(list(lists.areas), dtype=str)
    by_length = spellings.iloc[np.lexsort([spellings.to_numpy(), -spellings.str.len()])]
    fullest = by_length.groupby(match_keys(by_length)).transform("first").sort_index()
    ids = pd.Index(fullest.unique(), name="area_id").sort_values()
    return ids, np.append(ids.get_indexer(fullest), -1).astype(np.int32)


def _kinds(lists: Lists, classes: Sequence[str], classed: bool, source: str) -> pd.DataFrame:
    kinds = pd.DataFrame(list(lists.kinds), columns=list(KINDS))
    if not classed:
        if classes:
            raise InputError(
                f"{source}: no column holds the class. Name it with --column class=NAME."
            )
        return kinds.assign(wanted=True)
    labels = sorted(kinds["class"].unique())
    return kinds.assign(wanted=kinds["class"].isin(wanted_labels(source, labels, classes)))
