"""Cancel and rebill: from the rows that a billing system wrote to the bills that stand."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ecmicro.bills.records import (
    CANCELLED,
    ESTIMATED,
    EXACT_END,
    NO_AREA,
    REBILL,
    UNREADABLE,
    run_starts,
    whole_bills,
)
from ecmicro.bills.repeats import Repeats, explained, repeats_of

# Why energy that was read is not in a bill that stands.
REASONS = (
    "unreadable rows", "other customer classes", "stray dates", "bills of no days", "cancelled",
    "replaced by a rebill", "counted in a total or its parts", "overlapped by a later bill",
    "solar accounts", "no area",
)  # fmt: skip
EVENTS = ("parts", "gaps", "merged_estimates", "open_estimates", "negative")
FEWEST_VOTES = 20
# A sort key holds a register, then a start, then a length, which take these many bits.
START_BITS, LENGTH_BITS = 20, 10
# Parts are rounded one by one, so they may miss their total by this much for each.
ROUNDING = 0.51


class Rules(NamedTuple):
    """How to read a bill's codes.

    Attributes
    ----------
    area_of
        By area code, its position.
    kinds
        Records of ``factor, wanted, part, tier, is_total, may_be_total, solar, is_export``.
        Part 0 has no label.
    extra_day
        By file, 1 if its end dates are billed.
    days
        Bills that start outside these have stray dates.
    """

    area_of: np.ndarray
    kinds: np.ndarray
    extra_day: np.ndarray
    days: tuple[int, int]
    without_solar: bool = False


class Reconciled(NamedTuple):
    """The rows that stand, by account, register and date, and what became of the rest.

    Attributes
    ----------
    bills
        Their accounts are numbered from 0, and no longer hashes. The parts of a bill are still
        apart, and their kinds say which they are; `whole_bills` adds them up.
    lines
        For each of the `REASONS`: its energy, rows and accounts, and its largest account's energy.
    read
        The energy and the rows of the fuel.
    """

    bills: np.ndarray
    lines: np.ndarray
    events: np.ndarray
    repeats: Repeats
    read: np.ndarray


def reconcile(part: np.ndarray, rules: Rules) -> Reconciled:
    """Reconcile a part: fuel and class, cancellations, rebills, overlaps, then estimated reads.

    A register is one part of the bills of one meter: its peak hours, say, or its exports. Only rows
    of one register replace each other.
    """
    lines, kinds = np.zeros((len(REASONS), 4)), rules.kinds

    def exclude(reason: str, rows: np.ndarray, share: np.ndarray | float = 1.0) -> None:
        own = np.bincount(pd.factorize(rows["account"].copy())[0], rows["usage"] * share)
        lines[REASONS.index(reason)] = own.sum(), len(rows), len(own), np.abs(own).max(initial=0)

    def without(reason: str, marked: np.ndarray, *arrays: np.ndarray) -> list[np.ndarray]:
        if not marked.any():
            return list(arrays)
        exclude(reason, arrays[0][marked])
        return [each.compress(~marked) for each in arrays]

    bills = part
    if (kinds["factor"] != 1).any() or rules.extra_day.any():
        bills = bills.compress(kinds["factor"][bills["kind"]] != 0)
        bills["usage"] *= kinds["factor"][bills["kind"]]
        bills["end"] += rules.extra_day[bills["source"]] * (bills["flags"] & EXACT_END == 0)
    read = np.array([bills["usage"].sum(), len(bills)])
    (bills,) = without("unreadable rows", bills["flags"] & UNREADABLE > 0, bills)
    if not kinds["wanted"].all():
        (bills,) = without("other customer classes", ~kinds["wanted"][bills["kind"]], bills)
    stray = (bills["start"] < rules.days[0]) | (bills["start"] > rules.days[1])
    (bills,) = without("stray dates", stray, bills)
    (bills,) = without("bills of no days", bills["end"] == bills["start"], bills)
    bills, keys, order = _in_order(bills, rules)
    bills, keys, order = without("cancelled", _cancelled(bills, keys), bills, keys, order)
    if (credits := _credits(bills, keys)).any():
        bills["meter"][credits] ^= np.uint32(2**32 - 1)
        keys = _keys(bills, bills["account"].astype(np.int64), bills["area"], kinds)
        again = np.argsort(keys, kind="stable")
        bills, keys, order = bills.take(again), keys[again], order[again]
    replaced = np.append(keys[:-1] == keys[1:], False)[: len(keys)]
    repeats = repeats_of(bills, replaced)
    if kinds["tier"].any() and replaced.any():
        replaced |= _tiers_given_up(bills, replaced, order, kinds["tier"][bills["kind"]])
    bills, keys, order = without("replaced by a rebill", replaced, bills, keys, order)
    if kinds["part"].any():
        twice = _counted_twice(bills, kinds)
        bills, keys, order = without("counted in a total or its parts", twice, bills, keys, order)
    register = keys >> (START_BITS + LENGTH_BITS)
    same = register[1:] == register[:-1]
    if (overlapping := same & (bills["start"][1:] < bills["end"][:-1])).any():
        from ecmicro.bills.conflicts import without_overlaps

        standing, register, lost = without_overlaps(bills, register, order, overlapping)
        exclude("overlapped by a later bill", bills[lost > 0], lost[lost > 0])
        bills, same = standing, register[1:] == register[:-1]
    bills, merged = _estimates_merged(bills, same & (bills["start"][1:] == bills["end"][:-1]))
    if rules.without_solar:
        (bills,) = without("solar accounts", _of_solar_accounts(bills, kinds), bills)
    (bills,) = without("no area", bills["area"] == NO_AREA, bills)
    return Reconciled(bills, lines, _events(bills, merged), repeats, read)


def _of_solar_accounts(bills: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """Mark all bills of the accounts that are ever flagged as solar, or send energy out."""
    account, kind = bills["account"].astype(np.intp), kinds[bills["kind"]]
    shown = kind["solar"] | kind["is_export"] & (bills["usage"] != 0)
    whole = whole_bills(bills)
    # One negative bill may be a correction.
    negative = np.bincount(whole["account"].astype(np.intp), whole["usage"] < 0) > 1
    return ((np.bincount(account, shown) > 0) | negative)[account]


def _events(parts: np.ndarray, merged_estimates: int) -> np.ndarray:
    """Count the `EVENTS`."""
    bills = whole_bills(parts)
    same = (bills["account"][1:] == bills["account"][:-1]) & (
        bills["area"][1:] == bills["area"][:-1]
    )
    marked = (
        same & (bills["start"][1:] > bills["end"][:-1]),
        bills["flags"] & ESTIMATED,
        bills["usage"] < 0,
    )
    gaps, open_estimates, negative = map(np.count_nonzero, marked)
    return np.array([len(parts) - len(bills), gaps, merged_estimates, open_estimates, negative])


def extra_days(part: np.ndarray, rules: Rules) -> np.ndarray:
    """Return 1 for each file whose end dates are billed days, as its consecutive bills show."""
    dated = (part["flags"] & (UNREADABLE | EXACT_END) == 0) & rules.kinds["wanted"][part["kind"]]
    (bills, keys, _), sources = _in_order(part[dated], rules), len(rules.extra_day)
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


def _in_order(bills: np.ndarray, rules: Rules) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Number the accounts and areas. Return the bills in order, their keys and ranks in time."""
    # A bill's date or its label says which is later, and else its place in the files.
    if (stated := bills["issued"].astype(np.int32) << 1 | (bills["flags"] & REBILL > 0)).any():
        bills = bills.take(np.argsort(stated, kind="stable"))
    account, area = pd.factorize(bills["account"].copy())[0], rules.area_of[bills["area"]]
    keys = _keys(bills, account, area, rules.kinds)
    order = np.argsort(keys, kind="stable")
    bills = bills.take(order)
    bills["account"], bills["area"] = account[order], area[order]
    return bills, keys[order], order


