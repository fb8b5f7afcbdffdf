"""A bill as it is held while it is worked on, and where it is held."""

from __future__ import annotations

import tempfile
import threading
from contextlib import suppress
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ecmicro.core.errors import InputError
from ecmicro.io.ids import SCIENTIFIC

# Accounts and meters are hashes, and dates are days since 1970. `marks` has a byte for each slot of
# `repeats.UnknownColumns`, and `issued` rises with a bill's date or version. The rest are codes.
BILL = np.dtype(
    [
        ("account", "u8"), ("usage", "f8"), ("marks", "u8"), ("area", "i4"), ("start", "i4"),
        ("end", "i4"), ("meter", "u4"), ("source", "u2"), ("kind", "u2"), ("issued", "u2"),
        ("flags", "u2"),
    ],
    align=True,
)  # fmt: skip
ESTIMATED, CANCELLED, UNREADABLE, EXACT_END, REBILL = 1, 2, 4, 8, 16
NO_AREA = -1
BUCKET_BITS = 10
BUCKETS = 2**BUCKET_BITS
_RANDOM = np.random.default_rng(0).integers(2**64, size=2**16, dtype=np.uint64)


class Slot(NamedTuple):
    """An array in a spool: itself, or where it starts in the file."""

    array: np.ndarray | None
    offset: int
    length: int


class Spool:
    """Holds bills in memory up to a budget, and beyond it in a temporary file.

    The file is its owner's alone and has no name, so it is gone however the program ends.
    """

    def __init__(self, budget_bytes: float) -> None:
        self._room, self._end = budget_bytes, 0
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def put(self, bills: np.ndarray) -> Slot:
        with self._lock:
            if bills.nbytes <= self._room:
                self._room -= bills.nbytes
                return Slot(bills, 0, len(bills))
            try:
                self._file = self._file or tempfile.TemporaryFile(prefix="ecmicro-")  # noqa: SIM115
                self._file.seek(self._end)
                self._file.write(bills.view(np.uint8).data)
                self._file.flush()
            except OSError as error:
                raise InputError(
                    f"The bills need {BILL.itemsize} bytes each in {tempfile.gettempdir()}, which "
                    f"cannot take them ({error.strerror}). Set TMPDIR to a folder with more room."
                ) from None
            self._end += bills.nbytes
            return Slot(None, self._end - bills.nbytes, len(bills))

    def gather(self, pieces: list[tuple[Slot, int, int]]) -> np.ndarray:
        """Return the rows from start to stop of each slot, end to end."""
        bills = np.empty(sum(stop - start for _, start, stop in pieces), BILL)
        at, raw, size = 0, bills.view(np.uint8), BILL.itemsize
        for slot, start, stop in pieces:
            target = raw[at : (at := at + (stop - start) * size)]
            if slot.array is not None:
                target[:] = slot.array[start:stop].view(np.uint8)
            elif self._file:
                with self._lock:
                    self._file.seek(slot.offset + start * size)
                    self._file.readinto(target)  # type: ignore[attr-defined]
        return bills

    def close(self) -> None:
        if self._file:
            # After a full disk there may be bytes left to flush, which nobody wants.
            self._file.raw.close()  # type: ignore[attr-defined]


