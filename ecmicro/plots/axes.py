"""Drawing on the caller's axes, or else on a new figure."""

from collections.abc import Sequence
from typing import cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ecmicro.errors import InputError, count_of
from ecmicro.plots.style import new_figure


def panels(
    ax: Axes | Sequence[Axes] | None, count: int = 1, *, columns: int = 1, height: float = 4.0
) -> tuple[Figure, list[Axes]]:
    """Return a figure and ``count`` axes: those given, or a new grid ``height`` inches high."""
    if ax is None:
        figure, rows = new_figure(height=height), -(-count // columns)
        return figure, [figure.add_subplot(rows, columns, at + 1) for at in range(count)]
    given = np.ravel(np.array(ax, object)).tolist()
    if len(given) != count:
        raise InputError(
            f"This figure has {count_of(count, 'panel')}, so ax needs that many axes, not "
            f"{len(given)}."
        )
    return cast(Figure, given[0].get_figure(root=True)), given
