"""Köppen-Geiger classes from monthly normals, with 0 °C between temperate and cold."""

import numpy as np
import pandas as pd

from ecmicro.weather.calendar import monthly_climatology
from ecmicro.weather.model import Weather


def koppen_classes(weather: Weather) -> pd.Series:
    """Return each place's class; None where its year of temperature or rain has a gap."""
    if "tas" not in weather or not weather["tas"].unit:
        return pd.Series(dtype=object)
    tmean_c, precip_mm = (
        monthly_climatology(frame, weather.months.month)
        for frame in (weather.tmean_c, weather.precip_mm)
    )
    classes = [
        koppen_class(t, p) if np.isfinite(t + p).all() else None
        for t, p in zip(tmean_c, precip_mm, strict=True)
    ]
    return pd.Series(classes, weather.places, dtype=object)


def koppen_class(tmean_c: np.ndarray, precip_mm: np.ndarray) -> str:
    """Return the class of twelve monthly means, from January.

    >>> koppen_class(np.full(12, 27.0), np.full(12, 180.0))
    'Af'
    """
    summer = np.isin(np.arange(12), range(3, 9))
    summer ^= tmean_c[summer].mean() < tmean_c[~summer].mean()
    total, coldest, hottest = precip_mm.sum(), tmean_c.min(), tmean_c.max()
    in_summer = precip_mm[summer].sum() / (total or 1)
    aridity = 10 * (2 * tmean_c.mean() + (28 if in_summer >= 0.7 else 14 * (in_summer > 0.3)))
    if total < aridity:
        return f"B{'W' if total < aridity / 2 else 'S'}{'h' if tmean_c.mean() >= 18 else 'k'}"
    if hottest <= 10:
        return "ET" if hottest > 0 else "EF"
    if coldest >= 18:
        driest = precip_mm.min()
        return "Af" if driest >= 60 else "Am" if driest >= 100 - total / 25 else "Aw"
    wet_summer, wet_winter = precip_mm[summer], precip_mm[~summer]
    dry_summer = wet_summer.min() < min(40, wet_winter.max() / 3)
    dry_winter = wet_winter.min() < wet_summer.max() / 10
    rain = "w" if dry_winter and (in_summer > 0.5 or not dry_summer) else "s" if dry_summer else "f"
    heat = "a" if hottest >= 22 else "b" if (tmean_c > 10).sum() >= 4 else "cd"[int(coldest < -38)]
    return f"{'C' if coldest > 0 else 'D'}{rain}{heat}"
