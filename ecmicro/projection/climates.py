"""A run's weather over the observed years and over a period, with its bias taken out."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError
from ecmicro.io.tidy import long_table
from ecmicro.weather.bias import METHODS, Quantity, delta_change, fit_adjustment
from ecmicro.weather.calendar import monthly_climatology
from ecmicro.weather.model import Weather
from ecmicro.weather.periods import Years
from ecmicro.weather.runs import Run

# Some runs start in December or stop in November, which should not cost them a period.
FEWEST_COVERED = 0.9
ADJUSTMENTS = (*METHODS, "delta", "none")
VARIABLES: dict[str, Quantity] = {"tmean_c": "temperature", "precip_mm": "precipitation"}


class Climates(NamedTuple):
    """What a projection compares. Each period is set against the same ``reference``."""

    reference: Weather
    periods: dict[Years, Weather]


def require_adjustment(name: str) -> str:
    """Return the name of a bias adjustment, or refuse it."""
    if (spelled := name.strip().lower()) not in ADJUSTMENTS:
        raise InputError(f"{name!r} is not a bias adjustment. Use {', '.join(ADJUSTMENTS)}.")
    return spelled


def require_cover(
    run: Run, simulated: Weather, observed_months: pd.PeriodIndex, periods: list[Years]
) -> None:
    """Refuse a run that lacks the observed years or a period."""
    purpose = "the observed years, which tell bias from warming. Add the model's historical run"
    require_months(run, simulated, observed_months, purpose)
    for years in periods:
        require_months(run, simulated, years.months, "the period asked for. Choose another")


def monthly_climates(
    run: Run, simulated: Weather, observed: Weather, periods: list[Years], adjustment: str
) -> Climates:
    """Return the reference and the periods, for weather whose places are the same zones."""
    require_cover(run, simulated, observed.months, periods)
    past, future = {}, {years: dict[str, pd.DataFrame]() for years in periods}
    for name, quantity in VARIABLES.items():
        seen, modelled = getattr(observed, name).T, getattr(simulated, name).T
        # Precipitation counts only for the zones where both have it.
        both = seen.columns[seen.notna().any() & modelled.reindex(seen.index).notna().any()]
        seen, modelled = seen[both], modelled[both]
        if adjustment in METHODS and len(both):
            fitted = fit_adjustment(seen, modelled, quantity, adjustment, str(run))
            modelled = fitted.apply(modelled)
        by_delta = adjustment == "delta" and len(both) > 0
        past[name] = seen if by_delta else modelled.reindex(seen.index)
        for years in periods:
            future[years][name] = (
                delta_change(seen, modelled, years, quantity, str(run))
                if by_delta
                else modelled.reindex(years.months)
            )

    def weather(frames: dict[str, pd.DataFrame]) -> Weather:
        tmean_c, precip_mm = (frames[name].T.reindex(observed.places) for name in VARIABLES)
        return Weather.from_frames(tmean_c, precip_mm)

    return Climates(weather(past), {years: weather(frames) for years, frames in future.items()})


def normals(values: pd.DataFrame) -> np.ndarray:
    """Return the mean of zones by months in each calendar month."""
    return monthly_climatology(values, values.columns.month)


def bias_table(simulated: Weather, observed: Weather) -> pd.DataFrame:
    """Return the raw run beside the observations, by zone and calendar month."""
    columns, simulated = dict[str, np.ndarray](), simulated.over(observed.months)
    for name in VARIABLES:
        seen, modelled = getattr(observed, name), getattr(simulated, name)
        ours, theirs = normals(seen), normals(modelled.where(seen.notna()))
        columns |= {f"observed_{name}": ours, f"simulated_{name}": theirs}
        columns[f"bias_{name}"] = theirs - ours
    return long_table(columns, zone=observed.places, month_of_year=pd.RangeIndex(1, 13))


def require_months(run: Run, weather: Weather, months: pd.PeriodIndex, purpose: str) -> None:
    """Refuse a run that lacks the temperature of these months at any of its places.

    Parameters
    ----------
    purpose
        What the months are, to end the message with: "the reference years. Add its historical run".
    """
    known = weather.tmean_c.reindex(columns=months).notna()
    every_season = known.T.groupby(months.month).any().all()
    short = known.index[(known.mean(axis=1) < FEWEST_COVERED) | ~every_season]
    if len(short):
        has = weather.tmean_c.loc[short[0]].dropna().index
        where = f" for {str(short[0])!r}" if len(short) < len(known) else ""
        extent = f"runs from {has.min()} to {has.max()}" if len(has) else "has no temperature"
        raise InputError(
            f"{run}{where} {extent}, and lacks {(~known.loc[short[0]]).sum()} of the {len(months)} "
            f"months from {months.min()} to {months.max()}, {purpose}."
        )
