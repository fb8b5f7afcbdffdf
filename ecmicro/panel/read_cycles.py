"""Area totals from meters read every two or three months: detection and calendarisation."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.ndimage import convolve1d
from scipy.special import stdtrit

from ecmicro.core.findings import Finding
from ecmicro.panel.panel import FLAGS, Panel

# By months per bill, the centred moving sum over one cycle, which cancels the cycle exactly.
CYCLE_SUMS = {2: (0.5, 1.0, 0.5), 3: (1.0, 1.0, 1.0)}
CYCLE_NAMES = {2: "two", 3: "three"}
FEWEST_CYCLES = 2
# The months of a cycle must differ by this share of its use, and beyond chance at this level.
SMALLEST_IMBALANCE, LEVEL = 0.08, 1e-3
# Where under this share of the areas do, two or more need twice the evidence.
FEWEST_AREAS_SHARE = 0.1
# From this share of the areas, the others may be on the same cycle with evenly mixed routes.
USUAL_CYCLE_SHARE = 0.25
# A route with less of an area's use is a few movers, whose absence leaves no month incomplete.
# Beyond the ends of the record no bill is by chance absent.
SMALLEST_ROUTE, SMALLEST_ROUTE_AT_AN_END = 0.15, 0.02
MOST_POOLED, POOLED_ROUNDS, OWN_ROUNDS = 2_000, 8, 2


def calendarised(panel: Panel) -> Panel:
    """Spread use that is booked in the month billed over the months that its bills cover.

    A bill of two months covers the month billed and the one before, so the panel starts a month
    earlier. Each bill is split in proportion to the territory's use in those months, times a smooth
    factor of the area's own, as in Denton's (1971) proportional benchmarking. Energy is conserved.
    A panel without a read cycle comes back as it is.
    """
    are_averages = panel.usage.isna().all(axis=None)
    values = (panel.published_hec if are_averages else panel.usage).to_numpy()
    billed = np.nan_to_num(values)
    days = panel.months.days_in_month.to_numpy()
    lengths = months_per_bill(billed / days)
    if (lead := int(lengths.max()) - 1) == 0:
        return panel
    months = pd.period_range(panel.months[0] - lead, panel.months[-1], name="month")
    widened = panel.over(months)
    usage, households, hec, flags = (frame.to_numpy(copy=True) for frame in widened.frames)
    billed = np.pad(billed, [(0, 0), (lead, 0)])
    counts = 1.0 * (billed != 0) if are_averages else np.nan_to_num(households) * (billed != 0)
    for length in np.unique(lengths[lengths > 1]):
        rows = lengths == length
        use = _spread(billed[rows], length, months.days_in_month.to_numpy())
        homes = _homes_covered(billed[rows], counts[rows], length)
        flags[rows] = _flags(billed[rows], flags[rows], use, length)
        use[~_ahead(billed[rows] != 0, length).any(axis=0)] = np.nan
        hec[rows] = use / homes
        if not are_averages:
            usage[rows], households[rows] = use, homes
    cycles = _table(panel, billed[:, lead:], lengths)
    frames = [pd.DataFrame(v, panel.area_ids, months) for v in (usage, households, hec, flags)]
    return replace(panel.with_frames(frames), read_cycles=cycles)


def months_per_bill(daily: np.ndarray) -> np.ndarray:
    """Return 1, 2 or 3 for each row of billed use, which is 0 where nothing was billed."""
    lengths, active = np.ones(len(daily), int), daily.any(axis=1)
    for length in CYCLE_SUMS:
        if daily.shape[1] < FEWEST_CYCLES * length + 2:
            continue
        evidence = _evidence(np.abs(daily), length) * (lengths == 1)
        are_many = (evidence > 1).sum() >= FEWEST_AREAS_SHARE * active.sum()
        if are_many or (evidence > 2).sum() > 1:
            lengths[evidence > (1 if are_many else 2)] = length
    usual = max(CYCLE_SUMS, key=lambda length: (lengths == length).sum())
    cyclic, steady = lengths == usual, (lengths == 1) & active
    if (
        steady.any()
        and cyclic.sum() >= USUAL_CYCLE_SHARE * active.sum()
        and _lag_alike(daily[steady], daily[cyclic], usual)
    ):
        lengths[steady] = usual
    return lengths


def read_cycle_findings(panel: Panel) -> list[Finding]:
    """Report the areas whose use was calendarised."""
    if panel.read_cycles is None:
        return []
    return [
        Finding(
            "read_cycle",
            len(areas),
            f"Areas are billed every {CYCLE_NAMES[length]} months, with use booked in the month "
            "billed.",
            "Each bill was spread over the months that it covers, with energy conserved.",
            (", ".join(f"{n:,} in {name}" for name, n in areas.billed_in.value_counts().items()),),
            "major",
        )
        for length, areas in panel.read_cycles.groupby("months_per_bill")
        if length > 1
    ]


def _cycle_sums(billed: np.ndarray, length: int) -> np.ndarray:
    """Return the use of the cycle about each month but the first and the last."""
    return convolve1d(billed, CYCLE_SUMS[length], axis=1)[:, 1:-1]


def _evidence(billed: np.ndarray, length: int) -> np.ndarray:
    """Test that a cycle's months have unequal shares of it: t over its critical value."""
    sums = _cycle_sums(billed, length)
    seen = sums > 0
    shares = billed[:, 1:-1] / np.where(seen, sums, 1)
    phases = np.eye(length)[np.arange(shares.shape[1]) % length]
    counts = seen @ phases
    means = shares @ phases / np.maximum(counts, 1)
    squares = (np.square(shares - means @ phases.T) * seen).sum(axis=1)
    fewest, gap = counts.min(axis=1), np.ptp(means, axis=1)
    # Adjacent shares have the same noise with opposite signs, which doubles a gap's variance.
    dof = np.maximum(counts.sum(axis=1) - length, 1)
    error = np.sqrt(4 * squares / dof / np.fmax(fewest, 1))
    t = gap / np.fmax(error, 1e-9) * (fewest >= FEWEST_CYCLES) * (gap > SMALLEST_IMBALANCE)
    return t / stdtrit(dof, 1 - LEVEL / 2)