def in_buckets(bills: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the bills by their account's bucket, in their order, and where each bucket starts."""
    bucket = (bills["account"] >> np.uint64(64 - BUCKET_BITS)).astype(np.uint16)
    counts = np.bincount(bucket, minlength=BUCKETS)
    return bills.take(np.argsort(bucket, kind="stable")), np.append(0, counts.cumsum())


def run_starts(changes: np.ndarray) -> np.ndarray:
    """Return where each run of rows starts, given whether each row differs from the next."""
    return np.append(0, np.flatnonzero(changes) + 1)


def whole_bills(bills: np.ndarray) -> np.ndarray:
    """Add up the parts of bills: the rows of an account and area that lie within another."""
    same = bills["account"][1:] == bills["account"][:-1]
    if not (same & (bills["start"][1:] < bills["end"][:-1])).any():
        return bills
    home = bills["account"].astype(np.int64) << 20 | bills["area"]
    start, end = (home << 20 | bills[side] + 2**19 for side in ("start", "end"))
    order = np.lexsort([-end, start])
    firsts = run_starts(end[order][1:] > np.maximum.accumulate(end[order])[:-1])
    whole = bills.take(order[firsts])
    whole["usage"] = np.add.reduceat(bills["usage"][order], firsts)
    return whole


class RoundedId(Exception):
    """A spreadsheet has rounded an id, which is at this position."""


def hashes(ids: pa.Array) -> np.ndarray:
    """Return 64 bits for each id, and 0 for a blank one.

    Spaces, letter case, leading zeros and a final ``.0`` do not count, since spreadsheets change
    them.
    """
    if pa.types.is_floating(ids.type):
        exact = 2.0 ** (np.finfo(ids.type.to_pandas_dtype()).nmant + 1)
        _require_none(pc.greater_equal(pc.abs(ids), exact))
        ids = pc.cast(pc.if_else(pc.is_nan(ids), None, ids), pa.int64(), safe=False)
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        numbers = pc.cast(ids, pa.int64())
        if not numbers.null_count and (plain := numbers.to_numpy()).min(initial=0) >= 0:
            return _of_numbers(plain)
    coded = ids if pa.types.is_dictionary(ids.type) else ids.dictionary_encode()
    text = pa.concat_arrays([pc.cast(coded.dictionary, pa.string()).fill_null(""), pa.array([""])])
    if pc.any(rounded := pc.match_substring_regex(text, f"^ *{SCIENTIFIC} *$")).as_py():
        _require_none(rounded.take(coded.indices))
    return _of_text(text)[coded.indices.cast(pa.int32()).fill_null(len(text) - 1).to_numpy()]


def _require_none(rounded: pa.Array) -> None:
    if (position := pc.index(rounded, True).as_py()) >= 0:
        raise RoundedId(position)


def _of_numbers(numbers: np.ndarray) -> np.ndarray:
    state = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return (state ^ state >> np.uint64(32)) * np.uint64(0xBF58476D1CE4E5B9)


def _of_text(ids: pa.Array) -> np.ndarray:
    text = pc.ascii_lower(pc.ascii_trim(ids, " \t'"))
    text = pc.if_else(pc.ends_with(text, ".0"), pc.binary_replace_slice(text, -2, 2**20, ""), text)
    is_blank = pc.equal(text, "").to_numpy(zero_copy_only=False)
    # An id that is a number must hash alike, whatever stands beside it in its batch.
    digits = pc.ascii_lpad(pc.ascii_ltrim(text, "0"), 19, "0")
    fits = pc.and_(pc.equal(pc.binary_length(digits), 19), pc.less(digits, str(2**63)))
    is_number = pc.and_(pc.ascii_is_decimal(text), fits)
    numbers = _of_numbers(pc.cast(pc.if_else(is_number, digits, "0"), pa.int64()).to_numpy())
    text = pc.binary_join_element_wise("#", pc.ascii_ltrim(text, "0"), "")
    bounds = np.frombuffer(text.buffers()[1], np.int32)[: len(text) + 1]
    content = np.frombuffer(text.buffers()[2] or b"", np.uint8)[: bounds[-1]]
    place = np.arange(len(content), dtype=np.int32) - bounds[:-1].repeat(np.diff(bounds))
    # Tabulation hashing: a random number for each byte at each place, added up.
    sums = np.add.reduceat(_RANDOM[(place << 8 | content) % len(_RANDOM)], bounds[:-1])
    return np.where(is_number.to_numpy(zero_copy_only=False), numbers, sums * ~is_blank)
