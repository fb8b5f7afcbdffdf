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

from ecmicro import limits
from ecmicro.bills.records import BILL, CANCELLED, ESTIMATED, EXACT_END, NO_AREA, UNREADABLE, hashes
from ecmicro.errors import InputError
from ecmicro.io import dates, numbers
from ecmicro.io.columns import key
from ecmicro.io.days import to_days
from ecmicro.io.ids import SCIENTIFIC, read_ids
from ecmicro.io.tables import Table

if TYPE_CHECKING:
    import geopandas as gpd

LONGEST_BILL_DAYS = 400
NO_DAY = np.iinfo(np.int32).min // 2
KINDS = ("class", "heating", "programme")
MOST_KINDS = 10_000
YES = r"y|yes|t|true|x|1|10"
MARKS = {
    "estimated": (ESTIMATED, rf"{YES}|e|est.*"),
    "cancelled": (CANCELLED, rf"{YES}|c|cancel.*|void.*|revers.*"),
}
PROBLEMS = (
    "has no account",
    "has no readable use",
    "has no readable dates",
    f"ends before it starts, or lasts over {LONGEST_BILL_DAYS} days",
)


class Lists:
    """The areas, and the kinds of customer, met so far in all files."""

    def __init__(self, polygons: gpd.GeoDataFrame | None, id_pattern: str | None) -> None:
        self.polygons, self.id_pattern = polygons, id_pattern
        self.areas: dict[str, int] = {}
        self.kinds: dict[tuple[str, ...], int] = {}
        self.lock = threading.Lock()

    def area_codes(self, ids: list[str]) -> np.ndarray:
        with self.lock:
            codes = [self.areas.setdefault(i, len(self.areas)) if i else NO_AREA for i in ids]
        remedy = "Check that the area column holds areas, not addresses."
        limits.require_at_most(len(self.areas), limits.MOST_AREAS, "areas", remedy)
        return np.array(codes, np.int32)

    def kind_codes(self, kinds: list[tuple[str, ...]]) -> np.ndarray:
        with self.lock:
            codes = [self.kinds.setdefault(kind, len(self.kinds)) for kind in kinds]
        things = "combinations of class, heating and programme"
        limits.require_at_most(len(self.kinds), MOST_KINDS, things, "Check those columns.")
        return np.array(codes, np.uint16)


