"""Spans of whole years, over which a projection is averaged."""

from __future__ import annotations

import re
from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from ecmicro.core.errors import InputError
from ecmicro.io.dates import YEARS


class Years(NamedTuple):
    """The years from ``first`` to ``last``, both included."""

    first: int
    last: int

    @property
    def months(self) -> pd.PeriodIndex:
        return pd.period_range(f"{self.first}-01", f"{self.last}-12", freq="M", name="month")

    def __str__(self) -> str:
        return f"{self.first}-{self.last}"


Period: TypeAlias = str | tuple[int, int]
Periods: TypeAlias = Period | Sequence[Period]


def parse_period(text: Period) -> Years:
    """Read a span of years.

    >>> parse_period("2036-45"), str(parse_period("2050s"))
    (Years(first=2036, last=2045), '2050-2059')
    """
    spelled = "-".join(map(str, text)) if isinstance(text, tuple) else str(text).strip().lower()
    if decade := re.fullmatch(r"([0-9]{3}0)s", spelled):
        spelled = f"{decade[1]}-{int(decade[1]) + 9}"
    if span := re.fullmatch(r"([0-9]{4})\s*(?:[-–—/:]|to|\.\.)\s*([0-9]{2}|[0-9]{4})", spelled):
        years = Years(int(span[1]), int(span[1][: 4 - len(span[2])] + span[2]))
        if YEARS[0] <= years.first < years.last <= YEARS[-1]:
            return years
    raise InputError(f"{text!r} is not a period. Write two years or more, such as 2036-2045.")


def parse_periods(texts: Periods) -> list[Years]:
    """Read one or more spans of years, each once."""
    is_pair = isinstance(texts, tuple) and len(texts) == 2 and isinstance(texts[0], Integral)
    several: Any = [texts] if is_pair or isinstance(texts, str | Integral) else texts
    periods = [parse_period(text) for text in several]
    if not periods:
        raise InputError("A projection needs a period, such as 2036-2045. Give one with --period.")
    return sorted(set(periods))
