"""Changes in per cent, with the demand model's uncertainty and the spread across climate models."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ecmicro.io.tidy import stack_tables
from ecmicro.projection.periods import Years
from ecmicro.weather.runs import Run

KEYS = ["zone", "scenario", "model", "period"]
WHOLE_YEAR = 0


def percent(after: np.ndarray, before: np.ndarray) -> np.ndarray:
    """Return the change from one to the other."""
    return 100 * (after / before - 1)


def with_year(by_month: np.ndarray) -> np.ndarray:
    """Put the sum over the last axis, the twelve months, in front of them."""
    return np.concatenate([by_month.sum(axis=-1, keepdims=True), by_month], axis=-1)


def with_interval(draws: np.ndarray) -> dict[str, np.ndarray]:
    """Return ``change_pct`` from the first draw, with ``lower`` and ``upper`` from the others."""
    reach = 1.96 * draws[1:].std(axis=0, ddof=1) if len(draws) > 2 else np.nan
    return {"change_pct": draws[0], "lower": draws[0] - reach, "upper": draws[0] + reach}


def labelled_rows(parts: Mapping[tuple[Run, Years], pd.DataFrame]) -> pd.DataFrame:
    """Stack the tables of all runs and periods, with `KEYS` as the first columns."""
    rows = stack_tables({(*run, str(y)): part for (run, y), part in parts.items()}, *KEYS[1:])
    order = np.argsort(pd.factorize(rows.zone)[0], kind="stable")
    return rows[[*KEYS, *rows.columns.drop(KEYS)]].iloc[order].reset_index(drop=True)


def across_models(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the mean over the climate models, with an interval that allows for both doubts.

    The variance between the models is added to the mean variance of the demand model.
    """
    keys = [key for key in (*KEYS, "month_of_year") if key != "model" and key in rows]
    own = ((rows.upper - rows.lower) / (2 * 1.96)) ** 2
    groups = rows.assign(own=own).groupby(keys, sort=False)
    change = groups.change_pct
    reach = 1.96 * np.sqrt(groups.own.mean().add(change.var(), fill_value=0))
    summary = pd.DataFrame({
        "models": change.count(),
        "change_pct": change.mean(),
        "lower": change.mean() - reach,
        "upper": change.mean() + reach,
        "lowest_model": change.min(),
        "highest_model": change.max(),
    })  # fmt: skip
    others = rows.columns.drop([*keys, "model", "change_pct", "lower", "upper"])
    how = {name: "first" if name == "unit" else "mean" for name in others}
    return (summary.join(groups.agg(how)) if how else summary).reset_index()
