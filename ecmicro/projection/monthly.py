"""Each zone's monthly use under the climates that models project."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError, count_of, quote_some, require_type
from ecmicro.core.findings import Finding, finding_if_any
from ecmicro.core.result import FileWriters, Result, Summary
from ecmicro.core.spelling import takes
from ecmicro.demand.history import History
from ecmicro.demand.monthly.forecast import Forecast
from ecmicro.demand.monthly.model import fit_demand
from ecmicro.demand.monthly.response import RESPONSE_FILE, WeatherResponse
from ecmicro.io.tidy import stack_tables, with_unit
from ecmicro.projection.changes import (
    KEYS,
    WHOLE_YEAR,
    across_models,
    labelled_rows,
    percent,
    with_interval,
    with_year,
    write_netcdf,
)
from ecmicro.projection.climates import bias_table, monthly_climates, normals, require_adjustment
from ecmicro.projection.options import MONTHLY_PROJECTION, PROJECTION
from ecmicro.projection.paths import INCOME_ELASTICITY, Paths
from ecmicro.projection.responses import FittedRegressors, FittedResponse, Uses
from ecmicro.weather.model import Weather
from ecmicro.weather.periods import Periods, Years, parse_periods
from ecmicro.weather.runs import Run
from ecmicro.weather.scenarios import Scenarios

DRAWS = {"response": 100, "paper": 20}
FAR_BEYOND_C = 2.0
VARIABLES = {
    "change_pct": ("change in use per household due to climate", "percent"),
    "lower": ("lower end of its 95% interval", "percent"),
    "upper": ("upper end of its 95% interval", "percent"),
    "temperature_pct": ("part of the change due to temperature", "percent"),
    "precipitation_pct": ("part of the change due to precipitation", "percent"),
    "adaptation_pct": ("part of the change due to adaptation", "percent"),
    "total_change_pct": ("change in total use, with any growth", "percent"),
    "warming_c": ("change in mean temperature", "K"),
    "beyond_observed_c": ("mean distance outside the observed monthly temperatures", "K"),
}


@dataclass(frozen=True, repr=False, eq=False)
class Projection(Result):
    """Changes from the observed years to each period.

    Attributes
    ----------
    table
        By ``zone, scenario, model, period, month_of_year``: the `VARIABLES`, the projected ``hec``
        and total ``usage`` as far as the history gives them, and any ``emissions_t``.
    years
        The same for whole years.
    bias
        Each raw run beside the observations.
    response
        What turned weather into use; None under the paper's method.
    """

    table: pd.DataFrame
    years: pd.DataFrame
    bias: pd.DataFrame
    history: History
    response: WeatherResponse | None
    adjustment: str
    findings: tuple[Finding, ...]

    @property
    def ensemble(self) -> pd.DataFrame:
        """`table` averaged over the climate models, with their spread."""
        return across_models(self.table)

    @property
    def summary(self) -> pd.DataFrame:
        """`years` averaged over the climate models, with their spread."""
        return across_models(self.years)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the changes by month and by year, their ensemble, and the runs' raw bias."""
        return {
            "projections.csv": self.table,
            "projection_years.csv": self.years,
            "projection_ensemble.csv": self.ensemble,
            "projection_bias.csv": self.bias,
        }

    def _files(self) -> FileWriters:
        netcdf = partial(
            write_netcdf,
            self.table,
            dimensions=[*KEYS, "month_of_year"],
            variables=VARIABLES,
            title="Projected change in energy use",
        )
        response = {RESPONSE_FILE: self.response.save} if self.response else {}
        return {"projections.nc": netcdf, **response}

    def _summary(self) -> Summary:
        shown = ["zone", "scenario", "period", "warming_c", "change_pct", "lower", "upper"]
        title = f"Projected annual use in {count_of(len(self.history.labels), 'zone')}"
        return [title, self.summary[shown].round(1)]


