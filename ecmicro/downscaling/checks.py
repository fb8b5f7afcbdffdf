"""Whether a climate model's predictors resemble the observed, and what downscaling adds to it."""

import numpy as np
import pandas as pd
from scipy import stats

from ecmicro.downscaling.features import Anomalies

LEVELS = np.linspace(0.01, 0.99, 99)


def predictor_checks(
    observed: Anomalies, simulated: Anomalies, cells: dict[str, int]
) -> pd.DataFrame:
    """Return a Kolmogorov-Smirnov test of each standardised predictor, at one cell.

    Successive days are alike, so the p-value counts only as many as are in effect independent.
    """
    rows = []
    for name, cell in cells.items():
        samples = [each[name].iloc[:, cell].dropna() for each in (observed, simulated)]
        distance = stats.ks_2samp(*samples, method="asymp").statistic
        first, second = map(_independent, samples)
        p_value = stats.kstwobign.sf(distance * np.sqrt(first * second / (first + second)))
        rows.append(
            (name, distance, p_value, "differs" if p_value < 0.05 / len(cells) else "alike")
        )
    return pd.DataFrame(rows, columns=["predictor", "statistic", "p_value", "verdict"])


def _independent(series: pd.Series) -> float:
    before = series.set_axis(series.index + 1).reindex(series.index)
    alike = np.clip(np.nan_to_num((series * before).mean() / ((series**2).mean() or 1)), 0, 0.98)
    return len(series) * (1 - alike) / (1 + alike)


def added_value(
    observed: pd.DataFrame, raw: pd.DataFrame, downscaled: pd.DataFrame
) -> pd.DataFrame:
    """Return how far the raw and the downscaled run lie from each station's distribution.

    A climate model's days are not the observed days, so only distributions can be compared. The
    distance is the mean gap between their percentiles, over the months that all three have.
    """
    frames = {"observed": observed, "raw": raw, "downscaled": downscaled}
    months = [set(frame.dropna(how="all").index.asfreq("M")) for frame in frames.values()]
    shared = list(set.intersection(*months))
    quantiles = {n: f[f.index.asfreq("M").isin(shared)].quantile(LEVELS) for n, f in frames.items()}
    table = pd.DataFrame(index=observed.columns)
    for name in ("raw", "downscaled"):
        gaps = quantiles[name] - quantiles["observed"]
        table[f"{name}_bias"], table[f"{name}_distance"] = gaps.mean(), gaps.abs().mean()
    return table.assign(added_value=table.raw_distance - table.downscaled_distance)
