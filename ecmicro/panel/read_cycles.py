"""Detecting, in area totals, the areas and months whose meters were not read monthly."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import convolve1d, median_filter
from scipy.special import stdtrit

# By months per bill, the centred moving sum over one cycle, which cancels the cycle exactly.
CYCLE_SUMS = {2: (0.5, 1.0, 0.5), 3: (1.0, 1.0, 1.0)}
FEWEST_CYCLES = 2
# The months of a cycle must differ by this share of its use, or of its count of bills, which has
# no seasons; and beyond chance at this level.
SMALLEST_IMBALANCE, SMALLEST_COUNT_IMBALANCE, LEVEL = 0.08, 0.01, 1e-3
# Where under this share of the areas do, two or more need twice the evidence, on the whole record.
# In a short one, random gaps give that much to up to the second share.
FEWEST_AREAS_SHARE, CHANCE_SHARE = 0.1, 0.003
# From this share of the areas, the others may be on the same cycle with evenly mixed routes.
USUAL_CYCLE_SHARE = 0.25
# Routes are redrawn and meters replaced, so stretches of this many months are tested too.
STRETCH = 14
# Monthly reads take over where an imbalance of at least the first figure falls to this share of it.
CLEAR_IMBALANCE, VANISHED = 0.2, 0.3
FEWEST_MONTHLY = 2
SINGLE_ROUTE = 0.85


class ReadCycles(NamedTuple):
    """Each area's months per bill, and the months from which and until which that holds.

    Before ``start``, and from ``stop`` on, the area is read monthly.
    """

    lengths: np.ndarray
    start: np.ndarray
    stop: np.ndarray


def find_read_cycles(daily: np.ndarray, counts: np.ndarray, stated: int | None) -> ReadCycles:
    """Find the cycles in billed use and counts, which are 0 where nothing was billed."""
    areas, months = daily.shape
    active = daily.any(axis=1)
    lengths = np.where(active, stated, 1) if stated else _months_per_bill(np.abs(daily), counts)
    start, stop = np.zeros(areas, int), np.full(areas, months)
    for length in np.unique(lengths[lengths > 1]) if months >= STRETCH // 2 else ():
        rows = lengths == length
        start[rows], stop[rows] = _spans(np.abs(daily[rows]), length)
    return ReadCycles(lengths, start, stop)


def ahead(values: np.ndarray, length: int) -> np.ndarray:
    """Stack each month's value and those of the later months whose bills cover it too."""
    padded = np.pad(values, [(0, 0), (0, length - 1)])
    return np.stack([padded[:, step : step + values.shape[1]] for step in range(length)])


def _months_per_bill(sizes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    lengths, active, months = np.ones(len(sizes), int), sizes.any(axis=1), sizes.shape[1]
    for length in CYCLE_SUMS:
        if months < FEWEST_CYCLES * length + 2:
            continue
        evidence = _evidence(sizes, length, SMALLEST_IMBALANCE)
        by_count = _evidence(counts, length, SMALLEST_COUNT_IMBALANCE)
        if (by_count > 1).sum() >= USUAL_CYCLE_SHARE * active.sum():
            evidence = np.maximum(evidence, by_count)
        evidence *= lengths == 1
        found = evidence > 1
        for first in _stretches(months):
            part = sizes[:, first : first + STRETCH]
            found |= (_evidence(part, length, CLEAR_IMBALANCE) > 2) & (lengths == 1)
        if found.sum() < FEWEST_AREAS_SHARE * active.sum():
            found = evidence > 2
            found &= found.sum() > max(1, CHANCE_SHARE * active.sum() * (months < 2 * STRETCH))
        lengths[found] = length
    usual = max(CYCLE_SUMS, key=lambda length: (lengths == length).sum())
    if (lengths == usual).any():
        # An area on one route at a time need not keep to the same one.
        imbalance, seen = _imbalance(sizes, usual)
        lengths[(lengths == 1) & (imbalance.sum(1) > SINGLE_ROUTE * seen.sum(1))] = usual
    cyclic, steady = lengths == usual, (lengths == 1) & active
    if (
        steady.any()
        and cyclic.sum() >= USUAL_CYCLE_SHARE * active.sum()
        and _lag_alike(sizes[steady], sizes[cyclic], usual)
    ):
        lengths[steady] = usual
    return lengths


def _stretches(months: int) -> list[int]:
    """Return the first months of overlapping stretches that cover a longer record."""
    return [*range(0, months - STRETCH, STRETCH // 2), months - STRETCH] * (months > STRETCH)


def _imbalance(sizes: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Return, for the cycle from each month, the range of its months' shares; and if it has use."""
    cycles = ahead(sizes, length)[:, :, : sizes.shape[1] - length + 1]
    total = cycles.sum(axis=0)
    return np.ptp(cycles, axis=0) / np.where(total > 0, total, 1), total > 0


def _spans(sizes: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Find where each area's months start and stop alternating, as one change point."""
    months = sizes.shape[1]
    imbalance, seen = _imbalance(sizes, length)
    # One missing bill is no change of cycle.
    imbalance = median_filter(imbalance, (1, 2 * length + 1), mode="nearest") * seen
    sums, counts = (np.cumsum(v, axis=1) for v in (imbalance, seen))
    later = counts[:, -1:] - counts
    before, after = sums / np.maximum(counts, 1), (sums[:, -1:] - sums) / np.maximum(later, 1)
    # The sum of squares that a split after each cycle explains.
    gain = counts * later * np.square(before - after)
    gain *= np.minimum(counts, later) >= FEWEST_MONTHLY
    at = gain.argmax(axis=1)
    before, after = (v[np.arange(len(at)), at] for v in (before, after))
    clear = np.maximum(before, after) > CLEAR_IMBALANCE
    changes = clear & (gain.max(axis=1) > 0)
    stops, starts = changes & (after < VANISHED * before), changes & (before < VANISHED * after)
    start, stop = np.where(starts, at + 1, 0), np.where(stops, at + length, months)
    # Evenly mixed routes show no change of their own, so they follow most of the others.
    for span, changed in ((start, starts), (stop, stops)):
        if 2 * changed.sum() > clear.sum():
            span[~clear] = np.median(span[changed])
    return start, stop


def _cycle_sums(billed: np.ndarray, length: int) -> np.ndarray:
    """Return the use of the cycle about each month but the first and the last."""
    return convolve1d(billed, CYCLE_SUMS[length], axis=1)[:, 1:-1]


def _evidence(billed: np.ndarray, length: int, smallest: float) -> np.ndarray:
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
    t = gap / np.fmax(error, 1e-9) * (fewest >= FEWEST_CYCLES) * (gap > smallest)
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
