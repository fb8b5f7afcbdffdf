"""From account-level bills to the panel."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ecmicro import limits
from ecmicro.bills.ledger import Ledger, rules_for
from ecmicro.bills.reading import RawBills
from ecmicro.bills.settling import Rules, Settled, settle
from ecmicro.bills.spreading import Calendar, Cells, DayWeights, spread
from ecmicro.errors import InputError
from ecmicro.findings import Finding, merge_findings
from ecmicro.panel.panel import FLAGS, Panel
from ecmicro.panel.screening import doubts, with_gross_errors_flagged
from ecmicro.parallel import stream_anywhere
from ecmicro.privacy import Privacy

if TYPE_CHECKING:
    import geopandas as gpd

    from ecmicro.io.weather import Weather

# A month that under this share of the usual account-days reach is at the edge of the export.
EDGE_SHARE = 0.75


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
    """Settle and spread every part, mask what is private, and draw up the ledger."""
    calendar, sample = Calendar.of(*raw.days), raw.part(0)
    size = len(raw.area_ids) * len(calendar.months)
    limits.require_at_most(
        size, limits.MOST_PANEL_CELLS, "area-months", "Check the dates and areas."
    )
    rules, findings = rules_for(raw, sample, end_inclusive)
    weights = DayWeights(np.zeros(len(raw.area_ids), int))
    if weather is not None and len(settled := settle(sample, rules).bills):
        from ecmicro.bills.degree_days import day_weights

        weights, finding = day_weights(settled, calendar, raw.area_ids, weather, areas)
        findings.append(finding)
    ledger, cells = Ledger(), spread(sample[:0], calendar, weights)
    parts = map(raw.part, range(raw.part_count))
    work = partial(_settled_cells, rules, calendar, weights)
    for done, (outcome, of_part) in enumerate(stream_anywhere(work, parts), 1):
        ledger.add(outcome)
        cells.absorb(of_part)
        if progress:
            progress(f"Spreading {raw.count:,} bills over months: {done / raw.part_count:.0%}")
    shown = privacy.allows(cells.accounts, cells.usage, cells.largest)
    if not shown.any():
        raise InputError(
            f"{raw.sources[0]}: no area has, in any month, {privacy}. Use larger areas, or set the "
            "rule with --min-accounts and --max-share ([privacy] in a study file)."
        )
    whole = _panel(cells, shown, raw, calendar)
    billed = whole.months[cells.accounts.any(axis=0)]
    panel = whole.between(str(billed[0]), str(billed[-1])).between(*period)
    within = whole.months.isin(panel.months)
    excluded = {
        "masked for privacy": _line(cells, ~shown & within),
        "outside the period": _line(cells, np.broadcast_to(~within, shown.shape)),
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
    table = ledger.table(("in the panel", panel.usage.sum(axis=None)), excluded, privacy)
    findings = [*raw.findings, *findings, *ledger.findings(), *doubts(_without_edges(panel))]
    return replace(panel, findings=tuple(merge_findings(findings)), ledger=table)


def _settled_cells(
    rules: Rules, calendar: Calendar, weights: DayWeights, part: np.ndarray
) -> tuple[Settled, Cells]:
    settled = settle(part, rules)
    return settled._replace(bills=part[:0].copy()), spread(settled.bills, calendar, weights)


def _panel(cells: Cells, shown: np.ndarray, raw: RawBills, calendar: Calendar) -> Panel:
    usage = np.where(shown, cells.usage, np.nan)
    households = np.where(shown, cells.account_days / np.diff(calendar.edges), np.nan)
    conditions = {"missing": cells.accounts == 0, "masked": ~shown, "not_positive": usage <= 0}
    flags = np.select([*conditions.values()], [*map(FLAGS.index, conditions)]).astype(np.int8)
    usage, households, flags = (
        pd.DataFrame(v, raw.area_ids, calendar.months) for v in (usage, households, flags)
    )
    return with_gross_errors_flagged(Panel(usage, households, usage / households, flags, raw.unit))


def _line(cells: Cells, marked: np.ndarray) -> tuple[float, float, float]:
    """Return the cells' energy, at least how many accounts they hold, and at most the largest's."""
    accounts, largest = cells.accounts * marked, cells.largest * marked
    return cells.usage[marked].sum(), accounts.sum(axis=0).max(), largest.max(axis=0).sum()


def _without_edges(panel: Panel) -> Panel:
    """Counts rise and fall where the export starts and stops, which is no finding."""
    totals = panel.households.sum()
    full = panel.months[totals >= EDGE_SHARE * totals.median()]
    return panel.between(str(full[0]), str(full[-1]))
