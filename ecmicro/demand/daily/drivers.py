"""The columns that drive demand: their names, their gaps, and the memory that buildings have."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

TEMPERATURE, HOLIDAY = "tmean_c", "holiday"
# What these are when nothing is said of them: no pandemic.
AT_REST = {"stringency": 0.0, "workplaces": 0.0}
YEAR_DAYS = 365.25
# Days after which a temperature has lost half its weight: air and furniture, walls, the habit of
# heating, and the ground.
HALF_LIVES = (1, 3, 10, 30)
LEAD_IN_DAYS = 365
FELT = "felt"


def temperatures(columns: pd.Index) -> list[str]:
    """Return the columns that are temperatures, which is those that end in ``_c``."""
    return [name for name in columns if name.endswith("_c")]


def warmed(features: pd.DataFrame, degrees: float | np.ndarray) -> pd.DataFrame:
    """Return the features with every temperature raised."""
    return features.assign(**{c: features[c] + degrees for c in temperatures(features.columns)})


def harmonics(dates: pd.DatetimeIndex, first: int, last: int, decay: float = 0.0) -> np.ndarray:
    """Return sines and cosines with ``first`` to ``last`` cycles a year, damped by their order."""
    phase = 2 * np.pi * (dates.day_of_year.to_numpy() - 1) / (365 + dates.is_leap_year)
    cycles = np.arange(first, last + 1)
    angles, damping = np.outer(phase, cycles), (first / cycles) ** decay
    return np.hstack([np.sin(angles) * damping, np.cos(angles) * damping])


def normal_values(observed: pd.Series, dates: pd.DatetimeIndex) -> np.ndarray:
    """Return what a column usually is at these times of year."""
    known = observed.dropna()
    if observed.name in AT_REST:
        return np.full(len(dates), AT_REST[str(observed.name)])
    # An economic series has no normal to return to.
    if observed.name == "gdp":
        return np.interp(day_numbers(dates), day_numbers(known.index), known)
    waves = harmonics(known.index, 1, 3, decay=1)
    weights = np.linalg.solve(waves.T @ waves + np.eye(6), waves.T @ (known - known.mean()))
    usual = known.mean() + harmonics(dates, 1, 3, decay=1) @ weights
    return usual.clip(known.min(), known.max())


def filled(given: pd.DataFrame, observed: pd.DataFrame) -> pd.DataFrame:
    """Fill the gaps in consecutive days, by the normals and the persistence of ``observed``.

    A short gap is bridged from its two sides, and a long one relaxes to the normal.
    """
    complete, day = given.copy(), pd.Series(np.arange(len(given), dtype=float), given.index)
    for name in given.columns[given.isna().any()]:
        past = observed[name] - normal_values(observed[name], observed.index)
        keeps = np.nan_to_num((past * past.shift()).mean() / ((past**2).mean() or 1)).clip(0, 0.99)
        normal = normal_values(observed[name], given.index)
        anomaly, known = given[name] - normal, day.where(given[name].notna())
        before, after = (
            keeps ** (day - s).abs().fillna(np.inf) for s in (known.ffill(), known.bfill())
        )
        # The expected value of a first-order autoregression between two known days.
        bridged = before * (1 - after**2) * anomaly.ffill().fillna(0)
        bridged += after * (1 - before**2) * anomaly.bfill().fillna(0)
        bridged /= np.maximum(1 - (before * after) ** 2, 1e-12)
        complete[name] = given[name].fillna(normal + bridged)
    return complete


def remembered(values: np.ndarray, half_life: float) -> np.ndarray:
    """Return the exponentially weighted mean of each day and those before it."""
    kept = 0.5 ** (1 / half_life)
    return lfilter([1 - kept], [1, -kept], values, zi=[kept * values[0]])[0]


def thermal_memory(today: np.ndarray) -> dict[str, np.ndarray]:
    """Return a temperature as it is felt indoors, and at several distances in time."""
    padded = np.pad(today, (2, 0), "edge")
    return {
        FELT: 0.4 * today + 0.6 * remembered(today, 1.5),
        "today": today,
        "yesterday": padded[1:-1],
        "two days ago": padded[:-2],
        **{f"{days} days": remembered(today, days) for days in HALF_LIVES},
    }


def day_numbers(dates: pd.DatetimeIndex) -> np.ndarray:
    """Return the days since 1970."""
    return dates.to_numpy("datetime64[D]").astype(np.int64)
