"""Calendarising area totals that are booked in the month billed, every two or three months."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.ndimage import convolve1d

from ecmicro.core.errors import InputError
from ecmicro.core.findings import Finding
from ecmicro.core.statistics import least_squares, nanmedian
from ecmicro.panel.panel import FLAGS, Panel
from ecmicro.panel.read_cycles import CYCLE_SUMS, ReadCycles, ahead, find_read_cycles

CYCLE_NAMES = {2: "two", 3: "three"}
# By the month's number modulo the cycle's length.
ROUTE_NAMES = {
    2: ("even months", "odd months"),
    3: ("Mar Jun Sep Dec", "Jan Apr Jul Oct", "Feb May Aug Nov"),
}
# A route with less of an area's use is a few movers, whose absence leaves no month incomplete.
# Beyond the ends of the record no bill is absent by chance.
SMALLEST_ROUTE, SMALLEST_ROUTE_AT_AN_END = 0.15, 0.02
# The weight of second differences, against the misfit of the bills, in the territory's months.
SMOOTHNESS = 0.003
OWN_ROUNDS = 2


def calendarised(panel: Panel, months_per_bill: int | None = None) -> Panel:
    """Spread use that is booked in the month billed over the months that its bills cover.

    A bill of two months covers the month billed and the one before, so the panel starts a month
    earlier. Each bill is split in proportion to the territory's use in those months, times a smooth
    factor of the area's own, as in Denton's (1971) proportional benchmarking. Energy is conserved.
    A panel without a read cycle comes back as it is.
    """
    are_averages = bool(panel.usage.isna().all(axis=None))
    billed = np.nan_to_num((panel.published_hec if are_averages else panel.usage).to_numpy())
    counts = (billed != 0) * (1.0 if are_averages else np.nan_to_num(panel.households.to_numpy()))
    daily = billed / panel.months.days_in_month.to_numpy()
    cycles = find_read_cycles(daily, counts, months_per_bill)
    if (lead := int(cycles.lengths.max()) - 1) == 0:
        return panel
    at = np.arange(len(panel.months))
    on_cycle = (at >= cycles.start[:, None]) & (at < cycles.stop[:, None])
    table = _table(panel, billed * on_cycle, cycles)
    if not months_per_bill:
        _require_no_calendar_quarters(table)
    months = pd.period_range(panel.months[0] - lead, panel.months[-1], name="month")
    usage, households, hec, flags = (f.to_numpy(copy=True) for f in panel.over(months).frames)
    billed, counts = (np.pad(v, [(0, 0), (lead, 0)]) for v in (billed, counts))
    on_cycle = np.pad(on_cycle, [(0, 0), (lead, 0)], mode="edge")
    for length in np.unique(cycles.lengths[cycles.lengths > 1]):
        rows = cycles.lengths == length
        long, monthly = billed[rows] * on_cycle[rows], billed[rows] * ~on_cycle[rows]
        homes = _homes_billed(long, counts[rows] * on_cycle[rows], length)
        # Which days the bills about a change of cycle cover is not known.
        width = 2 * length + 1
        changing = (
            convolve1d(1 * on_cycle[rows], np.ones(width), axis=1, mode="nearest") % width > 0
        )
        use = _spread(long, homes, changing, length, months.days_in_month.to_numpy()) + monthly
        homes = np.where(on_cycle[rows], ahead(homes, length).sum(axis=0), counts[rows])
        unbilled = ~ahead(long != 0, length).any(axis=0) & (monthly == 0)
        use[unbilled], homes[homes <= 0] = np.nan, np.nan
        incomplete = _incomplete(long, length) & on_cycle[rows] | changing
        masked = ahead(flags[rows] == FLAGS.index("masked"), length).any(axis=0)
        conditions = {
            "masked": unbilled & masked,
            "missing": unbilled,
            "incomplete": incomplete,
            "not_positive": use <= 0,
        }
        flags[rows] = np.select([*conditions.values()], [*map(FLAGS.index, conditions)])
        hec[rows] = use / homes
        if not are_averages:
            usage[rows], households[rows] = use, homes
    frames = [pd.DataFrame(v, panel.area_ids, months) for v in (usage, households, hec, flags)]
    return replace(panel.with_frames(frames), read_cycles=table)


def read_cycle_findings(panel: Panel) -> list[Finding]:
    """Report the areas whose use was calendarised."""
    if panel.read_cycles is None:
        return []
    findings = []
    for length, areas in panel.read_cycles.query("months_per_bill > 1").groupby("months_per_bill"):
        routes = ", ".join(f"{n:,} in {name}" for name, n in areas.billed_in.value_counts().items())
        changing = int((areas.monthly_until.notna() | areas.monthly_from.notna()).sum())
        message = f"Areas are billed every {CYCLE_NAMES[length]} months: {routes}."
        message += f" For part of the time {changing:,} are billed monthly." * bool(changing)
        action = "Each bill was spread over the months that it covers, with energy conserved."
        findings.append(Finding("read_cycle", len(areas), message, action, (), "major"))
    return findings


def _require_no_calendar_quarters(table: pd.DataFrame) -> None:
    if set(table.billed_in[table.months_per_bill > 1]) == {ROUTE_NAMES[3][1]}:
        raise InputError(
            "All quarterly use is dated January, April, July or October, which may be the first "
            "month of a quarter or the month billed. Write calendar quarters as 2024Q1, or for "
            "the month billed say --months-per-bill 3."
        )


def _by_route(values: np.ndarray, length: int) -> np.ndarray:
    """Return each cell's route's mean over the bills that it has."""
    routes = np.eye(length)[np.arange(values.shape[1]) % length]
    return values @ routes / np.maximum((values != 0) @ routes, 1) @ routes.T


def _homes_billed(billed: np.ndarray, counts: np.ndarray, length: int) -> np.ndarray:
    """Return the homes on each bill. A count of all an area's homes is shared among its routes."""
    times = (counts > 0) @ np.eye(length)[np.arange(billed.shape[1]) % length]
    sizes, homes = (_by_route(np.abs(v), length)[:, :length] for v in (billed, counts))
    regular = 2 * times.min(axis=1) > times.max(axis=1)
    telling = regular & (sizes.max(axis=1) > 1.1 * sizes.min(axis=1))
    of_homes, of_sizes = (np.ptp(np.log(v[telling]), axis=1) for v in (homes, sizes))
    if not telling.any() or np.median(of_homes / of_sizes) >= 0.5:
        return counts
    usual = _by_route(np.abs(billed), length) * (billed != 0)
    cycle = np.maximum(ahead(usual, length).sum(axis=0), _behind(usual, length))
    return counts * usual / np.where(cycle > 0, cycle, 1)


