"""Daily demand and its drivers for each zone, and what is wrong with them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ecmicro.core.errors import count_of
from ecmicro.core.findings import Finding, finding_if_any, severity_of
from ecmicro.core.result import Result, Summary
from ecmicro.demand.daily.drivers import HOLIDAY, TEMPERATURE
from ecmicro.io.tidy import stack_tables, with_unit

ONE_REGION = "all"
# Weather and holidays move a day by less than this factor; a slipped digit moves it by more.
GROSS_FACTOR = 4
GROSS_DEVIATIONS = 15
ALMOST_THE_TARGET = 0.998


@dataclass(frozen=True, eq=False)
class Record:
    """One zone's days.

    Attributes
    ----------
    features
        On consecutive days.
    demand, carbon_intensity
        On the dates that the file lists, with NaN where empty or grossly wrong. The second is in
        g/kWh.
    """

    features: pd.DataFrame
    demand: pd.Series
    carbon_intensity: pd.Series | None = None

    @property
    def usable(self) -> pd.Series:
        """The demand of the days that models can be fitted and scored on."""
        known = self.demand.dropna()
        if TEMPERATURE not in self.features:
            return known
        return known[self.features[TEMPERATURE].reindex(known.index).notna()]


@dataclass(frozen=True, repr=False, eq=False)
class DailyData(Result):
    """What `read_daily` found.

    Attributes
    ----------
    records
        By zone. One region is the zone ``all``.
    unit
        Of demand: mean power such as ``MW``, or a day's energy such as ``MWh``; None if unknown.
    places
        ``zone, lon, lat, weight`` of the stations or cells that gave the temperature, if known.
    """

    records: Mapping[str, Record]
    target: str = "demand"
    unit: str | None = None
    country: str | None = None
    findings: tuple[Finding, ...] = ()
    places: pd.DataFrame | None = None

    @property
    def label(self) -> str:
        """What an axis calls demand."""
        return f"Daily demand ({self.unit})" if self.unit else f"Daily {self.target}"

    def to_frame(self) -> pd.DataFrame:
        """Return one row for each zone and listed day."""
        rows = {
            zone: pd.concat([r.demand, r.carbon_intensity], axis=1).join(r.features)
            for zone, r in self.records.items()
        }
        return stack_tables(rows, "zone")

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return ``daily_data.csv``: the rows of `to_frame`, with the ``unit`` of demand."""
        return {"daily_data.csv": with_unit(self.to_frame(), self.unit)}

    def _summary(self) -> Summary:
        rows = self.to_frame()
        features = rows.columns.drop(["zone", "date", "demand", "carbon_intensity"], "ignore")
        return [
            f"{self.label} of {count_of(len(self.records), 'zone')} from "
            f"{rows.date.min():%Y-%m-%d} to {rows.date.max():%Y-%m-%d}, known on "
            f"{count_of(rows.demand.count(), 'day')}",
            f"Features: {', '.join(features) or 'none'}",
            count_of(len(self.findings), "finding"),
        ]


def day_labels(zone: str, dates: pd.DatetimeIndex) -> list[str]:
    """Name some days of a zone, for a finding."""
    prefix = "" if zone == ONE_REGION else f"zone {zone}, "
    return [prefix + date for date in dates.strftime("%Y-%m-%d")]


def screened(zone: str, record: Record) -> tuple[Record, list[Finding]]:
    """Set gross errors and copies of the target aside, and note the gaps."""
    features, demand = record.features.dropna(axis=1, how="all"), record.demand
    holiday = features.get(HOLIDAY, pd.Series(0.0, features.index))
    gross = _gross_errors(demand.dropna(), holiday)
    with np.errstate(invalid="ignore", divide="ignore"):
        pairs = features.reindex(demand.dropna().index)
        alike = pairs.loc[:, pairs.count() > 30].corrwith(demand).abs()
    # Noise-free data can follow a temperature exactly, and that is no leak.
    copies = alike.index[alike > ALMOST_THE_TARGET].drop([TEMPERATURE, HOLIDAY], errors="ignore")
    features = features.drop(columns=copies)
    listed = features.reindex(demand.index)
    cold = listed.filter([TEMPERATURE]).isna().any(axis=1)
    gaps = listed.isna().any(axis=1) & ~cold
    findings = [
        *finding_if_any(
            "missing_days",
            day_labels(zone, features.index.difference(demand.index)),
            "Days are missing between the first and the last.",
            "The model was fitted without them.",
            severity_of(1 - len(demand) / len(features)),
        ),
        *finding_if_any(
            "gross_daily_error",
            [f"{d}: {v:g}" for d, v in zip(day_labels(zone, gross), demand[gross], strict=True)],
            f"Daily demand is not positive, or is {GROSS_FACTOR} times off the weeks around it.",
            "Those days were predicted, but not fitted or scored.",
            severity_of(len(gross) / len(demand)),
        ),
        *finding_if_any(
            "no_temperature",
            day_labels(zone, demand.index[cold]),
            "Days have no temperature.",
            "They were not fitted, and were predicted from an estimate, with a wider interval.",
            severity_of(cold.mean()),
        ),
        *finding_if_any(
            "feature_gaps",
            day_labels(zone, demand.index[gaps]),
            "Days lack some feature.",
            "It was filled in from the days around and from its normal.",
            severity_of(gaps.mean()),
        ),
        *finding_if_any(
            "copy_of_demand",
            copies,
            "Columns follow demand almost exactly, so they are another measure of it.",
            "They were not used.",
            "major",
        ),
    ]
    intensity = record.carbon_intensity
    if intensity is not None:
        intensity = intensity.where(intensity >= 0)
    return Record(features, demand.mask(demand.index.isin(gross)), intensity), findings


def _gross_errors(demand: pd.Series, holiday: pd.Series) -> pd.DatetimeIndex:
    """Compare each day with the same day of the weeks around it."""
    positive = demand.where(demand > 0)
    if len(demand) < 14:
        return demand.index[:0]
    usual = positive.groupby(demand.index.day_of_week).transform(
        lambda days: days.rolling(9, 1, center=True).median()
    )
    far = (demand - usual).abs() > GROSS_DEVIATIONS * (positive - usual).abs().median()
    # A factory may stop on a holiday, and net load may pass through zero on any day.
    low = (demand < usual / GROSS_FACTOR) & ~holiday.reindex(demand.index).gt(0)
    stopped = (demand <= 0) & (positive.quantile(0.02) > positive.median() / GROSS_FACTOR)
    stopped &= (demand <= 0).mean() < 0.2
    return demand.index[stopped | (far & (low | (demand > usual * GROSS_FACTOR)))]
