"""The look that all figures share, applied without touching Matplotlib's global settings."""

import functools
from collections.abc import Callable, Iterable
from typing import ParamSpec

import matplotlib as mpl
from matplotlib.figure import Figure

from ecmicro.core.names import sorted_zones

Arguments = ParamSpec("Arguments")

INK, MUTED, FAINT = "#1f2933", "#616e7c", "#e4e7eb"
ACCENT = "#0072B2"
MONTH_INITIALS = list("JFMAMJJASOND")
# The colour-blind-safe sets of Okabe and Ito and of Paul Tol, ordered from cool to warm.
FEW_COLOURS = {
    1: ["#0072B2"],
    2: ["#0072B2", "#D55E00"],
    3: ["#0072B2", "#F0C33C", "#D55E00"],
    4: ["#0072B2", "#56B4E9", "#E69F00", "#A63A00"],
    5: ["#0072B2", "#56B4E9", "#009E73", "#E69F00", "#A63A00"],
    6: ["#0072B2", "#56B4E9", "#009E73", "#E69F00", "#D55E00", "#CC79A7"],
}
MANY_COLOURS = [
    "#332288", "#88CCEE", "#44AA99", "#117733", "#999933", "#DDCC77", "#CC6677", "#882255",
    "#AA4499", "#EE7733", "#0077BB", "#BBBBBB", "#661100", "#CCEEFF", "#555555", "#FFCCCC",
]  # fmt: skip

SETTINGS = {
    "font.size": 9.5,
    "text.color": INK,
    # Dollar signs in users' labels are not mathematics.
    "text.parse_math": False,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.axisbelow": True,
    "grid.color": FAINT,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}


def styled(draw: Callable[Arguments, Figure]) -> Callable[Arguments, Figure]:
    """Make a plotting function draw in the package's style."""

    @functools.wraps(draw)
    def draw_in_style(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Figure:
        with mpl.rc_context(SETTINGS):  # type: ignore[arg-type]
            return draw(*args, **kwargs)

    return draw_in_style


class ShownFigure(Figure):
    """A figure that a notebook displays although pyplot does not know of it."""

    def _repr_png_(self) -> bytes:
        import io

        image = io.BytesIO()
        self.savefig(image, format="png", dpi=110)
        return image.getvalue()


def new_figure(width: float = 7.5, height: float = 4.0) -> Figure:
    """Return an empty figure of this size in inches. The report's column is 7.5 wide."""
    return ShownFigure(figsize=(width, height))


def short_tick(value: float, _position: object = None) -> str:
    """Spell a large number briefly, and leave a year as it is.

    >>> [short_tick(value) for value in (2015, 45_000, 3_600_000)]
    ['2015', '45k', '3.6M']
    """
    if abs(value) >= 1e6:
        return f"{value / 1e6:,g}M"
    return f"{value / 1000:g}k" if abs(value) >= 10_000 else f"{value:g}"


def zone_colours(zones: Iterable[object]) -> dict[object, str]:
    """Give each distinct zone its colour, the same in every figure and map."""
    ordered = sorted_zones(zones)
    palette = FEW_COLOURS.get(len(ordered), MANY_COLOURS)
    return {zone: palette[position % len(palette)] for position, zone in enumerate(ordered)}
