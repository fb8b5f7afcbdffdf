"""Removing a climate model's bias from its own temperature or precipitation.

Series have days or months as rows (a PeriodIndex or DatetimeIndex) and places as columns. Bias is
measured in each calendar month, over the years that both the observations and the run cover, so
that warming is never taken for bias.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeVar, get_args

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError, count_of, quote_some
from ecmicro.weather.calendar import is_daily, monthly_climatology

Series = TypeVar("Series", pd.DataFrame, pd.Series)
Quantity = Literal["temperature", "precipitation"]
METHODS = ("quantile", "mean")

FEWEST_YEARS = 3
# A calendar month with fewer values takes the shape of its distribution from its neighbours too.
FEWEST_FOR_SHAPE = 80
LEVELS = (np.arange(100) + 0.5) / 100
# Each decade is ranked within the thirty years around it.
STEP_YEARS, WINDOW_YEARS = 10, 30
# Added to amounts, in units of the month's mean, so that ratios of near-dry values stay tame.
TRACE = 0.02
# In a desert's dry season a ratio of means is one storm over another.
MOST_RATIO = 5.0


@dataclass(frozen=True, repr=False, eq=False)
class Adjustment:
    """What turns a model's values into a place's.

    Attributes
    ----------
    observed_mean, simulated_mean
        Calendar months by places, over the reference years.
    shape
        Calendar months by `LEVELS` by places: the correction left once the means agree. None if
        only means are adjusted.
    """

    quantity: Quantity
    observed_mean: pd.DataFrame
    simulated_mean: pd.DataFrame
    shape: np.ndarray | None
    years: tuple[int, int]

    @property
    def bias(self) -> pd.DataFrame:
        """The model's mean less the observed one, as calendar months by places."""
        return self.simulated_mean - self.observed_mean

    def apply(self, simulated: Series) -> Series:
        """Return any run of the same model, adjusted. Months never observed are NaN."""
        frame = _frame(simulated)
        places = _positions(frame.columns, self.observed_mean.columns)
        values, adjusted = frame.to_numpy(float), np.full(frame.shape, np.nan)
        months, years = frame.index.month.to_numpy(), frame.index.year.to_numpy()
        means = self.observed_mean.to_numpy()[:, places], self.simulated_mean.to_numpy()[:, places]
        for month in np.unique(months) - 1:
            rows = np.flatnonzero(months == month + 1)
            observed, modelled = (each[month] for each in means)
            if self.quantity == "temperature":
                block = values[rows] + observed - modelled
            else:
                block = values[rows].clip(0) * _ratio(observed, modelled, np.inf)
            if self.shape is not None:
                shape = self.shape[month][:, places]
                block = _reshaped(block, years[rows], shape, observed, self.quantity)
            adjusted[rows] = block
        return _like(simulated, adjusted)

    def __repr__(self) -> str:
        return (
            f"{'Mean' if self.shape is None else 'Quantile'} adjustment of {self.quantity} at "
            f"{count_of(self.bias.shape[1], 'place')}, against {self.years[0]}-{self.years[1]}"
        )


def fit_adjustment(
    observed: Series,
    simulated: Series,
    quantity: Quantity = "temperature",
    method: str = "quantile",
    source: str = "The climate model",
) -> Adjustment:
    """Measure a model's bias against the observations.

    Parameters
    ----------
    simulated
        A run that covers observed years: the historical one, continued by the scenario if need be.
    method
        ``quantile`` is quantile delta mapping, which corrects the whole distribution and keeps the
        model's change in each quantile. ``mean`` shifts temperature and scales precipitation.
    source
        What messages call the run.
    """
    _require_quantity(quantity)
    if method not in METHODS:
        raise InputError(f"{method!r} is not a bias adjustment. Use {' or '.join(METHODS)}.")
    seen, run = shared_years(_frame(observed), _frame(simulated), source)
    if is_daily(seen.index) != is_daily(run.index):
        raise InputError(f"{source} and the observations must both be daily, or both monthly.")
    shape = None
    if method == "quantile":
        ours, theirs = _quantiles(seen, quantity), _quantiles(run, quantity)
        shape = ours / (theirs + TRACE) if quantity == "precipitation" else ours - theirs
    years = int(seen.index.year.min()), int(seen.index.year.max())
    return Adjustment(quantity, _normals(seen), _normals(run), shape, years)


