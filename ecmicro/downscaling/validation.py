"""Validation: held-out scores and intervals, tests of the runs' predictors, and added value."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import stats

from ecmicro.core.statistics import LOWER_QUANTILE, UPPER_QUANTILE
from ecmicro.downscaling.anomalies import Climatology
from ecmicro.downscaling.features import Anomalies
from ecmicro.downscaling.model import DownscalingModel
from ecmicro.downscaling.predictors import Fields, nearest_cells
from ecmicro.downscaling.runs import raw_at_stations
from ecmicro.downscaling.stations import Stations
from ecmicro.learn.scores import r2
from ecmicro.learn.splitters import year_folds

FOLDS = 4
INTERVAL_CLASSES = 6
LEVELS = np.linspace(0.01, 0.99, 99)


def predictor_checks(
    observed: Anomalies, simulated: Anomalies, cells: dict[str, int]
) -> pd.DataFrame:
    """Return a Kolmogorov-Smirnov test of each standardised predictor, at one cell.

    Successive days are autocorrelated, so the p-value uses the effective sample size.
    """
    rows = []
    for name, cell in cells.items():
        samples = [each[name].iloc[:, cell].dropna() for each in (observed, simulated)]
        distance = stats.ks_2samp(*samples, method="asymp").statistic
        first, second = map(_effective_sample_size, samples)
        p_value = stats.kstwobign.sf(distance * np.sqrt(first * second / (first + second)))
        rows.append(
            (name, distance, p_value, "differs" if p_value < 0.05 / len(cells) else "alike")
        )
    return pd.DataFrame(rows, columns=["predictor", "statistic", "p_value", "verdict"])


def _effective_sample_size(series: pd.Series) -> float:
    before = series.set_axis(series.index + 1).reindex(series.index)
    lag_1 = np.clip(np.nan_to_num((series * before).mean() / ((series**2).mean() or 1)), 0, 0.98)
    return len(series) * (1 - lag_1) / (1 + lag_1)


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


def held_out_scores(
    stations: Stations, predictors: Fields, held_out: pd.DataFrame, seed: int
) -> pd.DataFrame:
    """Score the model beside two baselines that learn their means in the same folds."""
    observed, raw = stations.values, raw_at_stations(predictors, stations)
    usual, shifted = observed * np.nan, observed * np.nan
    for train, test in year_folds(observed.index, FOLDS, seed):
        seen, month = observed.iloc[train], observed.index.month[test] - 1
        usual.iloc[test] = Climatology.of(seen).mean[month]
        if raw is not None:
            offset = Climatology.of(seen - raw.loc[seen.index]).mean[month]
            shifted.iloc[test] = raw.loc[observed.index[test]] + offset
    rows = []
    for station, values in observed.items():
        known = values.notna() & held_out[station].notna() & usual[station].notna()
        errors = [
            np.sqrt(np.square(values - each[station])[known].mean())
            for each in (held_out, usual, shifted)
        ]
        skill = 1 - (errors[0] / errors[1]) ** 2 if errors[1] else np.nan
        rows.append(
            (station, known.sum(), *errors, r2(values[known], held_out[station][known]), skill)
        )
    names = ["station_id", "n", "rmse", "rmse_climatology", "rmse_raw", "nse", "skill"]
    return pd.DataFrame(rows, columns=names)


def with_interval(mean: pd.Series, unseen: pd.Series, observed: pd.Series) -> pd.DataFrame:
    """Take the errors of held-out predictions of about the same size, since rain's grow with it."""
    pairs = pd.DataFrame({"mean": unseen, "error": observed - unseen}).dropna()
    classes = pairs["mean"].rank(pct=True, method="min") * np.clip(
        len(pairs) // 150, 1, INTERVAL_CLASSES
    )
    groups = pairs.groupby(np.ceil(classes))
    bounds = {
        name: mean + np.interp(mean, groups["mean"].mean(), groups.error.quantile(level))
        for name, level in {"lower": LOWER_QUANTILE, "upper": UPPER_QUANTILE}.items()
    }
    return pd.DataFrame({"mean": mean, **bounds})


def check_predictors(
    model: DownscalingModel, predictors: Fields, weather: Mapping[str, pd.DataFrame]
) -> pd.DataFrame:
    """Test each predictor over the observed years, at the cell nearest to the first station."""
    cells = {n: int(nearest_cells(n, f, model.about[:1], 1)[0][0]) for n, f in predictors.items()}
    observed, simulated = (
        {name: values[values.index.year.isin(model.years)] for name, values in each.items()}
        for each in (model.run_anomalies(predictors)[0], weather)
    )
    return predictor_checks(observed, simulated, cells)
