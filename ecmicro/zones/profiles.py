"""Each area's seasonal shape, apart from its level, its trend and its outlying years."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ecmicro.core.neighbours import adjacency
from ecmicro.core.statistics import MAD_TO_SD, least_squares, nanmedian
from ecmicro.panel.low_rank import low_rank_residuals, student_weights, with_sd
from ecmicro.panel.panel import FULL_COVERAGE, LOG_KNEE, Panel, softened_log

# Each month is winsorised across years at this many robust standard deviations from its median.
WINSOR_SDS = 2.0
# That median is of the years with at least this share of the best one's weight.
CREDIBLE_WEIGHT = 0.2
FEWEST_FOR_A_LEVEL = 4
# The ridge penalty on an area's response to its log10 coverage, which few months may show.
COVERAGE_PENALTY = 0.05


@dataclass(frozen=True, eq=False)
class Seasons:
    """Log10 daily use per household, decomposed into a baseline and a seasonal component.

    Attributes
    ----------
    years
        Areas by years by calendar months, about that year's level and with the shared weather
        of each month removed; NaN where unusable.
    weights
        Shaped like ``years``: up to 1, less for a cell that is outlying or holds few of its area's
        customers, and 0 where unusable.
    baseline
        Areas by months of the panel: all that was removed.
    months
        The calendar months (1 to 12) that occur in the data.
    month_has_data
        For each month of the panel, whether any area has a value.
    """

    years: np.ndarray
    weights: np.ndarray
    baseline: np.ndarray
    months: np.ndarray
    month_has_data: np.ndarray

    @cached_property
    def observed(self) -> np.ndarray:
        """True for each area, year and calendar month that has a value."""
        return ~np.isnan(self.years)

    @cached_property
    def year_count(self) -> int:
        """How many years have data for at least half of the calendar months."""
        return int((self.observed.any(axis=0).mean(axis=1) >= 0.5).sum())

    @cached_property
    def typical(self) -> np.ndarray:
        """Each area's robust profile, centred on 0. Areas without data have the mean profile."""
        return self.profiles(np.ones(self.years.shape[1]))

    @cached_property
    def noise(self) -> np.ndarray:
        """The variance of each area's profile, per month, that comes from the choice of years.

        It is infinite for areas without data.
        """
        count = self.observed.sum(axis=1)
        squares = np.nansum((self._winsorised - self.typical[:, None]) ** 2, axis=(1, 2))
        dof = np.maximum(count - 1, 0).sum(axis=1)
        # Shrinkage towards the usual variance, with 12 degrees of freedom, steadies a short series.
        variance = (squares + 12 * self._usual_sd**2) / (dof + 12)
        with np.errstate(divide="ignore"):
            return variance * len(self.months) / np.maximum(count.sum(axis=1) - 1, 0)

    def profiles(self, year_weights: np.ndarray) -> np.ndarray:
        """Return the profiles that a weighting of the years gives."""
        total = np.einsum("aym,y->am", self._weighted, year_weights)
        weight = np.einsum("aym,y->am", self.weights, year_weights)
        profiles = _completed(total / np.where(weight > 0, weight, np.nan))
        return profiles - profiles.mean(axis=1, keepdims=True)

    def resampled(self, rng: np.random.Generator) -> np.ndarray:
        """Return the profiles of one resample of the years, or of the months of a single year.

        Years are weighted at random, a Bayesian bootstrap: three years have only ten ordinary ones.
        """
        if self.year_count < 2:
            return self.typical * np.sqrt(rng.exponential(size=len(self.months)))
        change = self.profiles(rng.exponential(size=int(self.years.shape[1]))) - self.typical
        # With few years such weights understate the variance of their mean by this factor.
        return self.typical + change * np.sqrt((self.year_count + 1) / (self.year_count - 1))

    @cached_property
    def _from_median(self) -> np.ndarray:
        credible = self.weights >= CREDIBLE_WEIGHT * self.weights.max(axis=1, keepdims=True)
        return self.years - nanmedian(np.where(credible, self.years, np.nan), axis=1)[:, None]

    @cached_property
    def _area_sds(self) -> np.ndarray:
        # The year that is the median lies at 0 by construction and says nothing of the spread.
        size = np.abs(self._from_median).reshape(len(self.years), -1)
        return MAD_TO_SD * nanmedian(np.where(size > 1e-12, size, np.nan), axis=1)

    @cached_property
    def _usual_sd(self) -> float:
        return float(np.nan_to_num(nanmedian(self._area_sds, axis=0), nan=1e-6))

    @cached_property
    def _winsorised(self) -> np.ndarray:
        limit = WINSOR_SDS * np.fmax(self._area_sds, self._usual_sd)[:, None, None]
        return self.years - self._from_median + np.clip(self._from_median, -limit, limit)

    @cached_property
    def _weighted(self) -> np.ndarray:
        return np.nan_to_num(self._winsorised) * self.weights


