"""Fitting, validating and predicting the daily demand of every zone."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from ecmicro.core.errors import InputError, require_type
from ecmicro.core.findings import Finding, finding_if_any, merge_findings, severity_of
from ecmicro.core.options import SEED
from ecmicro.core.result import FileWriters, Result, Summary
from ecmicro.core.spelling import takes
from ecmicro.demand.daily import FILES, MODEL_FILE
from ecmicro.demand.daily.data import ONE_REGION, DailyData, Record, day_labels
from ecmicro.demand.daily.emissions import emissions, tonnes_per_unit
from ecmicro.demand.daily.estimation import OUTLYING
from ecmicro.demand.daily.model import DailyModel
from ecmicro.demand.daily.validation import Holdout, splits_of, validate
from ecmicro.demand.options import DAILY_MODEL
from ecmicro.io.files import PathLike
from ecmicro.io.state import load_state, save_state
from ecmicro.io.tidy import stack_tables

DRAWS = 10
QUANTILES = (0.01, 0.99)


class DailyModels(NamedTuple):
    """The fitted models, by zone. They are all that a projection needs.

    Attributes
    ----------
    demand, carbon_intensity
        Each zone's `DailyModel`. The second predicts g/kWh, where that was given.
    unit
        Of demand, such as ``MW``; None if unknown.
    places
        ``zone, lon, lat, weight`` of the stations or cells that gave the temperature, if known.
        A climate model's grid is read there.

    Examples
    --------
    >>> import ecmicro as ec
    >>> days = pd.date_range("2021-01-01", periods=60)
    >>> rows = pd.DataFrame({"date": days, "tmean_c": days.day % 9, "mw": 90 - days.day % 9})
    >>> ec.model_daily(ec.read_daily(rows, "mw"), draws=0, test=False).models.unit
    'MW'
    """

    demand: dict[str, DailyModel]
    carbon_intensity: dict[str, DailyModel]
    unit: str | None
    places: pd.DataFrame | None = None

    def save(self, path: PathLike) -> None:
        """Write the models as a zip of JSON and arrays."""
        save_state(self, path)

    @classmethod
    def load(cls, path: PathLike) -> DailyModels:
        """Read what `save` wrote."""
        return load_state(path, cls)


@dataclass(frozen=True, repr=False, eq=False)
class DailyDemand(Result):
    """Daily demand by zone: the models, their predictions and their tests.

    Attributes
    ----------
    predictions
        ``zone, date, mean, lower, upper, sd``, the quantiles, ``beyond_observed_c`` and
        ``observed``, for every day that the files list; and emissions, given a carbon intensity.
    holdouts
        By zone and then by test: ``weeks`` and, for over a year of days, ``later``.
    """

    data: DailyData
    models: DailyModels
    predictions: pd.DataFrame
    holdouts: Mapping[str, Mapping[str, Holdout]]
    findings: tuple[Finding, ...]

    @cached_property
    def scores(self) -> pd.DataFrame:
        """``zone, test, model`` and the scores on days that the model did not see."""
        return self._stacked(Holdout.scores)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return every result as a tidy table, by the name of its file."""
        tables = [
            self.predictions,
            self.scores,
            self._stacked(lambda holdout: holdout.predictions.assign(observed=holdout.observed)),
            self._stacked(Holdout.importance, explained=True),
            self._stacked(_effects, explained=True),
        ]
        spare = ["zone"] if list(self.data.records) == [ONE_REGION] else []
        return {n: t.drop(columns=spare) for n, t in zip(FILES, tables, strict=True) if len(t)}

    def _files(self) -> FileWriters:
        return {MODEL_FILE: self.models.save}

    def _summary(self) -> Summary:
        scores = self.scores.filter(["zone", "test", "model", "r2", "rmse", "mape", "coverage"])
        return [*repr(self.data).splitlines(), *([scores.round(3)] if len(scores) else [])]

    def _stacked(
        self, table_of: Callable[[Holdout], pd.DataFrame], explained: bool = False
    ) -> pd.DataFrame:
        tables = {
            (zone, test): table_of(holdout)
            for zone, holdouts in self.holdouts.items()
            for test, holdout in holdouts.items()
            if not explained or (test == "weeks" and holdout.tunings)
        }
        return stack_tables(tables, "zone", "test")


