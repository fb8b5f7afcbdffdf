"""The weather of a forecast: known or given months, and recent years in place of the others."""

import numpy as np
import pandas as pd

from ecmicro.demand.response import LONGEST_LAG, WeatherResponse, as_billed, without_gaps
from ecmicro.errors import InputError
from ecmicro.weather.model import Weather

NORMAL_YEARS = 20


def with_lead_in(months: pd.PeriodIndex) -> pd.PeriodIndex:
    """Return the months with those before them whose use reaches their bills."""
    return pd.period_range(months[0] - LONGEST_LAG, months[-1], name="month")


def recent_years(weather: Weather, last: pd.Period, years: int) -> Weather:
    """Return up to ``years`` whole years of weather, ending with ``last`` at the latest."""
    if years < 1:
        raise InputError(f"Normal weather needs at least one year, not {years}.")
    last = min(last, weather.months[-1])
    years = min(years, max(1, (last.ordinal - weather.months[0].ordinal + 1) // 12))
    return weather.over(pd.period_range(end=last, periods=12 * years, name="month"))


def followed_by(past: Weather, future: Weather, first: pd.Period) -> Weather:
    """Return ``past`` before the month ``first``, and ``future`` from then on."""

    def joined(name: str) -> pd.DataFrame | None:
        parts = [
            frame.loc[:, (frame.columns.asfreq("M") >= first) == is_future]
            for frame, is_future in ((getattr(past, name), False), (getattr(future, name), True))
            if frame is not None
        ]
        return pd.concat(parts, axis=1) if parts else None

    return Weather.from_frames(joined("tmean_c"), joined("precip_mm"), joined("daily_c"))


def filled(weather: Weather) -> Weather:
    """Return the weather with the usual temperature of each calendar month in its gaps."""
    tmean_c = without_gaps(weather.tmean_c.to_numpy(), weather.months.asi8 % 12)
    return weather.with_monthly(tmean_c=pd.DataFrame(tmean_c, weather.places, weather.months))


def factors_by_year(
    response: WeatherResponse, months: pd.PeriodIndex, normal: Weather, known: Weather | None = None
) -> np.ndarray:
    """Return billed use over base use, as years by zones by months.

    Each of the ``normal`` years in turn supplies the months that ``known`` lacks. Use is convex in
    temperature, so the mean over these years is higher than the use in their mean weather.
    """
    span, count = with_lead_in(months), len(normal.months)
    past = without_gaps(response.factor(normal, billed=False).to_numpy(), normal.months.asi8 % 12)
    starts = np.arange(0, count, 12)[:, None]
    used = past[:, (span.asi8 - normal.months.asi8[0] + starts) % count].swapaxes(0, 1)
    if known is not None:
        given = response.factor(known.over(span), billed=False).to_numpy()
        used = np.where(np.isnan(given), used, given)
    return as_billed(used, response.parameters.to_numpy())
