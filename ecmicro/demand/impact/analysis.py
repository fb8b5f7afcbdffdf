"""The climate impact of every zone in a history."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError, count_of, quote_some, require_type
from ecmicro.core.findings import Finding
from ecmicro.core.result import Result, Summary
from ecmicro.core.spelling import takes
from ecmicro.demand.history import History
from ecmicro.demand.impact import FILES
from ecmicro.demand.impact.regressors import ClimateRegressor, Protocol
from ecmicro.demand.impact.zone import ZoneImpact, coldest_months, monthly_impacts
from ecmicro.demand.options import IMPACT
from ecmicro.io.tidy import stack_tables, with_unit
from ecmicro.learn.regressors import Model

DRAWS = 50


@dataclass(frozen=True, repr=False, eq=False)
class ClimateImpact(Result):
    """The impact of climate by zone. ``impact["Florida"]`` is one zone's `ZoneImpact`."""

    zones: Mapping[str, ZoneImpact]
    history: History
    protocol: Protocol

    def __getitem__(self, zone: object) -> ZoneImpact:
        if str(zone) not in self.zones:
            raise InputError(f"There is no zone {str(zone)!r} among {quote_some(self.zones, 12)}.")
        return self.zones[str(zone)]

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Those of the history, with the months and zones that were left out."""
        return self.history.findings

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row for each zone and calendar month."""
        return with_unit(self._stacked(lambda each: each.months), self.history.unit)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Each zone's shape, temperatures of zero impact, model and validation error."""
        return self._stacked(lambda each: pd.DataFrame([each.summary])).set_index("zone")

    @cached_property
    def models(self) -> pd.DataFrame:
        """Each regressor's mean cross-validated scores and mean rank, by zone."""
        return self._stacked(lambda each: each.comparison.table.reset_index())

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return ``climate_impact.csv`` and the ``impact_*.csv`` behind it, for all zones."""
        by_zone = [zone.tables() for zone in self.zones.values()]
        parts = {name: [each[name] for each in by_zone if name in each] for name in FILES}
        return {name: pd.concat(each, ignore_index=True) for name, each in parts.items() if each}

    def _summary(self) -> Summary:
        shown = ["season", "shape", "zero_cold_c", "zero_warm_c", "model", "validation_mape"]
        title = f"Climate impact in {count_of(len(self.zones), 'zone')}"
        return [title, self.summary[shown].round(1)]

    def _stacked(self, rows_of: Callable[[ZoneImpact], pd.DataFrame]) -> pd.DataFrame:
        parts = {zone: rows_of(each) for zone, each in self.zones.items()}
        return stack_tables(parts, "zone")


@takes(IMPACT)
def climate_impact(
    history: History,
    *,
    protocol: str = "years",
    models: Sequence[Model] | Mapping[str, Model] | None = None,
    repeats: int | None = None,
    draws: int = DRAWS,
    cold_months: int | Sequence[int] | None = None,
    seed: int = 0,
    progress: Callable[[str], None] | None = None,
) -> ClimateImpact:
    """Find how much each calendar month's climate raises or lowers use, in every zone.

    Parameters
    ----------
    history
        From `zone_history` or `read_history`.
    protocol
        ``years`` scores regressors on whole years that they did not see. ``paper`` holds out
        months at random, which flatters them.
    models
        The candidates: names in `REGRESSORS` or scikit-learn estimators.
    repeats
        Of the cross-validation; 3 by default, and 100 under ``paper``.
    draws
        Resamples of the years behind the intervals; 0 for none.
    cold_months
        The cold season of the least-squares table; by default the four coldest months.
    seed
        For the folds, the regressors and the resamples.
    progress
        Called with the name of each step.

    Returns
    -------
    ClimateImpact
        Impacts in the unit of the history, for the zones with 36 usable months or more.

    References
    ----------
    Mixed impact of climate change on cold season residential electricity: a case study of Lanzhou
    and Lhasa (the source of the ``paper`` method).

    Friedman (2001), Greedy function approximation: a gradient boosting machine, Annals of
    Statistics 29.

    Examples
    --------
    >>> import ecmicro as ec
    >>> months = pd.period_range("2018-01", periods=60, freq="M")
    >>> rows = pd.DataFrame({"month": months, "tmean_c": 25 - 3 * abs(months.month - 7)})
    >>> rows["tmean_c"] += [n % 5 / 5 for n in range(60)]
    >>> history = ec.read_history(rows.assign(hec=400 + 10 * rows.tmean_c), "hec")
    >>> ec.climate_impact(history, models=["knn"], draws=0).summary.season.tolist()
    ['summer']
    """
    require_type(history, History, "history", "zone_history or read_history")
    cold_months = None if cold_months is None else np.atleast_1d(cold_months).tolist()
    rules = Protocol.of(protocol, models, repeats, seed)
    if cold_months and not set(cold_months) <= set(range(1, 13)):
        raise InputError(
            f"Cold months are numbers from 1 to 12, not {quote_some(cold_months, 12)}."
        )
    history, zones = history.for_climate(), {}
    for number, zone in enumerate(history.labels, 1):
        if progress:
            progress(f"Comparing regressors in zone {number} of {len(history.labels)}")
        features, use = rules.table_of(history, zone)
        comparison, validation = rules.choose(features, use)
        regressor = ClimateRegressor(rules.models[comparison.best], features, use, draws, seed)
        months = monthly_impacts(regressor)
        cold = cold_months or coldest_months(months)
        zones[zone] = ZoneImpact(
            zone,
            history.measure,
            history.unit,
            months,
            regressor,
            comparison,
            validation,
            cold,
            history.findings,
        )
    return ClimateImpact(zones, history, rules)
