"""Daily demand, peak days and emissions under the climates that models project."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ecmicro.core.crs import WGS84
from ecmicro.core.errors import InputError, require_type
from ecmicro.core.findings import Finding
from ecmicro.core.result import FileWriters, Result, Summary
from ecmicro.core.spelling import takes
from ecmicro.demand.daily.analysis import DailyDemand, DailyModels
from ecmicro.demand.daily.drivers import (
    HOLIDAY,
    NO_PANDEMIC,
    TEMPERATURE,
    normal_values,
    temperatures,
    warmed,
)
from ecmicro.demand.daily.emissions import tonnes_per_unit
from ecmicro.demand.daily.model import DailyModel
from ecmicro.io.ids import match_ids
from ecmicro.io.tidy import with_unit
from ecmicro.projection.changes import (
    KEYS,
    across_models,
    labelled_rows,
    percent,
    with_interval,
    write_netcdf,
)
from ecmicro.projection.climates import require_cover
from ecmicro.projection.options import PROJECTION
from ecmicro.projection.paths import INCOME_ELASTICITY, Paths
from ecmicro.weather.bias import delta_change, fit_adjustment
from ecmicro.weather.calendar import monthly_climatology
from ecmicro.weather.model import Weather
from ecmicro.weather.periods import Periods, Years, parse_periods
from ecmicro.weather.runs import Run
from ecmicro.weather.scenarios import Scenarios

if TYPE_CHECKING:
    import geopandas as gpd

DRAWS = 50
PEAK_LEVEL = 0.99
VARIABLES = {
    "change_pct": ("change in mean demand due to climate", "percent"),
    "lower": ("lower end of its 95% interval", "percent"),
    "upper": ("upper end of its 95% interval", "percent"),
    "peak_change_pct": ("change in the mean annual peak day", "percent"),
    "peak_lower": ("lower end of its 95% interval", "percent"),
    "peak_upper": ("upper end of its 95% interval", "percent"),
    "peak_days": ("days a year above the 99th percentile of the reference", "1"),
    "total_change_pct": ("change in mean demand, with any growth", "percent"),
    "warming_c": ("change in mean temperature", "K"),
    "beyond_observed_c": ("farthest day outside the observed temperatures", "K"),
}


@dataclass(frozen=True, repr=False, eq=False)
class DailyProjection(Result):
    """Changes in daily demand from the observed years to each period.

    Attributes
    ----------
    table
        By ``zone, scenario, model, period``: the `VARIABLES`, the mean ``demand`` and annual
        ``peak`` in the unit of demand, and any ``emissions_t`` a year.
    days
        Every simulated day: ``date, tmean_c, demand``, its ``reference`` for that calendar month,
        and any ``emissions_t``. Under a monthly run the dates are the observed ones, warmed.
    """

    table: pd.DataFrame
    days: pd.DataFrame
    unit: str | None
    findings: tuple[Finding, ...]

    @property
    def summary(self) -> pd.DataFrame:
        """`table` averaged over the climate models, with their spread."""
        return across_models(self.table)

    @property
    def ensemble(self) -> pd.DataFrame:
        """The change in each calendar month, averaged over the climate models."""
        groups = self.days.groupby([*KEYS, self.days.date.dt.month.rename("month_of_year")])
        change = percent(groups.demand.mean(), groups.reference.mean())
        rows = pd.DataFrame({"change_pct": change, "lower": np.nan, "upper": np.nan})
        return across_models(rows.reset_index())

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the changes, and every simulated day."""
        return {"daily_projections.csv": self.table, "daily_projected_days.csv": self.days}

    def _files(self) -> FileWriters:
        title = "Projected change in daily demand"
        return {
            "daily_projections.nc": lambda to: write_netcdf(self.table, to, KEYS, VARIABLES, title)
        }

    def _summary(self) -> Summary:
        shown = ["zone", "scenario", "period", "change_pct", "peak_change_pct", "peak_days"]
        return ["Projected daily demand", self.summary[shown].round(1)]