def split_seasons(panel: Panel, pairs: np.ndarray | None = None) -> Seasons:
    """Decompose the panel. Its years are runs of twelve months from its first month.

    ``pairs`` are the positions of neighbouring areas, if they are known.
    """
    log_daily = panel.log_daily
    areas, length = log_daily.shape
    share = _customer_share(panel)
    values, weights, coverage = (
        np.pad(each, [(0, 0), (0, -length % 12)], constant_values=blank).reshape(areas, -1, 12)
        for each, blank in (
            (log_daily, np.nan),
            (_corroboration(log_daily, pairs) * np.sqrt(share), 0),
            (np.log10(share), 0),
        )
    )
    trend = _drift(values)[:, None, None] * np.arange(values[0].size).reshape(-1, 12)
    drift, coverage = trend, coverage - _mean(coverage, 2, weights)
    level, shape = _mean(values - drift, (1, 2), weights), np.zeros((areas, 1, 12))
    # A few months are too few for a level of their own, which would take away all that they say.
    own_level = np.isfinite(values).sum(axis=2, keepdims=True) >= FEWEST_FOR_A_LEVEL
    # Levels and shapes are backfitted, so that a year that lacks its summer is not a low year.
    for _ in range(4):
        shared = _mean(values - drift - level - shape, 0, weights)
        rest = values - drift - shared - shape
        level = np.where(own_level, _mean(rest, 2, weights), _mean(rest, (1, 2), weights))
        shape = _mean(values - drift - shared - level, 1, weights)
        if coverage.any():
            # The customers who remain in a thin file may use more or less than those who left.
            moment = np.nan_to_num(values - trend - shared - level - shape) * weights * coverage
            size = (weights * coverage**2).sum(axis=(1, 2)) + COVERAGE_PENALTY
            drift = trend + coverage * (moment.sum(axis=(1, 2)) / size)[:, None, None]
    shared = _mean(values - drift - level - shape, 0, weights)
    season = _usual_year(np.where(np.isfinite(values).any(axis=0), shared, np.nan))
    baseline = drift + level + shared - season
    calendar = (panel.months[0].month - 1 + np.arange(12)) % 12 + 1
    order = np.argsort(calendar)
    order = order[np.isfinite(values).any(axis=(0, 1))[order]]
    return Seasons(
        np.ascontiguousarray((values - baseline)[:, :, order]),
        np.ascontiguousarray(weights[:, :, order]),
        baseline.reshape(areas, -1)[:, :length],
        calendar[order],
        np.isfinite(log_daily).any(axis=0),
    )


def _corroboration(log_daily: np.ndarray, pairs: np.ndarray | None) -> np.ndarray:
    """Weight each cell by how close it is to what similar areas give for the same month.

    What its neighbours share of the difference is local weather, and is not held against it.
    """
    residuals = low_rank_residuals(log_daily)
    weights = student_weights(residuals)
    if pairs is None:
        return weights
    graph = adjacency(len(weights), pairs)
    around = graph @ (weights * np.nan_to_num(residuals.values)) / (graph @ weights + 1e-3)
    return student_weights(with_sd(residuals.values - around))


def _customer_share(panel: Panel) -> np.ndarray:
    """Return each cell's share of its area's usual customers, in months of low coverage; else 1."""
    share = panel.households.div(panel.mean_households, axis=0).fillna(1).clip(1e-3, 1)
    return np.where(panel.coverage < FULL_COVERAGE, share, 1.0)


def adjusted_for(
    seasons: Seasons, attributes: np.ndarray, pairs: np.ndarray, levels: np.ndarray
) -> Seasons:
    """Return the seasons that the areas would have if all had the mean of some attributes.

    The effects are estimated from differences between neighbours, who share a climate, so that an
    attribute gets no credit for a climate that merely goes with it.

    Parameters
    ----------
    attributes
        Areas by attributes. An area with NaN is not adjusted for that one.
    levels
        Each area's mean use per household, or NaN. Solar lowers it, which inflates every swing.
    """
    known = np.isfinite(attributes).all(axis=1) & seasons.observed.any(axis=(1, 2))
    here, there = pairs[known[pairs].all(axis=1)].T
    if not len(here):
        return seasons
    centred = np.nan_to_num(attributes - attributes[known].mean(axis=0))
    design, use = centred[here] - centred[there], relative_use(seasons.typical)
    levels = np.nan_to_num(levels / (nanmedian(levels, axis=0) or 1), nan=1)[:, None]
    scale = 1 + centred @ _effects(design, levels[here] - levels[there]) / levels[known].mean()
    swings = (use / use.mean(axis=1, keepdims=True).clip(0.1) - 1) * scale.clip(0.1)
    swings -= centred @ _effects(design, swings[here] - swings[there])
    profiles = softened_log(1 + swings, LOG_KNEE)
    change = profiles - profiles.mean(axis=1, keepdims=True) - seasons.typical
    return replace(seasons, years=seasons.years + change[:, None])


