"""From usage files to the panel."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ecmicro import limits
from ecmicro.errors import InputError
from ecmicro.findings import Finding, finding_if_any, merge_findings
from ecmicro.io.bill_columns import HoldsBills
from ecmicro.io.files import PathLike, sources_of
from ecmicro.io.ids import match_ids, match_keys, respelled_finding
from ecmicro.io.usage import VALUES, UsageOptions, UsageRows, read_usage_rows
from ecmicro.panel.panel import FLAGS, Panel
from ecmicro.panel.screening import PLAUSIBLE_HEC, cell_finding, doubts, with_gross_errors_flagged
from ecmicro.privacy import Privacy

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

    from ecmicro.io.weather import Weather

# Above this a month's figure is no average home's, and below it hardly an area's total.
LARGEST_AVERAGE = {"kWh": 3_000, "therms": 300}


def read_usage(
    source: PathLike | Iterable[PathLike] | pd.DataFrame | DuckDBPyRelation,
    *,
    areas: pd.DataFrame | None = None,
    columns: Mapping[str, str] | None = None,
    customer_class: str | Sequence[str] = (),
    id_pattern: str | None = None,
    unit: str | None = None,
    sheet: str | Sequence[str] = (),
    decimal: str | None = None,
    first_month: str | None = None,
    last_month: str | None = None,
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
        With a ``households`` column, for totals without counts; or polygons, for bills that have
        coordinates.
    columns
        From a role (``area_id``, ``month``, ``year``, ``usage``, ``households``, ``hec``,
        ``class``, ``merged``) to the column that plays it, where the usual names do not do.
        Bills have the roles in `ecmicro.io.bill_columns.ROLES`.
    customer_class
        The class to read, or several to add up. The residential one by default.
    id_pattern
        A regular expression for the id within its cell.
    unit
        ``kWh``, ``MWh``, ``GWh`` or ``therms``. By default as the header says, or else kWh.
    sheet
        The sheet or sheets of a workbook to read.
    decimal
        ``.`` or ``,``, for a file that leaves it open.
    first_month, last_month
        The period to keep, as ``YYYY-MM``.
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
    """
    options = UsageOptions(
        columns or {}, listed(customer_class), id_pattern, unit, listed(sheet), decimal, table
    )
    sources, privacy = sources_of(source), Privacy(min_accounts, max_share)
    try:
        parts = [part for each in sources for part in read_usage_rows(each, options)]
    except HoldsBills:
        from ecmicro.bills.reading import read_bills, shelf_bytes
        from ecmicro.panel.from_bills import panel_of_bills

        with read_bills(sources, options, areas, shelf_bytes(memory_gb), progress) as raw:
            return panel_of_bills(
                raw,
                privacy=privacy,
                period=(first_month, last_month),
                end_inclusive=end_inclusive,
                weather=weather,
                areas=areas,
                progress=progress,
            )
    return _panel_of_totals(parts, areas, privacy, first_month, last_month)


def _panel_of_totals(
    parts: list[UsageRows],
    areas: pd.DataFrame | None,
    privacy: Privacy,
    first_month: str | None,
    last_month: str | None,
) -> Panel:
    counts = areas["households"] if areas is not None and "households" in areas else None
    panel_unit = _common_unit(parts)
    for part in parts:
        _settle_average_or_total(part, counts, panel_unit)
    panel, merged, revised, respelled = _gridded(parts, counts, panel_unit)
    panel, unchecked = _masked(panel, privacy)
    wanted = panel.months.isin(panel.between(first_month, last_month).months)
    # The whole history helps to spot errors, also when only a part of it is wanted.
    panel = with_gross_errors_flagged(panel).between(first_month, last_month)
    if not panel.usable.any(axis=None):
        raise InputError(
            f"{parts[0].table.source}: no cell has a positive value and at least "
            f"{privacy.min_accounts} households, which privacy needs (--min-accounts)."
        )
    findings = [finding for part in parts for finding in part.table.findings] + respelled
    findings += cell_finding(
        panel,
        "conflicting_duplicate",
        revised[:, wanted],
        "The same area and month is given twice, with different values.",
        "The later file or row was used.",
    )
    findings += cell_finding(
        panel,
        "merged_area",
        merged[:, wanted] & panel.usable.to_numpy(),
        "The utility marks cells as combined with a neighbouring area.",
        "They are still used, since use is per household.",
    )
    return replace(panel, findings=tuple(merge_findings(findings + doubts(panel) + unchecked)))


