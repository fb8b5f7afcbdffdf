"""Estimates for the area-months that are suppressed, missing or otherwise unusable."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import geopandas as gpd
import numpy as np
import pandas as pd

from ecmicro.errors import InputError, count_of
from ecmicro.findings import Finding, finding_if_any
from ecmicro.geometry.projection import centres_km
from ecmicro.geostat.kriging import fit_kriging
from ecmicro.geostat.kriging.space_time import complete_series
from ecmicro.geostat.lognormal import from_log10
from ecmicro.panel.panel import Panel
from ecmicro.zonal.surface import area_points

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FEWEST_FOR_LEVELS = 10


@dataclass(frozen=True, repr=False, eq=False)
class Filling:
    """A panel's use per household with its gaps estimated. Every frame is areas by months.

    Attributes
    ----------
    hec
        The published value where it is usable, else the estimate's mean; NaN where there is
        nothing to estimate from.
    sd, lower, upper
        An estimate's standard deviation and 95% interval; NaN elsewhere.
    """

    panel: Panel
    hec: pd.DataFrame
    sd: pd.DataFrame
    lower: pd.DataFrame
    upper: pd.DataFrame
    findings: tuple[Finding, ...]

    def __repr__(self) -> str:
        count = int(self.estimated.to_numpy().sum())
        text = (
            f"Filling of {count_of(count, 'area-month')} ({count / self.hec.size:.1%} of the panel)"
        )
        if count:
            text += f", typically to within {np.nanmedian(self.sd / self.hec):.1%} (one sd)"
        return text

    @property
    def estimated(self) -> pd.DataFrame:
        """True where ``hec`` is an estimate."""
        return self.sd.notna()

    def to_frame(self) -> pd.DataFrame:
        """Return ``area_id, month, hec, estimated, sd, lower, upper, flag`` for every cell.

        ``flag`` says why the published value was not used.
        """
        cells = self.panel.to_frame()
        names = ("hec", "estimated", "sd", "lower", "upper")
        columns = {name: getattr(self, name).to_numpy().ravel() for name in names}
        return cells[["area_id", "month"]].assign(**columns, flag=cells["flag"])

    def plot(self, area_ids: list[str] | None = None) -> Figure:
        """Draw some areas' histories with their estimates; by default a few that have both."""
        from ecmicro.plots.filling import plot_filling

        return plot_filling(self, area_ids)


def fill_panel(panel: Panel, areas: gpd.GeoDataFrame, *, use_income: bool = True) -> Filling:
    """Estimate every flagged cell from the neighbouring areas and the area's own history.

    An area with no usable month gets its level by kriging, with log income as a drift if
    ``use_income`` and the areas have it. An area with no location draws on its history alone.
    """
    if not panel.usable.any(axis=None):
        raise InputError("No cell of the panel is usable, so there is nothing to estimate from.")
    located = areas[areas.index.isin(panel.area_ids)]
    if located.empty:
        raise InputError("No area of the panel has a location. Check that the ids match.")
    points = pd.DataFrame(centres_km(located), located.index).reindex(panel.area_ids).to_numpy()
    about_level = panel.log_hec.sub(panel.level, axis=0).to_numpy()
    mean, variance = complete_series(about_level, points)
    level = _levels(panel.level, located, use_income)
    mean += level["mean"].to_numpy()[:, None]
    variance += level["sd"].to_numpy()[:, None] ** 2

    gaps = ~panel.usable.to_numpy() & np.isfinite(mean)
    estimates = from_log10(pd.DataFrame({"mean": mean[gaps], "sd": np.sqrt(variance[gaps])}))

    def spread_out(column: str) -> pd.DataFrame:
        cells = np.full(gaps.shape, np.nan)
        cells[gaps] = estimates[column]
        return pd.DataFrame(cells, panel.area_ids, panel.months)

    has_gaps, has_history = gaps.any(axis=1), panel.level.notna().to_numpy()
    findings = [
        *finding_if_any(
            "estimated_from_history",
            panel.area_ids[has_gaps & has_history],
            "Areas have some months that cannot be used.",
            "Those were estimated from the area's other months and its neighbours, and marked.",
        ),
        *finding_if_any(
            "estimated_from_neighbours",
            panel.area_ids[has_gaps & ~has_history],
            "Areas have no usable month.",
            "They were estimated from their neighbours alone, and marked.",
        ),
        *finding_if_any(
            "not_estimated",
            panel.area_ids[level["mean"].isna()],
            "Areas have no usable month, and no location or too few neighbours.",
            "They were left empty.",
        ),
    ]
    hec = spread_out("mean").where(gaps, panel.hec)
    return Filling(
        panel, hec, spread_out("sd"), spread_out("lower"), spread_out("upper"), tuple(findings)
    )


def _levels(level: pd.Series, areas: gpd.GeoDataFrame, use_income: bool) -> pd.DataFrame:
    """Return the ``mean, sd`` of each area's level: as it is where known, else kriged."""
    levels = pd.DataFrame({"mean": level, "sd": 0.0})
    known = level[areas.index]
    points = area_points(areas, known, use_income)
    for table in (points, points[["lon", "lat"]]):
        wanted = table[levels["mean"][table.index].isna()].dropna()
        if (
            len(wanted)
            and len(table[known.notna()].dropna().drop_duplicates(["lon", "lat"]))
            >= _FEWEST_FOR_LEVELS
        ):
            levels.loc[wanted.index] = fit_kriging(table, known).predict(wanted)[["mean", "sd"]]
    return levels
