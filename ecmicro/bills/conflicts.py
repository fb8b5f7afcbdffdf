"""Cancellations and overlaps, which have to be followed row by row. Most files have neither."""

import numpy as np

from ecmicro.bills.records import run_starts
from ecmicro.core.kernels import kernel

# A cancellation is matched among this many earlier rows for its dates.
MOST_EARLIER = 50


@kernel()
def undone(usage: np.ndarray, marked: np.ndarray, keys: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Mark the cancellations, and the latest row that each of ``rows`` undoes.

    A row undoes one with its key and the opposite use. One that is ``marked`` as a cancellation
    also undoes one with the same use, or any if it has no use of its own.
    """
    gone, paired = marked.copy(), np.zeros_like(marked)
    for row in rows:
        for earlier in range(row - 1, max(row - MOST_EARLIER, -1), -1):
            if keys[earlier] != keys[row]:
                break
            same = usage[row] == 0 or usage[row] == usage[earlier]
            if not gone[earlier] and (usage[earlier] == -usage[row] or (marked[row] and same)):
                gone[earlier] = gone[row] = paired[row] = True
                break
    # In a file that has the newest row first, a cancellation stands before its bill.
    for row in rows:
        for later in range(row + 1, min(row + MOST_EARLIER, len(keys))):
            if paired[row] or usage[row] >= 0 or keys[later] != keys[row]:
                break
            if not gone[later] and usage[later] == -usage[row]:
                gone[later] = gone[row] = paired[row] = True
    return gone


def without_overlaps(
    bills: np.ndarray, meter: np.ndarray, order: np.ndarray, overlapping: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give each day of a meter to the bill that came last in the files.

    Returns
    -------
    The pieces that stand, their meters, and the share that each of ``bills`` lost.
    """
    bounds = np.append(run_starts(meter[1:] != meter[:-1]), len(bills))
    starts, ends = bills["start"].astype(np.int64), bills["end"].astype(np.int64)
    row, start, end = _pieces(starts, ends, order, bounds, overlapping)
    pieces, days = bills.take(row), ends - starts
    pieces["start"], pieces["end"] = start, end
    pieces["usage"] *= (end - start) / days[row]
    return pieces, meter[row], 1 - np.bincount(row, end - start, len(bills)) / days


@kernel()
def _pieces(
    starts: np.ndarray,
    ends: np.ndarray,
    order: np.ndarray,
    bounds: np.ndarray,
    overlapping: np.ndarray,
) -> np.ndarray:
    # A bill inside another cuts it in two, so there are at most twice as many pieces.
    pieces, count = np.empty((3, 2 * len(starts)), np.int64), 0
    for meter in range(len(bounds) - 1):
        first, last = bounds[meter], bounds[meter + 1]
        if not overlapping[first : last - 1].any():
            for row in range(first, last):
                pieces[0, count], pieces[1, count], pieces[2, count] = row, starts[row], ends[row]
                count += 1
            continue
        origin, begin = starts[first], 0
        owner = np.full(ends[first:last].max() - origin + 1, -1)
        for row in range(first, last):
            for day in range(starts[row] - origin, ends[row] - origin):
                if owner[day] < 0 or order[owner[day]] < order[row]:
                    owner[day] = row
        for day in range(1, len(owner)):
            if owner[day] != owner[begin]:
                if owner[begin] >= 0:
                    pieces[0, count], pieces[1, count] = owner[begin], origin + begin
                    pieces[2, count] = origin + day
                    count += 1
                begin = day
    return pieces[:, :count]