def _effects(design: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Regress differences between neighbours. Pairs across a true border are down-weighted."""
    effects = np.zeros((design.shape[1], steps.shape[1]))
    for _ in range(10):
        squares = np.square(steps - design @ effects).sum(axis=1, keepdims=True)
        root = 1 / (1 + squares / (2 * np.median(squares) + 1e-20))
        effects = least_squares(design * root, steps * root).coefficients
    return effects


def relative_use(profiles: np.ndarray) -> np.ndarray:
    """Return daily use as a multiple of the area's level: the inverse of `Panel.log_daily`."""
    knee = np.median(profiles, axis=1, keepdims=True) + np.log10(LOG_KNEE)
    return 10 ** np.maximum(profiles, knee) * (1 + np.log(10) * np.minimum(profiles - knee, 0))


def filled_log_use(panel: Panel, seasons: Seasons) -> np.ndarray:
    """Return log10 monthly use with each gap filled from the area's own level and shape."""
    by_month = pd.DataFrame(seasons.typical, columns=seasons.months).reindex(
        columns=panel.months.month
    )
    expected = seasons.baseline + np.nan_to_num(by_month.to_numpy())
    expected += _mean(panel.log_daily - expected, axis=1)
    days = np.log10(panel.months.days_in_month.to_numpy())
    return np.where(panel.usable, panel.log_daily, expected) + days


def seasonal_profiles(panel: Panel) -> pd.DataFrame:
    """Return each area's typical year, which is what zones are drawn from.

    The area's level and trend, and the anomaly that all areas share in a month, are removed. Each
    calendar month is then winsorised across years at two robust standard deviations, and averaged
    with less weight on cells that are unlike those of similar areas or hold few customers.

    Parameters
    ----------
    panel
        Monthly use by area, from `read_usage`.

    Returns
    -------
    pandas.DataFrame
        Areas by ``month_of_year``, in log10 of daily use about the area's own level, and linear
        where use is low. An area without a usable month is NaN.

    Examples
    --------
    >>> import ecmicro as ec
    >>> city = ec.simulate_city(60, months=24, defects=False)
    >>> panel = ec.read_usage(city.usage)
    >>> ec.seasonal_profiles(panel).shape
    (60, 12)
    """
    seasons = split_seasons(panel)
    profiles = pd.DataFrame(
        seasons.typical, panel.area_ids, pd.Index(seasons.months, name="month_of_year")
    )
    return profiles.where(panel.usable.any(axis=1), axis=0)


def _mean(
    values: np.ndarray, axis: int | tuple[int, ...], weights: np.ndarray | float = 1.0
) -> np.ndarray:
    """Return the mean of what is not NaN, or 0 where nothing is, keeping the axes."""
    seen = ~np.isnan(values)
    total = np.sum(values * weights, axis, where=seen, keepdims=True)
    return total / np.maximum((seen * weights).sum(axis, keepdims=True), 1e-300)


def _usual_year(shared: np.ndarray) -> np.ndarray:
    """Return the mean of the years, in which a part year's own level does not tilt its months."""
    season = _mean(shared, axis=1)
    for _ in range(20):
        season = _mean(shared - _mean(shared - season, axis=2), axis=1)
    return season


def _drift(values: np.ndarray) -> np.ndarray:
    """Return each area's trend per month, which would otherwise tilt its year towards January."""
    if values.shape[1] < 2:
        return np.zeros(len(values))
    yearly_change = np.diff(values, axis=1).reshape(len(values), -1)
    enough = np.isfinite(yearly_change).sum(axis=1) >= FEWEST_FOR_A_LEVEL
    return np.where(enough, nanmedian(yearly_change, axis=1), 0) / 12


def _completed(profiles: np.ndarray) -> np.ndarray:
    """Impute the calendar months that an area never has by their Gaussian conditional mean."""
    missing = np.isnan(profiles)
    if not missing.any():
        return profiles
    mean = _mean(profiles, axis=0)[0]
    whole = ~missing.any(axis=1)
    about = np.nan_to_num((profiles[whole] if whole.sum() > 24 else profiles) - mean)
    covariance = about.T @ about / len(about)
    scale = np.trace(covariance) / len(mean) + 1e-12
    # The level of an area with gaps is unknown, so a common offset is left free.
    covariance += scale * (0.02 * np.eye(len(mean)) + 1e3)
    patterns = missing @ (1 << np.arange(len(mean)))
    for pattern in np.unique(patterns[~whole]):
        rows = np.flatnonzero(patterns == pattern)
        gone, seen = missing[rows[0]], ~missing[rows[0]]
        weights = np.linalg.solve(covariance[np.ix_(seen, seen)], covariance[np.ix_(seen, gone)])
        implied = (profiles[np.ix_(rows, seen)] - mean[seen]) @ weights
        profiles[np.ix_(rows, gone)] = mean[gone] + implied
    return profiles