@takes(PROJECTION, MONTHLY_PROJECTION)
def project_demand(
    history: History,
    scenarios: Scenarios,
    periods: Periods,
    *,
    method: str = "response",
    bias: str = "mean",
    adapt: Mapping[Any, Any] | str | None = None,
    paths: Paths | None = None,
    income_elasticity: float = INCOME_ELASTICITY,
    response: WeatherResponse | Forecast | None = None,
    seed: int = 0,
    progress: Callable[[str], None] | None = None,
) -> Projection:
    """Project each zone's use, for every climate model, scenario and period.

    Parameters
    ----------
    history, scenarios
        From `zone_history` or `read_history`, and from `read_scenarios`.
    periods
        Such as ``2036-2045``.
    method
        ``response`` extrapolates with the fitted heating and cooling. ``paper`` averages each
        zone's best regressor over a month's usual weather, and has no answer outside the observed.
    bias
        How a run is adjusted against itself over the observed years: ``mean``, ``quantile``,
        ``delta`` (the observed record plus the run's change) or ``none``.
    adapt
        From a zone to a hotter one whose cooling response it takes on; or ``auto``, for the zone
        whose summer today is most like its future one.
    paths, income_elasticity
        From `read_paths`, to scale totals and emissions; and how use follows GDP per head.
    response
        A forecast's or a saved response to use, in place of fitting one.
    seed
        For the draws behind the intervals.
    progress
        Called with the name of each step.

    Returns
    -------
    Projection
        Changes in percent, and use in the unit of the history.

    References
    ----------
    Mixed impact of climate change on cold season residential electricity: a case study of Lanzhou
    and Lhasa (the source of the ``paper`` method).

    Maraun and Widmann (2018), Statistical Downscaling and Bias Correction for Climate Research,
    Cambridge University Press.

    Examples
    --------
    >>> import ecmicro as ec
    >>> months = pd.period_range("2020-01", "2049-12", freq="M")
    >>> run = pd.DataFrame({"month": months, "tmean_c": 28 - 3 * abs(months.month - 7)})
    >>> history = ec.read_history(run[:48].assign(hec=400 + run.tmean_c**2), "hec")
    >>> run = run.assign(scenario="ssp245", tmean_c=run.tmean_c + 2 * (months.year >= 2040))
    >>> projection = ec.project_demand(history, ec.read_scenarios(run), "2040s")
    >>> projection.years.warming_c.round(1).tolist()
    [2.0]
    """
    require_type(history, History, "history", "zone_history or read_history")
    require_type(scenarios, Scenarios, "scenarios", "read_scenarios")
    if isinstance(response, Forecast):
        response = response.response
    elif response is not None:
        require_type(response, WeatherResponse, "response", "WeatherResponse.load")
    spans, bias, method = parse_periods(periods), require_adjustment(bias), method.strip().lower()
    if method not in DRAWS:
        raise InputError(f"{method!r} is not a method of projection. Use {' or '.join(DRAWS)}.")
    announce, whole = progress or (lambda step: None), history
    if history.panel is not None:
        scenarios = scenarios.over_areas(
            history.zones, history.panel.mean_households, history.areas
        )
    history, households = _per_household(history.for_climate())
    zones, observed = history.labels, _observed_weather(history)
    runs = scenarios.for_zones(zones, history.weather.lonlat).runs
    climates = {run: monthly_climates(run, w, observed, spans, bias) for run, w in runs.items()}
    findings = [*history.findings, *scenarios.findings, *(paths.findings if paths else ())]
    announce("Fitting the demand model")
    fitted: FittedResponse | FittedRegressors
    if method == "paper":
        from ecmicro.demand.impact.analysis import climate_impact

        impact = climate_impact(history, draws=DRAWS[method], seed=seed, progress=progress)
        fitted = FittedRegressors({zone: each.regressor for zone, each in impact.zones.items()})
    else:
        if response is None:
            # The same months, zones and days as a forecast has, so that both find one response.
            response = fit_demand(whole.hec if whole.has_hec else whole.use, whole.weather).response
        response = _for_zones(response, zones)
        fitted = FittedResponse([response, *response.draws(DRAWS[method], seed)], adapt or {})
    parts, base_year = {}, int(observed.months[-1].year)
    for run, (reference, futures) in climates.items():
        announce(f"Projecting {run}")
        for years, future in futures.items():
            rows = _changes(fitted.uses(reference, future), reference, future, observed)
            scaling = _scaling(paths, zones, run, years, base_year, income_elasticity)
            parts[run, years] = _with_totals(rows, scaling, households, history)
    rows = with_unit(labelled_rows(parts), history.unit)
    monthly = rows.month_of_year != WHOLE_YEAR
    biases = stack_tables({run: bias_table(w, observed) for run, w in runs.items()}, *KEYS[1:3])
    return Projection(
        rows[monthly].reset_index(drop=True),
        rows[~monthly].drop(columns="month_of_year").reset_index(drop=True),
        biases,
        history,
        response,
        bias,
        (*findings, *_cautions(rows[monthly])),
    )


