"""The curves behind the number of zones and of pieces."""

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, PercentFormatter, ScalarFormatter

from ecmicro.plots.style import ACCENT, MUTED, new_figure, styled
from ecmicro.zones.choosing import PieceTradeOff, ZoneCountCurve

SECOND = "#D55E00"


@styled
def plot_zone_count(curve: ZoneCountCurve) -> Figure:
    """Draw held-out fit and stability against the number of zones."""
    figure = new_figure(7.5, 3.2)
    axes = figure.subplots()
    table = curve.table
    axes.plot(table.n_zones, table.fit, "o-", color=ACCENT, label="Held-out fit")
    axes.plot(table.n_zones, table.stability, "s--", color=SECOND, label="Stability")
    axes.axvline(curve.chosen, color=MUTED, linewidth=0.8, label="Chosen")
    axes.set(
        xlabel="Number of zones",
        ylabel="Score (1 is perfect)",
        xticks=table.n_zones,
        ylim=(None, 1.04),
    )
    axes.grid(axis="y")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


@styled
def plot_trade_off(trade_off: PieceTradeOff) -> Figure:
    """Draw held-out fit against the number of pieces."""
    figure = new_figure(7.5, 3.0)
    axes = figure.subplots()
    table = trade_off.table
    capped = table[table.method == "spatial"].drop_duplicates("pieces").sort_values("pieces")
    free = table[table.method != "spatial"]
    axes.plot(capped.pieces, capped.fit, "o-", color=ACCENT, label="Connected zones")
    axes.plot(free.pieces, free.fit, "s", color=SECOND, label="k-means, with no cap")
    axes.set(xscale="log", xlabel="Pieces on the map", ylabel="Held-out fit")
    axes.set_xticks([*capped.pieces, *free.pieces])
    axes.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    axes.tick_params(axis="x", which="minor", length=0)
    axes.set_ylim(max(0, table.fit.min() - 0.1), min(1, table.fit.max() + 0.1))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(axis="y")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return figure