def _lag_alike(steady: np.ndarray, cyclic: np.ndarray, length: int) -> bool:
    """Tell evenly mixed routes from monthly bills: longer bills show the seasons later."""

    def pooled(billed: np.ndarray) -> np.ndarray:
        sums = _cycle_sums(billed, length)
        series = np.median(sums / np.fmax(np.abs(sums).mean(axis=1, keepdims=True), 1e-300), axis=0)
        return series - series.mean()

    theirs, ours = pooled(cyclic)[length - 1 :], pooled(steady)
    delayed = np.convolve(ours, np.ones(length), "valid")
    as_billed, if_delayed = (
        theirs @ (v - v.mean()) / (v.std() or 1) for v in (ours[length - 1 :], delayed)
    )
    return bool(as_billed >= if_delayed)


def _ahead(values: np.ndarray, length: int) -> np.ndarray:
    """Stack each month's value and those of the later months whose bills cover it too."""
    padded = np.pad(values, [(0, 0), (0, length - 1)])
    return np.stack([padded[:, step : step + values.shape[1]] for step in range(length)])


def _split(billed: np.ndarray, guide: np.ndarray, length: int) -> np.ndarray:
    """Share each bill among its months in proportion to a positive guide."""
    covered = _ahead(guide[:, ::-1], length).sum(axis=0)[:, ::-1]
    return guide * _ahead(billed / covered, length).sum(axis=0)


