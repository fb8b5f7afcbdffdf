"""Imputation of the area-months that are suppressed, missing or otherwise unusable."""

from __future__ import annotations

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd

from ecmicro.core.crs import centres_km
from ecmicro.core.errors import InputError, count_of
from ecmicro.core.findings import Finding, finding_if_any
from ecmicro.core.result import Result, Summary
from ecmicro.geostat.kriging import fit_kriging
from ecmicro.geostat.kriging.space_time import complete_series
from ecmicro.geostat.lognormal import from_log10
from ecmicro.panel.panel import Panel
from ecmicro.zonal.surface import area_points, on_panel_ids
from ecmicro.zones.territory import severity_by_households

_FEWEST_FOR_LEVELS = 10


@dataclass(frozen=True, repr=False, eq=False)
class Imputation(Result):
    """A panel's use per household with its gaps estimated. Every frame is areas by months.

    It plots as the histories of a few areas with estimates, or of some with ``plot(area_ids=IDS)``.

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

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return ``estimated_cells.csv``: the rows of `to_frame` that are estimates."""
        return {"estimated_cells.csv": self.to_frame().query("estimated").reset_index(drop=True)}

    def _summary(self) -> Summary:
        count = int(self.estimated.to_numpy().sum())
        share = count / self.hec.size
        text = f"Imputation of {count_of(count, 'area-month')} ({share:.1%} of the panel)"
        if count:
            text += f", typically to within {np.nanmedian(self.sd / self.hec):.1%} (one sd)"
        return [text]

    @property
    def estimated(self) -> pd.DataFrame:
        """True where ``hec`` is an estimate."""
        return self.sd.notna()

    def to_frame(self) -> pd.DataFrame:
        """Return ``area_id, month, hec, estimated, sd, lower, upper, flag, unit`` for every cell.

        ``flag`` says why the published value was not used.
        """
        cells = self.panel.to_frame()
        names = ("hec", "estimated", "sd", "lower", "upper")
        columns = {name: getattr(self, name).to_numpy().ravel() for name in names}
        return cells[["area_id", "month"]].assign(**columns, flag=cells["flag"], unit=cells["unit"])


def fill_panel(panel: Panel, areas: gpd.GeoDataFrame, *, use_income: bool = True) -> Imputation:
    """Impute every flagged cell from the neighbouring areas and the area's own history.

    An area with no usable month gets its level by kriging. An area with no location draws on its
    history alone.

    Parameters
    ----------
    panel
        Monthly use by area, from `read_usage`.
    areas
        Polygons or points with an ``area_id``.
    use_income
        Krige levels with log income as an external drift, if most areas have an ``income``.

    Returns
    -------
    Imputation
        Use per household in the panel's unit, with each estimate's 95% interval.

    References
    ----------
    Cressie and Wikle (2011), Statistics for Spatio-Temporal Data: space-time kriging.

    Examples
    --------
    >>> import ecmicro as ec
    >>> city = ec.simulate_city(60, months=24, defects=False)
    >>> panel = ec.read_usage(city.usage.drop(index=5))
    >>> cells = ec.fill_panel(panel, city.areas).tables()["estimated_cells.csv"]
    >>> cells.flag.tolist(), cells.unit.tolist()
    (['missing'], ['kWh'])
    """
    panel.require_hec("Imputation")
    if not panel.usable.any(axis=None):
        raise InputError("No cell of the panel is usable, so there is nothing to estimate from.")
    areas = on_panel_ids(areas, panel)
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

    def as_frame(column: str) -> pd.DataFrame:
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
            severity_by_households(panel, gaps.mean(axis=1) * has_history),
        ),
        *finding_if_any(
            "estimated_from_neighbours",
            panel.area_ids[has_gaps & ~has_history],
            "Areas have no usable month.",
            "They were estimated from their neighbours alone, and marked.",
            severity_by_households(panel, has_gaps & ~has_history),
        ),
        *finding_if_any(
            "not_estimated",
            panel.area_ids[level["mean"].isna()],
            "Areas have no usable month, and no location or too few neighbours.",
            "They were left empty.",
            severity_by_households(panel, level["mean"].isna()),
        ),
    ]
    hec = as_frame("mean").where(gaps, panel.hec)
    return Imputation(
        panel, hec, as_frame("sd"), as_frame("lower"), as_frame("upper"), tuple(findings)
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
