"""Downscaling from end to end: fit, validate, predict, and apply to climate models."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError, require_type
from ecmicro.core.findings import Finding, finding_if_any, merge_findings, severity_of
from ecmicro.core.result import FileWriters, Result, Summary
from ecmicro.core.spelling import takes
from ecmicro.downscaling.features import Recipe
from ecmicro.downscaling.model import DownscalingModel, Method
from ecmicro.downscaling.options import DOWNSCALING
from ecmicro.downscaling.predictors import Fields, aligned
from ecmicro.downscaling.runs import adjusted_run, changes, raw_at_stations, with_history
from ecmicro.downscaling.stations import Stations
from ecmicro.downscaling.validation import (
    FOLDS,
    added_value,
    check_predictors,
    held_out_scores,
    with_interval,
)
from ecmicro.io.tidy import stack_tables
from ecmicro.learn.splitters import year_folds
from ecmicro.weather.model import Weather
from ecmicro.weather.netcdf import write_station_series
from ecmicro.weather.periods import parse_period
from ecmicro.weather.runs import Run

# Each station needs this many values, and some in each of three years.
FEWEST_VALUES = {True: 200, False: 36}


@dataclass(frozen=True, repr=False, eq=False)
class Downscaling(Result):
    """Stations' weather as large-scale fields and climate models give it.

    Attributes
    ----------
    fitted, held_out
        Times by stations: for every time of the predictors, and for the observed times from
        models that did not see their year. Both are None where runs were only adjusted for bias.
    runs
        Times by stations under each climate-model run.
    """

    stations: Stations
    model: DownscalingModel | None = None
    fitted: pd.DataFrame | None = None
    held_out: pd.DataFrame | None = None
    scores: pd.DataFrame = field(default_factory=pd.DataFrame)
    runs: Mapping[Run, pd.DataFrame] = field(default_factory=dict)
    changes: pd.DataFrame = field(default_factory=pd.DataFrame)
    checks: pd.DataFrame = field(default_factory=pd.DataFrame)
    added_value: pd.DataFrame = field(default_factory=pd.DataFrame)
    findings: tuple[Finding, ...] = ()

    @property
    def predictions(self) -> pd.DataFrame:
        """``station_id, date, mean, lower, upper``, with 95% intervals from the held-out errors."""
        if self.fitted is None or self.held_out is None:
            return pd.DataFrame()
        parts = {
            station: with_interval(mean, self.held_out[station], self.stations.values[station])
            for station, mean in self.fitted.items()
        }
        rows = stack_tables(parts, "station_id")
        return (
            rows.assign(lower=rows.lower.clip(lower=0)) if self.stations.variable == "pr" else rows
        )

    @property
    def simulations(self) -> pd.DataFrame:
        """The runs as one tidy table, which `read_scenarios` takes."""
        if not self.runs:
            return pd.DataFrame()
        parts = {run: values.T.stack().dropna() for run, values in self.runs.items()}
        rows = pd.concat(parts, names=["scenario", "model", "station_id", "date"])
        rows = rows.rename(self.stations.column).round(3).reset_index()
        return rows.join(self.stations.about.filter(["lon", "lat"]), on="station_id")

    @property
    def has_weather_scenarios(self) -> bool:
        """Whether `simulations` can drive a projection of demand."""
        return bool(self.runs) and self.stations.variable == "tas" and not self.changes.empty

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the predictions, scores and runs, and the checks of them, as far as there are."""
        tables = {
            "predictions.csv": self.predictions,
            "scores.csv": self.scores,
            "predictors_chosen.csv": self._chosen(),
            "simulations.csv": self.simulations,
            "changes.csv": self.changes,
            "predictor_checks.csv": self.checks,
            "added_value.csv": self.added_value,
        }
        return {name: table for name, table in tables.items() if len(table)}

    def _files(self) -> FileWriters:
        netcdf = {"simulations.nc": self._write_runs} if self.runs else {}
        return {**netcdf, **({"model.zip": self.model.save} if self.model else {})}

    def _write_runs(self, path: Path) -> None:
        stations, runs = self.stations, {str(run): values for run, values in self.runs.items()}
        write_station_series(path, runs, stations.lonlat, stations.column, stations.unit)

    def _summary(self) -> Summary:
        return [repr(self.stations), *(t.round(2) for t in (self.scores, self.changes) if len(t))]

    def _chosen(self) -> pd.DataFrame:
        transfers = (
            zip(self.stations.about.index, self.model.transfers, strict=True) if self.model else ()
        )
        rows = [
            (station, *pair)
            for station, t in transfers
            for pair in zip(t.names, t.slopes, strict=True)
        ]
        return pd.DataFrame(rows, columns=["station_id", "predictor", "slope"])