def _behind(values: np.ndarray, length: int) -> np.ndarray:
    """Add up each month's value and those of the earlier months that its bill covers."""
    return ahead(values[:, ::-1], length).sum(axis=0)[:, ::-1]


def _split(billed: np.ndarray, guide: np.ndarray, length: int) -> np.ndarray:
    """Share each bill among its months in proportion to a positive guide."""
    return guide * ahead(billed / _behind(guide, length), length).sum(axis=0)


def _spread(
    billed: np.ndarray, homes: np.ndarray, doubtful: np.ndarray, length: int, days: np.ndarray
) -> np.ndarray:
    # The guide is for a steady number of homes, so that a thin file does not bend it.
    size = np.abs(billed) * np.where(homes > 0, _by_route(homes, length) / homes.clip(1e-9), 1)
    size[doubtful] = 0
    size /= size.mean(axis=1, keepdims=True).clip(1e-300)
    whole = ~_incomplete(billed * ~doubtful, length) & ahead(size > 0, length).any(axis=0)
    exporting = (billed < 0).any(axis=1)
    guide = indicator = _indicator(size if exporting.all() else size[~exporting], length, days)
    for _ in range(OWN_ROUNDS):
        ratio = _split(size, guide, length) / indicator
        total, weight = (
            convolve1d(v, np.convolve(CYCLE_SUMS[length], [1, 2, 1]), axis=1, mode="constant")
            for v in (ratio * whole, 1.0 * whole)
        )
        guide = indicator * (total + 1e-3) / (weight + 1e-3)
    return _split(billed, guide, length)


