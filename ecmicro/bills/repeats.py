"""Telling rebills from rows that repeat a bill's dates for a reason that is not understood."""

from __future__ import annotations

import threading
from typing import NamedTuple

import numpy as np

from ecmicro.bills.records import ESTIMATED, REBILL
from ecmicro.core.errors import quote_some
from ecmicro.core.findings import MAJOR_SHARE
from ecmicro.io.repeats import (
    FEWEST_REPEATS,
    MOST_CORRECTED_SHARE,
    require_corrections,
    unexplained_repeats,
)

# The bytes of a bill's `marks`. Columns share them where there are more.
LABELS, IDS, NOTES, IGNORED = range(4), range(4, 6), range(6, 7), 7
SHIFTS = np.arange(0, 64, 8, dtype=np.uint64)
# The row of `Repeats` that counts all pairs.
ANY = 7
FEWEST_FOR_A_SHARE = 10


class UnknownColumns:
    """The columns that are not understood, and the slot of a bill's marks that each goes into."""

    def __init__(self) -> None:
        self.slots: dict[str, int] = {}
        self._codes: dict[str, int] = {}
        self._lock = threading.Lock()

    def slot(self, column: str, among: range) -> int:
        """Return a column's slot, which is the same in every file."""
        taken = sum(slot in among for slot in self.slots.values())
        return self.slots.setdefault(column, among[taken % len(among)])

    def codes(self, labels: list[str]) -> np.ndarray:
        """Return a byte for each label. Unlike hashes, the first 255 all differ."""
        with self._lock:
            return np.array([self._codes.setdefault(x, len(self._codes)) for x in labels]) % 255 + 1


class Repeats(NamedTuple):
    """The pairs of a row and its replacement that nothing explains, by the slot they differ in.

    Attributes
    ----------
    accounts, usage
        Of the accounts in which such pairs are the rule, and of their replaced rows.
    across_files
        How many rows a later file replaces, and the use in them before and after.
    """

    pairs: np.ndarray
    accounts: np.ndarray
    usage: np.ndarray
    across_files: np.ndarray

    @classmethod
    def none(cls) -> Repeats:
        return cls(*(np.zeros(size) for size in (ANY + 1, ANY + 1, ANY + 1, 3)))

    def __add__(self, other: Repeats) -> Repeats:  # type: ignore[override]
        return Repeats(*(ours + theirs for ours, theirs in zip(self, other, strict=True)))

    def require_rebills(
        self, unknown: UnknownColumns, sources: list[str], rows: int, usage: float
    ) -> None:
        """Refuse bills that repeat by system, and name the columns in which they differ."""
        systematic = (self.accounts >= FEWEST_REPEATS) & (self.usage > MAJOR_SHARE * abs(usage))
        systematic |= self.pairs >= max(
            FEWEST_FOR_A_SHARE, MOST_CORRECTED_SHARE * (rows - self.pairs[ANY])
        )
        # A label that differs in most pairs, or in most of an account's bills, is no accident.
        labels = (self.pairs >= FEWEST_REPEATS) & (
            (2 * self.pairs >= self.pairs[ANY]) | (self.accounts > 0)
        )
        ids = systematic | (self.accounts > 0)
        rules = (LABELS, labels), (IDS, ids), (NOTES, systematic), ([ANY], systematic)
        for slots, marked in rules:
            if found := [slot for slot in slots if marked[slot]]:
                names = [column for column, slot in unknown.slots.items() if slot in found]
                count = int(self.pairs[found].max())
                raise unexplained_repeats(
                    sources[0], count, "an account and its dates", names, totals=False
                )
        count, earlier, later = self.across_files
        require_corrections(quote_some(sources), count, rows, earlier, later)


def explained(earlier: np.ndarray, later: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mark the pairs that the data calls a bill and its rebill, and those it shows to be likely."""
    ignored = (earlier["marks"] ^ later["marks"]) >> np.uint64(8 * IGNORED) > 0
    stated = ignored | ((earlier["flags"] | later["flags"]) & REBILL > 0)
    trued_up = earlier["flags"] & ~later["flags"] & ESTIMATED > 0
    return stated, stated | trued_up | (earlier["issued"] != later["issued"])


def repeats_of(bills: np.ndarray, replaced: np.ndarray) -> Repeats:
    """Count the doubtful pairs among bills in order, of which these give way to the next."""
    at = np.flatnonzero(replaced)
    earlier, later = bills[at], bills[at + 1]
    stated, likely = explained(earlier, later)
    differs = (earlier["marks"] ^ later["marks"])[:, None] >> SHIFTS & 255 > 0
    same_file, same_use = earlier["source"] == later["source"], earlier["usage"] == later["usage"]
    # Files that overlap repeat their rows, and a later file may correct an earlier one.
    doubtful = ~stated & ~(same_use & ~(same_file & differs.any(axis=1)))
    differs[:, ANY] = same_file
    differs &= doubtful[:, None]
    differs[:, IDS.start :] &= (same_file & ~likely)[:, None]
    accounts = bills["account"].astype(np.int64)
    standing = np.bincount(accounts, ~replaced)
    found, across = Repeats.none(), ~same_file & ~likely
    found.across_files[:] = (
        across.sum(),
        earlier["usage"][across].sum(),
        later["usage"][across].sum(),
    )
    for slot in np.flatnonzero(differs.any(axis=0)):
        rows = earlier[differs[:, slot]]
        account = rows["account"].astype(np.int64)
        pairs = np.bincount(account, minlength=len(standing))
        as_a_rule = (pairs >= FEWEST_REPEATS) & (2 * pairs >= standing)
        found.pairs[slot], found.accounts[slot] = len(rows), as_a_rule.sum()
        found.usage[slot] = np.abs(rows["usage"][as_a_rule[account]]).sum()
    return found
