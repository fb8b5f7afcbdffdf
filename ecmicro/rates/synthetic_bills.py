"""Synthetic bills, from usage histograms or from area means. What they give is approximate."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from ecmicro.bills.records import BILL
from ecmicro.core.errors import InputError
from ecmicro.io.columns import AREA_ID, find_column, key, missing_column
from ecmicro.io.days import read_days
from ecmicro.io.energy_columns import HOUSEHOLDS, USAGE, unit_of
from ecmicro.io.ids import read_ids
from ecmicro.io.tables import Table
from ecmicro.panel.panel import Panel
from ecmicro.rates.customers import Customers, Part

# An assumption: the standard deviation of homes' monthly use within an area, over its mean.
SPREAD = 0.6
# Shares of an area's homes, from the least use to the most. The top tier needs the fine end.
CLASS_EDGES = np.array([*np.linspace(0, 0.9, 19), 0.94, 0.97, 0.99, 1])
BILLS_IN_A_PART = 200_000
_BIN = r"(kwh|therms?|usage|use|bin|block|range|limit|bound)*"
LOWER, UPPER = (rf"{_BIN}({words}){_BIN}" for words in ("from|lower|low|min", "to|upper|high|max"))
COUNT = (r"(number|num|no|n)?(of)?(bills|count|frequency)(count)?", *HOUSEHOLDS)
# In an open top bin, the mean use as a multiple of its lower end.
OPEN_BIN_MEAN = 1.4


def customers_of_means(panel: Panel, spread: float | None = None) -> Customers:
    """Let each area's homes be log-normal about its mean, and keep their rank in every month."""
    spread = SPREAD if spread is None else spread
    sigma, shares = np.sqrt(np.log1p(spread**2)), np.diff(CLASS_EDGES)
    multiples = np.diff(ndtr(ndtri(CLASS_EDGES) - sigma)) / shares
    panel.require_hec("Revenue")
    counts = panel.households.where(panel.usable)
    if counts.isna().all(axis=None):
        raise InputError(
            "Revenue needs the number of households, and the usage has only averages. Give the "
            "areas a households column, or use bills."
        )
    hec, households = panel.hec.to_numpy(), counts.to_numpy()
    edges = _month_edges(panel.months.asi8[0] + np.arange(len(panel.months) + 1))
    known, step = np.isfinite(households), max(BILLS_IN_A_PART // (len(shares) * hec.shape[1]), 1)

    def part(first: int) -> Part:
        cells = np.broadcast_to(
            known[first : first + step, None],
            (*known[first : first + step].shape[:1], len(shares), hec.shape[1]),
        )
        area, rank, month = np.nonzero(cells)
        area += first
        bills = _bills(
            area * len(shares) + rank,
            area,
            edges[month],
            edges[month + 1],
            hec[area, month] * multiples[rank],
        )
        return Part(bills, households[area, month] * shares[rank])

    return Customers(
        [
            partial(part, first)
            for first in range(0, len(hec), step)
            if known[first : first + step].any()
        ],
        panel.area_ids,
        known.any(axis=1),
        (int(edges[0]), int(edges[-1])),
        panel.unit,
        panel.findings,
        approximation=(
            "there are only area means, so use within an area is taken to be log-normal, with a "
            f"standard deviation of {spread:.0%} of its mean"
        ),
        is_public=True,
    )


def is_histogram(table: Table) -> bool:
    """Say whether a table has bins of use."""
    return all(
        any(re.fullmatch(end, key(c)) for c in table.frame) for end in (LOWER, UPPER)
    ) and any(re.fullmatch(pattern, key(c)) for pattern in COUNT for c in table.frame)


def customers_of_histogram(table: Table, unit: str | None = None) -> Customers:
    """Read bills counted by area (or zone), month and bin of use, perhaps with each bin's total."""
    table.option = None
    roles = {
        "area_id": (*AREA_ID[:3], "zone"),
        "lower": (LOWER,),
        "upper": (UPPER,),
        "bills": COUNT,
    }
    columns = {}
    for role, patterns in roles.items():
        if (column := find_column(table, role, patterns)) is None:
            raise missing_column(table, role, f"the histogram's {role}")
        columns[role] = column
    table = replace(table, frame=table.frame[table.numbers(columns["bills"]) > 0])
    if table.frame.empty:
        raise InputError(f"{table.source}: no bin holds any bills.")
    lower, upper, count = (table.numbers(columns[role]) for role in ("lower", "upper", "bills"))
    if (unfit := ~(upper.fillna(np.inf) >= lower)).any():
        raise InputError(
            f"{table.source}, row {unfit.idxmax()}: a bin needs a lower end, below its upper one."
        )
    name, factor = unit_of(table, columns["lower"], unit)
    upper = upper.fillna((2 * OPEN_BIN_MEAN - 1) * lower)
    middle = (lower + upper) / 2
    if total := find_column(table, "usage", USAGE[:1]):
        middle = (table.numbers(total) / count).fillna(middle)
    # Three points within the bin keep its mean and most of its spread.
    half_width = np.minimum(middle - lower, upper - middle).clip(lower=0).to_numpy()
    usage = factor * (middle.to_numpy()[:, None] + half_width[:, None] * [-2 / 3, 0, 2 / 3]).ravel()
    month = read_days(table, np.ones(len(count), bool))[0].astype("M8[M]").astype(int).repeat(3)
    area, ids = pd.factorize(read_ids(table, columns["area_id"]).astype(str), sort=True)
    bills = _bills(
        np.arange(len(usage)), area.repeat(3), _month_edges(month), _month_edges(month + 1), usage
    )
    return Customers(
        [partial(Part, bills, count.to_numpy().repeat(3) / 3)],
        pd.Index(ids, name="area_id"),
        np.ones(len(ids), bool),
        (int(bills["start"].min()), int(bills["end"].max())),
        name or "kWh",
        table.findings,
        approximation=(
            "there is only a histogram, so use is spread evenly in each bin, and winners and "
            "losers are single bills"
        ),
    )


def _month_edges(months: np.ndarray) -> np.ndarray:
    return months.astype("M8[M]").astype("M8[D]").astype(np.int64)


def _bills(*columns: np.ndarray) -> np.ndarray:
    bills = np.zeros(len(columns[0]), BILL)
    for name, values in zip(("account", "area", "start", "end", "usage"), columns, strict=True):
        bills[name] = values
    return bills