def listed(names: str | Sequence[str]) -> Sequence[str]:
    """Let one name stand for a list of one."""
    return [names] if isinstance(names, str) else names


def _masked(panel: Panel, privacy: Privacy) -> tuple[Panel, list[Finding]]:
    """Blank the cells with too few households, and say what area totals cannot show."""
    few = (panel.households > 0) & (panel.households < privacy.min_accounts - 1e-9)
    uncounted = (panel.published_hec.notna() & panel.households.isna()).any(axis=None)
    unknown = "how many accounts a cell has, nor " if uncounted else ""
    finding = Finding(
        "privacy_unchecked",
        int(panel.usable.sum(axis=None)),
        f"Area totals do not show {unknown}whether one account dominates a cell.",
        "That part of the privacy rule was not checked.",
    )
    values = {
        name: getattr(panel, name).mask(few) for name in ("usage", "households", "published_hec")
    }
    return replace(panel, flag_codes=panel.flag_codes.mask(few, FLAGS.index("masked")), **values), [
        finding
    ]


def _common_unit(parts: list[UsageRows]) -> str:
    units = {part.unit: part.table.source for part in parts if part.unit}
    if len(units) > 1:
        raise InputError(
            f"{units['kWh']} is in kWh but {units['therms']} in therms. Study one fuel at a time."
        )
    return next(iter(units), "kWh")


def _settle_average_or_total(part: UsageRows, counts: pd.Series | None, unit: str) -> None:
    """Read a column called just ``kWh`` or ``use`` as an average where its size shows it is one."""
    rows = part.rows
    if part.maybe_average:
        typical = rows.usage[rows.usage > 0].median()
        too_small = counts is None or typical / counts.median() < PLAUSIBLE_HEC[unit][0]
        if typical <= LARGEST_AVERAGE[unit] and too_small:
            part.rows = rows.assign(hec=rows.usage, usage=np.nan)
            part.table.findings += finding_if_any(
                "read_as_average",
                [f"{part.table.source}: {part.maybe_average}"],
                "A column has no counts beside it and is the size of one home's use.",
                "It was read as use per household.",
            )
            return
    if counts is None and rows.usage.notna().any() and rows[VALUES[1:]].isna().all(axis=None):
        raise InputError(
            f"{part.table.source}: there are totals but no household counts. Name their column "
            "with --column households=NAME, or give areas that have a households column. If the "
            "values are already per household, say --column hec=NAME."
        )


def _gridded(
    parts: list[UsageRows], counts: pd.Series | None, unit: str
) -> tuple[Panel, np.ndarray, np.ndarray, list[Finding]]:
    """Return the panel, which of its cells are merged and which revised, and findings on ids."""
    spellings = _one_spelling_per_area(parts)
    ids = pd.Index(spellings.unique(), name="area_id").sort_values()
    months = _month_range(parts)
    limits.require_at_most(len(ids), limits.MOST_AREAS, "areas", "Study fewer or larger areas.")
    limits.require_at_most(
        len(ids) * len(months), limits.MOST_PANEL_CELLS, "area-months", "Study a shorter period."
    )
    row_of = pd.Series(ids.get_indexer(spellings), spellings.index)
    size = len(ids) * len(months)
    values = np.full((len(VALUES), size), np.nan)
    present, merged, revised = np.zeros((3, size), bool)
    stated = np.zeros(size, np.int8)
    for part in parts:
        area = part.rows.area_id.cat
        rows = row_of.reindex(area.categories, fill_value=-1).to_numpy()[area.codes]
        cells = rows * len(months) + part.rows.month.to_numpy() - months.asi8[0]
        given = part.rows[VALUES].to_numpy().T
        last = ~pd.Index(cells).duplicated(keep="last")
        # An empty cell is no revision: wide files leave the months that they do not cover blank.
        last &= ~present[cells] | np.isfinite(given[[0, 2]]).any(axis=0)
        seen_before = last & present[cells]
        revised[cells[seen_before]] |= _differ(values[:, cells[seen_before]], given[:, seen_before])
        values[:, cells[last]] = given[:, last]
        revised[cells[~last]] |= _differ(given[:, ~last], values[:, cells[~last]])
        present[cells], merged[cells[last]] = True, part.rows.merged.to_numpy()[last]
        stated[cells[last]] = pd.Index(FLAGS).get_indexer(part.rows.flag[last]).clip(0)
    shape = (len(ids), len(months))
    usage, households, hec = values.reshape(-1, *shape)
    usage, households, hec = _completed(usage, households, hec, _counts_for(ids, counts))
    flags = _flags(present.reshape(shape), stated.reshape(shape), usage, households, hec)
    frames = [
        pd.DataFrame(cells, ids, months, copy=False) for cells in (usage, households, hec, flags)
    ]
    panel = Panel(frames[0], frames[1], frames[2], frames[3], unit)
    return panel, merged.reshape(shape), revised.reshape(shape), respelled_finding(spellings)


