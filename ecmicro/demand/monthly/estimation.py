"""Joint estimation of the weather response and the variance components."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ecmicro.demand.monthly.hierarchical import (
    COEFFICIENTS,
    RESPONSE_PRIOR,
    HierarchicalModel,
    Terms,
    VarianceComponents,
)
from ecmicro.demand.monthly.response import (
    LAGS,
    LONGEST_LAG,
    NEVER_NEGATIVE,
    PRECIPITATION,
    SLOPES,
    weather_factor,
)
from ecmicro.weather.model import Weather

# A variance beside which a month's value says nothing.
UNKNOWN = 1e4
# In standard errors: what a slope needs to be kept, and past which a month is down-weighted.
SIGNIFICANT, OUTLYING = 2.0, 3.5
LARGEST_STEP = np.array([1.5, 1.5, 0.2, 0.2, 0.3, 0.3, 0.1])
TOLERANCE = 0.01 * RESPONSE_PRIOR[:, 2]
MOST_STEPS = 8
ROUNDS = 2


@dataclass(frozen=True, eq=False)
class Estimate:
    """A state of the fit. Arrays have one row for each zone.

    Attributes
    ----------
    log_use
        Natural logs of daily use per household, about the zone's mean; NaN where unknown.
    weather
        It has no gaps, and starts `LONGEST_LAG` months before the use.
    allowed
        Marks the parameters that may differ from 0.
    outlier_variance
        The extra variance of outlying months.
    """

    log_use: np.ndarray
    weather: Weather
    daily_sd_c: np.ndarray
    normal_precip_mm: np.ndarray
    parameters: np.ndarray
    allowed: np.ndarray
    variation: VarianceComponents
    outlier_variance: np.ndarray

    def linearised(self, weather: Weather) -> tuple[np.ndarray, np.ndarray]:
        """Return the log of the weather's factor and its derivative by each parameter."""

        def log_factor(parameters: np.ndarray) -> np.ndarray:
            factor = weather_factor(parameters, weather, self.daily_sd_c, self.normal_precip_mm)
            return np.log(factor[:, LONGEST_LAG:].clip(0.01))

        here, nudge = log_factor(self.parameters), 1e-6
        nudged = [log_factor(self.parameters + step) for step in nudge * np.eye(COEFFICIENTS)]
        return here, (np.stack(nudged, axis=-1) - here[..., None]) / nudge

    def terms(self, linear: tuple[np.ndarray, np.ndarray], free: np.ndarray) -> Terms:
        """Return what a linear model has to explain, with the parameters not ``free`` at 0."""
        log_factor, design = linear
        from_prior = self.parameters - free * RESPONSE_PRIOR[:, 0]
        values = self.log_use - log_factor + np.einsum("ztp,zp->zt", design, from_prior)
        noise = np.where(np.isnan(values), UNKNOWN, self.outlier_variance)
        return Terms(np.nan_to_num(values), noise, design * free[:, None])

    @property
    def free(self) -> np.ndarray:
        """Mark the parameters that are not held at 0."""
        return self.allowed & ~(NEVER_NEGATIVE & (self.parameters <= 0))

    def model(self, ahead: int = 0) -> HierarchicalModel:
        """Return the linear model that agrees with the fit near its parameters."""
        return self.variation.model(self.terms(self.linearised(self.weather), self.free), ahead)


