"""Checks of the models of each zone: the random-field diagnostics, and cross-validated scores."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy.special import ndtri

from ecmicro.core.errors import InputError, quote_some
from ecmicro.plots.axes import Target, canvas_of, panels, shared_legend
from ecmicro.plots.style import ACCENT, FAINT, INK, MUTED, styled, zone_colours
from ecmicro.zonal.model_comparison import MODEL_NAMES, VALIDATION_NAMES

if TYPE_CHECKING:
    from ecmicro.zonal.field_tests import FieldTests
    from ecmicro.zonal.model_comparison import ModelComparison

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
TITLES = {"rmse": "RMSE (log10)", "crps": "CRPS (log10)", "coverage": "In the 95% interval"}


@styled
def plot_pairs(
    tests: FieldTests, ax: Target = None, zones: str | Sequence[object] | None = None
) -> Figure:
    """Draw a row for each zone that has enough pairs. A straight QQ plot is a normal histogram."""
    colours = zone_colours(tests.zones)
    zones = [zones] if isinstance(zones, str) else zones
    if unknown := [zone for zone in zones or () if zone not in colours]:
        raise InputError(f"There is no zone {quote_some(unknown)}. Use {quote_some(colours, 12)}.")
    known = tests.pairs.dropna()
    by_zone = {zone: known[known.zone == zone] for zone in zones or tests.zones}
    by_zone = {zone: pairs for zone, pairs in by_zone.items() if len(pairs) >= FEWEST_PAIRS}
    if not by_zone:
        raise InputError("No zone has five areas with three months in common, so none is drawn.")
    widths, height = [1.1, 0.8, 1.4, 1.1, 0.8], 0.4 + 1.3 * len(by_zone)
    figure, flat = panels(ax, 5 * len(by_zone), columns=5, height=height, width_ratios=widths)
    grid = np.array(flat, object).reshape(-1, 5)
    for row, (zone, pairs) in zip(grid, by_zone.items(), strict=True):
        distance, covariance = pairs.distance_km, pairs.covariance * THOUSANDTHS
        _draw_distribution(row[0], row[1], distance, colours[zone])
        _draw_cloud(row[2], distance, covariance, colours[zone])
        _draw_distribution(row[3], row[4], covariance, colours[zone])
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


def _draw_distribution(histogram: Axes, qq: Axes, values: pd.Series, colour: str) -> None:
    histogram.hist(values, BINS, range=_trimmed_range(values), color=colour, histtype="stepfilled")
    histogram.set_yticks([])
    histogram.spines["left"].set_visible(False)
    limit = min(3.0, -ndtri(1 / (len(values) + 1)))
    scores = np.linspace(-limit, limit, 80)
    ranks = ndtri(np.arange(1, len(values) + 1) / (len(values) + 1))
    qq.plot(scores, values.mean() + values.std() * scores, color=MUTED, linewidth=0.7)
    qq.plot(scores, np.interp(scores, ranks, np.sort(values)), color=colour, linewidth=1.8)


def _draw_cloud(axes: Axes, distance: pd.Series, covariance: pd.Series, colour: str) -> None:
    shades = LinearSegmentedColormap.from_list("zone", ["white", colour])
    extent = [_trimmed_range(distance), _trimmed_range(covariance)]
    look: dict = {"cmap": shades, "norm": PowerNorm(0.5), "rasterized": True}
    axes.hist2d(distance, covariance, bins=BINS, range=extent, **look)
    classes = distance.rank(method="first") * DISTANCE_CLASSES // (len(distance) + 1)
    means = pd.concat([distance, covariance], axis=1).groupby(classes).mean()
    axes.plot(*means.to_numpy().T, color=INK, linewidth=1.1)


def _trimmed_range(values: pd.Series) -> tuple[float, float]:
    """Trim the extremes, which the QQ plot shows, so that the rest can be seen."""
    low, high = values.quantile([0.002, 0.998])
    return (low, high) if high - low > 1e-9 else (low - 0.5, high + 0.5)


@styled
def plot_model_comparison(comparison: ModelComparison, ax: Target = None) -> Figure:
    """Draw a row of panels for each way of holding areas out, and a column for each score."""
    table = comparison.table
    height = 1.6 + 0.75 * table.model.nunique()
    figure, flat = panels(ax, 6, columns=3, height=height, sharex="col", sharey=True)
    grid = np.array(flat, object).reshape(2, 3)
    for row, (validation, scores) in zip(
        grid, table.groupby("validation", sort=False), strict=True
    ):
        plain, zoned = scores[scores.scope == "global"], scores[scores.scope == "per_zone"]
        places = np.arange(len(plain))
        for axes, score in zip(row, TITLES, strict=True):
            axes.hlines(places, plain[score], zoned[score], color=FAINT, linewidth=4, zorder=1)
            axes.scatter(plain[score], places, 60, "white", edgecolors=MUTED, label="Without zones")
            axes.scatter(zoned[score], places, 24, ACCENT, label="Per zone")
            axes.locator_params(axis="x", nbins=3)
            axes.set(xlim=(0, 1.1 * table[score].max() or 1), ylim=(len(places) - 0.4, -0.6))
        row[0].set_yticks(places, [_capitalised(MODEL_NAMES[model]) for model in plain.model])
        row[0].set_ylabel(VALIDATION_NAMES[validation].replace(" held", "\nheld"), color=MUTED)
        row[2].axvline(0.95, color=MUTED, linewidth=0.7, linestyle=":", zorder=0)
        row[2].set_xlim(min(0.85, table.coverage.min() - 0.03), 1.005)
        row[2].xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    for axes, title in zip(grid[0], TITLES.values(), strict=True):
        axes.set_title(title)
    handles = flat[0].get_legend_handles_labels()[0]
    shared_legend(canvas_of(ax, figure), flat[0], handles, "upper right")
    return figure


def _capitalised(name: str) -> str:
    return name[0].upper() + name[1:]