@takes(DAILY_MODEL, [SEED])
def model_daily(
    data: DailyData,
    *,
    quantiles: Sequence[float] = QUANTILES,
    draws: int = DRAWS,
    test: bool = True,
    seed: int = 0,
    progress: Callable[[str], None] | None = None,
) -> DailyDemand:
    """Fit the default model to each zone, predict every day, and validate it on held-out days.

    Parameters
    ----------
    data
        From `read_daily`.
    quantiles
        Levels to predict beside the 95% interval, for extreme days.
    draws
        Candidates in the search for each of the paper's four models, which are scored beside the
        default one. The paper tried 200, and 0 leaves them out.
    test
        Whether to validate any model.
    seed
        For the held-out weeks, the searches and the boosting.
    progress
        Called with the name of each step.

    Returns
    -------
    DailyDemand
        The models, each day's prediction in the unit of demand, and the scores.

    References
    ----------
    Carbon Monitor Power-Simulators (CMP-SIM v1.0) across countries: a data-driven approach to
    simulate daily power generation.

    Examples
    --------
    >>> import ecmicro as ec
    >>> days = pd.date_range("2021-01-01", periods=120)
    >>> rows = pd.DataFrame({"date": days, "tmean_c": days.day % 9, "mw": 90 - days.day % 9})
    >>> list(ec.model_daily(ec.read_daily(rows, "mw"), draws=0, test=False).models.demand)
    ['all']
    """
    require_type(data, DailyData, "data", "read_daily")
    if any(record.carbon_intensity is not None for record in data.records.values()):
        tonnes_per_unit(data.unit)
    announce, model = progress or (lambda step: None), DailyModel(data.country, seed=seed)
    models, findings = DailyModels({}, {}, data.unit, data.places), list(data.findings)
    predictions, holdouts = {}, {}
    for zone, record in data.records.items():
        where = "" if zone == ONE_REGION else f" in zone {zone}"
        announce(f"Fitting the default model{where}")
        try:
            predictions[zone] = _fit_and_predict(zone, record, model, models, quantiles)
        except InputError as error:
            raise InputError(f"Zone {zone!r}: {error}" if where else str(error)) from None
        errors = models.demand[zone].errors_
        findings += finding_if_any(
            "outlying_days",
            day_labels(zone, errors.index[errors.abs() > OUTLYING]),
            f"Demand is over {OUTLYING:g} standard deviations from what the other weeks suggest.",
            "Those days are down-weighted in the fit, and count in full in the scores.",
            severity_of((errors.abs() > OUTLYING).mean()),
        )
        announce(f"Validating the models{where} on held-out days")
        splits = splits_of(record.usable.index, seed) if test else {}
        holdouts[zone] = {name: validate(record, s, model, draws) for name, s in splits.items()}
    return DailyDemand(
        data, models, stack_tables(predictions, "zone"), holdouts, tuple(merge_findings(findings))
    )


def _fit_and_predict(
    zone: str, record: Record, model: DailyModel, into: DailyModels, quantiles: Sequence[float]
) -> pd.DataFrame:
    def fitted(target: pd.Series) -> Any:
        return clone(model).fit(record.features, target.reindex(record.features.index))

    demand = into.demand[zone] = fitted(record.demand)
    table = demand.predict_interval(record.features, quantiles).assign(observed=record.demand)
    if record.carbon_intensity is not None and record.carbon_intensity.notna().any():
        carbon = into.carbon_intensity[zone] = fitted(record.carbon_intensity)
        with np.errstate(invalid="ignore", divide="ignore"):
            correlation = float(np.nan_to_num(demand.errors_.corr(carbon.errors_)))
        intensity = carbon.predict_interval(record.features)
        table = table.join(emissions(table, intensity, correlation, into.unit))
    return table.loc[record.demand.index].rename_axis("date")


def _effects(holdout: Holdout) -> pd.DataFrame:
    best = holdout.best_of_paper
    effects = {(best, feature): holdout.effects(feature, best) for feature in holdout.features}
    return pd.concat(effects, names=["model", "feature", "value"])
