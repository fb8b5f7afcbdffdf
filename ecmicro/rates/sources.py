"""Opening whatever a user has as customers: bills, a histogram, or area totals."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from ecmicro.core.errors import InputError
from ecmicro.core.limits import MEMORY_GB
from ecmicro.core.privacy import Privacy
from ecmicro.io.batches import is_streamed, open_stream
from ecmicro.io.bill_columns import holds_bills
from ecmicro.io.energy_columns import UsageOptions
from ecmicro.io.files import sources_of
from ecmicro.io.tables import Table, read_each
from ecmicro.panel.panel import Panel
from ecmicro.panel.reading import read_usage, require_applicable
from ecmicro.rates.customers import Customers, customers_of_bills
from ecmicro.rates.synthetic_bills import customers_of_histogram, customers_of_means, is_histogram

if TYPE_CHECKING:
    import geopandas as gpd

READING_KEYWORDS = (
    "spread", "end_inclusive", "memory_gb", "first_month", "last_month",
    *UsageOptions.__dataclass_fields__,
)  # fmt: skip


@contextmanager
def open_customers(
    source: Any,
    privacy: Privacy,
    areas: gpd.GeoDataFrame | None = None,
    progress: Callable[[str], None] | None = None,
    *,
    spread: float | None = None,
    end_inclusive: bool | None = None,
    memory_gb: float = MEMORY_GB,
    first_month: str | None = None,
    last_month: str | None = None,
    **reading: Any,
) -> Iterator[Customers]:
    """Open a `Panel`, or anything that `read_usage` reads with these options, or a histogram."""
    if isinstance(source, Panel):
        if given := [name for name, value in reading.items() if value]:
            raise InputError(f"A panel is already read, so `{given[0]}` does not apply.")
        yield customers_of_means(source.between(first_month, last_month), spread)
        return
    sources, options = sources_of(source), UsageOptions.of(**reading)
    require_applicable(sources, options)
    first = _first_table(sources[0], options)
    has_bills = holds_bills(first, options.columns)
    if spread is not None and (has_bills or is_histogram(first)):
        raise InputError(f"{first.source} shows how use is spread, so --spread does not apply.")
    if has_bills:
        with customers_of_bills(
            sources, options, areas, end_inclusive, memory_gb, progress
        ) as customers:
            yield customers.between(first_month, last_month)
    elif is_histogram(first):
        tables = [
            each
            for s in sources
            for each in read_each(s, lambda t: t, sheets=options.sheet, decimal=options.decimal)
        ]
        tables = [each for each in tables if is_histogram(each)]
        if any(not each.frame.columns.equals(first.frame.columns) for each in tables):
            raise InputError("The histograms have different columns. Give them the same.")
        joined = replace(
            tables[0], frame=pd.concat([t.frame for t in tables], ignore_index=len(tables) > 1)
        )
        yield customers_of_histogram(joined, options.unit).between(first_month, last_month)
    else:
        panel = read_usage(
            source,
            areas=areas,
            end_inclusive=end_inclusive,
            first_month=first_month,
            last_month=last_month,
            min_accounts=privacy.min_accounts,
            **reading,
        )
        yield customers_of_means(panel, spread)


def _first_table(source: Any, options: UsageOptions) -> Table:
    if is_streamed(source):
        return open_stream(source, options.table).head
    return max(
        read_each(source, lambda table: table, sheets=options.sheet), key=lambda t: t.frame.size
    )
