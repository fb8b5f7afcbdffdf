"""Gaussian process (GP) regression of mean use on income, or other covariates, in each zone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError, count_of, quote_some
from ecmicro.core.findings import Finding, finding_if_any
from ecmicro.core.parallel import stream_anywhere
from ecmicro.core.result import Result, Summary
from ecmicro.geostat.coordinates import geometry_of, with_geometry
from ecmicro.io.attributes import numeric_attribute
from ecmicro.zonal.design import ALL, Covariates, area_table, chosen_covariates, counts_of
from ecmicro.zones.zoning import Zoning

if TYPE_CHECKING:
    from ecmicro.geostat.gp import GPRegression

CURVE_POINTS = 60
# Curves are summarised between these quantiles of a zone's areas, where the data is thick.
LOW, HIGH = 0.1, 0.9


def fewest_areas(covariates: Sequence[str]) -> int:
    """Return the number of areas that a regression of its own needs."""
    return 5 + 5 * len(covariates)


@dataclass(frozen=True, repr=False, eq=False)
class ZoneCurves(Result):
    """GP regressions of mean log10 use per household.

    It plots as each zone's areas, curve and bands against the first covariate, or another with
    ``plot(term=NAME)``.

    Attributes
    ----------
    overall, by_zone
        The model of all areas, and that of each zone with enough areas.
    areas
        What they were fitted to, by ``area_id``.
    labels
        All zones, those without a curve included.
    """

    overall: GPRegression
    by_zone: dict[object, GPRegression]
    areas: pd.DataFrame
    labels: pd.Index
    covariates: list[str]
    unit: str
    findings: tuple[Finding, ...]

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each curve along each covariate, with the others at the zone's medians.

        ``zone, term, value`` say where; ``mean, se`` are the curve and its standard error, and
        ``curve_lower, curve_upper`` lie two of those away. ``sd, lower, upper`` describe one new
        area with the zone's median households. All are in log10 of ``unit``. ``n`` counts areas.
        """
        curves = []
        for zone, model, rows in self._fits:
            for term in self.covariates:
                values = np.linspace(rows[term].min(), rows[term].max(), CURVE_POINTS)
                bands = self._along(model, rows, term, values)
                curves.append(bands.assign(zone=zone, term=term, value=values, n=len(rows)))
        table = pd.concat(curves, ignore_index=True)
        table["curve_lower"] = table["mean"] - 2 * table.se
        table["curve_upper"] = table["mean"] + 2 * table.se
        curve = ["mean", "se", "curve_lower", "curve_upper"]
        return table[["zone", "term", "value", *curve, "sd", "lower", "upper", "n"]].assign(
            unit=self.unit
        )

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row per zone and covariate, in per cent of use.

        ``change_pct`` is the change from the zone's 10th to its 90th percentile of the covariate,
        ``bend_pct`` the curve's largest departure from a straight line between them, and
        ``scatter_pct`` one standard deviation of a typical area about the curve.
        """
        lines = []
        for zone, model, rows in self._fits:
            for term in self.covariates:
                values = np.linspace(
                    rows[term].quantile(LOW), rows[term].quantile(HIGH), CURVE_POINTS
                )
                bands = self._along(model, rows, term, values)
                curve = bands["mean"].to_numpy()
                bend = np.abs(curve - np.linspace(curve[0], curve[-1], len(curve))).max()
                logs = np.array([curve[-1] - curve[0], bend, bands.sd.median()])
                lines.append((zone, term, len(rows), *100 * (10**logs - 1)))
        columns = ["zone", "term", "n", "change_pct", "bend_pct", "scatter_pct"]
        return pd.DataFrame(lines, columns=columns)

    @property
    def conclusion(self) -> str:
        """What the curves of the first covariate show, in plain words."""
        term = self.covariates[0]
        rows = self.summary[self.summary.term == term]
        whole, zones = rows.iloc[0], rows.iloc[1:].sort_values("change_pct")
        text = (
            f"From the 10th to the 90th percentile of {term.removeprefix('log_')}, with place "
            f"held fixed, use per household changes by {whole.change_pct:+.0f}% over all areas."
        )
        if len(zones) > 1:
            least, most = zones.iloc[0], zones.iloc[-1]
            text += (
                f" Within zones it changes by {least.change_pct:+.0f}% (zone {least.zone}) to "
                f"{most.change_pct:+.0f}% (zone {most.zone})."
            )
        return f"{text} No fitted curve is off a straight line by over {rows.bend_pct.max():.1f}%."

    def predict(self, areas: pd.DataFrame) -> pd.DataFrame:
        """Predict the mean log10 use per household of any areas.

        Parameters
        ----------
        areas
            Has the covariates (``income`` will do for ``log_income``), and may have ``zone`` and
            ``households``. The model of all areas serves those without a zone, or in a zone too
            small for its own.

        Returns
        -------
        pandas.DataFrame or geopandas.GeoDataFrame
            ``mean, sd, lower, upper, se`` in log10 of ``unit``, on the index and any shapes of
            ``areas``. An area that lacks a covariate gets NaN.
        """
        terms = {name: numeric_attribute(areas, name).to_numpy() for name in self.covariates}
        table, given = pd.DataFrame(terms), areas.reset_index(drop=True)
        zones = given["zone"].astype(object) if "zone" in given else pd.Series(None, table.index)
        known = {str(zone): zone for zone in self.labels}
        zones = zones.map(lambda z: known.get(str(z), z))
        if unknown := set(zones.dropna()) - set(known.values()):
            raise InputError(
                f"There is no zone {quote_some(sorted(map(str, unknown)))}. "
                f"The zones are {quote_some(sorted(known), 12)}."
            )
        counts = numeric_attribute(given, "households") if "households" in given else None
        bands = pd.DataFrame(np.nan, table.index, ["mean", "sd", "lower", "upper", "se"])
        for zone, rows in table.dropna().groupby(zones, dropna=False, sort=False):
            model = self.by_zone.get(zone, self.overall)
            sizes = None if counts is None else counts.where(counts > 0, model.typical_count_)
            bands.loc[rows.index] = model.predict_bands(rows, sizes)
        return with_geometry(bands.set_axis(areas.index), geometry_of(areas))

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return ``gp_regression.csv``."""
        return {"gp_regression.csv": self.table}

    def _summary(self) -> Summary:
        return [self.conclusion, self.summary.round(1)]

    @property
    def _fits(self) -> list[tuple[object, GPRegression, pd.DataFrame]]:
        areas = self.areas
        zones = [(zone, model, areas[areas.zone == zone]) for zone, model in self.by_zone.items()]
        return [(ALL, self.overall, areas), *zones]

    def _along(
        self, model: GPRegression, rows: pd.DataFrame, term: str, values: np.ndarray
    ) -> pd.DataFrame:
        return model.predict_bands(
            pd.DataFrame({**rows[self.covariates].median(), term: values}, range(len(values)))
        )