@takes(
    DOWNSCALING,
    passes_on=[
        *Recipe.__dataclass_fields__,
        *(n for n in Method.__dataclass_fields__ if n != "recipe"),
    ],
)
def downscale(
    stations: Stations | Weather,
    predictors: Fields | None = None,
    runs: Mapping[Run, Fields] | None = None,
    *,
    target: str = "tmean_c",
    bias: str = "quantile",
    period: str | tuple[int, int] | None = None,
    progress: Callable[[str], None] | None = None,
    **options: Any,
) -> Downscaling:
    """Learn the stations' weather from a reanalysis, and carry that to climate-model runs.

    Parameters
    ----------
    stations, predictors, runs
        From `read_stations` or `read_weather`, from `read_predictors` and from `read_model_runs`.
    target
        The variable to downscale, where the stations are a `Weather`.
    bias
        Without predictors, how each run's own temperature or precipitation is adjusted:
        ``quantile``, ``mean`` or ``delta``.
    period
        The years to report the change for, as ``2041-2060`` or a pair; by default a run's last 30.
    progress
        Called with the name of each step.
    options
        The predictors (``cells``, ``radius_km``, ``components``, ``indices``, ``lags``) as in
        `Recipe`, and the fit (``regressor``, ``selection``, ``keep``, ``change``, ``detrend``,
        ``impute``, ``seed``) as in `Method`.

    Returns
    -------
    Downscaling
        Predictions, held-out scores, the runs at the stations and their changes.

    References
    ----------
    Maraun and Widmann (2018), Statistical Downscaling and Bias Correction for Climate Research,
    Cambridge University Press.

    Boateng and Mutz (2023), pyESDv1.0.1: an open-source Python framework for empirical-statistical
    downscaling of climate information, Geoscientific Model Development 16.

    Examples
    --------
    >>> import ecmicro as ec
    >>> months = pd.period_range("2001-01", "2040-12", freq="M")
    >>> run = pd.DataFrame({"month": months, "tmean_c": 12.0 + 2 * (months.year > 2010)})
    >>> observed = ec.read_weather(run[:120].assign(tmean_c=15.0))
    >>> runs = ec.read_model_runs(run.assign(scenario="rcp85"))
    >>> ec.downscale(observed, runs=runs).changes.change.round(1).tolist()
    [2.0]
    """
    stations = Stations.of(stations, target) if isinstance(stations, Weather) else stations
    require_type(stations, Stations, "stations", "read_stations or read_weather")
    require_type({} if predictors is None else predictors, Mapping, "predictors", "read_predictors")
    require_type({} if runs is None else runs, Mapping, "runs", "read_model_runs")
    period = parse_period(period) if isinstance(period, str) else period
    announce, method = progress or (lambda step: None), method_of(options)
    given = [each for each in (predictors, *(runs or {}).values()) if isinstance(each, Weather)]
    noticed = merge_findings(finding for weather in given for finding in weather.findings)
    if not predictors and not runs:
        raise InputError("Downscaling needs --predictors to learn from, or --scenarios to adjust.")
    if predictors:
        stations, predictors = matched(stations, predictors, method.impute)
        if options.get("lags") and not stations.is_daily:
            raise InputError("Lags are days, and the data are monthly. Leave out --lags.")
        announce("Validating the models on years that they do not see")
        held_out = pd.concat(
            DownscalingModel.fit(
                replace(stations, values=stations.values.iloc[train]), predictors, method
            )
            .predict(predictors)
            .loc[stations.values.index[test]]
            for train, test in year_folds(stations.values.index, FOLDS, method.seed)
        ).sort_index()
        announce("Fitting the stations")
        model = DownscalingModel.fit(stations, predictors, method)
        scores = held_out_scores(stations, predictors, held_out, method.seed)
        result = Downscaling(stations, model, model.predict(predictors), held_out, scores)
    else:
        assert runs
        daily = all(f.is_daily for fields in runs.values() for f in fields.values())
        result = Downscaling(stations if daily else stations.monthly())
    announce("Applying the climate models")
    result = _with_runs(result, predictors or {}, runs or {}, bias, period)
    return replace(result, findings=(*result.stations.findings, *noticed, *_cautions(result)))


