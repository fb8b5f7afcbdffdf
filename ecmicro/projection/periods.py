"""Spans of whole years, and whether a model's run covers them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from ecmicro.errors import InputError
from ecmicro.io.dates import YEARS

if TYPE_CHECKING:
    from ecmicro.weather.model import Weather
    from ecmicro.weather.runs import Run

# Some runs start in December or stop in November, which should not cost them a period.
FEWEST_COVERED = 0.9


class Years(NamedTuple):
    """The years from ``first`` to ``last``, both included."""

    first: int
    last: int

    @property
    def months(self) -> pd.PeriodIndex:
        return pd.period_range(f"{self.first}-01", f"{self.last}-12", freq="M", name="month")

    def __str__(self) -> str:
        return f"{self.first}-{self.last}"


def parse_period(text: str | Years) -> Years:
    """Read a span of years.

    >>> parse_period("2036-45"), str(parse_period("2050s"))
    (Years(first=2036, last=2045), '2050-2059')
    """
    spelled = str(text).strip().lower()
    if decade := re.fullmatch(r"([0-9]{3}0)s", spelled):
        spelled = f"{decade[1]}-{int(decade[1]) + 9}"
    if span := re.fullmatch(r"([0-9]{4})\s*(?:[-–—/:]|to|\.\.)\s*([0-9]{2}|[0-9]{4})", spelled):
        years = Years(int(span[1]), int(span[1][: 4 - len(span[2])] + span[2]))
        if YEARS[0] <= years.first < years.last <= YEARS[-1]:
            return years
    raise InputError(f"{text!r} is not a period. Write two years or more, such as 2036-2045.")


def parse_periods(texts: str | Sequence[str | Years]) -> list[Years]:
    """Read one or more spans of years, each once."""
    periods = [parse_period(text) for text in ([texts] if isinstance(texts, str) else texts)]
    if not periods:
        raise InputError("A projection needs a period, such as 2036-2045. Give one with --period.")
    return sorted(set(periods))


def require_months(run: Run, weather: Weather, months: pd.PeriodIndex, purpose: str) -> None:
    """Refuse a run that lacks the temperature of these months at any of its places.

    Parameters
    ----------
    purpose
        What the months are, to end the message with: "the reference years. Add its historical run".
    """
    known = weather.tmean_c.reindex(columns=months).notna()
    every_season = known.T.groupby(months.month).any().all()
    short = known.index[(known.mean(axis=1) < FEWEST_COVERED) | ~every_season]
    if len(short):
        has = weather.tmean_c.loc[short[0]].dropna().index
        where = f" for {str(short[0])!r}" if len(short) < len(known) else ""
        extent = f"runs from {has.min()} to {has.max()}" if len(has) else "has no temperature"
        raise InputError(
            f"{run}{where} {extent}, and lacks {(~known.loc[short[0]]).sum()} of the {len(months)} "
            f"months from {months.min()} to {months.max()}, {purpose}."
        )
