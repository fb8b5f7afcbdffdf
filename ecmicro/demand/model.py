"""The model of each zone's monthly use, and its predictions."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from ecmicro.demand import normals
from ecmicro.demand.estimation import Estimate, estimate
from ecmicro.demand.fittable import cell_names, fittable
from ecmicro.demand.response import PARAMETERS, WeatherResponse
from ecmicro.demand.variation import COEFFICIENTS
from ecmicro.errors import InputError
from ecmicro.findings import Finding, finding_if_any
from ecmicro.io.tidy import long_table
from ecmicro.limits import require_at_most
from ecmicro.weather.calendar import monthly_climatology
from ecmicro.weather.model import Weather

MOST_MONTHS_AHEAD = 120
MOST_ZONES = 300
# Half a 95% interval, in standard deviations. It is that of Student's t, since the variances are
# estimates and real errors have heavy tails.
REACH = special.stdtrit(10, 0.975)


@dataclass(frozen=True, repr=False, eq=False)
class DemandModel:
    """Use per household by zone: weather response, season, level and damped trend.

    Attributes
    ----------
    hec
        The use that was fitted, as zones by months.
    weather
        All that was given, which may run on past the use.
    normal
        The years that stand for normal weather. None is later than the use.
    """

    hec: pd.DataFrame
    weather: Weather
    normal: Weather
    fit: Estimate
    findings: tuple[Finding, ...] = ()

    @cached_property
    def response(self) -> WeatherResponse:
        """The fitted response to weather."""
        fit, zones = self.fit, self.hec.index
        model = fit.model(ahead=12)
        covariance = model.covariance()[:, :COEFFICIENTS, :COEFFICIENTS]
        base = np.exp(model.mean[:, -12:] + _mean_log(self.hec))
        calendar = range(1, 13)
        seen = self.weather.over(self.hec.columns).tmean_c.where(self.hec.notna())
        return WeatherResponse(
            pd.DataFrame(fit.parameters, zones, PARAMETERS),
            covariance * fit.free[:, None] * fit.free[..., None],
            base_hec=pd.DataFrame(base[:, np.argsort(self._ahead(12).month)], zones, calendar),
            daily_sd_c=pd.DataFrame(fit.daily_sd_c, zones, calendar),
            normal_precip_mm=pd.DataFrame(fit.normal_precip_mm, zones, calendar),
            observed_c=pd.DataFrame({"coldest": seen.min(axis=1), "warmest": seen.max(axis=1)}),
        )

    def predict(self, months: int = 12, weather: Weather | str = "actual") -> pd.DataFrame:
        """Return ``zone, month, hec, lower, upper, weather`` for the months after the history.

        Parameters
        ----------
        weather
            ``actual`` for the model's own weather as far as it goes, ``normal``, or other weather
            by zone. A month without any gets normal weather, and a wider interval for that.
        """
        if not 1 <= months <= MOST_MONTHS_AHEAD:
            raise InputError(f"A forecast is for 1 to {MOST_MONTHS_AHEAD} months, not {months}.")
        ahead = self._ahead(months)
        known = self._known_weather(weather, ahead)
        base, variance = self._base_use(ahead, known)
        factors = normals.factors_by_year(self.response, ahead, self.normal, known)
        if (years := len(factors)) > 1:
            variance += np.log(factors).var(axis=0, ddof=1) * (1 + 1 / years)
        hec, reach = base * factors.mean(axis=0), np.exp(REACH * np.sqrt(variance))
        kind = weather if isinstance(weather, str) else "given"
        kinds = np.where(known.over(ahead).tmean_c.notna(), kind, "normal")
        columns = {"hec": hec, "lower": hec / reach, "upper": hec * reach, "weather": kinds}
        return long_table(columns, zone=self.hec.index, month=ahead)

    def normalised(self) -> pd.DataFrame:
        """Return the history as it would have been in normal weather, as zones by months."""
        months = self.hec.columns
        normal, actual = (
            normals.factors_by_year(self.response, months, self.normal, known).mean(axis=0)
            for known in (None, self.weather)
        )
        return self.hec * normal / actual

    def __repr__(self) -> str:
        months = self.hec.columns
        return f"Demand model fitted from {months[0]} to {months[-1]}\n{self.response!r}"

    def _ahead(self, months: int) -> pd.PeriodIndex:
        return pd.period_range(self.hec.columns[-1] + 1, periods=months, name="month")

    def _known_weather(self, weather: Weather | str, ahead: pd.PeriodIndex) -> Weather:
        if isinstance(weather, str):
            if weather not in ("actual", "normal"):
                raise InputError(f"The weather is 'actual', 'normal' or given, not {weather!r}.")
            past = normals.with_lead_in(self.hec.columns)
            return self.weather if weather == "actual" else self.weather.over(past)
        given = weather.at(self.hec.index).over(ahead)
        if given.tmean_c.isna().all(axis=None):
            raise InputError(
                f"The weather given for the forecast runs from {weather.months[0]} to "
                f"{weather.months[-1]}, and has none of its months, {ahead[0]} to {ahead[-1]}."
            )
        return normals.followed_by(self.weather, given, ahead[0])

    def _base_use(self, ahead: pd.PeriodIndex, known: Weather) -> tuple[np.ndarray, np.ndarray]:
        """Return monthly use without weather, and the variance of log use in the known weather."""
        count, model = len(ahead), self.fit.model(ahead=len(ahead))
        span = normals.with_lead_in(self.hec.columns.append(ahead))
        derivatives = self.fit.linearised(normals.filled(known.over(span)))[1][:, -count:]
        # A month's log use is its place on the path, plus the parameters' errors at work on it.
        reading = np.zeros((len(self.hec), count, len(model.shared)))
        reading[..., :COEFFICIENTS] = derivatives * self.fit.free[:, None]
        reading[..., -count:] = np.eye(count)
        daily = np.exp(model.mean[:, -count:] + _mean_log(self.hec))
        variance = np.sum(reading @ model.covariance() * reading, axis=2).clip(0)
        return daily * ahead.days_in_month.to_numpy(), variance


def fit_demand(
    hec: pd.DataFrame, weather: Weather, *, normal_years: int = normals.NORMAL_YEARS
) -> DemandModel:
    """Fit all zones together, so that each borrows from the others what its own data leaves open.

    Parameters
    ----------
    hec
        Use per household, as zones by monthly periods; NaN where unknown.
    weather
        By zone.
    normal_years
        How many years, up to the end of the use, make normal weather.
    """
    require_at_most(len(hec), MOST_ZONES, "zones", "Join them into fewer.")
    weather = weather.at(hec.index)
    hec, findings = fittable(hec, weather)
    normal = normals.recent_years(weather, hec.columns[-1], normal_years)
    if (bare := normal.tmean_c.isna().all(axis=1)).any():
        raise InputError(
            f"Zone {str(bare.idxmax())!r} has no weather in the years that make normal weather, "
            f"{normal.months[0]} to {normal.months[-1]}. Add it, or use more years."
        )
    fit = estimate(
        _log_daily(hec) - _mean_log(hec),
        normals.filled(weather.over(normals.with_lead_in(hec.columns))),
        normal.daily_sd_c,
        monthly_climatology(normal.precip_mm, normal.months.month),
    )
    findings += finding_if_any(
        "outlying_month",
        cell_names(hec, fit.doubt > 0),
        "A zone's use in a month is far from what its weather and the other months suggest.",
        "The month counts for less in the forecast.",
    )
    return DemandModel(hec, weather, normal, fit, tuple(findings))


def _log_daily(hec: pd.DataFrame) -> np.ndarray:
    return np.log(hec.to_numpy(float) / hec.columns.days_in_month.to_numpy())


def _mean_log(hec: pd.DataFrame) -> np.ndarray:
    return np.nanmean(_log_daily(hec), axis=1, keepdims=True)
