"""Each zone's monthly use beside its weather."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError, count_of, require_type
from ecmicro.core.findings import Finding, finding_if_any, severity_of
from ecmicro.core.result import Result, Summary
from ecmicro.core.spelling import takes
from ecmicro.io.areas import as_areas
from ecmicro.io.ids import match_ids, unmatched_error
from ecmicro.io.tidy import long_table, with_unit
from ecmicro.panel.panel import FULL_COVERAGE, Panel
from ecmicro.weather.aggregation import weather_by_zone, zone_labels
from ecmicro.weather.model import Weather
from ecmicro.zones.zoning import Zones, Zoning, zones_by_area

if TYPE_CHECKING:
    import geopandas as gpd

# A month with fewer of a zone's usual households describes other homes.
FEWEST_REPORTING = 0.5
# One year to validate on, and two to cross-validate between.
FEWEST_CLIMATE_MONTHS = 36
FEWEST_WITH_PRECIPITATION = 0.8


class TooShort(InputError):
    """The history has too few months for what is asked."""


@dataclass(frozen=True, repr=False, eq=False)
class History(Result):
    """Use and weather by zone and month.

    Attributes
    ----------
    use, households
        Zones by consecutive months, with NaN where unknown.
    weather
        By zone, with its days where it has any. It may run before and after the use.
    zones
        Each area's zone. In a history from a table, each zone is its own area.
    unit
        ``kWh``, ``therms``, or None where the file does not say.
    target, per_household
        What the source calls ``use``, and whether it is an average, not a total.
    covariate_values
        What moves use but is not climate, each as zones by months.
    panel, areas
        The areas behind the zones, if the history was made from them.

    Examples
    --------
    >>> import ecmicro as ec
    >>> months = pd.period_range("2020-01", periods=24, freq="M")
    >>> rows = pd.DataFrame({"month": months, "kwh": 6e4, "households": 100, "tmean_c": 15})
    >>> float(ec.read_history(rows, "kwh").hec.loc["all", "2020-06"])
    600.0
    """

    use: pd.DataFrame
    households: pd.DataFrame
    weather: Weather
    zones: pd.Series
    unit: str | None = None
    target: str = "hec"
    per_household: bool = True
    covariate_values: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    panel: Panel | None = None
    areas: gpd.GeoDataFrame | None = None
    findings: tuple[Finding, ...] = ()

    @property
    def labels(self) -> pd.Index:
        """The zones, in order."""
        return self.use.index

    @property
    def months(self) -> pd.PeriodIndex:
        return self.use.columns

    @property
    def covariates(self) -> list[str]:
        return list(self.covariate_values)

    @property
    def has_hec(self) -> bool:
        """Whether use per household is given, or follows from a count in every month."""
        return self.per_household or not (self.use.notna() & self.households.isna()).any(axis=None)

    @property
    def hec(self) -> pd.DataFrame:
        """Use per household, as zones by months."""
        if not self.has_hec:
            raise InputError(
                f"{self.target!r} is a total, and use per household needs a count for every zone. "
                "Add a column of households, or state per_household=True."
            )
        return self.use if self.per_household else self.use / self.households

    @property
    def weights(self) -> pd.DataFrame:
        """Zones by months: the households, or without counts the number of areas."""
        if self.households.notna().any(axis=None):
            return self.households
        return self.use.notna().mul(self.zones.value_counts().reindex(self.labels), axis=0)

    @property
    def measure(self) -> str:
        """What ``use`` is counted in, for an axis or a sentence."""
        each = " per household" * bool(self.per_household and self.unit)
        return f"{self.unit or self.target}{each}"

    @cached_property
    def table(self) -> pd.DataFrame:
        """``zone, month, use, households, tmean_c, precip_mm`` and covariates, as rows."""
        weather = self.weather.at(self.labels).over(self.months)
        columns = {"use": self.use, "households": self.households}
        columns |= {"tmean_c": weather.tmean_c, "precip_mm": weather.precip_mm}
        columns |= self.covariate_values
        rows = long_table(columns, zone=self.labels, month=self.months)
        return rows.dropna(subset="use", ignore_index=True)

    def of(self, zone: object) -> pd.DataFrame:
        """Return one zone's rows, by month."""
        return self.table[self.table.zone == zone].drop(columns="zone").set_index("month")

    def until(self, month: pd.Period) -> History:
        """Return the history as it stood at the end of ``month``. The weather stays whole."""
        panel = None if self.panel is None else self.panel.between(None, str(month))
        return replace(self._select(self.labels, self.months[self.months <= month]), panel=panel)

    def to_frame(self) -> pd.DataFrame:
        """Return `table` with use as ``hec`` or ``usage``, and its ``unit``, for `read_history`."""
        rows = self.table.rename(columns={"use": "hec" if self.per_household else "usage"})
        return with_unit(rows, self.unit)

    def for_climate(self) -> History:
        """Return the months and zones in which climate can be told from other change.

        A zone's precipitation is then either complete or all NaN, and its label is text.
        """
        weather = self.weather.at(self.labels).over(self.months)
        use = self.use.where(weather.tmean_c.notna())
        rainy = (use.notna() & weather.precip_mm.notna()).sum(axis=1)
        has_rain = rainy >= FEWEST_WITH_PRECIPITATION * use.count(axis=1)
        complete = use.mask(weather.precip_mm.isna().mul(has_rain, axis=0).astype(bool))
        counts = complete.notna().T.groupby(self.months.month).sum().reindex(range(1, 13)).fillna(0)
        enough = (counts.sum() >= FEWEST_CLIMATE_MONTHS) & (counts.min() >= 2)
        if not enough.any():
            raise _too_short(int(counts.sum().max()), int(self.use.count(axis=1).max()))
        with_use = int(self.use.count().sum())
        findings = [
            *_left_out(
                self.use.notna() & use.isna(), with_use, "Months of use have no temperature."
            ),
            *finding_if_any(
                "history_no_precipitation",
                self.labels[~has_rain],
                "Zones have little or no record of precipitation.",
                "Their climate is temperature alone.",
            ),
            *_left_out(
                use.notna() & complete.isna(), with_use, "Months of use have no precipitation."
            ),
            *finding_if_any(
                "history_too_short",
                self.labels[~enough],
                f"Zones have under {FEWEST_CLIMATE_MONTHS} usable months, or lack a season.",
                "They were left out.",
                "major",
            ),
        ]
        labels, used = self.labels[enough], self.months[complete[enough].notna().any()]
        names = labels.astype(str)
        monthly = dict(self.weather.monthly)
        if rain := monthly.get("pr"):
            monthly["pr"] = rain.at(self.labels[has_rain])
        months = pd.period_range(used[0], used[-1], name="month")
        return replace(
            replace(self, use=complete)._select(labels, months, names),
            weather=replace(self.weather, monthly=monthly).at(labels, names),
            zones=self.zones[self.zones.isin(labels)].astype(str),
            findings=(*self.findings, *(f for f in findings if f not in self.findings)),
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return `to_frame` as ``zone_history.csv``."""
        return {"zone_history.csv": self.to_frame()}

    @property
    def title(self) -> str:
        """One line on the unit, the zones and the months."""
        return (
            f"{self.measure} and weather of {count_of(len(self.labels), 'zone')} from "
            f"{self.months[0]} to {self.months[-1]}"
        )

    def _summary(self) -> Summary:
        return [self.title]

    def _select(
        self, labels: pd.Index, months: pd.PeriodIndex, names: pd.Index | None = None
    ) -> History:
        def cut(frame: pd.DataFrame) -> pd.DataFrame:
            return frame.reindex(labels, columns=months).set_axis(
                labels if names is None else names
            )

        covariates = {name: cut(frame) for name, frame in self.covariate_values.items()}
        return replace(
            self, use=cut(self.use), households=cut(self.households), covariate_values=covariates
        )


def _too_short(usable: int, with_use: int) -> TooShort:
    cause = f"The history has {count_of(usable, 'usable month')}"
    if with_use > max(usable, FEWEST_CLIMATE_MONTHS - 1):
        cause = f"The weather covers only {usable} of the {with_use} months of use"
    return TooShort(
        f"{cause}. Telling climate from other change needs {FEWEST_CLIMATE_MONTHS}, with every "
        "calendar month at least twice."
    )


def _left_out(cells: pd.DataFrame, months: int, message: str) -> list[Finding]:
    cases = [f"{cells.index[z]} {cells.columns[m]}" for z, m in np.argwhere(cells.to_numpy())]
    return finding_if_any(
        "history_no_weather",
        cases,
        message,
        "Those months were left out.",
        severity_of(len(cases) / months),
    )


@takes()
def zone_history(
    panel: Panel,
    zones: Zones,
    weather: Weather,
    areas: gpd.GeoDataFrame | None = None,
) -> History:
    """Add up the panel by zone, and bring the weather to the zones.

    Parameters
    ----------
    panel
        From `read_usage`.
    zones
        A `Zoning`; labels by ``area_id``, as a Series, dict or table; or a column of ``areas``.
    weather
        From `read_weather`.
    areas
        Needed for weather at stations or on a grid. A `Zoning` brings its own.

    Returns
    -------
    History
        Each zone's total use over its total households, of the usable cells. Without counts, its
        total use.

    Examples
    --------
    >>> import ecmicro as ec
    >>> months = pd.period_range("2020-01", periods=24, freq="M")
    >>> rows = pd.DataFrame({"area_id": "a", "month": months, "kwh": 6e4, "households": 100})
    >>> weather = ec.read_weather(rows[["month"]].assign(tmean_c=15))
    >>> ec.zone_history(ec.read_usage(rows), pd.Series({"a": 1}), weather)
    kWh per household and weather of 1 zone from 2020-01 to 2021-12
    """
    require_type(panel, Panel, "panel", "read_usage")
    if areas is None and isinstance(zones, Zoning):
        areas = zones.areas
    elif areas is not None:
        areas = as_areas(areas)
    zones, findings = _zones_of(panel, zones_by_area(zones, areas))
    panel = panel.select(zones.index)
    reported = panel.months[panel.usable.any().to_numpy()]
    if panel.read_cycles is not None:
        # At either end only some routes have been read.
        usable = panel.usable.sum()
        reported = panel.months[usable >= FULL_COVERAGE * usable.median()].intersection(reported)
    panel = panel.between(str(reported[0]), str(reported[-1]))
    counts = area_weights(panel).where(panel.usable)
    labels = zone_labels(zones)
    total = counts.groupby(zones).sum(min_count=1).reindex(labels)
    # Without counts an area's usual total stands for its size, so that its gaps lower no total.
    each = panel.hec if panel.has_hec else panel.use / counts
    use = (each * counts).groupby(zones).sum(min_count=1).reindex(labels) / total
    if not panel.has_hec:
        use = use.mul(counts.mean(axis=1).groupby(zones).sum(), axis=0)
    thin = total < FEWEST_REPORTING * total.T.rolling(13, center=True, min_periods=1).median().T
    findings += finding_if_any(
        "zone_month_thin",
        [f"zone {labels[z]}, {use.columns[m]}" for z, m in zip(*np.nonzero(thin), strict=True)],
        "Under half of a zone's usual households have usable figures in a month.",
        "The month was left out of the zone's history.",
        severity_of(thin.to_numpy().sum() / use.count().sum()),
    )
    households = total.mask(thin) if panel.mean_households.notna().any() else total * np.nan
    by_zone = weather_by_zone(weather, zones, counts.mean(axis=1), areas)
    findings += by_zone.findings
    return History(
        use.mask(thin),
        households,
        by_zone,
        zones,
        panel.unit,
        "hec" if panel.has_hec else "usage",
        panel.has_hec,
        panel=panel,
        areas=areas,
        findings=tuple(findings),
    )


def area_weights(panel: Panel) -> pd.DataFrame:
    """Return each cell's households; failing that its area's, the median area's, or 1.

    A count in a month of low coverage is no area's size. Totals without counts weigh as their mean.
    """
    usual = panel.mean_households if panel.has_hec else panel.use.mean(axis=1)
    usual = usual.fillna(usual.median() if usual.notna().any() else 1.0)
    counted = panel.usable & panel.households.notna() & (panel.coverage >= FULL_COVERAGE)
    return panel.households.where(counted, usual, axis=0)


def _zones_of(panel: Panel, zones: pd.Series) -> tuple[pd.Series, list[Finding]]:
    """Return the zone of each area that has one and has usable months, in the order of the ids."""
    ids = panel.area_ids[panel.usable.any(axis=1)]
    matches = match_ids(ids, zones.index).sort_index()
    if matches.empty:
        raise unmatched_error("the zone table", zones.index, "the usage data", ids)
    matched = zones.loc[matches].set_axis(matches.index.rename("area_id")).rename("zone")
    unzoned = ids.difference(matches.index)
    use = (panel.hec * area_weights(panel) if panel.has_hec else panel.use).sum(axis=1)
    findings = finding_if_any(
        "no_zone",
        unzoned,
        "Areas in the usage data have no zone.",
        "They are left out of the zones' demand.",
        severity_of(len(unzoned) / len(ids), use[unzoned].sum() / use.sum()),
    )
    return matched, findings + finding_if_any(
        "zone_without_use",
        zone_labels(zones).difference(zone_labels(matched)),
        "Zones have no area with usable figures.",
        "Their demand is not modelled.",
        "major",
    )
