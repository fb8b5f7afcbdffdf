"""How each zone's use answers the weather: fitted values that apply to any weather."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ecmicro.core.errors import count_of
from ecmicro.core.findings import Finding
from ecmicro.core.result import FileWriters, Result, Summary
from ecmicro.core.statistics import Z_95
from ecmicro.io.files import PathLike
from ecmicro.io.state import load_state, save_state
from ecmicro.weather.calendar import monthly_climatology
from ecmicro.weather.model import Weather

PARAMETERS = pd.Index([
    "heating_balance_c", "cooling_balance_c", "heating_slope", "cooling_slope",
    "lag_1", "lag_2", "precip_slope",
])  # fmt: skip
SLOPES, LAGS, PRECIPITATION = slice(2, 4), slice(4, 6), 6
NEVER_NEGATIVE = PARAMETERS.isin(["heating_slope", "cooling_slope", "lag_1", "lag_2"])
LONGEST_LAG = 2
RESPONSE_FILE = "weather_response.zip"


@dataclass(frozen=True, repr=False, eq=False)
class WeatherResponse(Result):
    """Use as base use times ``1 + heating + cooling``, scaled for rain and spread over the bills.

    Attributes
    ----------
    parameters
        By zone. The slopes are shares of base use for each °C that the mean day lies past the
        balance point, and for each 100 mm above the month's normal. ``lag_1`` and ``lag_2`` are
        the shares of a month's bills that were used one and two months before. A slope that the
        data does not support is exactly 0, and its balance point then means nothing.
    covariance
        Of the parameters, as zones by parameters by parameters.
    base_hec
        Daily use per household without heating or cooling, at the end of the history. This and the
        next two are zones by the calendar months 1 to 12.
    daily_sd_c
        The scatter of days about their month's mean, for weather that comes without days.
    observed_c
        The ``coldest`` and ``warmest`` monthly mean behind the fit.

    References
    ----------
    Fels (1986), PRISM: an introduction, Energy and Buildings 9.

    Examples
    --------
    >>> import ecmicro as ec
    >>> months = pd.period_range("2020-01", periods=36, freq="M")
    >>> rows = pd.DataFrame({"month": months, "tmean_c": 30 - 3 * abs(months.month - 7)})
    >>> rows["hec"] = months.days_in_month * (10 + (rows.tmean_c - 20).clip(lower=0))
    >>> response = ec.forecast_demand(ec.read_history(rows, "hec")).response
    >>> mild, hot = response.curve("all", np.array([15.0, 30.0]))
    >>> bool(hot > mild + 0.5)
    True
    """

    parameters: pd.DataFrame
    covariance: np.ndarray
    base_hec: pd.DataFrame
    daily_sd_c: pd.DataFrame
    normal_precip_mm: pd.DataFrame
    observed_c: pd.DataFrame

    @property
    def zones(self) -> pd.Index:
        return self.parameters.index

    def factor(self, weather: Weather, *, billed: bool = True) -> pd.DataFrame:
        """Return use as a multiple of base use, as zones by the weather's months.

        Parameters
        ----------
        weather
            By zone. Unknown precipitation counts as normal.
        billed
            Spread use over the months in which it is billed. Otherwise it stays where it was used.

        Returns
        -------
        pandas.DataFrame
            1 in a month without heating or cooling, and with normal precipitation.
        """
        values = weather_factor(
            self.parameters.to_numpy(),
            weather.at(self.zones),
            self.daily_sd_c.to_numpy(),
            self.normal_precip_mm.to_numpy(),
            billed,
        )
        return pd.DataFrame(values, self.zones, weather.months)

    def hec(self, weather: Weather, *, billed: bool = True) -> pd.DataFrame:
        """Return each month's use per household in this weather, with today's homes and habits.

        Parameters
        ----------
        weather, billed
            As for `factor`.

        Returns
        -------
        pandas.DataFrame
            Zones by months, in the unit of the history that was fitted.
        """
        months = weather.months
        base = self.base_hec.to_numpy()[:, months.month - 1] * months.days_in_month.to_numpy()
        return self.factor(weather, billed=billed) * base

    def draws(self, count: int, seed: int = 0) -> list[WeatherResponse]:
        """Return responses whose parameters are drawn from their uncertainty, zone by zone."""
        variances, directions = np.linalg.eigh(self.covariance)
        normal = np.random.default_rng(seed).normal(size=(count, *variances.shape))
        steps = np.einsum("zpq,nzq->nzp", directions, normal * np.sqrt(variances.clip(0)))
        steps *= self.covariance.diagonal(axis1=1, axis2=2) > 0
        floor = np.where(NEVER_NEGATIVE, 0, -np.inf)
        return [replace(self, parameters=np.maximum(self.parameters + s, floor)) for s in steps]

    @property
    def estimates(self) -> pd.DataFrame:
        """The parameters, without the balance points of slopes that are 0."""
        estimates = self.parameters.copy()
        for side in ("heating", "cooling"):
            estimates.loc[estimates[f"{side}_slope"] == 0, f"{side}_balance_c"] = np.nan
        return estimates

    def curve(self, zone: object, tmean_c: np.ndarray) -> np.ndarray:
        """Return the share that heating and cooling add to base use in months this warm.

        Parameters
        ----------
        zone
            One of `zones`.
        tmean_c
            Monthly mean temperatures, in °C.

        Returns
        -------
        numpy.ndarray
            0.25 where use is a quarter above base use.
        """
        months = pd.period_range("2001-01", periods=len(tmean_c), freq="M")
        temperatures = pd.DataFrame([tmean_c], [zone], months)
        scatter = np.full((1, 12), self.daily_sd_c.loc[zone].mean())
        weather, parameters = Weather.from_frames(temperatures), self.parameters.loc[[zone]]
        return weather_factor(parameters.to_numpy(), weather, scatter, scatter, billed=False)[0] - 1

    def to_frame(self) -> pd.DataFrame:
        """Return ``zone, term, estimate, lower, upper``, with 95% intervals."""
        estimate = self.estimates
        half_width = Z_95 * np.sqrt(self.covariance.diagonal(axis1=1, axis2=2))
        lower = np.maximum(estimate - half_width, np.where(NEVER_NEGATIVE, 0, -np.inf))
        columns = {"estimate": estimate, "lower": lower, "upper": estimate + half_width}
        rows = pd.DataFrame({name: frame.stack() for name, frame in columns.items()})
        return rows.rename_axis(["zone", "term"]).reset_index()

    def save(self, path: PathLike) -> None:
        """Write the response as a zip of JSON and arrays."""
        save_state(self, path)

    @classmethod
    def load(cls, path: PathLike) -> WeatherResponse:
        """Read what `save` wrote."""
        return load_state(path, cls)

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Always empty: the forecast or projection that fitted the response holds them."""
        return ()

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return `to_frame` as ``weather_response.csv``."""
        return {"weather_response.csv": self.to_frame()}

    def _files(self) -> FileWriters:
        return {RESPONSE_FILE: self.save}

    def _summary(self) -> Summary:
        return [f"Weather response of {count_of(len(self.zones), 'zone')}", self.estimates.round(3)]


def weather_factor(
    parameters: np.ndarray,
    weather: Weather,
    daily_sd_c: np.ndarray,
    normal_precip_mm: np.ndarray,
    billed: bool = True,
) -> np.ndarray:
    """Return `WeatherResponse.factor` for bare arrays whose rows are the weather's places."""
    heating_c, cooling_c, heating, cooling, _, _, wet = parameters.T[..., None]
    calendar = weather.months.asi8 % 12
    extra_rain = np.nan_to_num(weather.precip_mm.to_numpy() - normal_precip_mm[:, calendar]) / 100
    used = (
        1
        + heating * weather.heating_degree_days(heating_c, daily_sd_c)
        + cooling * weather.cooling_degree_days(cooling_c, daily_sd_c)
    ) * np.exp(wet * extra_rain)
    if not billed:
        return used
    led = np.pad(used, ((0, 0), (LONGEST_LAG, 0)), constant_values=np.nan)
    led = without_gaps(led, (calendar[0] + np.arange(-LONGEST_LAG, len(calendar))) % 12)
    return np.where(np.isnan(used), np.nan, as_billed(led, parameters))


def as_billed(used: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    """Move use to the months that bill it. The first `LONGEST_LAG` months only lead in."""
    lag_1, lag_2 = parameters.T[LAGS, :, None]
    return (1 - lag_1 - lag_2) * used[..., 2:] + lag_1 * used[..., 1:-1] + lag_2 * used[..., :-2]


def without_gaps(values: np.ndarray, calendar: np.ndarray) -> np.ndarray:
    """Fill each row's gaps with its mean for that calendar month, or else with a nearby month."""
    values = np.where(
        np.isnan(values), monthly_climatology(values, calendar + 1)[:, calendar], values
    )
    return pd.DataFrame(values.T).bfill().ffill().to_numpy().T if np.isnan(values).any() else values
