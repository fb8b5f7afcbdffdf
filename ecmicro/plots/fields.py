"""Distance and covariance over pairs of areas, with histograms and QQ plots."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from matplotlib.figure import Figure
from scipy.special import ndtri

from ecmicro.errors import InputError, quote_some
from ecmicro.plots.style import INK, MUTED, new_figure, styled, zone_colours

if TYPE_CHECKING:
    from ecmicro.zonal.fields import FieldTests

BINS = 30
DISTANCE_CLASSES = 10
FEWEST_PAIRS = 10
# Covariances of log10 use are a few thousandths.
THOUSANDTHS = 1_000
LABELS = (
    "Distance (km)",
    "Its QQ plot",
    "Covariance by distance",
    "Covariance (× 0.001)",
    "Its QQ plot",
)


@styled
def plot_pairs(tests: FieldTests, zones: Sequence[object] | None = None) -> Figure:
    """Draw a row for each zone that has enough pairs. A straight QQ plot is a normal histogram."""
    colours = zone_colours(tests.zones)
    if unknown := [zone for zone in zones or () if zone not in colours]:
        raise InputError(f"There is no zone {quote_some(unknown)}. Use {quote_some(colours, 12)}.")
    known = tests.pairs.dropna()
    by_zone = {zone: known[known.zone == zone] for zone in zones or tests.zones}
    by_zone = {zone: pairs for zone, pairs in by_zone.items() if len(pairs) >= FEWEST_PAIRS}
    if not by_zone:
        raise InputError("No zone has five areas with three months in common, so none is drawn.")
    figure = new_figure(height=0.4 + 1.3 * len(by_zone))
    grid = figure.subplots(len(by_zone), 5, squeeze=False, width_ratios=[1.1, 0.8, 1.4, 1.1, 0.8])
    for row, (zone, pairs) in zip(grid, by_zone.items(), strict=True):
        distance, covariance = pairs.distance_km, pairs.covariance * THOUSANDTHS
        _draw_spread(row[0], row[1], distance, colours[zone])
        _draw_cloud(row[2], distance, covariance, colours[zone])
        _draw_spread(row[3], row[4], covariance, colours[zone])
        notice = "\n(two parts)" * (zone in tests.two_parts)
        row[0].set_ylabel(f"Zone {zone}"[:16] + notice)
        for mode in tests.two_parts.get(zone, ()):
            row[0].axvline(mode, color=INK, linewidth=0.7, linestyle=":")
        for axes in row:
            axes.tick_params(labelsize=7.5, length=2)
            axes.locator_params(nbins=4)
    for axes, label in zip(grid[0], LABELS, strict=True):
        axes.set_title(label, fontsize=9)
    for axes, label in zip(grid[-1], ["km", "normal score", "km", "", "normal score"], strict=True):
        axes.set_xlabel(label, fontsize=8, color=MUTED)
    return figure


def _draw_spread(histogram: Axes, qq: Axes, values: pd.Series, colour: str) -> None:
    histogram.hist(values, BINS, range=_bulk(values), color=colour, histtype="stepfilled")
    histogram.set_yticks([])
    histogram.spines["left"].set_visible(False)
    reach = min(3.0, -ndtri(1 / (len(values) + 1)))
    scores = np.linspace(-reach, reach, 80)
    ranks = ndtri(np.arange(1, len(values) + 1) / (len(values) + 1))
    qq.plot(scores, values.mean() + values.std() * scores, color=MUTED, linewidth=0.7)
    qq.plot(scores, np.interp(scores, ranks, np.sort(values)), color=colour, linewidth=1.8)


def _draw_cloud(axes: Axes, distance: pd.Series, covariance: pd.Series, colour: str) -> None:
    shades = LinearSegmentedColormap.from_list("zone", ["white", colour])
    extent = [_bulk(distance), _bulk(covariance)]
    look: dict = {"cmap": shades, "norm": PowerNorm(0.5), "rasterized": True}
    axes.hist2d(distance, covariance, bins=BINS, range=extent, **look)
    classes = distance.rank(method="first") * DISTANCE_CLASSES // (len(distance) + 1)
    means = pd.concat([distance, covariance], axis=1).groupby(classes).mean()
    axes.plot(*means.to_numpy().T, color=INK, linewidth=1.1)


def _bulk(values: pd.Series) -> tuple[float, float]:
    """Leave out the wildest few, which the QQ plot shows, so that the rest can be seen."""
    low, high = values.quantile([0.002, 0.998])
    return (low, high) if high - low > 1e-9 else (low - 0.5, high + 0.5)
