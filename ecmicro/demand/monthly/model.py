"""The model of each zone's monthly use: its training months, normal weather and predictions."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError, count_of
from ecmicro.core.findings import Finding, finding_if_any, severity_of
from ecmicro.core.limits import require_at_most
from ecmicro.core.parallel import one_blas_thread
from ecmicro.core.statistics import t_95
from ecmicro.demand.history import TooShort
from ecmicro.demand.monthly.estimation import Estimate, estimate
from ecmicro.demand.monthly.hierarchical import COEFFICIENTS
from ecmicro.demand.monthly.response import (
    LONGEST_LAG,
    PARAMETERS,
    WeatherResponse,
    as_billed,
    without_gaps,
)
from ecmicro.io.tidy import long_table
from ecmicro.weather.calendar import monthly_climatology
from ecmicro.weather.model import Weather

MOST_MONTHS_AHEAD = 120
MOST_ZONES = 300
# Half a 95% interval, in standard deviations. It is that of Student's t, since the variances are
# estimates and real errors have heavy tails.
T_95 = float(t_95(10))

FEWEST_MONTHS, FEWEST_ZONE_MONTHS = 24, 12
# Older months say little about today's homes, and the work grows with the cube of their number.
MOST_MONTHS = 180
LEAST_COVERED = 0.9

NORMAL_YEARS = 20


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
    @one_blas_thread()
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
        if months not in range(1, MOST_MONTHS_AHEAD + 1):
            raise InputError(f"A forecast is for 1 to {MOST_MONTHS_AHEAD} months, not {months}.")
        ahead = self._ahead(int(months))
        known = self._known_weather(weather, ahead)
        base, variance = self._base_use(ahead, known)
        factors = factors_by_year(self.response, ahead, self.normal, known)
        if (years := len(factors)) > 1:
            variance += np.log(factors).var(axis=0, ddof=1) * (1 + 1 / years)
        hec, ratio = base * factors.mean(axis=0), np.exp(T_95 * np.sqrt(variance))
        kind = weather if isinstance(weather, str) else "given"
        kinds = np.where(known.over(ahead).tmean_c.notna(), kind, "normal")
        columns = {"hec": hec, "lower": hec / ratio, "upper": hec * ratio, "weather": kinds}
        return long_table(columns, zone=self.hec.index, month=ahead)

    def normalised(self) -> pd.DataFrame:
        """Return the history as it would have been in normal weather, as zones by months."""
        months = self.hec.columns
        normal, actual = (
            factors_by_year(self.response, months, self.normal, known).mean(axis=0)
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
            past = with_lead_in(self.hec.columns)
            return self.weather if weather == "actual" else self.weather.over(past)
        given = weather.at(self.hec.index).over(ahead)
        if given.tmean_c.isna().all(axis=None):
            raise InputError(
                f"The weather given for the forecast runs from {weather.months[0]} to "
                f"{weather.months[-1]}, and has none of its months, {ahead[0]} to {ahead[-1]}."
            )
        return followed_by(self.weather, given, ahead[0])

    @one_blas_thread()
    def _base_use(self, ahead: pd.PeriodIndex, known: Weather) -> tuple[np.ndarray, np.ndarray]:
        """Return monthly use without weather, and the variance of log use in the known weather."""
        count, model = len(ahead), self.fit.model(ahead=len(ahead))
        span = with_lead_in(self.hec.columns.append(ahead))
        derivatives = self.fit.linearised(with_normal_gaps(known.over(span)))[1][:, -count:]
        # A month's log use is its place on the path, plus the parameters' errors at work on it.
        reading = np.zeros((len(self.hec), count, len(model.shared)))
        reading[..., :COEFFICIENTS] = derivatives * self.fit.free[:, None]
        reading[..., -count:] = np.eye(count)
        daily = np.exp(model.mean[:, -count:] + _mean_log(self.hec))
        variance = np.sum(reading @ model.covariance() * reading, axis=2).clip(0)
        return daily * ahead.days_in_month.to_numpy(), variance


@one_blas_thread()
def fit_demand(
    hec: pd.DataFrame, weather: Weather, *, normal_years: int = NORMAL_YEARS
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
    hec, findings = training_months(hec, weather)
    normal = recent_years(weather, hec.columns[-1], normal_years)
    if (bare := normal.tmean_c.isna().all(axis=1)).any():
        raise InputError(
            f"Zone {str(bare.idxmax())!r} has no weather in the years that make normal weather, "
            f"{normal.months[0]} to {normal.months[-1]}. Add it, or use more years."
        )
    fit = estimate(
        _log_daily(hec) - _mean_log(hec),
        with_normal_gaps(weather.over(with_lead_in(hec.columns))),
        normal.daily_sd_c,
        monthly_climatology(normal.precip_mm, normal.months.month),
    )
    outlying = fit.outlier_variance > 0
    findings += finding_if_any(
        "outlying_month",
        cell_names(hec, outlying),
        "A zone's use in a month is far from what its weather and the other months suggest.",
        "The month is down-weighted in the forecast.",
        severity_of(outlying.sum() / hec.count().sum()),
    )
    return DemandModel(hec, weather, normal, fit, tuple(findings))


def _log_daily(hec: pd.DataFrame) -> np.ndarray:
    return np.log(hec.to_numpy(float) / hec.columns.days_in_month.to_numpy())


def _mean_log(hec: pd.DataFrame) -> np.ndarray:
    return np.nanmean(_log_daily(hec), axis=1, keepdims=True)


def training_months(hec: pd.DataFrame, weather: Weather) -> tuple[pd.DataFrame, list[Finding]]:
    """Return the recent months of use, with NaN where there is no weather to go with it."""
    exporting = finding_if_any(
        "zone_exports",
        [f"zone {hec.index[z]}, {hec.columns[m]}" for z, m in np.argwhere(hec.to_numpy() < 0)],
        "A zone's net use is negative in some months, which a model of log use cannot forecast.",
        "They were left out, so such months are forecast too high. Forecast delivered energy.",
        "major",
    )
    hec = hec.where(hec > 0).dropna(axis=1, how="all")
    if hec.shape[1] < FEWEST_MONTHS:
        raise TooShort(
            f"The history has {count_of(hec.shape[1], 'month')} of use. Telling season, weather "
            f"and trend apart takes at least {FEWEST_MONTHS}."
        )
    months = pd.period_range(hec.columns.min(), hec.columns.max(), name="month")
    findings = exporting + finding_if_any(
        "old_months",
        months[:-MOST_MONTHS],
        f"The use goes back more than {MOST_MONTHS // 12} years.",
        "The forecast rests on the later months.",
        severity_of(len(months[:-MOST_MONTHS]) / len(months)),
    )
    hec = hec.reindex(columns=months[-MOST_MONTHS:])
    counts = hec.count(axis=1)
    if counts.min() < FEWEST_ZONE_MONTHS:
        raise TooShort(
            f"Zone {str(counts.idxmin())!r} has {count_of(counts.min(), 'month')} of use, and "
            f"needs {FEWEST_ZONE_MONTHS}. Join it to another zone, or leave it out."
        )
    bare = hec.notna() & weather.over(hec.columns).tmean_c.isna()
    if (share := bare.sum(axis=1) / counts).max() > 1 - LEAST_COVERED:
        zone = share.idxmax()
        lacking = hec.columns[bare.loc[zone]]
        raise InputError(
            f"The weather does not cover the use: zone {str(zone)!r} has none in {len(lacking)} of "
            f"its {counts[zone]} months, between {lacking[0]} and {lacking[-1]}. The weather runs "
            f"from {weather.months[0]} to {weather.months[-1]}. Add those months, or shorten the "
            "use with --first-month and --last-month."
        )
    return hec.mask(bare), findings + finding_if_any(
        "month_without_weather",
        cell_names(hec, bare.to_numpy()),
        "Months of use have no weather.",
        "The forecast's model leaves them out.",
        severity_of(*share),
    )


def cell_names(frame: pd.DataFrame, marked: np.ndarray) -> list[str]:
    """Name the marked cells of a frame of zones by months."""
    return [f"zone {frame.index[z]}, {frame.columns[m]}" for z, m in np.argwhere(marked)]


def with_lead_in(months: pd.PeriodIndex) -> pd.PeriodIndex:
    """Return the months with those before them whose use reaches their bills."""
    return pd.period_range(months[0] - LONGEST_LAG, months[-1], name="month")


def recent_years(weather: Weather, last: pd.Period, years: int) -> Weather:
    """Return up to ``years`` whole years of weather, ending with ``last`` at the latest."""
    if years < 1:
        raise InputError(f"Normal weather needs at least one year, not {years}.")
    last = min(last, weather.months[-1])
    years = min(years, max(1, (last.ordinal - weather.months[0].ordinal + 1) // 12))
    return weather.over(pd.period_range(end=last, periods=12 * years, name="month"))


def followed_by(past: Weather, future: Weather, first: pd.Period) -> Weather:
    """Return ``past`` before the month ``first``, and ``future`` from then on."""

    def joined(name: str) -> pd.DataFrame | None:
        parts = [
            frame.loc[:, (frame.columns.asfreq("M") >= first) == is_future]
            for frame, is_future in ((getattr(past, name), False), (getattr(future, name), True))
            if frame is not None
        ]
        return pd.concat(parts, axis=1) if parts else None

    return Weather.from_frames(joined("tmean_c"), joined("precip_mm"), joined("daily_c"))


def with_normal_gaps(weather: Weather) -> Weather:
    """Return the weather with the usual temperature of each calendar month in its gaps."""
    tmean_c = without_gaps(weather.tmean_c.to_numpy(), weather.months.asi8 % 12)
    return weather.with_monthly(tmean_c=pd.DataFrame(tmean_c, weather.places, weather.months))


def factors_by_year(
    response: WeatherResponse, months: pd.PeriodIndex, normal: Weather, known: Weather | None = None
) -> np.ndarray:
    """Return billed use over base use, as years by zones by months.

    Each of the ``normal`` years in turn supplies the months that ``known`` lacks. Use is convex in
    temperature, so the mean over these years is higher than the use in their mean weather.
    """
    span, count = with_lead_in(months), len(normal.months)
    past = without_gaps(response.factor(normal, billed=False).to_numpy(), normal.months.asi8 % 12)
    starts = np.arange(0, count, 12)[:, None]
    used = past[:, (span.asi8 - normal.months.asi8[0] + starts) % count].swapaxes(0, 1)
    if known is not None:
        given = response.factor(known.over(span), billed=False).to_numpy()
        used = np.where(np.isnan(given), used, given)
    return as_billed(used, response.parameters.to_numpy())