def adjust_bias(
    observed: Series,
    simulated: Series,
    quantity: Quantity = "temperature",
    method: str = "quantile",
    source: str = "The climate model",
) -> Series:
    """Remove a run's bias by quantile delta mapping, or that of its mean.

    Parameters
    ----------
    observed, simulated
        Days or months by places, in one unit. The run covers observed years and the future.
    quantity
        ``temperature`` is corrected by differences, and ``precipitation`` by ratios.
    method
        ``quantile`` or ``mean``.
    source
        What messages call the run.

    Returns
    -------
    pandas.DataFrame or pandas.Series
        The run, adjusted.

    References
    ----------
    Cannon, Sobie and Murdock (2015), Bias correction of GCM precipitation by quantile mapping: how
    well do methods preserve changes in quantiles and extremes?, Journal of Climate 28.

    Examples
    --------
    >>> months = pd.period_range("2001-01", "2010-12", freq="M")
    >>> run = pd.Series(12.0 + (months.year > 2005), months)
    >>> adjust_bias(pd.Series(15.0, months[:60]), run, method="mean").iloc[[0, -1]].tolist()
    [15.0, 16.0]
    """
    return fit_adjustment(observed, simulated, quantity, method, source).apply(simulated)


def delta_change(
    observed: Series,
    simulated: Series,
    period: tuple[int, int],
    quantity: Quantity = "temperature",
    source: str = "The climate model",
) -> Series:
    """Return the observed record, on its own dates, as it would be in the climate of ``period``.

    Each calendar month moves by the model's change from the observed years to the years of
    ``period``, both included: a difference for temperature, a ratio for precipitation.

    Parameters
    ----------
    observed, simulated, quantity, source
        As for `adjust_bias`.
    period
        The first and the last year.

    Returns
    -------
    pandas.DataFrame or pandas.Series
        The observations, changed.

    References
    ----------
    Hay, Wilby and Leavesley (2000), A comparison of delta change and downscaled GCM scenarios for
    three mountainous basins in the United States, Journal of the American Water Resources
    Association 36.

    Examples
    --------
    >>> months = pd.period_range("2001-01", "2010-12", freq="M")
    >>> run = pd.Series(12.0 + (months.year > 2005), months)
    >>> float(delta_change(pd.Series(15.0, months[:60]), run, (2006, 2010)).mean())
    16.0
    """
    _require_quantity(quantity)
    record, run = _frame(observed), _frame(simulated)
    before = _normals(shared_years(record, run, source)[1])
    later = run[(run.index.year >= period[0]) & (run.index.year <= period[1])].dropna(how="all")
    if later.empty:
        raise InputError(f"{source} covers {_span(run)}, not {period[0]}-{period[1]}.")
    months = record.index.month
    after, start = (each.loc[months, before.columns] for each in (_normals(later), before))
    values = record.reindex(columns=before.columns).to_numpy(float)
    if quantity == "temperature":
        changed = values + after.to_numpy() - start.to_numpy()
    else:
        changed = values * _ratio(after.to_numpy(), start.to_numpy(), MOST_RATIO)
    return _like(
        observed,
        pd.DataFrame(changed, columns=before.columns).reindex(columns=record.columns).to_numpy(),
    )


