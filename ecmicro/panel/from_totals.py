"""From area totals to the panel."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ecmicro.core import limits
from ecmicro.core.findings import Finding, finding_if_any, merge_findings
from ecmicro.core.privacy import Privacy
from ecmicro.io.energy_columns import UsageOptions
from ecmicro.io.ids import match_ids
from ecmicro.io.usage import VALUES, UsageRows
from ecmicro.panel.calendarisation import calendarised, read_cycle_findings
from ecmicro.panel.panel import FLAGS, Panel
from ecmicro.panel.screening import (
    PLAUSIBLE_HEC,
    cell_finding,
    require_usable,
    screened,
    screening_findings,
)
from ecmicro.panel.totals import combine, month_name, row_name

# Above this a month's figure is no average home's, and below it hardly an area's total.
LARGEST_AVERAGE = {"kWh": 3_000, "therms": 300}


def panel_of_totals(
    tables: list[UsageRows],
    options: UsageOptions,
    areas: pd.DataFrame | None,
    privacy: Privacy,
    period: tuple[str | None, str | None],
) -> Panel:
    """Lay the rows of all files out by area and month, and flag what must not be used."""
    if areas is not None and "area_id" in areas and "households" in areas:
        areas = areas.set_index("area_id")
    counts = areas["households"] if areas is not None and "households" in areas else None
    rows, unit, findings = combine(tables, options)
    rows = _with_averages(rows, tables, counts, unit)
    panel, merged, revised = _gridded(rows, _month_range(rows, tables), counts, unit)
    panel, unchecked = _masked(panel, privacy)
    wanted = panel.months.isin(panel.between(*period).months)
    findings += [finding for each in tables for finding in each.table.findings]
    findings += cell_finding(
        panel,
        "conflicting_duplicate",
        revised & wanted,
        "The same area and month is given twice, with different values.",
        "The later file or row was used.",
    )
    findings += cell_finding(
        panel,
        "merged_area",
        merged & wanted & panel.usable.to_numpy(),
        "The utility marks cells as combined with a neighbouring area.",
        "They are still used, since use is per household.",
    )
    # The whole history helps to spot errors, also when only a part of it is wanted.
    whole = screened(calendarised(panel, options.months_per_bill))
    lead = len(whole.months) - len(panel.months)
    panel = whole.between(*period)
    require_usable(panel, tables[0].table.source, privacy)
    findings += _uncounted(panel) + read_cycle_findings(panel)
    # At either end only some routes cover a month, which is no finding.
    inner = panel.months.intersection(whole.months[lead : len(whole.months) - lead])
    findings += [*screening_findings(panel.over(inner) if len(inner) else panel), unchecked]
    return replace(panel, findings=tuple(merge_findings(findings)))


def _uncounted(panel: Panel) -> list[Finding]:
    message = "The usage has totals without counts of households."
    action = (
        "Zones need only the shape of use. Regression, kriging, forecasts and rates need a column "
        "of households, in the usage or the areas."
    )
    return [Finding("no_counts", len(panel.area_ids), message, action, (), "major")] * (
        not panel.has_hec
    )


def _masked(panel: Panel, privacy: Privacy) -> tuple[Panel, Finding]:
    """Blank the cells that have too few households, or may have, and say what is not checked."""
    few = (panel.households > 0) & (panel.households < privacy.min_accounts - 1e-9)
    few |= panel.flag_codes == FLAGS.index("masked")
    # Beside areas that have a count, a total without one may be of a single home.
    unknown = (panel.flag_codes == FLAGS.index("no_households")) & (privacy.min_accounts > 1)
    uncounted = (panel.usable & ~few & panel.households.isna()).any(axis=None)
    finding = Finding(
        "privacy_unchecked",
        int((panel.usable & ~few).sum(axis=None)),
        f"Area totals do not show {'how many accounts a cell has, nor ' * bool(uncounted)}whether "
        "one account dominates a cell.",
        "That part of the privacy rule was not checked.",
    )
    names = ("usage", "households", "published_hec")
    values = {name: getattr(panel, name).mask(few | unknown) for name in names}
    flags = panel.flag_codes.mask(few, FLAGS.index("masked"))
    return replace(panel, flag_codes=flags, **values), finding


def _with_averages(
    rows: pd.DataFrame, tables: list[UsageRows], counts: pd.Series | None, unit: str
) -> pd.DataFrame:
    """Read a column called just ``kWh`` or ``use`` as an average where its size shows it is one."""
    values = rows[VALUES].to_numpy(copy=True)
    for number, at in rows.groupby("table").indices.items():
        table, usage = tables[number].table, values[at, 0]
        if (name := tables[number].maybe_average) and (usage > 0).any():
            typical = np.median(usage[usage > 0])
            too_small = counts is None or typical / counts.median() < PLAUSIBLE_HEC[unit][0]
            if typical <= LARGEST_AVERAGE[unit] and too_small:
                values[at, 0], values[at, 2] = np.nan, usage
                table.findings += finding_if_any(
                    "read_as_average",
                    [f"{table.source}: {name}"],
                    "A column has no counts beside it and is the size of one home's use.",
                    "It was read as use per household.",
                    "major",
                )
    return rows.assign(**dict(zip(VALUES, values.T, strict=True)))


def _month_range(rows: pd.DataFrame, tables: list[UsageRows]) -> pd.PeriodIndex:
    first, last = (rows.iloc[at] for at in (rows.month.argmin(), rows.month.argmax()))
    ends = " to ".join(
        f"{month_name(row.month)} in {row_name(row, tables)}" for row in (first, last)
    )
    count = last.month - first.month + 1
    limits.require_at_most(count, limits.MOST_MONTHS, "months", f"Check the dates, from {ends}.")
    return pd.period_range(month_name(first.month), periods=count, freq="M", name="month")


def _gridded(
    rows: pd.DataFrame, months: pd.PeriodIndex, counts: pd.Series | None, unit: str
) -> tuple[Panel, np.ndarray, np.ndarray]:
    """Return the panel, and which of its cells are merged and which revised."""
    ids = pd.Index(rows.area_id.cat.categories, name="area_id")
    limits.require_at_most(len(ids), limits.MOST_AREAS, "areas", "Study fewer or larger areas.")
    limits.require_at_most(
        len(ids) * len(months), limits.MOST_PANEL_CELLS, "area-months", "Study a shorter period."
    )
    cells = rows.area_id.cat.codes.to_numpy(), rows.month.to_numpy() - months.asi8[0]

    def grid(values: object, blank: object) -> np.ndarray:
        laid = np.full((len(ids), len(months)), blank)
        laid[cells] = values
        return laid

    usage, households, hec = (grid(rows[name], np.nan) for name in VALUES)
    stated = grid(pd.Index(FLAGS).get_indexer(rows.flag).clip(0), np.int8(0))
    usage, households, hec = _completed(usage, households, hec, _counts_for(ids, counts))
    flags = _flags(grid(True, False), stated, usage, households, hec)
    frames = [pd.DataFrame(v, ids, months, copy=False) for v in (usage, households, hec, flags)]
    panel = Panel(frames[0], frames[1], frames[2], frames[3], unit)
    return panel, grid(rows.merged, False), grid(rows.revised, False)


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
    if np.isnan(hec).all() and np.isnan(households).all():
        conditions = {
            "missing": ~present,
            "suppressed": np.isnan(usage),
            "not_positive": usage <= 0,
        }
    codes = [np.int8(FLAGS.index(flag)) for flag in conditions]
    # A panel that ecmicro wrote keeps its flags when it is read again.
    return np.where(stated > 0, stated, np.select(list(conditions.values()), codes, np.int8(0)))
