"""Drawing on the caller's axes, or else on a new figure."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase, SubFigure

from ecmicro.core.errors import InputError, count_of
from ecmicro.plots.style import new_figure

Target = Axes | Sequence[Axes] | SubFigure | None
"""What ``ax=`` takes: an axes for each panel, or a (sub)figure to lay the panels out in."""


def panels(
    ax: Target,
    count: int = 1,
    *,
    columns: int = 1,
    height: float = 4.0,
    width: float = 7.5,
    **grid: Any,
) -> tuple[Figure, list[Axes]]:
    """Return a figure and ``count`` axes: those given, or a new grid.

    ``height`` and ``width`` are a new figure's, in inches. ``grid`` goes to Matplotlib's
    ``subplots``, as ``sharey`` or ``width_ratios`` does, and leaves given axes as they are.
    """
    if ax is None or isinstance(ax, FigureBase):
        canvas = new_figure(width, height) if ax is None else ax
        axes = list(canvas.subplots(-(-count // columns), columns, squeeze=False, **grid).flat)
        for spare in axes[count:]:
            spare.remove()
        del axes[count:]
    else:
        axes = np.ravel(np.array(ax, object)).tolist()
    if len(axes) != count:
        raise InputError(
            f"This figure has {count_of(count, 'panel')}, so ax needs that many axes, not "
            f"{len(axes)}. A subfigure also serves."
        )
    return cast(Figure, axes[0].get_figure(root=True)), axes


def canvas_of(ax: Target, figure: Figure) -> FigureBase | None:
    """Return where a legend or label shared by all panels goes; None among the caller's axes."""
    return figure if ax is None else ax if isinstance(ax, FigureBase) else None


def shared_legend(
    canvas: FigureBase | None, first: Axes, handles: Sequence[Artist], loc: str
) -> None:
    """Put one legend above all the panels of a `canvas_of`, or else inside the first."""
    if canvas is None:
        first.legend(handles=handles, fontsize="small")
    else:
        # Only a constrained layout makes room for a legend outside the axes.
        outside = cast(Figure, canvas.get_figure(root=True)).get_constrained_layout()
        place: Any = f"outside {loc}" if outside else loc
        canvas.legend(handles=handles, loc=place, ncols=len(handles))


def shared_labels(canvas: FigureBase | None, axes: Sequence[Axes], x: str, y: str) -> None:
    """Label the axes once on a `canvas_of`, or else on each panel."""
    if canvas is None:
        for each in axes:
            each.set(xlabel=x, ylabel=y)
        return
    if x:
        canvas.supxlabel(x, fontsize="medium")
    canvas.supylabel(y, fontsize="medium")