@takes(PROJECTION)
def project_daily(
    models: DailyModels | DailyDemand,
    scenarios: Scenarios,
    periods: Periods,
    *,
    paths: Paths | None = None,
    income_elasticity: float = INCOME_ELASTICITY,
) -> DailyProjection:
    """Simulate daily demand in each run's climate, with today's homes and no pandemic.

    A daily run is adjusted by quantile mapping, and its own days are used. A monthly run warms the
    observed days by its change in each calendar month. Weather other than temperature is as usual.
    A grid is read at the stations or cells of the observed weather, with their weights.

    Parameters
    ----------
    models
        From `model_daily` or `DailyModels.load`.
    scenarios, periods
        From `read_scenarios`, and spans of years such as ``2041-2060``.
    paths, income_elasticity
        From `read_paths`, and how demand follows GDP per head. A path of carbon intensity sets the
        level of the modelled one.

    Returns
    -------
    DailyProjection
        Changes in percent, and demand in the unit of the models.

    References
    ----------
    Carbon Monitor Power-Simulators (CMP-SIM v1.0) across countries: a data-driven approach to
    simulate daily power generation.

    Cannon, Sobie and Murdock (2015), Bias correction of GCM precipitation by quantile mapping: how
    well do methods preserve changes in quantiles and extremes?, Journal of Climate 28.

    Examples
    --------
    >>> import ecmicro as ec
    >>> days = pd.date_range("2021-01-01", "2021-12-31")
    >>> tmean_c = 18 - 9 * np.cos(days.day_of_year / 58) + days.day % 7
    >>> rows = pd.DataFrame({"date": days, "tmean_c": tmean_c, "mw": 50 + 2 * tmean_c})
    >>> models = ec.model_daily(ec.read_daily(rows, "mw"), draws=0, test=False).models
    >>> months = pd.period_range("2021-01", "2049-12", freq="M")
    >>> run = pd.DataFrame({"month": months, "tmean_c": 15 + 2 * (months.year >= 2040)})
    >>> scenarios = ec.read_scenarios(run.assign(scenario="ssp245"))
    >>> ec.project_daily(models, scenarios, "2040s").table.warming_c.round(1).tolist()
    [2.0]
    """
    models = models.models if isinstance(models, DailyDemand) else models
    require_type(models, DailyModels, "models", "model_daily or DailyModels.load")
    require_type(scenarios, Scenarios, "scenarios", "read_scenarios")
    spans, zones = parse_periods(periods), pd.Index(list(models.demand), name="zone")
    if cold := [zone for zone, model in models.demand.items() if not model.has_temperature]:
        raise InputError(
            f"The daily model of {cold[0]!r} has no temperature, so climate cannot move it."
        )
    tables: dict[tuple[Run, Years], dict[str, dict]] = {}
    days: dict[tuple[Run, Years], dict[str, pd.DataFrame]] = {}
    for run, weather in _where_observed(scenarios, models).for_zones(zones).runs.items():
        for zone, model in models.demand.items():
            reference, futures = _climates(run, weather.at(zones[zones == zone]), model, spans)
            before, base_year = model.simulate(reference, DRAWS), model.history_.days.index[-1].year
            for years, future in futures.items():
                after, growth, carbon = model.simulate(future, DRAWS), 1.0, np.nan
                if paths:
                    growth = paths.growth(
                        zone, run.scenario, years, base_year, income_elasticity
                    ).total
                    carbon = paths.level("carbon_intensity", zone, run.scenario, years)
                usual = monthly_climatology([before[0]], before.index.month)[0]
                rows = future[[TEMPERATURE]].assign(
                    demand=after[0] * growth, reference=usual[after.index.month - 1] * growth
                )
                row = _changes(before, after, growth) | _exposure(model, reference, future)
                if (
                    grams := _intensity(models.carbon_intensity.get(zone), future, carbon)
                ) is not None:
                    rows["emissions_t"] = rows.demand * grams * tonnes_per_unit(models.unit)
                    row["emissions_t"] = 365.25 * _annual_mean(rows[["emissions_t"]])[0]
                tables.setdefault((run, years), {})[zone] = row
                days.setdefault((run, years), {})[zone] = rows.rename_axis("date")
    table = labelled_rows({k: pd.DataFrame(v).T.rename_axis("zone") for k, v in tables.items()})
    rows = labelled_rows({k: pd.concat(v, names=["zone"]) for k, v in days.items()})
    return DailyProjection(
        with_unit(table, models.unit),
        with_unit(rows, models.unit),
        models.unit,
        (*scenarios.findings, *(paths.findings if paths else ())),
    )


def weather_places(models: DailyModels) -> gpd.GeoDataFrame | None:
    """Return `DailyModels.places` as points."""
    import geopandas as gpd

    if (places := models.places) is None or places.empty:
        return None
    points = gpd.points_from_xy(places.lon, places.lat)
    return gpd.GeoDataFrame(places.set_axis(places.index.astype(str)), geometry=points, crs=WGS84)


