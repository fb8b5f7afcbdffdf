"""Factors on each zone's use: to normal weather, and to a projected climate."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError, quote_some
from ecmicro.io.columns import named_column
from ecmicro.io.days import read_days
from ecmicro.io.files import PathLike
from ecmicro.io.ids import match_ids, read_ids
from ecmicro.io.tables import read_each

Source: TypeAlias = PathLike | pd.DataFrame
LEAST_COVERED = 0.8


def to_normal_weather(source: Source, zones: pd.Index, dates: pd.DatetimeIndex) -> np.ndarray:
    """Return `AppliedTariff.climate` from a forecast's ``zone, month, hec, normalised_hec``."""
    table = read_each(source, lambda table: table)[0]
    actual, normal = (
        table.numbers(named_column(table, name)) for name in ("hec", "normalised_hec")
    )
    month = pd.DatetimeIndex(read_days(table, actual.notna().to_numpy())[0]).to_period("M")
    zone = read_ids(table, named_column(table, "zone")).astype(str)
    factors = _of_zones(
        (normal / actual).groupby([zone, month]).mean().unstack(), zones, table.source
    )
    daily = factors.reindex(columns=dates.to_period("M"))
    if daily.notna().mean(axis=None) < LEAST_COVERED:
        raise InputError(
            f"{table.source} runs from {factors.columns.min()} to {factors.columns.max()}, "
            f"and the bills from {dates[0]:%Y-%m} to {dates[-1]:%Y-%m}. Normalise the same months."
        )
    return _running(daily.fillna(1))


def to_projected_climates(
    source: Source, zones: pd.Index, dates: pd.DatetimeIndex
) -> Iterator[tuple[str, str, np.ndarray]]:
    """Yield each projected scenario and period, with its models' mean `AppliedTariff.climate`."""
    table = read_each(source, lambda table: table)[0]
    labels = [
        read_ids(table, named_column(table, n)).astype(str) for n in ("scenario", "period", "zone")
    ]
    month, change = (table.numbers(named_column(table, n)) for n in ("month_of_year", "change_pct"))
    factors = (
        (1 + change / 100).groupby([*labels, month]).mean().unstack().reindex(columns=range(1, 13))
    )
    for (scenario, period), rows in factors.groupby(level=[0, 1]):
        rows = _of_zones(rows.droplevel([0, 1]), zones, table.source)
        if rows.isna().any(axis=None):
            raise InputError(
                f"{table.source} has no change for some months of {scenario}, {period}. "
                "Project with the default method, which has one for every month."
            )
        yield scenario, period, _running(rows[dates.month])


def combined(first: np.ndarray, second: np.ndarray | None) -> np.ndarray:
    """Return the factor that applies both."""
    return first if second is None else _running(pd.DataFrame(np.diff(first) * np.diff(second)))


def _of_zones(factors: pd.DataFrame, zones: pd.Index, source: str) -> pd.DataFrame:
    if factors.index.tolist() == ["all"]:
        return factors.iloc[[0] * len(zones)]
    matches = match_ids(zones, factors.index).reindex(zones)
    if matches.isna().any():
        raise InputError(
            f"{source} lacks zone {quote_some(zones[matches.isna()])}; it has "
            f"{quote_some(factors.index)}. Make it from the same zone table."
        )
    return factors.loc[matches]


def _running(daily: pd.DataFrame) -> np.ndarray:
    return np.pad(daily.to_numpy().cumsum(axis=1), [(0, 0), (1, 0)])
