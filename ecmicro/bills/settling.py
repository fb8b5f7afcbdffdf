"""From the rows that a billing system wrote to the bills that stand."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ecmicro.bills.records import CANCELLED, ESTIMATED, EXACT_END, NO_AREA, UNREADABLE, run_starts

# Why energy that was read is not in a bill that stands.
REASONS = (
    "unreadable rows", "cancelled", "replaced by a rebill", "overlapped by a later bill",
    "bills of no days", "other customer classes", "no area",
)  # fmt: skip
EVENTS = ("gaps", "merged_estimates", "open_estimates", "negative")
FEWEST_VOTES = 20
# A sort key holds a meter, then a start, then a length, which take these many bits.
START_BITS, LENGTH_BITS = 20, 10


class Rules(NamedTuple):
    """By a bill's codes: its area's position, whether its kind is wanted, its file's extra day."""

    area_of: np.ndarray
    wanted: np.ndarray
    extra_day: np.ndarray


class Settled(NamedTuple):
    """The bills that stand, by account, meter and date, and what became of the rest.

    Attributes
    ----------
    bills
        Their accounts are numbered from 0, and no longer hashes.
    lines
        For each of the `REASONS`: its energy, rows and accounts, and its largest account's energy.
    """

    bills: np.ndarray
    lines: np.ndarray
    events: np.ndarray
    read: float


def settle(part: np.ndarray, rules: Rules) -> Settled:
    """Settle a part: cancellations, rebills, overlaps and estimated reads, in that order."""
    lines = np.zeros((len(REASONS), 4))

    def exclude(reason: str, rows: np.ndarray, share: np.ndarray | float = 1.0) -> None:
        own = np.bincount(pd.factorize(rows["account"].copy())[0], rows["usage"] * share)
        lines[REASONS.index(reason)] = own.sum(), len(rows), len(own), np.abs(own).max(initial=0)

    def without(reason: str, marked: np.ndarray, *arrays: np.ndarray) -> list[np.ndarray]:
        if not marked.any():
            return list(arrays)
        exclude(reason, arrays[0][marked])
        return [each.compress(~marked) for each in arrays]

    (bills,) = without("unreadable rows", part["flags"] & UNREADABLE > 0, part)
    if rules.extra_day.any():
        bills = bills.copy()
        bills["end"] += rules.extra_day[bills["source"]] * (bills["flags"] & EXACT_END == 0)
    (bills,) = without("bills of no days", bills["end"] == bills["start"], bills)
    bills, keys, order = _in_order(bills)
    bills["area"] = rules.area_of[bills["area"]]
    bills, keys, order = without("cancelled", _cancelled(bills, keys), bills, keys, order)
    rebilled = np.append(keys[:-1] == keys[1:], False)[: len(keys)]
    bills, keys, order = without("replaced by a rebill", rebilled, bills, keys, order)
    meter = keys >> (START_BITS + LENGTH_BITS)
    if (overlapping := (meter[1:] == meter[:-1]) & (bills["start"][1:] < bills["end"][:-1])).any():
        from ecmicro.bills.conflicts import without_overlaps

        standing, meter, lost = without_overlaps(bills, meter, order, overlapping)
        exclude("overlapped by a later bill", bills[lost > 0], lost[lost > 0])
        bills = standing
    gap = np.where(meter[1:] == meter[:-1], bills["start"][1:] - bills["end"][:-1], -1)
    bills, merged = _estimates_merged(bills, gap == 0)
    (bills,) = without("other customer classes", ~rules.wanted[bills["kind"]], bills)
    (bills,) = without("no area", bills["area"] == NO_AREA, bills)
    counts = [gap > 0, bills["flags"] & ESTIMATED, bills["usage"] < 0]
    gaps, open_estimates, negative = map(np.count_nonzero, counts)
    events = np.array([gaps, merged, open_estimates, negative])
    return Settled(bills, lines, events, float(part["usage"].sum()))


def extra_days(part: np.ndarray, sources: int) -> np.ndarray:
    """Return 1 for each file whose end dates are billed days, as its consecutive bills show."""
    bills, keys, _ = _in_order(part[part["flags"] & (UNREADABLE | EXACT_END) == 0])
    meter, gap = keys >> (START_BITS + LENGTH_BITS), bills["start"][1:] - bills["end"][:-1]
    voters = [bills["source"][:-1][(meter[1:] == meter[:-1]) & (gap == days)] for days in (0, 1)]
    votes = np.column_stack([np.bincount(each, minlength=sources) for each in voters])
    pooled = votes.sum(axis=0)
    if len(bills) and not pooled.any():
        # With one bill an account, only calendar months give it away.
        days = np.array([bills["start"], bills["end"] + 1]).astype("M8[D]")
        pooled[1] = (days == days.astype("M8[M]")).mean() > 0.9
    votes[votes.sum(axis=1) < FEWEST_VOTES] = pooled
    return (votes[:, 1] > votes[:, 0]).astype(np.int32)


def _in_order(bills: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the bills by account, meter and dates, their sort keys, and their former places."""
    account = meter = pd.factorize(bills["account"].copy())[0]
    if bills["meter"].any():
        meter = np.unique(account << 32 | bills["meter"], return_inverse=True)[1]
    start = bills["start"].astype(np.int64)
    keys = (meter << START_BITS | start + 2 ** (START_BITS - 1)) << LENGTH_BITS | bills[
        "end"
    ] - start
    order = np.argsort(keys, kind="stable")
    ordered = bills.take(order)
    ordered["account"] = account[order]
    return ordered, keys[order], order


def _cancelled(bills: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Mark the rows that cancel an earlier one for the same dates, and those that they cancel."""
    marked = bills["flags"] & CANCELLED > 0
    undoing = (marked | (bills["usage"] < 0))[1:] & (keys[1:] == keys[:-1])
    if not undoing.any():
        return marked
    from ecmicro.bills.conflicts import undone

    return undone(bills["usage"].copy(), marked, keys, np.flatnonzero(undoing) + 1)


def _estimates_merged(bills: np.ndarray, adjoins: np.ndarray) -> tuple[np.ndarray, int]:
    """Join each estimated bill to the one that trues it up, and count those joined."""
    joined = (
        adjoins & (bills["flags"][:-1] & ESTIMATED > 0) & (bills["area"][1:] == bills["area"][:-1])
    )
    if not joined.any():
        return bills, 0
    firsts = run_starts(~joined)
    merged = bills.take(np.append(firsts[1:], len(bills)) - 1)
    merged["start"], merged["usage"] = (
        bills["start"][firsts],
        np.add.reduceat(bills["usage"], firsts),
    )
    return merged, int(joined.sum())
