"""Figures of downscaling: its errors, and the climate that it projects."""

from __future__ import annotations

import numpy as np
from matplotlib.figure import Figure

from ecmicro.downscaling.analysis import Downscaling
from ecmicro.downscaling.comparison import RegressorComparison
from ecmicro.downscaling.stations import Stations
from ecmicro.plots.axes import Target, canvas_of, panels, shared_legend
from ecmicro.plots.learning import draw_ranking
from ecmicro.plots.months import side_legend
from ecmicro.plots.style import ACCENT, INK, MUTED, styled, zone_colours

MOST_STATIONS, MOST_DOTS = 25, 5_000


def _with_unit(text: str, stations: Stations) -> str:
    return f"{text} ({stations.unit})" if stations.unit else text


def plot_downscaling(result: Downscaling, ax: Target = None) -> Figure:
    """Draw the runs' yearly means or, without runs, held-out against observed values."""
    return plot_runs(result, ax) if result.runs else plot_held_out(result, ax)


@styled
def plot_held_out(result: Downscaling, ax: Target = None) -> Figure:
    """Draw each station's error beside the baselines', and held-out against observed values."""
    assert result.held_out is not None
    scores = result.scores.sort_values("rmse")
    scores = scores.iloc[:: -(-len(scores) // MOST_STATIONS)]
    figure, (left, right) = panels(ax, 2, columns=2, height=max(3.0, 1.2 + 0.17 * len(scores)))
    looks = {
        "rmse_climatology": ("Usual for the month", "x", MUTED),
        "rmse_raw": ("The grid, less its bias", "s", "#E69F00"),
        "rmse": ("Downscaled", "o", ACCENT),
    }
    for column, (label, marker, colour) in looks.items():
        if scores[column].notna().any():
            left.plot(scores[column], range(len(scores)), marker, c=colour, ms=4, label=label)
    left.set_yticks(range(len(scores)), [name[:16] for name in scores.station_id], size=8)
    left.set(xlabel=_with_unit("RMSE on held-out years", result.stations), xlim=(0, None))
    left.grid(axis="y")
    pairs = np.column_stack([np.ravel(result.stations.values), np.ravel(result.held_out)])
    pairs = pairs[:: len(pairs) // MOST_DOTS + 1]
    right.scatter(pairs[:, 0], pairs[:, 1], 4, ACCENT, alpha=0.3, linewidths=0)
    right.axline((np.nanmean(pairs),) * 2, slope=1, color=MUTED, linewidth=0.7)
    right.set(xlabel=_with_unit("Observed", result.stations), ylabel="Downscaled")
    shared_legend(canvas_of(ax, figure), left, left.get_legend_handles_labels()[0], "upper left")
    return figure


@styled
def plot_runs(result: Downscaling, ax: Target = None) -> Figure:
    """Draw the mean over the stations in each whole year, observed and under each run."""
    figure, (axes,) = panels(ax, height=3.0)
    colours = zone_colours(run.scenario for run in result.runs)
    series = [(run.scenario, colours[run.scenario], v) for run, v in result.runs.items()]
    for label, colour, values in [*series, ("Observed", INK, result.stations.values)]:
        means = values.sub(values.mean()).mean(axis=1).dropna() + values.mean().mean()
        years = means.groupby(means.index.year)
        yearly = years.mean()[years.size() >= 0.9 * years.size().max()]
        yearly = yearly.reindex(range(yearly.index.min(), yearly.index.max() + 1))
        axes.plot(yearly, ".-", color=colour, linewidth=1, markersize=2, label=label)
    axes.set_ylabel(_with_unit(f"Mean {result.stations.column}", result.stations))
    axes.grid(axis="y")
    side_legend(ax, axes)
    return figure


@styled
def plot_regressors(comparison: RegressorComparison, ax: Target = None) -> Figure:
    """Draw each regressor's mean error and mean rank over the stations."""
    rows = comparison.table.assign(rank=comparison.table.groupby("station_id").rmse.rank())
    means = rows.groupby("regressor")[["rmse", "rank"]].mean().sort_values("rmse")
    figure, (axes,) = panels(ax, height=0.8 + 0.24 * len(means))
    label = _with_unit("Mean RMSE on the last quarter", comparison.stations)
    draw_ranking(axes, means.rmse, means["rank"], label)
    return figure
