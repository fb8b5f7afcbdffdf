"""From a table's steps to its days, also those that begin in one file and end in the next."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ecmicro.core.findings import Finding, finding_if_any

DAY = ["place", "date"]


class Aggregation(NamedTuple):
    """How steps make a day.

    Attributes
    ----------
    how
        ``sum``, ``max`` or ``min``, for the columns that are not averaged.
    fewest
        The share of its steps that a day needs.
    share
        By column, the share of a day's steps that usually have a value.
    """

    how: Mapping[str, str]
    fewest: float
    share: pd.Series

    def days(self, times: pd.DataFrame, values: pd.DataFrame) -> tuple[pd.DataFrame, pd.Index]:
        """Return a row for each place and date, and the days that have too few steps."""
        groups, steps = values.groupby([times.place, times.date]), times.groupby(DAY).steps.max()
        days = groups.mean()
        whole = groups.count().div(steps, axis=0) >= self.fewest * self.share
        for name in days.columns.intersection(list(self.how)):
            total = days[name] * steps * self.share[name]
            days[name] = total if self.how[name] == "sum" else groups[name].agg(self.how[name])
        return days.where(whole), days.index[(~whole & days.notna()).iloc[:, :1].any(axis=1)]


class Ends(NamedTuple):
    """The steps of each place's first and last day, of which other files may have the rest."""

    times: pd.DataFrame
    values: pd.DataFrame
    aggregation: Aggregation


class DailyRows(NamedTuple):
    """A table's values by ``place`` and ``date``. Its ``incomplete`` days are NaN."""

    source: str
    rows: pd.DataFrame
    incomplete: pd.Index
    ends: Ends | None = None

    @property
    def findings(self) -> list[Finding]:
        if self.ends is None:
            return []
        return finding_if_any(
            "incomplete_days",
            [f"{self.source}: {date:%Y-%m-%d}" for _, date in self.incomplete],
            f"Days have under {self.ends.aggregation.fewest:.0%} of their hours.",
            "They were read as missing.",
        )


def by_day(
    source: str, times: pd.DataFrame, values: pd.DataFrame, how: Mapping[str, str], fewest: float
) -> DailyRows:
    """Bring the rows that `local_days` placed to days, as `Aggregation` describes."""
    groups = values.groupby([times.place, times.date])
    if times.steps.max() == 1:
        return DailyRows(source, groups.mean(), pd.Index([]))
    # Weather is often given less often than load, so each column is held to its own usual count.
    shares = groups.count().div(groups.size(), axis=0)
    aggregation = Aggregation(how, fewest, shares.where(shares > 0).median())
    dates = times.groupby("place").date
    at_end = times.date.eq(dates.transform("min")) | times.date.eq(dates.transform("max"))
    ends = Ends(times[at_end], values[at_end], aggregation)
    return DailyRows(source, *aggregation.days(times, values), ends)


def join_split_days(parts: Sequence[tuple[DailyRows, Hashable]]) -> list[DailyRows]:
    """Complete each part's first and last day from the others that are paired with its kind.

    Archives cut their files at midnight UTC, which is within a local day.
    """
    series: dict[Hashable, dict[int, Ends]] = {}
    for number, (part, kind) in enumerate(parts):
        if part.ends is not None:
            series.setdefault((kind, frozenset(part.rows)), {})[number] = part.ends
    joined = [part for part, _ in parts]
    for ends in (each for each in series.values() if len(each) > 1):
        times = pd.concat({number: each.times for number, each in ends.items()})
        values = pd.concat({number: each.values for number, each in ends.items()})
        kept = ~times.duplicated([*DAY, "moment"], keep="last")
        times, values = times[kept], values[kept]
        day = times.groupby(DAY)
        times["steps"] = np.maximum(day.steps.transform("max"), day.steps.transform("size"))
        # The part with the most days knows best how often each column is given.
        longest = max(ends, key=lambda number: len(joined[number].rows))
        days, incomplete = ends[longest].aggregation.days(times, values)
        steps = day.size()
        last_part = times.assign(part=times.index.get_level_values(0)).groupby(DAY).part.max()
        for number, own in ends.items():
            counts, part = own.times.groupby(DAY).size(), joined[number]
            # Files that only repeat a day are left to be compared.
            split = counts.index[counts < steps.loc[counts.index]]
            rows = part.rows.copy()
            rows.loc[split] = days.loc[split, rows.columns]
            # A day that still lacks too much is reported once, by the last part that has it.
            lacking = split.intersection(incomplete)
            lacking = lacking[last_part.loc[lacking].to_numpy() == number]
            lacking = part.incomplete.difference(split).union(lacking)
            joined[number] = part._replace(rows=rows, incomplete=lacking)
    return joined
