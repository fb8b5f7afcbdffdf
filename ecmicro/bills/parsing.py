"""From the cells of a batch to bills. Nothing here may put a cell's content into a message."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ecmicro.bills import repeats
from ecmicro.bills.records import (
    BILL,
    CANCELLED,
    ESTIMATED,
    EXACT_END,
    NO_AREA,
    REBILL,
    UNREADABLE,
    RoundedId,
    hashes,
)
from ecmicro.core import limits
from ecmicro.core.errors import InputError
from ecmicro.io import dates, numbers
from ecmicro.io.batches import Batch
from ecmicro.io.bill_columns import BillColumns
from ecmicro.io.columns import key, spelled_out
from ecmicro.io.days import to_days
from ecmicro.io.ids import read_ids
from ecmicro.io.labels import YES, Kind
from ecmicro.io.tables import Table

if TYPE_CHECKING:
    import geopandas as gpd

LONGEST_BILL_DAYS = 400
NO_DAY = np.iinfo(np.int32).min // 2
MOST_KINDS = 60_000
# An account of these names heads or sums up a page.
ASIDES = ("total", "totals", "subtotal", "sub-total", "grand total", "all", "all accounts", "sum")
VOID = r"cancel.*|void.*|revers.*"
REBILLED = r"re(bill|issue|placement|vision)|correction"
PROBLEMS = (
    "has no account",
    "has no readable use",
    "has no readable dates",
    f"ends before it starts, or lasts over {LONGEST_BILL_DAYS} days",
)


class Codebook:
    """The areas, and the kinds of customer, met so far in all files."""

    def __init__(self, polygons: gpd.GeoDataFrame | None, id_pattern: str | None) -> None:
        self.polygons, self.id_pattern = polygons, id_pattern
        self.areas: dict[str, int] = {}
        self.kinds: dict[Kind, int] = {}
        self.unknown = repeats.UnknownColumns()
        self.use_by_label: list[pd.DataFrame] = []
        self.lock = threading.Lock()

    def add_use(self, column: str, codes: np.ndarray, texts: list[str], bills: np.ndarray) -> None:
        """Note the rows and the use under each label of a column, by kind."""
        sums = pd.Series(bills["usage"]).groupby([bills["kind"].copy(), codes]).agg(["size", "sum"])
        sums = sums.rename_axis(["kind", "label"]).reset_index()
        self.use_by_label.append(sums.assign(column=column, label=np.array(texts)[sums.label]))

    def area_codes(self, ids: list[str]) -> np.ndarray:
        with self.lock:
            codes = [self.areas.setdefault(i, len(self.areas)) if i else NO_AREA for i in ids]
        remedy = "Check that the area column holds areas, not addresses."
        limits.require_at_most(len(self.areas), limits.MOST_AREAS, "areas", remedy)
        return np.array(codes, np.int32)

    def kind_codes(self, kinds: list[Kind]) -> np.ndarray:
        with self.lock:
            codes = [self.kinds.setdefault(kind, len(self.kinds)) for kind in kinds]
        things = "combinations of class, rate, programme, period and other labels"
        limits.require_at_most(len(self.kinds), MOST_KINDS, things, "Check those columns.")
        return np.array(codes, np.uint16)


class Converter:
    """Turns the batches of one table into bills."""

    def __init__(self, head: Table, columns: BillColumns, codebook: Codebook) -> None:
        self.source, self.columns, self.codebook, self._head = head.source, columns, codebook, head
        measures = [
            *columns.usage,
            *(columns.roles[r] for r in ("lon", "lat") if r in columns.roles),
        ]
        self._decimal = {column: head.decimal_mark(column) for column in measures}
        slots = dict.fromkeys(columns.few_valued, repeats.LABELS)
        slots |= {
            c: repeats.IDS if c in columns.ids else repeats.NOTES for c in columns.many_valued
        }
        self._slots = {c: codebook.unknown.slot(c, among) for c, among in slots.items()}
        self._slots |= dict.fromkeys(columns.ignored, repeats.IGNORED)
        self._asides = hashes(pa.array([*ASIDES, columns.roles["account_id"]]))
        # Without a class, any column of labels might be one.
        self._unclassed = [] if columns.labels.of("class") else columns.few_valued
        self._days: dict[str, int] = {}
        self._areas: dict[str, int] = {}
        self._lock = threading.Lock()

    def bills(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """Return the bills, and for each its position in `PROBLEMS` plus 1; -1 for a row of none.

        The rows come once for each column of use.
        """
        named = {name: batch.columns[name].combine_chunks() for name in self.columns.all}
        cells = {role: named[name] for role, name in self.columns.roles.items()}
        bills = np.zeros(len(batch.numbers), BILL)
        try:
            bills["account"] = account = hashes(cells["account_id"])
            for position, column in enumerate(self.columns.meters):
                bills["meter"] += (hashes(named[column]) >> np.uint64(32 - position)).astype(
                    np.uint32
                )
        except RoundedId as rounded:
            raise InputError(
                f"{self.source}, row {batch.numbers[rounded.args[0]]}: a spreadsheet has rounded "
                "an account's or a meter's number. Export the file again with those as text."
            ) from None
        start, end = self._span(cells)
        bills["start"], bills["end"], bills["area"] = start, end, self._area(cells)
        flags = self._flags(cells, named, len(bills))
        if "issued" in cells:
            bills["issued"] = _by_distinct(cells["issued"], self._issue_order)
        for column, slot in self._slots.items():
            bills["marks"] ^= self._mark(column, named[column]).astype(np.uint64) << np.uint64(
                8 * slot
            )
        uses = {column: self._numbers(named[column], column) for column in self.columns.usage}
        unread = np.all([~np.isfinite(usage) for usage in uses.values()], axis=0)
        undated = (start == NO_DAY) | (end == NO_DAY)
        aside = (
            np.logical_or.reduce([account == each for each in self._asides])
            | (account == 0) & unread & undated
        )
        faults = [aside, account == 0, unread & (flags & CANCELLED == 0), undated]
        faults.append((end < start) | (end - start > LONGEST_BILL_DAYS))
        problem = np.zeros(len(bills), np.int8)
        if any(fault.any() for fault in faults):
            problem = np.select(faults, [-1, 1, 2, 3, 4]).astype(np.int8)
            flags[problem != 0] |= UNREADABLE
        bills["flags"], copies, problems = flags, [], []
        for position, (column, usage) in enumerate(uses.items()):
            copies.append(bills.copy() if position else bills)
            lacking = ~np.isfinite(usage)
            copies[-1]["usage"] = np.where(lacking, 0, usage) if lacking.any() else usage
            copies[-1]["kind"] = self._kind(named, self.columns.usage[column], len(bills))
            # Beside other parts a blank one is none, and a row's fault is told once.
            problems.append(np.where(lacking & (~unread | bool(position)), -1, problem))
        for column in self._unclassed:
            codes, texts = _coded(named[column])
            self.codebook.add_use(column, codes[problem == 0], texts, bills[problem == 0])
        if len(uses) == 1:
            return bills, problem
        return np.concatenate(copies), np.concatenate(problems)

    def _flags(
        self, cells: Mapping[str, pa.Array], named: Mapping[str, pa.Array], rows: int
    ) -> np.ndarray:
        flags = np.full(rows, 0 if {"start", "end"} <= cells.keys() else EXACT_END, np.uint16)
        marks = [(cells[role], flag, pattern) for role, flag, pattern in (
            ("estimated", ESTIMATED, rf"{YES}|e|est.*"),
            ("cancelled", CANCELLED, self._cancelling),
            ("cancelled", REBILL, REBILLED),
        ) if role in cells]  # fmt: skip
        marks += [(named[column], REBILL, REBILLED) for column in self.columns.few_valued]
        for column, flag, pattern in marks:
            flags |= _by_distinct(column, partial(_matching, pattern)) * np.uint16(flag)
        return flags

    @property
    def _cancelling(self) -> str:
        """What marks a cancellation. In a column of statuses, a 1 or a C may mean anything."""
        name = spelled_out(self.columns.roles.get("cancelled", ""))
        if name.endswith("date"):
            return r"(?!.*9999).*[1-9].*"
        return VOID if re.search("status|type|code", name) else rf"{YES}|c|{VOID}"

    def _issue_order(self, texts: list[str]) -> np.ndarray:
        """Return a version as it is, and a date in days since 1970."""
        if all(re.fullmatch(r"v?\d{0,4}(\.0)?", text, re.IGNORECASE) for text in texts):
            return np.array([int(float(text.lstrip("vV") or 0)) for text in texts])
        codes, days = pd.factorize(
            pd.Series(texts, dtype=str).str.replace(rf"(?i){dates.TIME_OF_DAY}", "", regex=True)
        )
        self._learn_days(days.tolist())
        return np.array([self._days[day] for day in days]).clip(0, 2**16 - 1)[codes]

    def _mark(self, name: str, column: pa.Array) -> np.ndarray:
        """Return a byte for each cell, which nearly always differs where the cells do."""
        if name not in self.columns.many_valued:
            return _by_distinct(
                column, lambda texts: self.codebook.unknown.codes([*map(key, texts)])
            )
        text = pc.cast(column, pa.large_string()).fill_null("")
        bounds = np.frombuffer(text.buffers()[1], np.int64)[text.offset :][: len(text) + 1]
        content = np.frombuffer(text.buffers()[2] or b"", np.uint8)
        return np.diff(np.append(np.uint8(0), content.cumsum(dtype=np.uint8))[bounds])

    def _numbers(self, column: pa.Array, name: str = "") -> np.ndarray:
        mark = self._decimal.get(name, ".")
        if mark == "." or not _is_text(column):
            try:
                return pc.cast(column, pa.float64(), safe=False).to_numpy(zero_copy_only=False)
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
                pass

        def read(texts: list[str]) -> np.ndarray:
            return numbers.with_decimal(
                numbers.bare_digits(pd.Series(texts, dtype=str)), mark
            ).to_numpy()

        return _by_distinct(column, read)

    def _span(self, cells: Mapping[str, pa.Array]) -> tuple[np.ndarray, np.ndarray]:
        if "month" in cells:
            month = self._months(cells)
            first, after = ((month + step).astype("M8[D]") for step in (0, 1))
            return _day_numbers(first), _day_numbers(after)
        sides = {role: cells[role] for role in ("start", "end") if role in cells}
        coded = {role: _coded(column) for role, column in sides.items() if not _is_date(column)}
        self._learn_days([text for _, texts in coded.values() for text in texts])
        days = {}
        for role, column in sides.items():
            if role in coded:
                codes, texts = coded[role]
                days[role] = np.array([self._days[text] for text in texts], np.int32)[codes]
            else:
                local = pc.local_timestamp(column) if getattr(column.type, "tz", None) else column
                day = _day_numbers(pc.cast(local, pa.date32(), safe=False).to_numpy(False))
                days[role] = np.where((day > -62_000) & (day < 120_000), day, NO_DAY)
        if len(days) == 2:
            return days["start"], days["end"]
        ((role, known),) = days.items()
        length = (
            np.nan_to_num(self._numbers(cells["days"]), nan=-1).clip(-1, 9_999).astype(np.int32)
        )
        other = np.where(known == NO_DAY, NO_DAY, known + (length if role == "start" else -length))
        return (known, other) if role == "start" else (other, known)

    def _learn_days(self, texts: list[str]) -> None:
        with self._lock:
            if new := [text for text in dict.fromkeys(texts) if text not in self._days]:
                # Dates already read settle the order of day and month for the new ones.
                known = [text for text, day in self._days.items() if day != NO_DAY][:300]
                days = _day_numbers(to_days([*new, *known], self.source))
                self._days.update(zip(new, days.tolist(), strict=False))

    def _months(self, cells: Mapping[str, pa.Array]) -> np.ndarray:
        def each(role: str, read: Callable[[str], int | None]) -> np.ndarray:
            return _by_distinct(cells[role], lambda texts: np.array([*map(read, texts)], float))

        months = each("month", dates.month_of_year)
        if "year" in cells and np.isfinite(months).any():
            months += 12 * (each("year", dates.year_number) - 1970) - 1
        else:
            months = _by_distinct(
                cells["month"], lambda t: np.array(dates.to_months(t, self.source), float)
            )
        return np.where(
            np.isnan(months),
            np.datetime64("NaT", "M"),
            np.nan_to_num(months).astype(int).astype("M8[M]"),
        )

    def _area(self, cells: Mapping[str, pa.Array]) -> np.ndarray:
        if "area_id" not in cells:
            roles = self.columns.roles
            return self._polygon(*(self._numbers(cells[r], roles[r]) for r in ("lon", "lat")))
        codes, texts = _coded(cells["area_id"])
        with self._lock:
            if new := [text for text in texts if text not in self._areas]:
                frame = pd.DataFrame({"area": new}, dtype=str)
                table = replace(self._head, frame=frame, headings={"area": "area"}, findings=[])
                try:
                    ids = read_ids(table, "area", self.codebook.id_pattern).astype(str)
                except InputError:
                    raise InputError(
                        f"{self.source}: some area ids were rounded by a spreadsheet, or do not "
                        "contain the id pattern. Export them as text, or change the pattern."
                    ) from None
                # Nine-digit ZIP codes are a few homes each, so the five-digit one is the area.
                is_zip = re.search("zip|post", key(self.columns.roles["area_id"]))
                plus_four = r"^(\d{4,5})[- ]?\d{4}$" if is_zip else r"^(\d{5})-\d{4}$"
                ids = ids.str.replace(plus_four, r"\1", regex=True)
                ids = ids.mask(ids.str.fullmatch(r"(?i)n/?a|nan|null|none|-"), "")
                self._areas.update(
                    zip(new, self.codebook.area_codes(ids.tolist()).tolist(), strict=True)
                )
            return np.array([self._areas[text] for text in texts], np.int32)[codes]

    def _polygon(self, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        import shapely

        areas = self.codebook.polygons
        if areas is None or not areas.geom_type.str.contains("Polygon").any():
            raise InputError(
                f"{self.source} locates bills by coordinates, so it needs the areas' "
                "polygons. Give them with --areas."
            )
        codes, places = pd.factorize(np.nan_to_num(lon, nan=999) + 1j * np.nan_to_num(lat, nan=999))
        with self.codebook.lock:
            point, area = areas.sindex.query(shapely.points(places.real, places.imag), "intersects")
        # A point on a border goes to the first of its areas.
        first = np.full(len(places), len(areas))
        np.minimum.at(first, point, area)
        used, position = np.unique(first, return_inverse=True)
        ids = [str(areas.index[each]) if each < len(areas) else "" for each in used]
        return self.codebook.area_codes(ids)[position][codes]

    def _kind(self, named: Mapping[str, pa.Array], of_column: Kind, rows: int) -> np.ndarray:
        labels = self.columns.labels
        codes, combinations = np.zeros(rows if labels.columns else 1, int), [dict[str, str]()]
        for column in labels.columns:
            own, texts = _coded(named[column])
            codes, pairs = pd.factorize(codes * len(texts) + own)
            limits.require_at_most(len(pairs), MOST_KINDS, "sets of labels", f"Check {column!r}.")
            combinations = [
                combinations[p // len(texts)] | {column: texts[p % len(texts)]} for p in pairs
            ]
        return self.codebook.kind_codes([labels.kind(each, of_column) for each in combinations])[
            codes
        ]


def _is_text(column: pa.Array) -> bool:
    kind = getattr(column.type, "value_type", column.type)
    return (
        pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind)
    )


def _is_date(column: pa.Array) -> bool:
    return pa.types.is_date(column.type) or pa.types.is_timestamp(column.type)


def _day_numbers(days: np.ndarray) -> np.ndarray:
    return np.where(np.isnat(days), NO_DAY, days.astype(np.int64)).astype(np.int32)


def _coded(column: pa.Array) -> tuple[np.ndarray, list[str]]:
    """Return each cell's position among the distinct texts, of which the last is the empty one."""
    coded = column if pa.types.is_dictionary(column.type) else column.dictionary_encode()
    distinct = pc.cast(coded.dictionary, pa.string()).fill_null("")
    try:
        texts = pc.utf8_trim_whitespace(distinct).to_numpy(zero_copy_only=False).tolist()
    except pa.ArrowException:
        # A file that starts in ASCII may turn out not to be UTF-8.
        texts = [
            raw.decode(errors="replace").strip() for raw in distinct.view(pa.binary()).to_pylist()
        ]
    return coded.indices.cast(pa.int32()).fill_null(len(texts)).to_numpy(), [*texts, ""]


def _by_distinct(column: pa.Array, read: Callable[[list[str]], np.ndarray]) -> np.ndarray:
    codes, texts = _coded(column)
    return read(texts)[codes]


def _matching(pattern: str, texts: list[str]) -> np.ndarray:
    return np.array([re.fullmatch(pattern, key(text)) is not None for text in texts])