def fit_curves(zoning: Zoning, covariates: Covariates = None) -> ZoneCurves:
    """Fit a GP regression of mean log10 use per household to each zone, and to all areas.

    Each is a `GPRegression`: a linear trend plus a smooth curve, a spatial field for what
    neighbours share, and noise that falls with an area's households. The curve is thus the
    relation between areas in the same place, and its band allows for spatial correlation.

    Parameters
    ----------
    zoning
        From `find_zones`, or from `assign_zones` for labels of your own.
    covariates
        Columns of the areas; ``log_income`` by default. ``log_NAME`` is the log10 of ``NAME``.

    Returns
    -------
    ZoneCurves
        Its ``table`` has the curves with their bands, and ``predict`` serves other areas.

    References
    ----------
    Rasmussen and Williams (2006), Gaussian Processes for Machine Learning.

    Vu and Parker (2017), Extracting urban microclimates from electricity bills, Proceedings of AAAI
    31.

    Examples
    --------
    >>> import ecmicro as ec
    >>> city = ec.simulate_city(60, months=24, defects=False)
    >>> panel = ec.read_usage(city.usage)
    >>> zoning = ec.assign_zones(panel, city.areas, "official_zone")
    >>> curves = ec.fit_curves(zoning, "log_income")
    >>> bool(curves.summary.change_pct[0] > 0)  # Richer areas use more.
    True
    """
    from ecmicro.geostat.gp import GPRegression

    terms = chosen_covariates(zoning, covariates)
    if not terms:
        raise InputError(
            "GP regression needs a covariate. Give the areas an income column, or name another."
        )
    areas = area_table(zoning, terms)
    if len(areas) < fewest_areas(terms):
        raise InputError(
            f"GP regression needs {fewest_areas(terms)} areas with both usage and "
            f"{quote_some(terms)}, and there are only {count_of(len(areas), 'area')}."
        )
    counts = counts_of(areas)

    def fit(rows: pd.DataFrame) -> GPRegression:
        return GPRegression().fit(rows[terms], rows.level, counts, rows[["x", "y"]])

    members = {zone: areas[areas.zone == zone] for zone in zoning.labels}
    large = {zone: rows for zone, rows in members.items() if len(rows) >= fewest_areas(terms)}
    by_zone = dict(zip(large, stream_anywhere(fit, large.values()), strict=True))
    small = [zone for zone in members if zone not in by_zone]
    findings = finding_if_any(
        "too_few_for_a_curve",
        small,
        f"Zones have under {fewest_areas(terms)} areas with usage and every covariate.",
        "They have no GP regression of their own; that of all areas is used.",
        zoning.severity(small),
    )
    return ZoneCurves(
        fit(areas), by_zone, areas, zoning.labels, terms, zoning.panel.unit, tuple(findings)
    )
