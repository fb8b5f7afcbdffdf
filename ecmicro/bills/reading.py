"""Reading bills once, into parts that each hold whole accounts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from ecmicro.bills.parsing import PROBLEMS, Codebook, Converter
from ecmicro.bills.records import BUCKETS, Slot, Spool, in_buckets
from ecmicro.bills.repeats import UnknownColumns
from ecmicro.core.crs import WGS84
from ecmicro.core.errors import InputError, count_of
from ecmicro.core.findings import MAJOR_SHARE, MOST_EXAMPLES, Finding, finding_if_any, severity_of
from ecmicro.core.limits import MOST_MONTHS, require_at_most
from ecmicro.core.parallel import stream_parallel
from ecmicro.io.batches import Batch, Stream, is_streamed, open_stream, whole
from ecmicro.io.bill_columns import BillColumns, bill_columns
from ecmicro.io.dates import main_span
from ecmicro.io.energy_columns import UsageOptions
from ecmicro.io.ids import match_keys
from ecmicro.io.selection import select
from ecmicro.io.tables import Table, read_each

if TYPE_CHECKING:
    import geopandas as gpd

PART_ROWS = 150_000
LEAST_MEMORY_GB = 1.0
# What the program and the parts in hand need, whatever is kept in the spool.
WORKING_GB = 0.9
# More bad rows than both of these in one file show a fault in the export, not in some rows.
MOST_BAD_SHARE, MOST_BAD_ROWS = 0.01, 5
UNLIKE_RATIO = 2.5
MOST_TABLES = 2**16


def spool_bytes(memory_gb: float) -> float:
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
        By code, as in `ecmicro.io.selection.Selection`. ``factor`` makes exports negative.
    days
        The first start and the last end, but for stray dates.
    part_columns
        The columns that tell the parts of a bill apart.
    """

    spool: Spool
    slots: list[tuple[Slot, np.ndarray]]
    sources: list[str]
    area_ids: pd.Index
    area_of: np.ndarray
    kinds: pd.DataFrame
    days: tuple[int, int]
    unit: str
    unknown: UnknownColumns
    part_columns: tuple[str, ...]
    findings: list[Finding]
    without_solar: bool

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
        return self.spool.gather(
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
    codebook, findings = Codebook(located, options.id_pattern), list[Finding]()
    slots, names, parts, census = [], list[str](), list[str](), _Census()
    with closing(Spool(budget_bytes)) as spool:
        for stream, columns in (
            pair for source in sources for pair in tables_of_bills(source, options)
        ):
            head = stream.head
            convert = partial(_converted, Converter(head, columns, codebook), len(names))
            names.append(head.source)
            require_at_most(len(names), MOST_TABLES, "files and sheets of bills", "Join some.")
            parts += columns.labels.of("direction", "part") + [*columns.usage] * (
                len(columns.usage) > 1
            )
            faults = _Faults(head.source)
            for read in stream_parallel(convert, stream.batches(columns.all, columns.coded)):
                slots.append((spool.put(read.bills), read.bucket_starts))
                faults.add(read)
                census.add(read, head.source)
                if progress:
                    progress(f"Reading {head.source}: {read.done:.0%}")
            findings += faults.findings() + _without_content(head.findings)
        if not census.months or not codebook.areas:
            raise InputError(
                f"{names[0]}: no bill has both dates and an area. If bills have coordinates, check "
                "that lon and lat are not swapped, and that they lie within the areas."
            )
        if options.months_per_bill:
            raise InputError(f"{names[0]} has bills, and --months-per-bill is for area totals.")
        days, strays = census.span()
        rows, usage = (
            np.array([sums[k] for k in range(len(codebook.kinds))]) for sums in census.by_kind
        )
        if options.customer_class and all(kind.customer_class is None for kind in codebook.kinds):
            raise InputError(
                f"{names[0]}: no column holds the class. Name it with --column class=NAME."
            )
        kinds, unit, left_out = select(list(codebook.kinds), rows, options, names[0], totals=False)
        # Some tables count exports as negative use, and some as a positive figure of their own.
        positive = pd.Series(usage).groupby(kinds.exported).transform("sum") > 0
        kinds.loc[kinds.exported.ne("") & positive, "factor"] *= -1
        yield RawBills(
            spool,
            slots,
            names,
            *_areas(codebook),
            kinds,
            days,
            unit,
            codebook.unknown,
            tuple(dict.fromkeys(parts)),
            [*findings, *strays, *left_out, *_unlike_groups(codebook.use_by_label, kinds)],
            options.without_solar,
        )


def tables_of_bills(source: Any, options: UsageOptions) -> list[tuple[Stream, BillColumns]]:
    """Open each table of bills in a source, and recognise its columns."""

    def with_columns(stream: Stream) -> tuple[Stream, BillColumns]:
        head = replace(stream.head, decimal=options.decimal)
        return replace(stream, head=head), bill_columns(head, options)

    def interpret(table: Table) -> tuple[Stream, BillColumns]:
        return with_columns(whole(table))

    if is_streamed(source) or (isinstance(source, Path) and source.suffix.lower() == ".parquet"):
        return [with_columns(open_stream(source, options.table))]
    assert isinstance(source, Path | pd.DataFrame)
    return read_each(source, interpret, sheets=options.sheet, decimal=options.decimal)


class _Converted(NamedTuple):
    """A batch as bills.

    Attributes
    ----------
    bad
        The number of each row that cannot be read, and why.
    months
        For each month that bills start in: itself, their count, first start, last end and a row.
    by_kind
        The rows, and their use.
    """

    bills: np.ndarray
    bucket_starts: np.ndarray
    bad: list[tuple[int, str]]
    months: list[tuple[int, ...]]
    by_kind: tuple[np.ndarray, np.ndarray]
    done: float


def _converted(converter: Converter, source: int, batch: Batch) -> _Converted:
    bills, problem = converter.bills(batch)
    bills["source"], numbers = source, np.resize(batch.numbers, len(bills))
    bad = {(number, "has too many cells") for number in batch.overfull}
    sound = bills
    if problem.any():
        faulty = problem > 0
        why = (PROBLEMS[code - 1] for code in problem[faulty])
        bad |= set(zip(numbers[faulty].tolist(), why, strict=True))
        bills, sound, numbers = bills[problem >= 0], bills[problem == 0], numbers[problem == 0]
    kind = sound["kind"].astype(np.intp)
    by_kind = np.bincount(kind), np.bincount(kind, sound["usage"])
    return _Converted(*in_buckets(bills), sorted(bad), _months(sound, numbers), by_kind, batch.done)


def _months(bills: np.ndarray, numbers: np.ndarray) -> list[tuple[int, ...]]:
    if not len(bills):
        return []
    start = bills["start"].astype(np.intp)
    day = start - (first := start.min())
    count = np.bincount(day)
    end, row = np.full(len(count), first, np.int32), np.zeros(len(count), int)
    np.maximum.at(end, day, bills["end"].copy())
    row[day[::-1]] = numbers[::-1]
    days = np.flatnonzero(count)
    months, at = np.unique((first + days).astype("M8[D]").astype("M8[M]").astype(int), True)
    totals, ends = np.add.reduceat(count[days], at), np.maximum.reduceat(end[days], at)
    return [
        *map(
            tuple, np.column_stack([months, totals, first + days[at], ends, row[days[at]]]).tolist()
        )
    ]


class _Census:
    """How many bills there are of each kind, and in each month."""

    def __init__(self) -> None:
        self.by_kind = Counter[int](), Counter[int]()
        self.months: dict[int, tuple[int, int, int, str]] = {}

    def add(self, read: _Converted, source: str) -> None:
        for sums, added in zip(self.by_kind, read.by_kind, strict=True):
            sums.update(dict(enumerate(added.tolist())))
        for month, count, day, end, row in read.months:
            known, first, last, place = self.months.get(
                month, (0, day, end, f"{source}, row {row}")
            )
            self.months[month] = known + count, min(first, day), max(last, end), place

    def span(self) -> tuple[tuple[int, int], list[Finding]]:
        """Return the first start and the last end, and report the stray dates beyond them."""
        months = pd.DataFrame(self.months, ["count", "first", "last", "place"]).T.sort_index()
        at = months.index - months.index[0]
        counts = np.bincount(at, months["count"].astype(float)).astype(float)
        # A month in which no bill starts is not empty while a long bill covers it.
        ends = np.array(months["last"], int).astype("M8[D]").astype("M8[M]").astype(int)
        for first, last in zip(at, ends - months.index[0], strict=True):
            counts[first:last] += 1e-9
        low, high = main_span(counts)
        kept, strays = months[(at >= low) & (at <= high)], months[(at < low) | (at > high)]
        remedy = f"Check the dates, from {kept.place.iloc[0]} to {kept.place.iloc[-1]}."
        require_at_most(high - low + 1, MOST_MONTHS, "months of bills", remedy)
        findings = finding_if_any(
            "stray_date",
            strays.place.tolist(),
            "A few bills are dated far from all others, so their dates are probably mistyped.",
            "They were left out, and are in the ledger.",
            "major",
        )
        days = int(kept["first"].min()), int(kept["last"].max())
        return days, [replace(each, count=int(strays["count"].sum())) for each in findings]


class _Faults:
    """The bad rows of one file."""

    def __init__(self, source: str) -> None:
        self.source, self.rows, self.count = source, 0, 0
        self.examples: list[str] = []

    def add(self, read: _Converted) -> None:
        self.examples += [f"{self.source}, row {n} {why}" for n, why in read.bad[:MOST_EXAMPLES]]
        self.count += len(read.bad)
        self.rows += len(read.bills)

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
        finding = Finding(
            "bad_bill_rows",
            self.count,
            "Rows of bills cannot be read.",
            "They were left out, and are in the ledger.",
            tuple(self.examples[:MOST_EXAMPLES]),
            severity_of(self.count / (self.rows or 1)),
        )
        return [finding] if self.count else []


def _unlike_groups(use_by_label: list[pd.DataFrame], kinds: pd.DataFrame) -> list[Finding]:
    """Name the labels, in columns that are not understood, whose bills are of another size."""
    examples = []
    for column, rows in pd.concat(use_by_label).groupby("column") if use_by_label else ():
        rows = rows[kinds.wanted.to_numpy()[rows.kind]]
        rows = rows.assign(sum=rows["sum"] * kinds.factor.to_numpy()[rows.kind])
        sums = rows.groupby("label")[["size", "sum"]].sum().sort_values("size", ascending=False)
        ratio = (mean := sums["sum"] / sums["size"]) / mean.iloc[:1].sum()
        matters = (sums / sums.sum() > MAJOR_SHARE).any(axis=1) & (sums["size"] >= MOST_BAD_ROWS)
        odd = ratio[matters & ~ratio.between(1 / UNLIKE_RATIO, UNLIKE_RATIO)]
        examples += [f"{column} = {label}, {times:.1f} times" for label, times in odd.items()]
    return finding_if_any(
        "unlike_groups",
        examples,
        "Bills with some labels are far from the usual size, as those of another class would be.",
        "They were all read. To choose among them, name the column as the class.",
        "major",
    )


def _without_content(findings: list[Finding]) -> list[Finding]:
    """Keep the place that an example names, and drop the cell that it quotes."""
    return [replace(f, examples=tuple(e.partition(": ")[0] for e in f.examples)) for f in findings]


def _areas(codebook: Codebook) -> tuple[pd.Index, np.ndarray]:
    """Give an area that lost its leading zeros in some rows its fullest spelling."""
    spellings = pd.Series(list(codebook.areas), dtype=str)
    by_length = spellings.iloc[np.lexsort([spellings.to_numpy(), -spellings.str.len()])]
    fullest = by_length.groupby(match_keys(by_length)).transform("first").sort_index()
    ids = pd.Index(fullest.unique(), name="area_id").sort_values()
    return ids, np.append(ids.get_indexer(fullest), -1).astype(np.int32)
