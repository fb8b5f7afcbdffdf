"""The invented city's weather."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from ecmicro.sample.city import BASIN, COAST, HILLS, VALLEY, terrain

# Annual mean and half the swing from winter to summer, in °C.
CLIMATES = {COAST: (16.2, 3.2), HILLS: (16.6, 6.0), BASIN: (18.4, 5.2), VALLEY: (19.2, 7.6)}
DAILY_SD_C = 2.8


@dataclass(frozen=True)
class Weather:
    """One run of months, whose departures from normal the whole city shares."""

    months: pd.PeriodIndex
    warm_anomaly_c: np.ndarray
    wetness: np.ndarray

    def tmean_c(self, xy: np.ndarray, contrast: float = 1.0) -> np.ndarray:
        """Return points by months. ``contrast`` scales the differences between places."""
        place = terrain(xy)
        mean, swing = np.array([CLIMATES[zone] for zone in place.true_zone]).T
        # Within a zone the climate still drifts with distance from the sea and with height.
        swing = swing + 0.03 * (place.inland_km.to_numpy() - 20)
        mean = mean - 0.0015 * (place.elevation_m.to_numpy() - 200)
        mean, swing = 17.5 + contrast * (mean - 17.5), 5.5 + contrast * (swing - 5.5)
        return mean[:, None] + swing[:, None] * self.season + self.warm_anomaly_c

    def precip_mm(self, xy: np.ndarray) -> np.ndarray:
        """Return points by months: wet winters, wetter on high ground."""
        uplift = 1 + terrain(xy).elevation_m.to_numpy() / 900
        return uplift[:, None] * (2 + 18 * (1 - self.season) ** 2) * self.wetness

    @property
    def season(self) -> np.ndarray:
        """From -1 in the coldest month to 1 in the warmest."""
        return np.cos(2 * np.pi * (self.months.month.to_numpy() - 7.6) / 12)


def draw_weather(months: pd.PeriodIndex, rng: np.random.Generator) -> Weather:
    """Draw how warm and how wet each month is."""
    return Weather(months, rng.normal(0, 1.0, len(months)), rng.gamma(2, 0.5, len(months)))


def degrees_above(tmean_c: np.ndarray, balance_c: float | np.ndarray) -> np.ndarray:
    """Return the mean excess over a balance point of days scattered about a monthly mean."""
    z = (tmean_c - balance_c) / DAILY_SD_C
    return DAILY_SD_C * (z * special.ndtr(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi))
