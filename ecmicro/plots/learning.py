"""Figures of model comparisons and of tuning."""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ecmicro.learn.comparison import Comparison
from ecmicro.learn.regressors import title_of
from ecmicro.learn.tuning import Tuning
from ecmicro.plots.axes import panels
from ecmicro.plots.style import ACCENT, MUTED, styled


def draw_ranking(axes: Axes, errors: pd.Series, ranks: pd.Series, label: str) -> None:
    """Draw a bar for each model, the first on top, with its mean rank beside it."""
    colours = [ACCENT] + ["#b8c4ce"] * (len(errors) - 1)
    bars = axes.barh([title_of(model) for model in errors.index], errors, 0.65, color=colours)
    axes.bar_label(bars, [f"rank {rank:.1f}" for rank in ranks], padding=3, color=MUTED, size=8.5)
    axes.invert_yaxis()
    axes.margins(x=0.25)
    axes.tick_params(axis="y", length=0)
    axes.set_xlabel(label)


@styled
def plot_comparison(comparison: Comparison, ax: Axes | None = None) -> Figure:
    """Draw each model's mean held-out score and rank."""
    table = comparison.table
    figure, (axes,) = panels(ax, height=1 + 0.3 * len(table))
    label = f"Held-out {comparison.score}"
    draw_ranking(axes, table[comparison.score], table["rank"], label)
    return figure


@styled
def plot_tuning(tuning: Tuning, ax: Axes | Sequence[Axes] | None = None) -> Figure:
    """Draw the candidates' scores against each parameter. Grey ones were dropped early."""
    trials = tuning.trials
    names = [*trials.columns.drop(["folds", "score"])] or ["folds"]
    rows = -(-len(names) // 3)
    figure, grid = panels(ax, len(names), columns=min(len(names), 3), height=2.4 * rows)
    colours = trials.folds.eq(trials.folds.max()).map({True: ACCENT, False: "#b8c4ce"})
    for position, (name, axes) in enumerate(zip(names, grid, strict=True)):
        values = trials[name].dropna()
        numeric = pd.api.types.is_numeric_dtype(values)
        shown = values if numeric else values.map(str)
        axes.scatter(shown, trials.score[values.index], 14, colours[values.index])
        if numeric and values.max() > 50 * values.min() > 0:
            axes.set_xscale("log")
        axes.set(xlabel=name, ylabel="" if position % 3 else f"Held-out {tuning.score}")
    return figure