def _differ(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    return (~np.isclose(earlier, later, rtol=1e-9) & np.isfinite(earlier + later)).any(axis=0)


def _one_spelling_per_area(parts: list[UsageRows]) -> pd.Series:
    """Map each id to its fullest spelling, where one file lost the leading zeros of another."""
    each = [pd.Index(part.rows.area_id.unique().astype(str)) for part in parts]
    ids = each[0].append(each[1:]).unique()
    keys = pd.Series(match_keys(ids), ids)
    shared = keys[keys.duplicated(keep=False)]
    for part in parts if len(shared) else ():
        rows = part.rows.loc[part.rows.area_id.isin(shared.index), ["area_id", "month"]]
        rows = rows.astype({"area_id": str}).drop_duplicates()
        rows = rows.assign(area_id=rows.area_id.map(shared))
        # Two spellings side by side in one month are two areas.
        shared = shared[~shared.isin(rows.area_id[rows.duplicated()])]
    fullest = {
        key: max(sorted(group), key=len) for key, group in shared.groupby(shared).groups.items()
    }
    spellings = ids.to_series()
    spellings[shared.index] = [fullest[key] for key in shared]
    return spellings


def _month_range(parts: list[UsageRows]) -> pd.PeriodIndex:
    first = min(part.rows.month.min() for part in parts)
    last = max(part.rows.month.max() for part in parts)
    start, end = (pd.Period(ordinal=int(month), freq="M") for month in (first, last))
    limits.require_at_most(
        last - first + 1, limits.MOST_MONTHS, f"months ({start} to {end})", "Check the dates."
    )
    return pd.period_range(start, end, name="month")


def _counts_for(ids: pd.Index, counts: pd.Series | None) -> np.ndarray:
    if counts is None:
        return np.full(len(ids), np.nan)
    counts = counts.set_axis(counts.index.astype(str))
    return match_ids(ids, counts.index).map(counts).reindex(ids).to_numpy(float)


def _completed(
    usage: np.ndarray, households: np.ndarray, average: np.ndarray, area_counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Work out whichever of total, count and average a cell lacks from the other two."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        households = np.where(np.isnan(households) & (average != 0), usage / average, households)
        # The area table's counts stand in only for months in which no area has a count.
        uncounted = np.isnan(households).all(axis=0)
        households[:, uncounted] = area_counts[:, None]
        # The ratio beats a published average, which is rounded.
        hec = np.where((households > 0) & ~np.isnan(usage), usage / households, average)
        hec[np.isinf(hec)] = np.nan
        return np.where(np.isnan(usage), hec * households, usage), households, hec


def _flags(
    present: np.ndarray,
    stated: np.ndarray,
    usage: np.ndarray,
    households: np.ndarray,
    hec: np.ndarray,
) -> np.ndarray:
    conditions = {
        "missing": ~present,
        "suppressed": np.isnan(hec) & ~(usage > 0) | (households <= 0) & ~(usage > 0),
        "no_households": np.isnan(hec) | (households <= 0),
        "not_positive": hec <= 0,
    }
    codes = [np.int8(FLAGS.index(flag)) for flag in conditions]
    # A panel that ecmicro wrote keeps its flags when it is read again.
    return np.where(stated > 0, stated, np.select(list(conditions.values()), codes, np.int8(0)))
