"""The forecast of each zone, and its disaggregation to the zone's areas."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError, count_of, require_type
from ecmicro.core.findings import Finding, finding_if_any
from ecmicro.core.result import Result, Summary
from ecmicro.core.spelling import takes
from ecmicro.demand.history import History, area_weights
from ecmicro.demand.monthly.backtest import Backtest, backtest
from ecmicro.demand.monthly.model import NORMAL_YEARS, DemandModel, fit_demand
from ecmicro.demand.monthly.response import WeatherResponse
from ecmicro.io.tidy import long_table, with_unit
from ecmicro.panel.panel import FULL_COVERAGE
from ecmicro.weather.aggregation import weather_by_zone
from ecmicro.weather.calendar import monthly_climatology
from ecmicro.weather.model import Weather

# Past the months that were fitted by this much, the response is a guess.
BEYOND_OBSERVED_C = 2.0

# An area that has not reported for this long has been merged or closed.
RECENT_MONTHS = 12
YEARS_USED = 5
# In months: how fast an area's earlier standing in its zone is forgotten.
HALF_LIFE = 3
# In years of data: the weight of the zone's own season, and of the other areas' variability.
SEASON_PRIOR, VARIANCE_PRIOR = 0.3, 0.5


@dataclass(frozen=True, repr=False, eq=False)
class Forecast(Result):
    """Use per household in the months after a history.

    Attributes
    ----------
    table
        ``zone, month, hec, lower, upper``; ``weather``, which is ``actual``, ``given`` or
        ``normal``; where the usage has counts, the latest ``households`` and their ``usage``; and
        the ``unit`` of energy.
    findings
        Of the history, the model and the forecast.
    """

    table: pd.DataFrame
    model: DemandModel
    history: History
    findings: tuple[Finding, ...] = ()

    @property
    def response(self) -> WeatherResponse:
        """The fitted response to weather."""
        return self.model.response

    @property
    def households(self) -> pd.Series:
        """Each zone's latest households, or without counts its number of areas."""
        return _zone_households(self.history)

    def by_area(self) -> pd.DataFrame:
        """Return each area's forecast. Their use adds up to that of their zone.

        Returns
        -------
        pandas.DataFrame
            ``area_id, zone, month, hec, lower, upper``, in the unit of the history.
        """
        return _with_usage(area_forecasts(self.history, self.table), self.history)

    def normalised(self) -> pd.DataFrame:
        """Return ``zone, month, hec, normalised_hec``: the history, and it in normal weather."""
        hec = self.model.hec
        columns = {"hec": hec, "normalised_hec": self.model.normalised()}
        rows = long_table(columns, zone=hec.index, month=hec.columns).dropna(ignore_index=True)
        return with_unit(rows, self.history.unit)

    def backtest(self, folds: int = 5) -> Backtest:
        """Forecast each of the last years from the months before it, beside simpler methods.

        Parameters
        ----------
        folds
            How many years to forecast, as far as the history allows.

        Returns
        -------
        Backtest
            The forecasts of a rolling origin, beside what happened.

        References
        ----------
        Tashman (2000), Out-of-sample tests of forecasting accuracy: an analysis and review,
        International Journal of Forecasting 16.
        """
        rows = backtest(self.model, self.history.weights, folds).rows
        return Backtest(with_unit(rows, self.history.unit))

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the forecast, that of any areas, the normalised history and the response."""
        by_area = {} if self.history.panel is None else {"forecast_by_area.csv": self.by_area()}
        return {
            "forecast.csv": self.table,
            **by_area,
            "normalised_history.csv": self.normalised(),
            **self.response.tables(),
        }

    @property
    def title(self) -> str:
        """One line on the zones, the months and the weather assumed."""
        months = self.table.month
        counts = self.table.groupby("weather", sort=False).month.nunique()
        kinds = ", ".join(f"{count_of(n, 'month')} in {kind} weather" for kind, n in counts.items())
        zones = count_of(len(self.model.hec), "zone")
        return f"Forecast of {zones} from {months.min()} to {months.max()}: {kinds}"

    def _summary(self) -> Summary:
        return [self.title]


@takes()
def forecast_demand(
    history: History,
    months: int = 12,
    *,
    weather: Weather | str = "actual",
    normal_years: int = NORMAL_YEARS,
) -> Forecast:
    """Forecast each zone's use per household, with 95% intervals.

    Parameters
    ----------
    history
        From `zone_history` or `read_history`.
    months
        How many to forecast, up to 120.
    weather
        ``actual`` for the history's weather as far as it reaches, ``normal``, or any weather from
        `read_weather`. Months that it lacks get normal weather.
    normal_years
        How many years, up to the end of the use, make normal weather.

    Returns
    -------
    Forecast
        In the unit of the history.

    References
    ----------
    Fels (1986), PRISM: an introduction, Energy and Buildings 9.

    Harvey (1989), Forecasting, Structural Time Series Models and the Kalman Filter, Cambridge
    University Press.

    Examples
    --------
    >>> import ecmicro as ec
    >>> months = pd.period_range("2020-01", periods=36, freq="M")
    >>> rows = pd.DataFrame({"month": months, "tmean_c": 25 - 3 * abs(months.month - 7)})
    >>> history = ec.read_history(rows.assign(hec=400 + 10 * rows.tmean_c), "hec")
    >>> ec.forecast_demand(history, 6)
    Forecast of 1 zone from 2023-01 to 2023-06: 6 months in normal weather
    """
    require_type(history, History, "history", "zone_history or read_history")
    if history.panel is not None:
        history.panel.require_hec("A forecast")
    model = fit_demand(history.hec, history.weather, normal_years=normal_years)
    findings, future = [*history.findings, *model.findings], history.weather
    if isinstance(weather, Weather):
        households = None if history.panel is None else history.panel.mean_households
        weather = future = weather_by_zone(weather, history.zones, households, history.areas)
        findings += [found for found in future.findings if found not in history.findings]
    table = model.predict(months, weather)
    table["households"] = table.zone.map(_zone_households(history))
    findings += _beyond_observed(table, future, model.response)
    return Forecast(_with_usage(table, history), model, history, tuple(findings))


def _zone_households(history: History) -> pd.Series:
    return recent_households(history).groupby(history.zones).sum().reindex(history.hec.index)


def _with_usage(rows: pd.DataFrame, history: History) -> pd.DataFrame:
    if history.households.isna().all(axis=None):
        return with_unit(rows.drop(columns="households"), history.unit)
    return with_unit(rows.assign(usage=rows.hec * rows.households), history.unit)


def _beyond_observed(
    table: pd.DataFrame, weather: Weather, response: WeatherResponse
) -> list[Finding]:
    rows = table[table.weather != "normal"].merge(weather.to_frame(), on=["zone", "month"])
    rows = rows.join(response.observed_c, on="zone")
    far = rows[
        rows.tmean_c.clip(rows.coldest, rows.warmest).sub(rows.tmean_c).abs() > BEYOND_OBSERVED_C
    ]
    return finding_if_any(
        "weather_beyond_history",
        [f"zone {row.zone}, {row.month}: {row.tmean_c:.1f} °C" for row in far.itertuples()],
        f"Months of the forecast are over {BEYOND_OBSERVED_C:g} °C hotter or colder than any "
        "fitted.",
        "The response was carried on in a straight line.",
        "major",
    )


def recent_households(history: History) -> pd.Series:
    """Return each area's latest usual count, leaving out areas that no longer report."""
    if history.panel is None:
        counts = history.weights.where(history.use.notna())
        return counts.iloc[:, -RECENT_MONTHS:].median(axis=1).fillna(counts.mean(axis=1))
    in_full = history.panel.coverage >= FULL_COVERAGE
    counts = area_weights(history.panel).where(history.panel.usable)
    counts = counts.loc[:, in_full].iloc[:, -RECENT_MONTHS:]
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
    of_zone = history.hec.where(history.hec > 0).loc[zones, past].to_numpy()
    ratios = np.log(10 ** history.panel.log_hec.loc[households.index, past].to_numpy() / of_zone)
    hec, upper = (by_zone.pivot(index="zone", columns="month", values=c) for c in ("hec", "upper"))
    ahead = hec.columns
    level, season = _level_and_season(ratios, past.asi8 % 12)
    relative = pd.DataFrame(np.exp(level[:, None] + season[:, ahead.asi8 % 12]), zones.index)
    share = households / households.groupby(zones).transform("sum")
    relative /= relative.mul(share, axis=0).groupby(zones).transform("sum")
    mean = relative.to_numpy() * hec.loc[zones].to_numpy()
    own = 2 * np.sqrt(_ratio_variance(ratios, len(ahead)))
    ratio = np.exp(np.hypot(np.log(upper / hec).loc[zones].to_numpy(), own))
    return pd.DataFrame({
        "area_id": zones.index.repeat(len(ahead)),
        "zone": zones.to_numpy().repeat(len(ahead)),
        "month": ahead[np.tile(np.arange(len(ahead)), len(zones))],
        "hec": mean.ravel(),
        "lower": (mean / ratio).ravel(),
        "upper": (mean * ratio).ravel(),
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