def estimate(
    log_use: np.ndarray, weather: Weather, daily_sd_c: np.ndarray, normal_precip_mm: np.ndarray
) -> Estimate:
    """Alternate between the response and the variance components, then drop insignificant terms."""
    start = np.tile(RESPONSE_PRIOR[:, 0], (len(log_use), 1))
    allowed = np.ones(start.shape, bool)
    allowed[:, PRECIPITATION] = np.isfinite(weather.precip_mm.to_numpy()).any(axis=1)
    variation, outlier_variance = VarianceComponents.expected(len(log_use)), np.zeros(log_use.shape)
    fit = Estimate(
        log_use, weather, daily_sd_c, normal_precip_mm, start, allowed, variation, outlier_variance
    )
    # An outlier would otherwise bend the very first fit.
    fit = _downweight_outliers(_gauss_newton(fit, 2), 2 * OUTLYING)
    fit = _gauss_newton(fit, MOST_STEPS // 2)
    for _ in range(ROUNDS):
        terms = fit.terms(fit.linearised(weather), fit.free)
        fit = replace(fit, variation=fit.variation.refitted(terms))
        fit = _gauss_newton(_downweight_outliers(fit, OUTLYING), MOST_STEPS)
    return _drop_insignificant(fit)


def _gauss_newton(fit: Estimate, most_steps: int) -> Estimate:
    """Take Gauss-Newton steps, holding at 0 the parameters that would turn negative."""
    step_size, last = np.ones((len(fit.parameters), 1)), np.zeros(fit.parameters.shape)
    for _ in range(most_steps):
        linear, free = fit.linearised(fit.weather), fit.allowed.copy()
        while True:
            shifts = fit.variation.model(fit.terms(linear, free)).mean[:, :COEFFICIENTS]
            goal = np.where(free, RESPONSE_PRIOR[:, 0] + shifts, 0)
            if not (negative := NEVER_NEGATIVE & (goal < 0)).any():
                break
            free &= ~negative
        step = goal - fit.parameters
        # A zone that turns back has overshot.
        step_size[np.sum(step * last / TOLERANCE**2, axis=1) < 0] *= 0.6
        last = step * step_size / np.abs(step / LARGEST_STEP).max(axis=1, keepdims=True).clip(1)
        fit = replace(fit, parameters=np.where(free, fit.parameters + last, 0))
        if (np.abs(last) < TOLERANCE).all():
            break
    return fit


def _downweight_outliers(fit: Estimate, threshold: float) -> Estimate:
    """Give each outlying month the variance that its error suggests, the worst ones first."""
    linear, outlier_variance = fit.linearised(fit.weather), np.zeros(fit.outlier_variance.shape)
    for _ in range(MOST_STEPS):
        fit = replace(fit, outlier_variance=outlier_variance)
        error, variance = fit.variation.model(fit.terms(linear, fit.free)).leave_one_out_errors()
        score = np.abs(error) / np.sqrt(variance)
        # One outlier inflates its neighbours' leave-one-out errors too.
        outlying = (score > threshold) & (score > 0.8 * score.max(axis=1, keepdims=True))
        if not outlying.any():
            break
        outlier_variance = outlier_variance + np.where(outlying, error**2 - variance, 0)
    return replace(fit, outlier_variance=outlier_variance)


def _drop_insignificant(fit: Estimate) -> Estimate:
    """Set to 0 the insignificant slopes, and the lags of zones that have no slope left."""
    covariance = fit.model().covariance()[:, :COEFFICIENTS, :COEFFICIENTS]
    sd = np.sqrt(covariance.diagonal(axis1=1, axis2=2).clip(0))
    # A slope is tested given its balance point: they trade off even where the response is sure.
    for balance, slope in ((0, 2), (1, 3)):
        explained = covariance[:, balance, slope] ** 2 / covariance[:, balance, balance]
        sd[:, slope] = np.sqrt((covariance[:, slope, slope] - explained).clip(0))
    significant = np.abs(fit.parameters) > SIGNIFICANT * sd
    allowed = fit.allowed.copy()
    allowed[:, SLOPES] &= significant[:, SLOPES]
    responsive = allowed[:, SLOPES].sum(axis=1) > 0
    allowed[:, LAGS] &= responsive[:, None]
    allowed[:, PRECIPITATION] &= responsive | significant[:, PRECIPITATION]
    if (allowed == fit.allowed).all():
        return fit
    return _gauss_newton(
        replace(fit, allowed=allowed, parameters=fit.parameters * allowed), MOST_STEPS
    )
