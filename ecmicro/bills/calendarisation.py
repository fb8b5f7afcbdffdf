"""Calendarisation: prorating bills over their days into calendar months, by area."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd


class Calendar(NamedTuple):
    """The months that the bills touch.

    Attributes
    ----------
    edges
        The first day of each month, and of the month after the last, in days since 1970.
    """

    edges: np.ndarray

    @classmethod
    def of(cls, first_day: int, last_day: int) -> Self:
        first, last = np.array([first_day, last_day], "M8[D]").astype("M8[M]")
        return cls(np.arange(first, last + 2).astype("M8[D]").astype(np.int64))

    @property
    def months(self) -> pd.PeriodIndex:
        return pd.DatetimeIndex(self.edges[:-1].astype("M8[D]")).to_period("M").rename("month")

    @property
    def month_of_day(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.edges) - 1), np.diff(self.edges))


class DayWeights(NamedTuple):
    """Each area's place, and places by the running total of their days' weights; None if even."""

    place_of: np.ndarray
    totals: np.ndarray | None = None


class Cells(NamedTuple):
    """Areas by months. Those of different accounts add up, but for ``largest``.

    ``gross`` counts an account's negative use as positive, and is what one could dominate.
    """

    usage: np.ndarray
    gross: np.ndarray
    account_days: np.ndarray
    accounts: np.ndarray
    largest: np.ndarray

    def absorb(self, other: "Cells") -> None:
        for ours, theirs in zip(self[:-1], other[:-1], strict=True):
            ours += theirs
        np.maximum(self.largest, other.largest, out=self.largest)


def calendarise(bills: np.ndarray, calendar: Calendar, weights: DayWeights) -> Cells:
    """Add up bills. One account in one area, on any meters, is one household."""
    shape = len(weights.place_of), len(calendar.edges) - 1
    if not len(bills):
        return Cells(*np.zeros((len(Cells._fields), *shape)))
    edges, month_of_day = (
        (calendar.edges - calendar.edges[0]).astype(np.int32),
        calendar.month_of_day,
    )
    start, end = (bills[side] - int(calendar.edges[0]) for side in ("start", "end"))
    # The days of all homes are laid end to end, so that they can be sorted and searched as one.
    home = bills["account"].astype(np.int64) * shape[0] + bills["area"]
    origin, fresh = home * (edges[-1] + 1), start
    if ((origin + start)[1:] < (origin + end)[:-1]).any():
        order = np.argsort(origin + start, kind="stable")
        bills, start, end, home, origin = (v.take(order) for v in (bills, start, end, home, origin))
        served_until = np.append(0, np.maximum.accumulate(origin + end)[:-1])
        fresh = np.maximum(start, served_until - origin)
    first_month = month_of_day[start]
    months = month_of_day[end - 1] - first_month + 1
    bill = np.arange(len(bills)).repeat(months)
    month = np.arange(len(bill)) - (months.cumsum() - months - first_month)[bill]
    opening, last = edges[month], np.minimum(end[bill], edges[month + 1])
    first = np.maximum(start[bill], opening)
    days = last - first if fresh is start else (last - np.maximum(fresh[bill], opening)).clip(0)
    if weights.totals is None:
        usage = (bills["usage"] / (end - start))[bill] * (last - first)
    else:
        place, totals = weights.place_of[bills["area"]], weights.totals
        rate = bills["usage"] / (totals[place, end] - totals[place, start])
        usage = rate[bill] * (totals[place[bill], last] - totals[place[bill], first])
    key = (home * shape[1])[bill] + month
    if fresh is not start:
        order = np.argsort(key, kind="stable")
        key, usage, days = key[order], usage[order], days[order]
    is_new = np.append(True, key[1:] != key[:-1])
    group, size = is_new.cumsum() - 1, shape[0] * shape[1]
    cell, own = key[is_new] % size, np.bincount(group, usage)
    largest = np.zeros(size)
    np.maximum.at(largest, cell, np.abs(own))
    sums = [
        np.bincount(cell, each, size) for each in (own, np.abs(own), np.bincount(group, days), None)
    ]
    return Cells(*(values.astype(float).reshape(shape) for values in (*sums, largest)))


def by_month(
    bills: np.ndarray, calendar: Calendar, marked: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Cut the bills that touch a marked area-month at the ends of months, prorated by days.

    Returns the bills and pieces in their order, and the month that each starts in.
    """
    first, last = (
        np.searchsorted(calendar.edges, day, "right") - 1
        for day in (bills["start"], bills["end"] - 1)
    )
    running = np.pad(marked.cumsum(axis=1), [(0, 0), (1, 0)])
    touches = running[bills["area"], last + 1] > running[bills["area"], first]
    counts = np.where(touches, last - first + 1, 1)
    pieces, cut = bills.repeat(counts), touches.repeat(counts)
    month = np.arange(len(pieces)) - (counts.cumsum() - counts - first).repeat(counts)
    days = pieces["end"] - pieces["start"]
    pieces["start"] = np.maximum(pieces["start"], calendar.edges[month])
    pieces["end"][cut] = np.minimum(pieces["end"], calendar.edges[month + 1])[cut]
    pieces["usage"] *= (pieces["end"] - pieces["start"]) / days
    return pieces, month
