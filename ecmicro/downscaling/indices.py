"""Circulation indices: the leading patterns of a field within a box."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError
from ecmicro.weather.variables import variable_name

# The share of a box that the grid must span.
LEAST_COVERED = 0.3


class Index(NamedTuple):
    """One empirical orthogonal function (EOF).

    Attributes
    ----------
    box
        West, east, south and north, in degrees.
    mode
        1 for the leading pattern.
    anchor
        ``lon, lat`` of a centre of action, and the sign of the field there in the positive phase.
    """

    field: str
    box: tuple[float, ...]
    mode: int
    anchor: tuple[float, float, int] | None = None

    def holds(self, lonlat: np.ndarray, margin: float = 0) -> np.ndarray:
        """Mark the places inside the box, which may cross the date line."""
        west, east, south, north = self.box
        lon, lat = lonlat.T
        inside = (lon - west + margin) % 360 <= ((east - west) % 360 or 360) + 2 * margin
        return inside & (lat >= south - margin) & (lat <= north + margin)


_ATLANTIC = (-80, 40, 20, 80)
NAMED = {
    "NAO": Index("psl", _ATLANTIC, 1, (-20, 65, -1)),
    "EA": Index("psl", _ATLANTIC, 2, (-25, 53, -1)),
    "SCAN": Index("psl", _ATLANTIC, 3, (15, 62, 1)),
    "EAWR": Index("psl", (-20, 80, 35, 75), 2, (5, 53, 1)),
}


def parse_index(text: str) -> Index:
    """Read one of the `NAMED` indices, or ``FIELD:WEST,EAST,SOUTH,NORTH[:MODE]``.

    >>> parse_index("z500:-30,30,35,70:2")
    Index(field='zg500', box=(-30.0, 30.0, 35.0, 70.0), mode=2, anchor=None)
    """
    if (name := text.strip().upper()) in NAMED:
        return NAMED[name]
    number = r"-?\d+(?:\.\d+)?"
    if own := re.fullmatch(
        rf"(\w+):((?:{number},){{3}}{number})(?::([1-9]))?", text.replace(" ", "")
    ):
        return Index(variable_name(own[1]), tuple(map(float, own[2].split(","))), int(own[3] or 1))
    raise InputError(
        f"{text!r} is not an index. Use {', '.join(NAMED)}, or a field and a box such as "
        "psl:-30,30,35,70 (west, east, south, north)."
    )


def leading_patterns(anomalies: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """Return cells by modes, which turn anomalies into principal components of unit variance."""
    weighted = (anomalies - anomalies.mean(axis=0)) * weights
    _, sizes, modes = np.linalg.svd(weighted, full_matrices=False)
    count = min(count, int((sizes > 1e-9 * sizes[0]).sum()))
    modes = modes[:count] * np.sign(modes[:count].sum(axis=1, keepdims=True) + 1e-12)
    return weights[:, None] * modes.T * np.sqrt(len(anomalies)) / sizes[:count]


def index_pattern(
    text: str, anomalies: pd.DataFrame, sd: np.ndarray, lonlat: pd.DataFrame | None
) -> np.ndarray:
    """Return the weight of each cell's standardised anomaly in an index.

    The pattern is that of monthly means in the field's own unit, weighted by area.
    """
    index = parse_index(text)
    cells = np.empty((0, 2)) if lonlat is None else lonlat.to_numpy()
    inside = index.holds(cells)
    west, east, south, north = index.box
    covered = 0.0
    if inside.sum() > index.mode:
        width = np.ptp((cells[inside, 0] - west) % 360) / ((east - west) % 360 or 360)
        covered = width * np.ptp(cells[inside, 1]) / (north - south)
    if covered < LEAST_COVERED:
        raise InputError(
            f"The index {text} needs {index.field!r} over longitudes {west:g} to {east:g} and "
            f"latitudes {south:g} to {north:g}, and the predictors span {covered:.0%} of that. Add "
            "a wider grid, or give a box of your own."
        )
    months = anomalies.groupby(anomalies.index.asfreq("M")).mean().to_numpy()
    weights = inside * sd * np.sqrt(np.cos(np.radians(cells[:, 1])).clip(0))
    pattern = leading_patterns(months, weights, index.mode)[:, -1]
    if index.anchor:
        distance = np.where(inside, np.hypot(*(cells - index.anchor[:2]).T), np.inf)
        pattern *= index.anchor[2] * np.sign(pattern[distance.argmin()])
    return pattern
