"""Whether a history is long enough to model, and whether the weather covers it."""

import numpy as np
import pandas as pd

from ecmicro.demand.history import TooShort
from ecmicro.errors import InputError, count_of
from ecmicro.findings import Finding, finding_if_any
from ecmicro.weather.model import Weather

FEWEST_MONTHS, FEWEST_ZONE_MONTHS = 24, 12
# Older months say little about today's homes, and the work grows with the cube of their number.
MOST_MONTHS = 180
LEAST_COVERED = 0.9


def fittable(hec: pd.DataFrame, weather: Weather) -> tuple[pd.DataFrame, list[Finding]]:
    """Return the recent months of use, with NaN where there is no weather to go with it."""
    hec = hec.where(hec > 0).dropna(axis=1, how="all")
    if hec.shape[1] < FEWEST_MONTHS:
        raise TooShort(
            f"The history has {count_of(hec.shape[1], 'month')} of use. Telling season, weather "
            f"and trend apart takes at least {FEWEST_MONTHS}."
        )
    months = pd.period_range(hec.columns.min(), hec.columns.max(), name="month")
    findings = finding_if_any(
        "old_months",
        months[:-MOST_MONTHS],
        f"The use goes back more than {MOST_MONTHS // 12} years.",
        "The forecast rests on the later months.",
    )
    hec = hec.reindex(columns=months[-MOST_MONTHS:])
    counts = hec.count(axis=1)
    if counts.min() < FEWEST_ZONE_MONTHS:
        raise TooShort(
            f"Zone {str(counts.idxmin())!r} has {count_of(counts.min(), 'month')} of use, and "
            f"needs {FEWEST_ZONE_MONTHS}. Join it to another zone, or leave it out."
        )
    bare = hec.notna() & weather.over(hec.columns).tmean_c.isna()
    if (share := bare.sum(axis=1) / counts).max() > 1 - LEAST_COVERED:
        zone = share.idxmax()
        lacking = hec.columns[bare.loc[zone]]
        raise InputError(
            f"The weather does not cover the use: zone {str(zone)!r} has none in {len(lacking)} of "
            f"its {counts[zone]} months, between {lacking[0]} and {lacking[-1]}. The weather runs "
            f"from {weather.months[0]} to {weather.months[-1]}. Add those months, or shorten the "
            "use with --first-month and --last-month (first_month and last_month in a study file)."
        )
    return hec.mask(bare), findings + finding_if_any(
        "month_without_weather",
        cell_names(hec, bare.to_numpy()),
        "Months of use have no weather.",
        "The forecast's model leaves them out.",
    )


def cell_names(frame: pd.DataFrame, marked: np.ndarray) -> list[str]:
    """Name the marked cells of a frame of zones by months."""
    return [f"zone {frame.index[z]}, {frame.columns[m]}" for z, m in np.argwhere(marked)]
