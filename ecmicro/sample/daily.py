"""The invented city's daily load."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from ecmicro.sample.climate import DAILY_SD_C
from ecmicro.sample.simulation import SimulatedCity

HOLIDAYS = ("01-01", "05-01", "07-04", "11-11", "12-25")


def simulate_days(city: SimulatedCity, years: int = 3, seed: int = 0) -> pd.DataFrame:
    """Simulate a city's daily load, with its weather and holidays.

    Parameters
    ----------
    city
        From `simulate_city`.
    years
        How many of the city's last years to cover.
    seed
        The same seed gives the same days.

    Returns
    -------
    pandas.DataFrame
        ``date, load_mw, carbon_intensity, tmean_c, wind, holiday``. The intensity is in g/kWh.

    Examples
    --------
    >>> import ecmicro as ec
    >>> ec.simulate_days(ec.simulate_city(30), years=1).date.dt.month.nunique()
    12
    """
    rng, months = np.random.default_rng(seed), city.weather.months[-12 * years :]
    dates = pd.date_range(months[0].start_time, months[-1].end_time.normalize(), name="date")

    def persistent(memory: float) -> np.ndarray:
        return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=len(dates)))

    monthly = city.weather.tmean_c(city.centres[:500]).mean(axis=0)[-len(months) :]
    middles = months.days_in_month.to_numpy().cumsum() - 15
    tmean_c = np.interp(np.arange(len(dates)), middles, monthly) + DAILY_SD_C * persistent(0.7)
    felt = pd.Series(tmean_c).ewm(halflife=1.2).mean().to_numpy()
    wind, holiday = (4 + 1.5 * persistent(0.5)).clip(0), dates.strftime("%m-%d").isin(HOLIDAYS)
    heating = np.logaddexp(0, 15 - felt) * (0.025 + 0.002 * wind)
    cooling = 0.05 * np.logaddexp(0, felt - 20)
    work = np.where((dates.day_of_week >= 5) | holiday, 0.9, 1.0)
    growth = 1 + 0.01 * np.arange(len(dates)) / 365
    share = (work + heating + cooling) * growth * (1 + 0.012 * persistent(0.5))
    intensity = 250 + 160 * (share - 1) - 12 * (wind - 4) + 10 * persistent(0.5)
    return pd.DataFrame({
        "date": dates,
        "load_mw": (share * city.areas.households.sum() / 700).round(2),
        "carbon_intensity": intensity.round(1),
        "tmean_c": tmean_c.round(2),
        "wind": wind.round(1),
        "holiday": holiday.astype(int),
    })  # fmt: skip
