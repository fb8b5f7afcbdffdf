"""Climate-model runs at the stations: each with its reference, raw, adjusted or downscaled."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError, quote_some
from ecmicro.downscaling.predictors import Fields, mixed_steps, nearest_cells, regridded
from ecmicro.downscaling.stations import Stations
from ecmicro.weather.bias import Quantity, delta_change, fit_adjustment
from ecmicro.weather.calendar import monthly_climatology
from ecmicro.weather.model import Field
from ecmicro.weather.reading import overlay
from ecmicro.weather.runs import HISTORICAL, Run

LAST_YEARS = 30


def with_history(runs: Mapping[Run, Fields]) -> Iterator[tuple[Run, Fields]]:
    """Yield each scenario with its model's historical run in front, or that run if it has none."""
    for run, fields in runs.items():
        past = runs.get(Run(HISTORICAL, run.model), {})
        if run.scenario != HISTORICAL:
            yield run, {n: _continued(n, past.get(n), f) for n, f in fields.items()}
        elif sum(other.model == run.model for other in runs) == 1:
            yield run, fields


def _continued(name: str, past: Field | None, future: Field) -> Field:
    if past is None:
        return future
    if past.is_daily != future.is_daily:
        raise mixed_steps(name)
    if past.unit != future.unit:
        raise InputError(f"Only one of a model's runs names the unit of {name!r}. Add it to both.")
    return overlay([past, future])


def raw_at_stations(fields: Fields, stations: Stations) -> pd.DataFrame | None:
    """Return a run's own version of the stations' variable there, in their unit; None if absent."""
    if stations.variable is None or stations.variable not in fields:
        return None
    field = fields[stations.variable]
    if field.unit is None or (stations.is_daily and not field.is_daily):
        return None
    field = field if stations.is_daily else field.monthly()
    nearest_cells(stations.variable, field, stations.about, 1)
    values = regridded(field, stations.about.index, stations.lonlat).rename_axis("date")
    if stations.variable == "pr" and not stations.is_daily:
        return values.mul(values.index.days_in_month, axis=0)
    return values


def adjusted_run(
    run: Run, fields: Fields, stations: Stations, method: str, period: tuple[int, int] | None
) -> pd.DataFrame:
    """Return a run's own temperature or precipitation at the stations, without its bias.

    By ``delta``, that is the observed record and then a copy of it, moved to end with ``period``.
    """
    raw = raw_at_stations(fields, stations)
    if (own := fields.get(str(stations.variable))) and own.unit is None:
        raise InputError(
            f"{run} names no unit for {stations.target!r}. Give the variable a units attribute, or "
            f"name the column with its unit, as {stations.column} does."
        )
    if raw is None:
        raise InputError(
            f"Without predictors, {run} must hold {stations.target!r} itself, but it has "
            f"{quote_some(fields, 12)}. Add that variable, or give --predictors."
        )
    quantity: Quantity = "precipitation" if stations.variable == "pr" else "temperature"
    if method != "delta":
        return fit_adjustment(stations.values, raw, quantity, method, str(run)).apply(raw)
    last = int(raw.index.year.max())
    period = period or (last - LAST_YEARS + 1, last)
    changed = delta_change(stations.values, raw, period, quantity, str(run))
    times = changed.index
    parts = {
        "year": times.year + period[1] - times.year.max(),
        "month": times.month,
        "day": times.day,
    }
    dates = pd.PeriodIndex(pd.to_datetime(pd.DataFrame(parts), errors="coerce"), freq=times.freq)
    changed = changed.set_axis(dates.rename("date"))[dates.year >= period[0]]
    return changed.combine_first(stations.values)


def changes(
    values: pd.DataFrame, stations: Stations, period: tuple[int, int] | None
) -> tuple[pd.Series, str]:
    """Return each station's change from the observed years to a period, and that period.

    By default it is the run's last thirty years, as far as they come after the observed ones.
    """
    years, observed = values.dropna(how="all").index.year, stations.values.index.year
    later = years[years > max(observed.max(), years.max() - LAST_YEARS)]
    if period:
        later = years[(years >= period[0]) & (years <= period[1])]
        if not len(later):
            raise InputError(
                f"A run covers {years.min()}-{years.max()}, not {period[0]}-{period[1]}."
            )
    if not len(later):
        return pd.Series(np.nan, values.columns), ""
    before, after = (
        monthly_climatology(part.T, part.index.month)
        for part in (values[values.index.year.isin(span)] for span in (observed, later))
    )
    return pd.DataFrame(after - before, values.columns).mean(axis=1), f"{later.min()}-{later.max()}"
