"""Sharing out a zone's forecast among its areas."""

import numpy as np
import pandas as pd

from ecmicro.demand.history import History, area_weights
from ecmicro.errors import InputError
from ecmicro.weather.calendar import monthly_climatology

# An area that has not reported for this long has been merged or closed.
RECENT_MONTHS = 12
YEARS_USED = 5
# In months: how fast an area's earlier standing in its zone is forgotten.
HALF_LIFE = 3
# In years of data: the weight of the zone's own season, and of the other areas' variability.
SEASON_PRIOR, VARIANCE_PRIOR = 0.3, 0.5


def recent_households(history: History) -> pd.Series:
    """Return each area's latest usual count, leaving out areas that no longer report."""
    if history.panel is None:
        counts = history.weights.where(history.use.notna())
        return counts.iloc[:, -RECENT_MONTHS:].median(axis=1).fillna(counts.mean(axis=1))
    counts = area_weights(history.panel).where(history.panel.usable).iloc[:, -RECENT_MONTHS:]
    # A zone that has fallen silent altogether keeps the areas that it had.
    silent = ~counts.notna().any(axis=1).groupby(history.zones).transform("any")
    usual = area_weights(history.panel).mean(axis=1).where(silent)
    return counts.median(axis=1).fillna(usual).dropna()


def area_forecasts(history: History, by_zone: pd.DataFrame) -> pd.DataFrame:
    """Return ``area_id, zone, month, hec, lower, upper, households`` for each area.

    An area keeps its recent ratio to its zone, and its own season about that. The ratios are then
    scaled so that the areas' use adds up to the zone's.
    """
    if history.panel is None:
        raise InputError("Forecasts by area need a history from zone_history, which has the areas.")
    households = recent_households(history)
    zones = history.zones[households.index]
    past = history.months[-12 * YEARS_USED :]
    of_zone = history.hec.loc[zones, past].to_numpy()
    ratios = np.log(history.panel.hec.loc[households.index, past].to_numpy() / of_zone)
    hec, upper = (by_zone.pivot(index="zone", columns="month", values=c) for c in ("hec", "upper"))
    ahead = hec.columns
    level, season = _level_and_season(ratios, past.asi8 % 12)
    relative = pd.DataFrame(np.exp(level[:, None] + season[:, ahead.asi8 % 12]), zones.index)
    share = households / households.groupby(zones).transform("sum")
    relative /= relative.mul(share, axis=0).groupby(zones).transform("sum")
    mean = relative.to_numpy() * hec.loc[zones].to_numpy()
    own = 2 * np.sqrt(_ratio_variance(ratios, len(ahead)))
    reach = np.exp(np.hypot(np.log(upper / hec).loc[zones].to_numpy(), own))
    return pd.DataFrame({
        "area_id": zones.index.repeat(len(ahead)),
        "zone": zones.to_numpy().repeat(len(ahead)),
        "month": ahead[np.tile(np.arange(len(ahead)), len(zones))],
        "hec": mean.ravel(),
        "lower": (mean / reach).ravel(),
        "upper": (mean * reach).ravel(),
        "households": households.to_numpy().repeat(len(ahead)),
    })  # fmt: skip


def _level_and_season(ratios: np.ndarray, calendar: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    annual = pd.DataFrame(ratios.T).rolling(12, center=True, min_periods=6).mean().to_numpy().T
    about_level = ratios - annual
    years = np.isfinite(about_level) @ (calendar[:, None] == np.arange(12)).astype(float)
    season = (
        np.nan_to_num(monthly_climatology(about_level, calendar + 1))
        * years
        / (years + SEASON_PRIOR)
    )
    weights = np.isfinite(ratios) * 0.5 ** (np.arange(len(calendar))[::-1] / HALF_LIFE)
    level = np.nansum(weights * (ratios - season[:, calendar]), axis=1)
    return level / weights.sum(axis=1).clip(1e-12), season


def _ratio_variance(ratios: np.ndarray, months: int) -> np.ndarray:
    """Return the variance of each area's log ratio ahead, from how it has changed over a year."""
    squares = np.square(ratios[:, 12:] - ratios[:, :-12])
    total, count = np.nansum(squares, axis=1), np.isfinite(squares).sum(axis=1)
    usual = np.median(total[count > 0] / count[count > 0]) if count.any() else 0.0
    yearly = (total + 12 * VARIANCE_PRIOR * usual) / (count + 12 * VARIANCE_PRIOR)
    # About half of a year's change is passing noise; the rest builds up like a random walk.
    return np.outer(yearly, 0.5 + 0.5 * np.arange(1, months + 1) / 12)