def _where_observed(scenarios: Scenarios, models: DailyModels) -> Scenarios:
    """Bring the runs that are on a grid or at several stations to the models' zones."""
    gridded = {
        run: weather
        for run, weather in scenarios.runs.items()
        if weather.lonlat is not None and weather.keyed_by == "station" and len(weather.places) > 1
    }
    if gridded and (points := weather_places(models)) is not None:
        by_zone = Scenarios(gridded).over_areas(points.zone, points.weight, points)
        return replace(scenarios, runs={**scenarios.runs, **by_zone.runs})
    for run, weather in gridded.items():
        if len(match_ids(pd.Index([*models.demand]), weather.places)) < len(models.demand):
            raise InputError(
                f"{run} is at {len(weather.places):,} stations or cells, and the daily model has "
                "no location. Fit it to weather from stations with lon and lat or from a grid, or "
                "give each run as one series for each zone."
            )
    return scenarios


def _climates(
    run: Run, weather: Weather, model: DailyModel, periods: list[Years]
) -> tuple[pd.DataFrame, dict[Years, pd.DataFrame]]:
    """Return the features of the reference years and of each period."""
    record = model.history_.days.dropna(subset=TEMPERATURE)
    seen = record[TEMPERATURE]
    if seen.index.month.nunique() < 12:
        raise InputError("A daily projection needs a whole year of observed days.")
    require_cover(run, weather, seen.index.to_period("M").unique(), periods)
    today = dict(NO_PANDEMIC) | ({"gdp": record.gdp.dropna().iloc[-1]} if "gdp" in record else {})
    today = {name: value for name, value in today.items() if name in record}
    if weather.daily_c is None:
        monthly, record = weather.tmean_c.iloc[0], record.assign(**today)
        shifts = {y: delta_change(seen, monthly, y, source=str(run)) - seen for y in periods}
        return record, {years: warmed(record, shift.to_numpy()) for years, shift in shifts.items()}
    simulated = weather.daily_c.iloc[0].dropna()
    adjusted = fit_adjustment(seen, simulated, source=str(run)).apply(simulated).to_timestamp()

    def features(wanted: np.ndarray) -> pd.DataFrame:
        tmean_c = adjusted[wanted].dropna()
        others = record.columns.drop([HOLIDAY, *today], errors="ignore")
        usual = pd.DataFrame(
            {c: normal_values(record[c], tmean_c.index) for c in others}, tmean_c.index
        )
        thermal = temperatures(usual.columns)
        usual[thermal] = usual[thermal].add(tmean_c - usual[TEMPERATURE], axis=0)
        return usual.assign(**today)

    year, dates = adjusted.index.year, adjusted.index
    reference = features((dates >= seen.index[0]) & (dates <= seen.index[-1]))
    return reference, {y: features((year >= y.first) & (year <= y.last)) for y in periods}


def _annual_mean(days: pd.DataFrame) -> np.ndarray:
    """Weigh the calendar months by their length, so that a part year does not tilt the mean."""
    by_month = days.groupby(days.index.month).mean()
    lengths = pd.period_range("2001-01", periods=12, freq="M").days_in_month[by_month.index - 1]
    return np.average(by_month, axis=0, weights=lengths)


def _annual_peak(days: pd.DataFrame) -> np.ndarray:
    year = (days.index[-1] - days.index).days // 365
    whole = days.groupby(year).size() >= 300
    return days.groupby(year).max()[whole | ~whole.any()].mean().to_numpy()


def _changes(before: pd.DataFrame, after: pd.DataFrame, growth: float) -> dict[str, float]:
    mean = with_interval(percent(_annual_mean(after), _annual_mean(before)))
    peak = with_interval(percent(_annual_peak(after), _annual_peak(before)))
    row = mean | {f"peak_{name}": value for name, value in peak.items()}
    return {name: float(value) for name, value in row.items()} | {
        "peak_days": 365.25 * (after[0] > before[0].quantile(PEAK_LEVEL)).mean(),
        "total_change_pct": (100 + float(mean["change_pct"])) * growth - 100,
        "demand": _annual_mean(after)[0] * growth,
        "peak": _annual_peak(after)[0] * growth,
    }


def _exposure(model: DailyModel, reference: pd.DataFrame, future: pd.DataFrame) -> dict[str, float]:
    seen, tmean_c = model.history_.days[TEMPERATURE], future[TEMPERATURE]
    before, after = (_annual_mean(each[[TEMPERATURE]])[0] for each in (reference, future))
    beyond = (tmean_c - tmean_c.clip(seen.min(), seen.max())).abs().max()
    return {"warming_c": after - before, "beyond_observed_c": beyond}


def _intensity(
    model: DailyModel | None, future: pd.DataFrame, level: float
) -> pd.Series | float | None:
    """Return each day's g/kWh: the model's pattern at the path's level, or whichever there is."""
    if model is None:
        return None if np.isnan(level) else level
    grams = model.simulate(future)[0].clip(lower=0)
    return grams if np.isnan(level) else grams * level / grams.mean()