def method_of(options: Mapping[str, Any]) -> Method:
    """Sort keyword options into a method and its recipe."""
    of_recipe = {name: v for name, v in options.items() if name in Recipe.__dataclass_fields__}
    return Method(Recipe(**of_recipe), **{n: v for n, v in options.items() if n not in of_recipe})


def matched(
    stations: Stations, predictors: Fields, keep_gaps: bool = False
) -> tuple[Stations, Fields]:
    """Bring both to the coarser step, and keep the observations that have predictors.

    ``keep_gaps`` also keeps the times that every station lacks, within the observed span and
    seasons, so that they can be imputed.
    """
    daily = stations.is_daily and all(each.is_daily for each in predictors.values())
    stations, predictors = stations if daily else stations.monthly(), aligned(predictors, daily)
    times, given = next(iter(predictors.values())).values.index, stations.values.index
    values = stations.values[given.isin(times)]
    years = values.notna().groupby(values.index.year).any().sum()
    enough = (values.count() >= FEWEST_VALUES[daily]) & (years >= 3)
    if not enough.any():
        raise InputError(
            f"The stations run from {given.min()} to {given.max()} and the predictors from "
            f"{times[0]} to {times[-1]}, so a station has at most {values.count().max()} "
            f"values with predictors. It needs {FEWEST_VALUES[daily]}, over three years or more."
        )
    findings = finding_if_any(
        "station_too_short",
        enough.index[~enough],
        f"Stations have under {FEWEST_VALUES[daily]} values with predictors, or under three years.",
        "They were left out.",
        severity_of((~enough).mean()),
    )
    values, about = values.loc[:, enough].dropna(how="all"), stations.about[enough]
    if keep_gaps:
        seen = values.index
        inside = (times >= seen[0]) & (times <= seen[-1]) & times.month.isin(seen.month)
        values = values.reindex(times[inside].rename(seen.name))
    return replace(
        stations, values=values, about=about, findings=(*stations.findings, *findings)
    ), predictors


def _with_runs(
    result: Downscaling,
    predictors: Fields,
    runs: Mapping[Run, Fields],
    bias: str,
    period: tuple[int, int] | None,
) -> Downscaling:
    stations, model = result.stations, result.model
    simulated, changed, checks, gains = {}, {}, {}, {}
    for run, fields in with_history(runs):
        if model:
            weather, change = model.run_anomalies(fields, str(run))
            simulated[run] = model.outcome(weather, change)
            if run.model not in checks:
                checks[run.model] = check_predictors(model, predictors, weather)
        else:
            simulated[run] = adjusted_run(run, fields, stations, bias, period)
        raw = raw_at_stations(fields, stations)
        ours, span = changes(simulated[run], stations, period)
        theirs = np.nan if raw is None else changes(raw, stations, period)[0]
        if span:
            changed[(*run, span)] = pd.DataFrame(
                {"change": ours, "raw_change": theirs}, stations.about.index
            )
        if raw is not None and run.model not in gains:
            gains[run.model] = added_value(stations.values, raw, simulated[run])

    return replace(
        result,
        runs=simulated,
        changes=stack_tables(changed, "scenario", "model", "period"),
        checks=stack_tables(checks, "model"),
        added_value=stack_tables(gains, "model"),
    )


def _cautions(result: Downscaling) -> list[Finding]:
    unlike = (
        result.checks[result.checks.verdict == "differs"] if len(result.checks) else result.checks
    )
    weak = result.scores.station_id[~(result.scores.skill > 0.05)] if len(result.scores) else []
    return finding_if_any(
        "no_downscaling_skill",
        weak,
        "At some stations the predictors explain under 5% of what the season leaves.",
        "Their predictions are little more than the usual weather.",
        "major",
    ) + finding_if_any(
        "predictor_unlike_observed",
        [f"{row.predictor} of {row.model}" for row in unlike.itertuples()],
        "A climate model's predictor is not distributed as the observed one is.",
        "It was used all the same. Consider leaving its file out.",
        "major",
    )