def _spread(billed: np.ndarray, length: int, days: np.ndarray) -> np.ndarray:
    size = np.abs(billed)
    size /= size.mean(axis=1, keepdims=True)
    whole = ~_incomplete(billed, length) & _ahead(size > 0, length).any(axis=0)
    # The routes are read in different months, so together they resolve single months.
    pool, indicator = slice(None, None, len(billed) // MOST_POOLED + 1), days[None] / days.mean()
    for done in range(POOLED_ROUNDS):
        use = _split(size[pool], indicator, length)
        use = np.minimum(use, 3 * indicator) * whole[pool]
        indicator = (use.sum(axis=0) + 1e-3 * indicator) / (whole[pool].sum(axis=0) + 1e-3)
        if done < POOLED_ROUNDS // 2:
            # Where one route is all there is, the split is the smoothest that fits the bills.
            indicator = days * convolve1d(indicator / days, CYCLE_SUMS[length]) / length
    guide = indicator
    for _ in range(OWN_ROUNDS):
        ratio = _split(size, guide, length) / indicator
        total, weight = (
            convolve1d(v, np.convolve(CYCLE_SUMS[length], [1, 2, 1]), axis=1, mode="constant")
            for v in (ratio * whole, 1.0 * whole)
        )
        guide = indicator * (total + 1e-3) / (weight + 1e-3)
    return _split(billed, guide, length)


def _incomplete(billed: np.ndarray, length: int) -> np.ndarray:
    """Mark the months that a missing bill covers: one whose route is billed a cycle away."""
    size = np.pad(np.abs(billed), [(0, 0), (length, 2 * length)])
    usual = length * size.sum(axis=1) / np.maximum(_ahead(size > 0, length).any(axis=0).sum(1), 1)
    expected = np.maximum(size[:, : -2 * length], size[:, 2 * length :])
    smallest = np.full(expected.shape[1], SMALLEST_ROUTE)
    smallest[: length - 1] = smallest[-length:] = SMALLEST_ROUTE_AT_AN_END
    missing = (expected > np.outer(usual, smallest)) & (size[:, length:-length] == 0)
    return _ahead(missing, length)[:, :, : billed.shape[1]].max(axis=0)


def _homes_covered(billed: np.ndarray, counts: np.ndarray, length: int) -> np.ndarray:
    """Add up counts of the homes billed in a month. Counts of all homes stay as they are."""
    routes = np.eye(length)[np.arange(billed.shape[1]) % length]
    times = (counts > 0) @ routes
    sizes, homes = (v @ routes / np.maximum(times, 1) for v in (np.abs(billed), counts))
    regular = 2 * times.min(axis=1) > times.max(axis=1)
    telling = regular & (sizes.max(axis=1) > 1.2 * sizes.min(axis=1))
    of_homes, of_sizes = (np.ptp(np.log(v[telling]), axis=1) for v in (homes, sizes))
    are_of_all = telling.any() and np.median(of_homes / of_sizes) < 0.5
    heads = _ahead(counts, length)
    homes = heads.max(axis=0) if are_of_all else heads.sum(axis=0)
    return np.where(homes > 0, homes, np.nan)


def _flags(billed: np.ndarray, flags: np.ndarray, use: np.ndarray, length: int) -> np.ndarray:
    """Flag the months without all their bills. One without any has the reason given for them."""
    conditions = [
        ~_ahead(billed != 0, length).any(axis=0),
        _incomplete(billed, length),
        use <= 0,
    ]
    reasons = np.maximum(_ahead(flags, length).max(axis=0), FLAGS.index("missing"))
    return np.select(conditions, [reasons, *map(FLAGS.index, ("incomplete", "not_positive"))])


def _table(panel: Panel, billed: np.ndarray, lengths: np.ndarray) -> pd.DataFrame:
    """Return ``area_id, months_per_bill, billed_in``."""
    names = {
        2: ("even months", "odd months"),
        3: ("Mar, Jun, ...", "Jan, Apr, ...", "Feb, May, ..."),
    }
    billed_in = np.full(len(lengths), "every month", object)
    for length, routes in names.items():
        by_route = np.abs(billed) @ np.eye(length)[panel.months.month % length]
        single = by_route.max(axis=1) > (1 - SMALLEST_ROUTE) * by_route.sum(axis=1)
        named = np.where(single, np.array(routes)[by_route.argmax(axis=1)], "mixed routes")
        billed_in[lengths == length] = named[lengths == length]
    return pd.DataFrame(
        {"area_id": panel.area_ids, "months_per_bill": lengths, "billed_in": billed_in}
    )