class Converter:
    """Turns the batches of one table into bills."""

    def __init__(
        self, head: Table, columns: Mapping[str, str], factor: float, lists: Lists
    ) -> None:
        self.source, self.columns, self.factor, self.lists = head.source, columns, factor, lists
        self._head = head
        self._marks = {
            r: head.decimal_mark(columns[r]) for r in ("usage", "lon", "lat") if r in columns
        }
        self._days: dict[str, int] = {}
        self._areas: dict[str, int] = {}
        self._lock = threading.Lock()
        if head.text(columns["account_id"]).str.fullmatch(SCIENTIFIC).any():
            raise InputError(
                f"{self.source}: a spreadsheet has rounded the account numbers. Export the file "
                "again with them as text."
            )

    def bills(self, batch: pa.Table) -> tuple[np.ndarray, np.ndarray]:
        """Return the bills, and for each its position in `PROBLEMS` plus 1; -1 for an empty row."""
        cells = {role: batch[name].combine_chunks() for role, name in self.columns.items()}
        bills = np.zeros(len(batch), BILL)
        account, usage = hashes(cells["account_id"]), self._numbers(cells, "usage") * self.factor
        start, end = self._span(cells)
        bills["account"], bills["usage"], bills["start"], bills["end"] = account, usage, start, end
        bills["area"] = self._area(cells)
        bills["kind"] = self._kind(cells, len(batch))
        if "meter_id" in cells:
            bills["meter"] = hashes(cells["meter_id"]) >> np.uint64(32)
        flags = np.full(len(batch), 0 if {"start", "end"} <= cells.keys() else EXACT_END, np.uint16)
        for role in MARKS.keys() & cells.keys():
            flag, pattern = MARKS[role]
            flags |= _by_distinct(cells[role], partial(_matching, pattern)) * np.uint16(flag)
        undated = (start == NO_DAY) | (end == NO_DAY)
        unread = ~np.isfinite(usage)
        faults = [account == 0, unread & ~(flags & CANCELLED).astype(bool), undated]
        faults.append((end < start) | (end - start > LONGEST_BILL_DAYS))
        problem = np.zeros(len(batch), np.int8)
        if unread.any() or any(fault.any() for fault in faults):
            problem = np.select([faults[0] & unread & undated, *faults], [-1, 1, 2, 3, 4]).astype(
                "i1"
            )
            bills["usage"][unread] = 0
            flags[problem != 0] |= UNREADABLE
        bills["flags"] = flags
        return bills, problem

    def _numbers(self, cells: Mapping[str, pa.Array], role: str) -> np.ndarray:
        column, mark = cells[role], self._marks.get(role, ".")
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
            np.nan_to_num(self._numbers(cells, "days"), nan=-1).clip(-1, 9_999).astype(np.int32)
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
            return self._polygon(self._numbers(cells, "lon"), self._numbers(cells, "lat"))
        codes, texts = _coded(cells["area_id"])
        with self._lock:
            if new := [text for text in texts if text not in self._areas]:
                frame = pd.DataFrame({"area": new}, dtype=str)
                table = replace(self._head, frame=frame, headings={"area": "area"}, findings=[])
                try:
                    ids = read_ids(table, "area", self.lists.id_pattern).astype(str)
                except InputError:
                    raise InputError(
                        f"{self.source}: some area ids were rounded by a spreadsheet, or do not "
                        "contain the id pattern. Export them as text, or change the pattern."
                    ) from None
                # Nine-digit ZIP codes are a few homes each, so the five-digit one is the area.
                ids = ids.str.replace(r"^(\d{5})-\d{4}$", r"\1", regex=True)
                ids = ids.mask(ids.str.fullmatch(r"(?i)n/?a|nan|null|none|-"), "")
                self._areas.update(
                    zip(new, self.lists.area_codes(ids.tolist()).tolist(), strict=True)
                )
            return np.array([self._areas[text] for text in texts], np.int32)[codes]

    def _polygon(self, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        import shapely

        areas = self.lists.polygons
        if areas is None or not areas.geom_type.str.contains("Polygon").any():
            raise InputError(
                f"{self.source} locates bills by coordinates, so it needs the areas' "
                "polygons. Give them with --areas."
            )
        codes, places = pd.factorize(np.nan_to_num(lon, nan=999) + 1j * np.nan_to_num(lat, nan=999))
        with self.lists.lock:
            point, area = areas.sindex.query(shapely.points(places.real, places.imag), "intersects")
        # A point on a border goes to the first of its areas.
        first = np.full(len(places), len(areas))
        np.minimum.at(first, point, area)
        used, position = np.unique(first, return_inverse=True)
        ids = [str(areas.index[each]) if each < len(areas) else "" for each in used]
        return self.lists.area_codes(ids)[position][codes]

    def _kind(self, cells: Mapping[str, pa.Array], rows: int) -> np.ndarray:
        if not cells.keys() & set(KINDS):
            return self.lists.kind_codes([("",) * len(KINDS)])
        coded = [
            _coded(cells[role]) if role in cells else (np.zeros(rows, int), [""]) for role in KINDS
        ]
        shape = [len(texts) for _, texts in coded]
        codes, distinct = pd.factorize(np.ravel_multi_index([codes for codes, _ in coded], shape))
        labels = [
            [self._label(role, texts[each]) for each in positions]
            for role, (_, texts), positions in zip(
                KINDS, coded, np.unravel_index(distinct, shape), strict=True
            )
        ]
        return self.lists.kind_codes(list(zip(*labels, strict=True)))[codes]

    def _label(self, role: str, text: str) -> str:
        if role == "heating" and "allelectric" in key(self.columns.get(role, "")):
            return "electric" if re.fullmatch(YES, key(text)) else "basic"
        return text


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
    raw = pc.cast(pc.cast(coded.dictionary, pa.string()), pa.binary()).fill_null(b"").to_pylist()
    texts = [each.decode(errors="replace").strip() for each in raw]
    return coded.indices.cast(pa.int32()).fill_null(len(texts)).to_numpy(), [*texts, ""]


def _by_distinct(column: pa.Array, read: Callable[[list[str]], np.ndarray]) -> np.ndarray:
    codes, texts = _coded(column)
    return read(texts)[codes]


def _matching(pattern: str, texts: list[str]) -> np.ndarray:
    return np.array([re.fullmatch(pattern, key(text)) is not None for text in texts])