def _per_household(history: History) -> tuple[History, pd.Series]:
    """Return the history per household wherever it has counts, and each zone's latest count."""
    rows = history.table
    households = rows.groupby("zone").tail(12).groupby("zone").households.mean()
    if not history.has_hec:
        return history, households
    return replace(history, use=history.hec, per_household=True), households


def _observed_weather(history: History) -> Weather:
    weather = history.weather.over(history.months)
    return Weather.from_frames(weather.tmean_c, weather.precip_mm)


def _for_zones(response: WeatherResponse, zones: pd.Index) -> WeatherResponse:
    if ((rows := response.zones.astype(str).get_indexer(zones)) < 0).any():
        raise InputError(f"The saved response lacks zone {quote_some(zones[rows < 0])}. Fit anew.")
    names = ("parameters", "base_hec", "daily_sd_c", "normal_precip_mm", "observed_c")
    tables = {name: getattr(response, name).iloc[rows].set_axis(zones) for name in names}
    return replace(response, covariance=response.covariance[rows], **tables)


def _changes(uses: Uses, reference: Weather, future: Weather, observed: Weather) -> pd.DataFrame:
    """Return the rows of one run and period: each zone's whole year, and then its months."""
    before, after, warmed, unadapted = map(with_year, uses)
    seen = observed.tmean_c
    known = future.tmean_c.clip(seen.min(axis=1), seen.max(axis=1), axis=0)
    of_heat, of_climate = percent(warmed, before[0]), percent(unadapted, before[0])
    beyond = normals((future.tmean_c - known).abs())
    warming = with_year(normals(future.tmean_c) - normals(reference.tmean_c))
    warming[:, WHOLE_YEAR] /= 12
    columns = with_interval(percent(after, before)) | {
        "beyond_observed_c": np.column_stack([beyond.max(axis=1), beyond]),
        "warming_c": warming,
        "temperature_pct": of_heat,
        "precipitation_pct": of_climate - of_heat,
        "adaptation_pct": percent(after[0], before[0]) - of_climate,
        "use": after[0],
    }
    index = pd.MultiIndex.from_product([seen.index, range(13)], names=["zone", "month_of_year"])
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index)


def _scaling(
    paths: Paths | None, zones: pd.Index, run: Run, years: Years, base_year: int, elasticity: float
) -> pd.DataFrame:
    """Return each zone's growth in ``households`` and ``per_household``, and its ``carbon``."""
    rows = [
        (
            *paths.growth(zone, run.scenario, years, base_year, elasticity),
            paths.level("carbon_intensity", zone, run.scenario, years),
        )
        if paths
        else (1.0, 1.0, np.nan)
        for zone in zones
    ]
    return pd.DataFrame(rows, zones, ["households", "per_household", "carbon"])


def _with_totals(
    rows: pd.DataFrame, scaling: pd.DataFrame, households: pd.Series, history: History
) -> pd.DataFrame:
    scaling = scaling.assign(count=households).reindex(rows.index, level="zone")
    growth, use = scaling.households * scaling.per_household, rows.pop("use")
    rows["total_change_pct"] = (100 + rows.change_pct) * growth - 100
    if history.per_household:
        rows["hec"] = use * scaling.per_household
    if not history.per_household or households.notna().any():
        rows["usage"] = use * growth * (scaling["count"] if history.per_household else 1)
    if scaling.carbon.notna().any():
        if "usage" not in rows or history.unit != "kWh":
            raise InputError(
                "Emissions need total use in kWh. Give the history a column of households, and "
                "state its unit with --unit."
            )
        rows["emissions_t"] = rows.usage * scaling.carbon / 1e6
    return rows


def _cautions(rows: pd.DataFrame) -> list[Finding]:
    def named(marked: pd.Series) -> list[str]:
        return [
            f"{row.zone}, {row.scenario}, {row.period}, month {row.month_of_year}"
            for row in rows[marked].itertuples()
        ]

    unanswered = rows.change_pct.isna()
    return finding_if_any(
        "far_beyond_observed",
        named(~unanswered & (rows.beyond_observed_c > FAR_BEYOND_C)),
        f"Projected months lie over {FAR_BEYOND_C:g} °C outside any that was observed.",
        "They rest on the assumption that the response goes on as fitted.",
        "major",
    ) + finding_if_any(
        "outside_observed",
        named(unanswered),
        "Projected months lie wholly outside the observed weather.",
        "The paper's method leaves them, and their years, empty. The default method does not.",
        "major",
    )
