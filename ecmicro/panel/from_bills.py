"""From account-level bills to the panel."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ecmicro.bills.calendarisation import Calendar, Cells, DayWeights, calendarise
from ecmicro.bills.cancel_rebill import Reconciled, Rules, reconcile
from ecmicro.bills.ledger import IN_PANEL, MASKED, OUTSIDE, Ledger, rules_for
from ecmicro.bills.reading import RawBills
from ecmicro.core import limits
from ecmicro.core.findings import Finding, merge_findings
from ecmicro.core.parallel import stream_anywhere
from ecmicro.core.privacy import MOST_SHARE_OF_A_POOL, Privacy
from ecmicro.panel.panel import FLAGS, Panel
from ecmicro.panel.screening import require_usable, screened, screening_findings

if TYPE_CHECKING:
    import geopandas as gpd

    from ecmicro.weather.model import Weather

# Bills of up to two months, read on any day, thin out over this many months at each end.
EDGE_MONTHS = 3


def panel_of_bills(
    raw: RawBills,
    *,
    privacy: Privacy,
    period: tuple[str | None, str | None],
    end_inclusive: bool | None,
    weather: Weather | None,
    areas: gpd.GeoDataFrame | None,
    progress: Callable[[str], None] | None,
) -> Panel:
    """Reconcile and spread every part, mask what is private, and draw up the ledger."""
    calendar, sample = Calendar.of(*raw.days), raw.part(0)
    size = len(raw.area_ids) * len(calendar.months)
    limits.require_at_most(
        size, limits.MOST_PANEL_CELLS, "area-months", "Check the dates and areas."
    )
    rules, findings = rules_for(raw, sample, end_inclusive)
    weights = DayWeights(np.zeros(len(raw.area_ids), int))
    if weather is not None and len(reconciled := reconcile(sample, rules).bills):
        from ecmicro.bills.degree_days import day_weights

        weights, finding = day_weights(reconciled, calendar, raw.area_ids, weather, areas)
        findings.append(finding)
    ledger, cells = Ledger(), calendarise(sample[:0], calendar, weights)
    parts = map(raw.part, range(raw.part_count))
    work = partial(_reconciled_cells, rules, calendar, weights)
    for done, (outcome, of_part) in enumerate(stream_anywhere(work, parts), 1):
        ledger.add(outcome)
        cells.absorb(of_part)
        if progress:
            progress(f"Spreading {raw.count:,} bills over months: {done / raw.part_count:.0%}")
    findings += ledger.audit(raw)
    shown = privacy.allows(cells.accounts, cells.gross, cells.largest) & (cells.accounts > 0)
    whole = _panel(cells, shown, raw, calendar)
    require_usable(whole, raw.sources[0], privacy)
    billed = whole.months[cells.accounts.any(axis=0)]
    panel = whole.between(str(billed[0]), str(billed[-1])).between(*period)
    require_usable(panel, raw.sources[0], privacy)
    within = whole.months.isin(panel.months)
    excluded = {
        MASKED: _line(cells, ~shown & within),
        OUTSIDE: _line(cells, np.broadcast_to(~within, shown.shape)),
    }
    # The id of a lone account's area may be its address, or a misplaced account number.
    lone = (cells.accounts.max(axis=1) <= 1) & ~shown.any(axis=1)
    panel = panel.select(panel.area_ids[~lone])
    if lone.any():
        message, action = (
            "Areas never have more than one account.",
            "They are masked, and not named.",
        )
        findings.append(Finding("lone_accounts", int(lone.sum()), message, action))
    table = ledger.table((IN_PANEL, panel.usage.sum(axis=None)), excluded, privacy)
    findings = [*raw.findings, *findings, *screening_findings(_without_edges(panel))]
    return replace(panel, findings=tuple(merge_findings(findings)), ledger=table)


def _reconciled_cells(
    rules: Rules, calendar: Calendar, weights: DayWeights, part: np.ndarray
) -> tuple[Reconciled, Cells]:
    reconciled = reconcile(part, rules)
    return reconciled._replace(bills=part[:0].copy()), calendarise(
        reconciled.bills, calendar, weights
    )


def _panel(cells: Cells, shown: np.ndarray, raw: RawBills, calendar: Calendar) -> Panel:
    usage = np.where(shown, cells.usage, np.nan)
    households = np.where(shown, cells.account_days / np.diff(calendar.edges), np.nan)
    conditions = {"missing": cells.accounts == 0, "masked": ~shown, "not_positive": usage <= 0}
    flags = np.select([*conditions.values()], [*map(FLAGS.index, conditions)]).astype(np.int8)
    usage, households, flags = (
        pd.DataFrame(v, raw.area_ids, calendar.months) for v in (usage, households, flags)
    )
    return screened(Panel(usage, households, usage / households, flags, raw.unit))


def _line(cells: Cells, marked: np.ndarray) -> tuple[float, float, float]:
    """Return the cells' energy, at least how many accounts they hold, and at most the largest's."""
    accounts, largest = cells.accounts * marked, cells.largest * marked
    # Where one area has most of it, the others hide nothing of that area.
    by_area = (cells.gross * marked).sum(axis=1)
    counted = by_area > MOST_SHARE_OF_A_POOL * by_area.sum()
    heads = accounts[counted if counted.any() else slice(None)].sum(axis=0).max()
    return cells.usage[marked].sum(), heads, largest.max(axis=0).sum()


def _without_edges(panel: Panel) -> Panel:
    """Counts rise and fall where the export starts and stops, which is no finding."""
    full, count = np.flatnonzero(panel.coverage >= 0.9), len(panel.months)
    first, last = min(full[0], EDGE_MONTHS), max(full[-1], count - 1 - EDGE_MONTHS)
    return panel.between(str(panel.months[first]), str(panel.months[last]))
