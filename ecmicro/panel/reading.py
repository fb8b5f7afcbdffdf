"""From usage files to the panel."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ecmicro.core import limits
from ecmicro.core.errors import InputError
from ecmicro.core.privacy import Privacy
from ecmicro.core.spelling import takes
from ecmicro.io.batches import is_database
from ecmicro.io.bill_columns import HoldsBills
from ecmicro.io.energy_columns import UsageOptions
from ecmicro.io.files import WORKBOOK_SUFFIXES, PathLike, sources_of
from ecmicro.io.usage import read_usage_rows
from ecmicro.panel.from_totals import panel_of_totals
from ecmicro.panel.options import CALENDARISATION, PRIVACY, USAGE
from ecmicro.panel.panel import Panel

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

    from ecmicro.weather.model import Weather


@takes(USAGE, CALENDARISATION, PRIVACY)
def read_usage(
    source: PathLike | Iterable[PathLike] | pd.DataFrame | DuckDBPyRelation,
    *,
    areas: pd.DataFrame | None = None,
    columns: Mapping[str, str] | None = None,
    customer_class: str | Sequence[str] = (),
    without_solar: bool = False,
    id_pattern: str | None = None,
    fuel: str | None = None,
    unit: str | None = None,
    heat_content: float | None = None,
    sheet: str | Sequence[str] = (),
    decimal: str | None = None,
    first_month: str | None = None,
    last_month: str | None = None,
    months_per_bill: int | None = None,
    min_accounts: int = Privacy.min_accounts,
    max_share: float = Privacy.max_share,
    table: str | None = None,
    end_inclusive: bool | None = None,
    weather: Weather | None = None,
    memory_gb: float = limits.MEMORY_GB,
    progress: Callable[[str], None] | None = None,
) -> Panel:
    """Read area totals or account-level bills, and flag the cells that must not be used.

    Parameters
    ----------
    source
        Files, globs or folders (CSV, TSV, Excel, Parquet, gzip, zip), or a DataFrame; long, or
        with one column per month. Where files conflict, the later one wins. Bills may also
        come from a DuckDB file or relation.
    areas
        With a ``households`` column, which gives counts to totals that have none; or polygons, for
        bills that have coordinates.
    columns
        From a role to the column that plays it, where the usual names do not do. Totals have the
        roles in `ecmicro.io.usage_columns.ROLES`, and bills those in
        `ecmicro.io.bill_columns.ROLES`.
    customer_class
        The class to read, or several to add up. The residential ones by default.
    without_solar
        Leave out homes with rooftop solar: those with a flag or a net-metering rate and, in bills,
        accounts with any export or several negative bills.
    id_pattern
        A regular expression for the id within its cell.
    fuel
        ``electricity`` or ``gas``, where the files have both. Electricity by default.
    unit
        Such as ``kWh``, ``MWh``, ``therms``, ``kBtu`` or ``CCF``. By default as a column of units
        or the header says, or else kWh. Results are in kWh or, for gas, in therms.
    heat_content
        Therms per CCF, for gas that is billed by volume.
    sheet
        The sheet or sheets of a workbook to read.
    decimal
        ``.`` or ``,``, for a file that leaves it open.
    first_month, last_month
        The period to keep, as ``YYYY-MM``.
    months_per_bill
        1, 2 or 3, for area totals booked in the month billed. By default each area's is detected.
    min_accounts, max_share
        A cell with fewer accounts, or with one that has more than this share of its use, is masked.
    table
        Of a DuckDB file that has several.
    end_inclusive
        Whether a bill's end date is billed. By default consecutive bills decide.
    weather
        Daily weather from `read_weather`, to spread bills by degree days instead of evenly.
    memory_gb
        Bills that do not fit in this go to a private temporary file.
    progress
        Called with a description of each step.

    Returns
    -------
    Panel
        Use, households and flags by area and month, with the findings and, for bills, the ledger.

    Examples
    --------
    >>> rows = pd.DataFrame({"zip": "90001", "month": ["2024-01", "2024-02"], "mwh": [50, 45]})
    >>> read_usage(rows.assign(customers=100)).hec.loc["90001"].tolist()
    [500.0, 450.0]
    """
    options = UsageOptions.of(
        columns=columns,
        customer_class=customer_class,
        fuel=fuel,
        unit=unit,
        heat_content=heat_content,
        id_pattern=id_pattern,
        sheet=sheet,
        decimal=decimal,
        table=table,
        months_per_bill=months_per_bill,
        without_solar=without_solar,
    )
    sources, privacy = sources_of(source), Privacy(min_accounts, max_share)
    require_applicable(sources, options)
    try:
        tables = [each for source in sources for each in read_usage_rows(source, options)]
    except HoldsBills:
        from ecmicro.bills.reading import read_bills, spool_bytes
        from ecmicro.panel.from_bills import panel_of_bills

        with read_bills(sources, options, areas, spool_bytes(memory_gb), progress) as raw:
            return panel_of_bills(
                raw,
                privacy=privacy,
                period=(first_month, last_month),
                end_inclusive=end_inclusive,
                weather=weather,
                areas=areas,
                progress=progress,
            )
    if end_inclusive is not None or weather is not None:
        name = "--degree-days" if end_inclusive is None else "--end-inclusive or --end-exclusive"
        raise InputError(f"{tables[0].table.source} has area totals, and {name} is for bills.")
    return panel_of_totals(tables, options, areas, privacy, (first_month, last_month))


def require_applicable(sources: list[Any], options: UsageOptions) -> None:
    """Refuse an option for a kind of file that is not among the sources."""
    suffixes = {source.suffix.lower() for source in sources if isinstance(source, Path)}
    if options.table and not any(map(is_database, sources)):
        raise InputError("--table is for a DuckDB file, and the usage has none.")
    if options.sheet and not suffixes & {*WORKBOOK_SUFFIXES, ".zip", ".gz"}:
        raise InputError("--sheet is for a workbook, and the usage has none.")