def _indicator(size: np.ndarray, length: int, days: np.ndarray) -> np.ndarray:
    """Return a row with the territory's use by month: the smoothest that gives its median bills.

    The routes are read in different months, so together they resolve single months.
    """
    usual = _by_route(size, length)
    counted = (size > 0) & (usual > SMALLEST_ROUTE * length)
    bills = nanmedian(np.where(counted, size / usual.clip(1e-300), np.nan), axis=0)
    known, months = np.flatnonzero(np.isfinite(bills)), len(days)
    if len(known) < 3:
        return days[None] / days.mean()
    covers = (np.tri(months) - np.tri(months, k=-length))[known] * days / (length * days.mean())
    # The routes' bills span different months, so each route has a scale of its own.
    scales = np.eye(length)[known % length]
    bend = np.diff(np.eye(months), 2, axis=0) * np.sqrt(SMOOTHNESS)
    bend /= np.interp(np.arange(months - 2) + 1.5, known, bills[known])[:, None]
    # A route of a few areas is a poor witness of the territory.
    areas = counted.sum(axis=0)[known]
    root = np.sqrt(np.minimum(4 * areas / areas.max(), 1))
    design = np.hstack([covers / bills[known, None], scales - scales.mean(axis=0)]) * root[:, None]
    design = np.vstack([design, np.pad(bend, [(0, 0), (0, length)])])
    daily = least_squares(design, np.pad(root, (0, len(bend)))).coefficients[:months]
    return np.maximum(daily, 0.2 * bills[known].min())[None] * days / days.mean()


def _incomplete(billed: np.ndarray, length: int) -> np.ndarray:
    """Mark the months that a missing bill covers: one whose route is billed a cycle away."""
    size = np.pad(np.abs(billed), [(0, 0), (length, 2 * length)])
    usual = length * size.sum(axis=1) / np.maximum(ahead(size > 0, length).any(axis=0).sum(1), 1)
    expected = np.maximum(size[:, : -2 * length], size[:, 2 * length :])
    smallest = np.full(expected.shape[1], SMALLEST_ROUTE)
    smallest[: length - 1] = smallest[-length:] = SMALLEST_ROUTE_AT_AN_END
    missing = (expected > np.outer(usual, smallest)) & (size[:, length:-length] == 0)
    return ahead(missing, length)[:, :, : billed.shape[1]].max(axis=0)


def _table(panel: Panel, billed: np.ndarray, cycles: ReadCycles) -> pd.DataFrame:
    """Return ``area_id, months_per_bill, billed_in, monthly_until, monthly_from``."""
    billed_in = np.full(len(billed), "every month", object)
    for length, routes in ROUTE_NAMES.items():
        by_route = np.abs(billed) @ np.eye(length)[panel.months.month % length]
        single = by_route.max(axis=1) > (1 - SMALLEST_ROUTE) * by_route.sum(axis=1)
        named = np.where(single, np.array(routes)[by_route.argmax(axis=1)], "mixed routes")
        billed_in[cycles.lengths == length] = named[cycles.lengths == length]
    months = np.array([*panel.months.astype(str), None])
    return pd.DataFrame({
        "area_id": panel.area_ids,
        "months_per_bill": cycles.lengths,
        "billed_in": billed_in,
        "monthly_until": months[cycles.start - 1],
        "monthly_from": months[cycles.stop],
    })  # fmt: skip