def shared_years(
    observed: pd.DataFrame, simulated: pd.DataFrame, source: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return both for the run's places, each blanked in the months that the other lacks."""
    observed = observed.iloc[:, _positions(simulated.columns, observed.columns)]
    ours, theirs = (f.notna().groupby(f.index.asfreq("M")).any() for f in (observed, simulated))
    both = ours & theirs.reindex(ours.index, fill_value=False)
    shared, wanted = (each.groupby(each.index.month).sum() for each in (both, ours))
    # A run of winters only is compared on its winters.
    wanted = wanted.clip(upper=FEWEST_YEARS).mul(wanted.index.isin(theirs.index.month), axis=0)
    if (lacking := (shared < wanted).any() | ~both.any()).any():
        where = "" if lacking.all() else f" at {quote_some(lacking.index[lacking])}"
        raise InputError(
            f"{source} has no run over the observed years{where}: it covers {_span(simulated)} and "
            f"the observations {_span(observed)}, and {FEWEST_YEARS} years in common are needed to "
            "tell bias from warming. Add the same model's historical run."
        )

    def kept(frame: pd.DataFrame) -> pd.DataFrame:
        shown = both.reindex(frame.index.asfreq("M"), fill_value=False).to_numpy()
        return frame.where(shown).dropna(how="all")

    return kept(observed), kept(simulated)


def _require_quantity(quantity: str) -> None:
    if quantity not in get_args(Quantity):
        raise InputError(f"The quantity is 'temperature' or 'precipitation', not {quantity!r}.")


def _quantiles(frame: pd.DataFrame, quantity: Quantity) -> np.ndarray:
    """Return the quantiles of departures from each month's mean, as months by levels by places."""
    months, values = frame.index.month.to_numpy(), frame.to_numpy(float)
    normal = _normals(frame).loc[months].to_numpy()
    rain = quantity == "precipitation"
    departures = values.clip(0) / np.maximum(normal, 1e-12) if rain else values - normal
    table = np.full((12, len(LEVELS), frame.shape[1]), np.nan)
    for month in np.unique(months):
        window = int((months == month).sum() < FEWEST_FOR_SHAPE)
        ordered = np.sort(departures[np.abs((months - month + 6) % 12 - 6) <= window], axis=0)
        at = (LEVELS[:, None] * np.isfinite(ordered).sum(axis=0)).astype(int)
        table[month - 1] = np.take_along_axis(ordered, at, axis=0)
    return table


def _reshaped(
    values: np.ndarray, years: np.ndarray, shape: np.ndarray, normal: np.ndarray, quantity: Quantity
) -> np.ndarray:
    """Correct one calendar month's values by their rank in their own time, keeping their mean."""
    result, known = np.empty_like(values), np.isfinite(values)
    for window, decade in _windows(years):
        block, count = values[window], np.maximum(known[window].sum(axis=0), 1)
        # Left in, a trend would rank late years high and so be corrected as if it were spread.
        ranked = _detrended(block, years[window]) if quantity == "temperature" else block
        # Dry days tie. A fixed shuffle spreads those that turn wet over all the years.
        shuffle = np.random.default_rng(0).permutation(len(block))
        order = shuffle[np.argsort(ranked[shuffle].round(9), axis=0, kind="stable")]
        level = ((np.argsort(order, axis=0) + 0.5) / count * len(LEVELS)).astype(int)
        correction = np.take_along_axis(shape, level.clip(max=len(LEVELS) - 1), axis=0)
        if quantity == "temperature":
            mapped = block + correction
            mapped += np.nansum(block - mapped, axis=0) / count
        else:
            mapped = (block + TRACE * normal) * correction
            mapped *= _ratio(np.nansum(block, axis=0), np.nansum(mapped, axis=0), MOST_RATIO)
        result[window[decade]] = mapped[decade]
    return result


def _windows(years: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the rows of each window, and which of them are its decade. None spans a long gap."""
    distinct = np.unique(years)
    for stretch in np.split(distinct, np.flatnonzero(np.diff(distinct) > STEP_YEARS) + 1):
        for at in range(0, len(stretch), STEP_YEARS):
            first = max(min(at - STEP_YEARS, len(stretch) - WINDOW_YEARS), 0)
            window = np.flatnonzero(np.isin(years, stretch[first : first + WINDOW_YEARS]))
            yield window, np.isin(years[window], stretch[at : at + STEP_YEARS])


def _detrended(values: np.ndarray, years: np.ndarray) -> np.ndarray:
    known = np.isfinite(values)
    time = known * (years[:, None] - years @ known / np.maximum(known.sum(axis=0), 1))
    slope = np.nansum(time * values, axis=0) / np.maximum((time**2).sum(axis=0), 1e-9)
    return values - slope * time * (np.ptp(years) >= STEP_YEARS - 1)


def _ratio(above: np.ndarray, below: np.ndarray, most: float) -> np.ndarray:
    """Return a capped ratio, which is 1 where there is nothing to scale."""
    return np.minimum(np.divide(above, below, out=above * 0 + 1.0, where=below != 0), most)


def _normals(frame: pd.DataFrame) -> pd.DataFrame:
    months = pd.RangeIndex(1, 13, name="month_of_year")
    return pd.DataFrame(monthly_climatology(frame.T, frame.index.month).T, months, frame.columns)


def _positions(places: pd.Index, observed: pd.Index) -> np.ndarray:
    if ((found := observed.get_indexer(places)) < 0).any():
        raise InputError(
            f"There are no observations for {quote_some(places[found < 0])}, only for "
            f"{quote_some(observed)}. Use the same names in both."
        )
    return found


def _span(frame: pd.DataFrame) -> str:
    years = frame.dropna(how="all").index.year
    return f"{years.min()}-{years.max()}" if len(years) else "no year"


def _frame(series: pd.DataFrame | pd.Series) -> pd.DataFrame:
    frame = series.to_frame("all") if isinstance(series, pd.Series) else series
    if isinstance(frame.index, pd.DatetimeIndex):
        days = frame.index.tz_localize(None).to_period("D")
        return frame.set_axis(days if is_daily(days.to_timestamp()) else days.asfreq("M"))
    if not isinstance(frame.index, pd.PeriodIndex):
        raise InputError(
            "Bias adjustment needs days or months as the index, and places as columns."
        )
    return frame


def _like(series: Series, values: np.ndarray) -> Series:
    if isinstance(series, pd.Series):
        return pd.Series(values[:, 0], series.index, name=series.name)
    return pd.DataFrame(values, series.index, series.columns)