def _keys(
    bills: np.ndarray, account: np.ndarray, area: np.ndarray, kinds: np.ndarray
) -> np.ndarray:
    """Return numbers that sort bills by account, register and dates."""
    register, usual = account, np.zeros(len(account), area.dtype)
    usual[account] = area
    # An account's bills in two areas are of two premises.
    premise = (area + 1) * (area != usual[account]).any()
    for codes in (
        premise,
        bills["meter"],
        kinds["part"][bills["kind"]] if kinds["part"].any() else 0,
    ):
        if np.any(codes):
            register = np.unique(register << 32 | codes, return_inverse=True)[1]
    start = bills["start"].astype(np.int64)
    return (register << START_BITS | start + 2 ** (START_BITS - 1)) << LENGTH_BITS | bills[
        "end"
    ] - start


def _credits(bills: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Mark the negative rows beside a positive one. Unless stated, they are no rebills."""
    at = np.flatnonzero(keys[:-1] == keys[1:])
    opposite = (bills["usage"][at] * bills["usage"][at + 1] < 0) & ~explained(
        bills[at], bills[at + 1]
    )[1]
    if not opposite.any():
        return np.zeros(len(bills), bool)
    return np.isin(keys, keys[at[opposite]]) & (bills["usage"] < 0)


def _same_bill(bills: np.ndarray) -> np.ndarray:
    """Return a number for each meter and dates, which the parts of a bill share."""
    names = ["account", "area", "meter", "start", "end"]
    return pd.DataFrame({name: bills[name] for name in names}).groupby(names).ngroup().to_numpy()


def _tiers_given_up(
    bills: np.ndarray, replaced: np.ndarray, rank: np.ndarray, tier: np.ndarray
) -> np.ndarray:
    """Mark the older rows for higher tiers, where a rebill no longer fills a lower one."""
    lowered = np.flatnonzero(replaced[:-1] & (bills["usage"][1:] < bills["usage"][:-1])) + 1
    lowered, bill = lowered[tier[lowered] > 0], _same_bill(bills)
    lowest, since = np.full(bill.max() + 1, np.inf), np.full(bill.max() + 1, np.inf)
    np.minimum.at(lowest, bill[lowered], tier[lowered])
    np.minimum.at(since, bill[lowered], rank[lowered])
    return (tier > lowest[bill]) & (rank < since[bill])


def _counted_twice(bills: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """Mark a total beside all its parts, and the parts beside a total that they fall short of.

    A row without a label is a total only if the others add up to it, with exports or without.
    """
    bill, kind = _same_bill(bills), kinds[bills["kind"]]
    stated, inward = kind["is_total"], ~kind["is_export"]
    summary = stated | kind["may_be_total"]

    def summed(values: np.ndarray) -> np.ndarray:
        return np.bincount(bill, values)[bill]

    parts, detail = summed(~summary), bills["usage"] * ~summary
    gaps = [np.abs(summed(detail * each) - bills["usage"]) for each in (True, inward, ~inward)]
    adds_up = np.min(gaps, axis=0) <= ROUNDING * parts
    stands_alone = stated & ~adds_up & (summed(summary) == 1)
    overruled = (summed(stands_alone) > 0) & inward
    return (parts > 0) & np.where(summary, (adds_up | stated) & ~stands_alone, overruled)


def _cancelled(bills: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Mark the rows that cancel an earlier one for the same dates, and those that they cancel."""
    marked = bills["flags"] & CANCELLED > 0
    shares_dates = np.pad(keys[1:] == keys[:-1], 1)
    undoing = (marked | (bills["usage"] < 0)) & (shares_dates[1:] | shares_dates[:-1])[: len(keys)]
    if not undoing.any():
        return marked
    from ecmicro.bills.conflicts import undone

    return undone(bills["usage"].copy(), marked, keys, np.flatnonzero(undoing))


def _estimates_merged(bills: np.ndarray, adjoins: np.ndarray) -> tuple[np.ndarray, int]:
    """Join each estimated bill to the one that trues it up, and count those joined."""
    joined = adjoins & (bills["flags"][:-1] & ESTIMATED > 0)
    if not joined.any():
        return bills, 0
    firsts = run_starts(~joined)
    merged = bills.take(np.append(firsts[1:], len(bills)) - 1)
    merged["start"], merged["usage"] = (
        bills["start"][firsts],
        np.add.reduceat(bills["usage"], firsts),
    )
    return merged, int(joined.sum())
