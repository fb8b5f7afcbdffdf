"""Whose use is billed: real accounts, held out of core, or synthetic ones."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from ecmicro.bills.cancel_rebill import reconcile
from ecmicro.bills.ledger import Ledger, rules_for
from ecmicro.bills.reading import read_bills, spool_bytes
from ecmicro.bills.records import Slot, Spool, whole_bills
from ecmicro.core.errors import InputError
from ecmicro.core.findings import Finding
from ecmicro.core.parallel import stream_anywhere
from ecmicro.io.energy_columns import UsageOptions
from ecmicro.panel.panel import months_between

if TYPE_CHECKING:
    import geopandas as gpd

# The labels that a tariff bills by.
BILLED_BY = ["heating", "programme", "schedule"]


class Part(NamedTuple):
    """Reconciled bills, account by account.

    Attributes
    ----------
    weight
        How many real bills each stands for; None if one.
    """

    bills: np.ndarray
    weight: np.ndarray | None = None

    def where(self, kept: np.ndarray) -> Part:
        """Return the marked bills."""
        return Part(self.bills.compress(kept), None if self.weight is None else self.weight[kept])


@dataclass(frozen=True, eq=False)
class Customers:
    """All bills, in parts that can be loaded again and again.

    Attributes
    ----------
    kinds
        ``heating, programme, schedule`` for each code in the bills, and how many ``rows`` had it.
    approximation
        What was assumed, where there are no real bills.
    period, outside
        The months asked for, and of the bills beyond them: the use, at least how many accounts, and
        at most the largest's.
    is_public
        Whether they are made up from figures that privacy already allows.
    """

    parts: Sequence[Callable[[], Part]]
    area_ids: pd.Index
    billed: np.ndarray
    days: tuple[int, int]
    unit: str
    findings: Sequence[Finding]
    kinds: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(dict.fromkeys(BILLED_BY, "") | {"rows": [1]})
    )
    approximation: str | None = None
    ledger: Ledger | None = None
    is_public: bool = False
    period: pd.PeriodIndex | None = None
    outside: tuple[float, float, float] = (0, 0, 0)

    @property
    def dates(self) -> pd.DatetimeIndex:
        """Every day that a bill may cover."""
        return pd.DatetimeIndex(np.arange(*self.days).astype("M8[D]"))

    def between(self, first: str | None, last: str | None) -> Customers:
        """Keep the bills whose middle day lies in these months."""
        if first is None and last is None:
            return self
        months = self.dates.to_period("M")
        period = months_between(months.unique(), first, last)
        days = np.flatnonzero(months.isin(period)) + self.days[0]

        def is_within(bills: np.ndarray) -> np.ndarray:
            middle = (bills["start"] + bills["end"]) // 2
            return (middle >= days[0]) & (middle <= days[-1])

        def within(load: Callable[[], Part]) -> Part:
            part = load()
            return part.where(is_within(part.bills))

        parts, billed, ends, outside = [], np.zeros_like(self.billed), [], (0.0, 0.0, 0.0)
        for load in self.parts:
            bills = load().bills
            others, bills = bills[~is_within(bills)], bills[is_within(bills)]
            own = np.bincount(pd.factorize(others["account"].copy())[0], others["usage"])
            outside = (
                outside[0] + own.sum(),
                outside[1] + len(own),
                np.abs(own).max(initial=outside[2]),
            )
            if len(bills):
                parts.append(partial(within, load))
                billed[bills["area"]] = True
                ends += [int(bills["start"].min()), int(bills["end"].max())]
        if not parts:
            raise InputError(
                f"No bill lies between {first or 'the start'} and {last or 'the end'}."
            )
        span = min(ends), max(ends)
        return replace(self, parts=parts, billed=billed, days=span, period=period, outside=outside)

    def nameable(self, ids: pd.Index) -> pd.Index:
        """Leave out the ids of areas with a lone account, which may be that account's address."""
        if self.approximation:
            return ids
        homes = (
            pd.DataFrame(load().bills[["account", "area"]]).drop_duplicates() for load in self.parts
        )
        counts = sum(np.bincount(each.area, minlength=len(self.area_ids)) for each in homes)
        return ids[np.asarray(counts)[self.area_ids.get_indexer(ids)] > 1]

    def each(self, work: Callable[[Part], Any]) -> Iterator[Any]:
        """Yield ``work(part)`` for every part that has bills."""
        parts = (load() for load in self.parts)
        return stream_anywhere(work, (part for part in parts if len(part.bills)))


@contextmanager
def customers_of_bills(
    sources: list[Any],
    options: UsageOptions,
    areas: gpd.GeoDataFrame | None,
    end_inclusive: bool | None,
    memory_gb: float,
    progress: Callable[[str], None] | None,
) -> Iterator[Customers]:
    """Read and settle bills once. They last until the block ends."""
    slots, ledger = [], Ledger()
    # The raw and the reconciled bills share the memory.
    with closing(Spool(spool_bytes(memory_gb) / 2)) as spool:
        with read_bills(sources, options, areas, spool_bytes(memory_gb) / 2, progress) as raw:
            rules, findings = rules_for(raw, raw.part(0), end_inclusive)
            billed = np.zeros(len(raw.area_ids), bool)
            # Kinds that a tariff does not tell apart, such as a bill's periods, become one.
            kinds = raw.kinds.assign(rows=raw.kinds.rows * raw.kinds.wanted).groupby(BILLED_BY)
            kind_of = kinds.ngroup().to_numpy()
            for reconciled in stream_anywhere(
                partial(reconcile, rules=rules), map(raw.part, range(raw.part_count))
            ):
                ledger.add(reconciled)
                bills = whole_bills(reconciled.bills)
                bills["kind"], billed[bills["area"]] = kind_of[bills["kind"]], True
                slots += [spool.put(bills)] if len(bills) else []
            findings = [*raw.findings, *findings, *ledger.audit(raw)]
            about = (
                raw.area_ids,
                billed,
                (raw.days[0], raw.days[1] + int(rules.extra_day.max())),
                raw.unit,
                findings,
                kinds.rows.sum().reset_index(),
            )
        del raw
        if not slots:
            raise InputError("No bill of the chosen class stands, so there is nothing to price.")
        yield Customers([partial(_loaded, spool, slot) for slot in slots], *about, ledger=ledger)


def _loaded(spool: Spool, slot: Slot) -> Part:
    return Part(spool.gather([(slot, 0, slot.length)]) if slot.array is None else slot.array)
