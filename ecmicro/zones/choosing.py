"""How many zones, and how many pieces: each choice judged on years that it did not see."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ecmicro.errors import InputError
from ecmicro.zones.drawing import draw
from ecmicro.zones.judging import Redraw, fit_of, has_pattern, hold_out
from ecmicro.zones.problem import Problem, Settings
from ecmicro.zones.territory import Territory

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_TRIED = 12
FEWEST_AREAS_PER_ZONE = 8
# A further zone must explain this much more of the held-out variance.
PRICE_OF_A_ZONE = 0.015
STABLE = 0.7
PIECES_PER_ZONE_TRIED = (1, 2, 3, 5)


@dataclass(frozen=True, repr=False, eq=False)
class ZoneCountCurve:
    """Held-out ``fit`` and ``stability`` for each ``n_zones`` tried, and the number chosen."""

    table: pd.DataFrame
    chosen: int

    def plot(self) -> Figure:
        """Draw both curves, with the choice marked."""
        from ecmicro.plots.choices import plot_zone_count

        return plot_zone_count(self)

    def __repr__(self) -> str:
        return f"{self.chosen} chosen from\n{self.table.round(3).to_string(index=False)}"


@dataclass(frozen=True, repr=False, eq=False)
class PieceTradeOff:
    """Held-out ``fit`` against ``pieces``, for several caps and for unconstrained k-means."""

    table: pd.DataFrame

    def plot(self) -> Figure:
        """Draw the fit that more pieces buy."""
        from ecmicro.plots.choices import plot_trade_off

        return plot_trade_off(self)

    def __repr__(self) -> str:
        return self.table.round(3).to_string(index=False)


def quick_redraw(settings: Settings) -> Redraw:
    """Return a function that zones any territory with these settings, without confidences."""
    return lambda territory: draw(Problem(territory, settings, quick=True))[0]


def choose_zone_count(territory: Territory, settings: Settings) -> ZoneCountCurve:
    """Find the number of zones beyond which more explain little, among those that are stable."""
    earlier, later = _require_halves(territory, "Choosing the number of zones")
    areas = min(earlier.has_data.sum(), later.has_data.sum())
    room = [MOST_TRIED, settings.max_pieces or MOST_TRIED]
    room.append(max(2, areas // max(settings.min_areas or 0, FEWEST_AREAS_PER_ZONE)))
    if settings.min_households:
        households = territory.require_households("A floor on households").sum()
        room.append(int(0.9 * households // settings.min_households))
    rows = [(1, 0.0, np.nan)]
    for count in range(2, min(room) + 1):
        holdout = hold_out(earlier, later, quick_redraw(replace(settings, n_zones=count)))
        rows.append((count, holdout.fit, holdout.stability))
    table = pd.DataFrame(rows, columns=["n_zones", "fit", "stability"])
    if len(table) == 1 or not has_pattern(territory):
        return ZoneCountCurve(table, 1)
    stable = table[table.stability >= min(STABLE, table.stability.max() - 0.05)]
    worth = stable.fit - PRICE_OF_A_ZONE * stable.n_zones
    return ZoneCountCurve(table, int(stable.n_zones[worth.idxmax()]))


def trade_off_pieces(territory: Territory, settings: Settings) -> PieceTradeOff:
    """Draw zones on the earlier years under several caps, and judge each on the later years."""
    earlier, later = _require_halves(territory, "The trade-off between fit and pieces")
    count = settings.n_zones
    spatial = settings if settings.method == "spatial" else Settings(count, seed=settings.seed)
    caps = sorted({count * each for each in PIECES_PER_ZONE_TRIED} | {spatial.piece_cap})
    trials = [replace(spatial, max_pieces=cap) for cap in caps]
    trials.append(Settings(count, "kmeans", normalise="profile", seed=settings.seed))
    rows = []
    for trial in trials:
        zones = quick_redraw(trial)(earlier)
        pieces = territory.neighbours.count_pieces(zones)
        rows.append((trial.method, trial.max_pieces, pieces, fit_of(later, zones)))
    table = pd.DataFrame(rows, columns=["method", "max_pieces", "pieces", "fit"])
    return PieceTradeOff(table.astype({"max_pieces": "Int64"}))


def _require_halves(territory: Territory, purpose: str) -> tuple[Territory, Territory]:
    if territory.halves is None:
        raise InputError(
            f"{purpose} needs two years of data, one to draw on and one to judge on; "
            f"this covers {territory.period}."
        )
    return territory.halves
