"""Model selection: the number of zones and of pieces, each scored on held-out years."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError
from ecmicro.core.findings import Finding
from ecmicro.core.result import Result, Summary
from ecmicro.zones.clustering import redraw
from ecmicro.zones.pattern import assess_pattern
from ecmicro.zones.problem import Settings
from ecmicro.zones.scores import fit_of, hold_out
from ecmicro.zones.territory import Territory

MOST_TRIED = 12
FEWEST_AREAS_PER_ZONE = 8
# A further zone must explain this much more of the held-out variance.
PENALTY_PER_ZONE = 0.015
STABLE = 0.7
PIECES_PER_ZONE_TRIED = (1, 2, 3, 5)


@dataclass(frozen=True, repr=False, eq=False)
class ZoneCountCurve(Result):
    """How the number of zones was chosen. It plots as both curves, with the choice marked.

    Attributes
    ----------
    table
        Held-out ``fit`` and ``stability`` for each ``n_zones`` tried.
    chosen
        The number of zones.
    """

    table: pd.DataFrame
    chosen: int
    findings: Sequence[Finding] = ()

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return ``zone_counts.csv``."""
        return {"zone_counts.csv": self.table}

    def _summary(self) -> Summary:
        return [f"{self.chosen} chosen from", self.table.round(3)]


@dataclass(frozen=True, repr=False, eq=False)
class PieceTradeOff(Result):
    """The fit that more pieces buy.

    Attributes
    ----------
    table
        ``method, max_pieces, pieces`` and held-out ``fit``, for several caps and for
        unconstrained k-means.
    """

    table: pd.DataFrame
    findings: Sequence[Finding] = ()

    @property
    def is_flat(self) -> bool:
        """Whether every cap gave as many pieces, and the same fit to within a point."""
        capped = self.table.dropna(subset="max_pieces")
        return bool(capped.pieces.nunique() == 1 and np.ptp(capped.fit) < 0.01)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return ``piece_trade_off.csv``."""
        return {"piece_trade_off.csv": self.table}

    def _summary(self) -> Summary:
        return [self.table.round(3)]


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
        holdout = hold_out(earlier, later, partial(redraw, replace(settings, n_zones=count)))
        rows.append((count, holdout.fit, holdout.stability))
    table = pd.DataFrame(rows, columns=["n_zones", "fit", "stability"])
    if len(table) == 1 or assess_pattern(territory).verdict != "zones":
        return ZoneCountCurve(table, 1)
    stable = table[table.stability >= min(STABLE, table.stability.max() - 0.05)]
    penalised = stable.fit - PENALTY_PER_ZONE * stable.n_zones
    return ZoneCountCurve(table, int(stable.n_zones[penalised.idxmax()]))


def trade_off_pieces(territory: Territory, settings: Settings) -> PieceTradeOff:
    """Draw zones on the earlier years under several caps, and score each on the later years."""
    earlier, later = _require_halves(territory, "The trade-off between fit and pieces")
    count = settings.n_zones
    spatial = settings if settings.method == "spatial" else Settings(count, seed=settings.seed)
    caps = sorted({count * each for each in PIECES_PER_ZONE_TRIED} | {spatial.piece_cap})
    trials = [replace(spatial, max_pieces=cap) for cap in caps]
    trials.append(Settings(count, "kmeans", normalise="profile", seed=settings.seed))
    rows = []
    for trial in trials:
        zones = redraw(trial, earlier)
        pieces = territory.neighbours.count_pieces(zones)
        rows.append((trial.method, trial.max_pieces, pieces, fit_of(later, zones)))
    table = pd.DataFrame(rows, columns=["method", "max_pieces", "pieces", "fit"])
    return PieceTradeOff(table.astype({"max_pieces": "Int64"}))


def _require_halves(territory: Territory, purpose: str) -> tuple[Territory, Territory]:
    if territory.halves is None:
        raise InputError(
            f"{purpose} needs two years of data, one to draw on and one to test on; "
            f"this covers {territory.period}."
        )
    return territory.halves
