"""The default model of daily demand."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from ecmicro.core.errors import InputError, count_of
from ecmicro.core.parallel import one_blas_thread
from ecmicro.core.result import draw
from ecmicro.core.statistics import LOWER_QUANTILE, UPPER_QUANTILE
from ecmicro.demand.daily import terms
from ecmicro.demand.daily.calendar import recurring_dips
from ecmicro.demand.daily.drivers import (
    EFFECTIVE,
    TEMPERATURE,
    YEAR_DAYS,
    TrainingDays,
    by_date,
    dates_of,
    day_numbers,
    warmed,
)
from ecmicro.demand.daily.estimation import (
    LEAST_DRIFT,
    OPTIMISM,
    OUTLYING,
    ErrorModel,
    Fit,
    Problem,
    Scale,
    fit_terms,
    robust_sd,
    stacked,
)
from ecmicro.demand.daily.signals import Layout, Signals
from ecmicro.io.files import PathLike
from ecmicro.io.state import load_state, save_state
from ecmicro.learn.local_effects import accumulate, equal_bins
from ecmicro.learn.tree_models import GradientBoosting

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FEWEST_DAYS = 56
# The share of days at each end whose response goes on beyond the observed temperatures.
TAIL_SHARE = 0.05
# An assumption: no data can say how well that slope holds out there.
TAIL_SLOPE_CV = 0.25


class Estimate(NamedTuple):
    """Days on the model's scale: the value within the observed range, and the step beyond it."""

    signals: Signals
    blocks: terms.Blocks
    design: np.ndarray
    within: np.ndarray
    step: np.ndarray


class DailyModel(RegressorMixin, BaseEstimator):
    """Penalised splines of weather with memory, calendar and level, plus boosting on the rest.

    Features are a table of numbers indexed by date. ``tmean_c`` is the temperature, other columns
    that end in ``_c`` warm with it, and ``holiday`` is 1 on holidays. Any column may be absent or
    have gaps. Past demand is never a feature.

    Parameters
    ----------
    country
        Gives the holidays of days that have no ``holiday`` value, such as ``FR`` or ``US-CA``.
    power
        Demand is modelled as this power of itself: 0 for its log, 1 for itself. A target that is
        not always positive, such as net load, always takes 1.
    seed
        For the boosting and the held-out weeks.

    Attributes
    ----------
    errors_
        Each fitted day's held-out error, in standard deviations.

    References
    ----------
    Eilers and Marx (1996), Flexible smoothing with B-splines and penalties, Statistical Science 11.

    MacKay (1992), Bayesian interpolation, Neural Computation 4.

    Friedman (2001), Greedy function approximation: a gradient boosting machine, Annals of
    Statistics 29.

    Examples
    --------
    >>> days = pd.date_range("2021-01-01", periods=120)
    >>> features = pd.DataFrame({"tmean_c": days.day % 9}, days)
    >>> model = DailyModel().fit(features, 90 - 2 * features.tmean_c)
    >>> model.predict(features).head(3).round().tolist()
    [88.0, 86.0, 84.0]
    """

    def __init__(self, country: str | None = None, power: float = 0.5, seed: int = 0) -> None:
        self.country = country
        self.power = power
        self.seed = seed

    @one_blas_thread()
    def fit(self, X: pd.DataFrame, y: ArrayLike) -> Self:
        """Fit to the days whose demand is known. The others still lend their weather.

        Parameters
        ----------
        X
            Features by date, with temperatures in °C.
        y
            Each row's demand, in any unit; NaN where unknown.

        Returns
        -------
        DailyModel
            Itself, fitted.
        """
        demand = self._known(X, y)
        self.history_ = TrainingDays.of(X, self.country)
        self.scale_ = Scale.of(demand.to_numpy(), self.power if demand.min() > 0 else 1.0)
        days, target = self.history_.around(self.history_.days), self.scale_.forward(demand)
        self.layout_ = Layout.learn(days, target)
        signals, problem, fit = self._fit_terms(days, target)
        if unlisted := _unlisted_holidays(signals, problem, fit):
            self.layout_ = replace(self.layout_, unlisted=unlisted)
            signals, problem, fit = self._fit_terms(days, target)
        self.uncertainty_ = ErrorModel.measure(problem, fit, self.seed)
        self.errors_ = pd.Series(self.uncertainty_.standardised, demand.index)
        residual = problem.target - problem.design @ self.coefficients_
        limit = OUTLYING * robust_sd(residual)
        self.boosting_ = GradientBoosting(
            n_estimators=150,
            learning_rate=0.03,
            max_depth=4,
            min_samples_leaf=8,
            subsample=0.6,
            max_features=0.4,
            random_state=self.seed,
        ).fit(terms.tree_features(signals), residual.clip(-limit, limit))
        self.tails_ = self._tails(days, signals)
        return self

    def predict(self, X: pd.DataFrame) -> pd.Series:
        """Return each day's expected demand, on the features' index."""
        return self.predict_interval(X)["mean"]

    @one_blas_thread()
    def predict_interval(self, X: pd.DataFrame, quantiles: Sequence[float] = ()) -> pd.DataFrame:
        """Return ``mean, sd, lower, upper, beyond_observed_c``, and quantiles such as ``q99``.

        Parameters
        ----------
        X
            Features by date, with temperatures in °C.
        quantiles
            Levels from 0.001 to 0.999.

        Returns
        -------
        pandas.DataFrame
            On the features' index, in the unit of demand. ``lower`` and ``upper`` hold 95%.
        """
        check_is_fitted(self)
        quantiles = np.atleast_1d(quantiles).tolist()
        if not all(0.001 <= level <= 0.999 for level in quantiles):
            raise InputError("Quantiles are shares from 0.001 to 0.999, such as 0.99.")
        features, dates = by_date(X), dates_of(X)
        days = self.history_.around(features)
        estimate = self._estimate(days, dates)
        variance = self._variance(estimate)
        if (tmean_sd := self.history_.temperature_sd(features, dates)).any():
            shift = pd.Series(tmean_sd, dates).reindex(days.index, fill_value=0).to_numpy()
            for other in (self._estimate(warmed(days, s), dates) for s in (-shift, shift)):
                variance += (other.within + other.step - estimate.within - estimate.step) ** 2 / 2
        sd, slope = np.sqrt(variance), self.scale_.slope(estimate.within)
        levels = {"lower": LOWER_QUANTILE, "upper": UPPER_QUANTILE} | {
            quantile_name(q): q for q in quantiles
        }
        errors = self.uncertainty_.quantiles(np.array([*levels.values()]))
        columns = {"mean": self.scale_.expected(estimate.within, sd)}
        for name, error in zip(levels, errors, strict=True):
            columns[name] = self.scale_.back(estimate.within + error * sd)
        table = pd.DataFrame(columns, X.index).add(slope * estimate.step, axis=0)
        table.insert(3, "sd", slope * sd)
        return table.assign(beyond_observed_c=estimate.signals.beyond)

    @one_blas_thread()
    def simulate(self, X: pd.DataFrame, draws: int = 0) -> pd.DataFrame:
        """Return demand at the latest level of use, so that only weather and calendar vary.

        Column 0 is the best estimate. The ``draws`` after it are models that the data also allow,
        the same in every call, so two climates can be compared draw by draw.

        Parameters
        ----------
        X
            Features by date, with temperatures in °C.
        draws
            How many models to draw from the posterior.

        Returns
        -------
        pandas.DataFrame
            Days by draws, in the unit of demand.
        """
        check_is_fitted(self)
        estimate = self._estimate(self.history_.around(by_date(X)), dates_of(X), hold_level=True)
        normal = np.random.default_rng(self.seed).standard_normal((draws, len(self.root_) + 1)).T
        normal = np.pad(normal, [(0, 0), (1, 0)])
        # Without the boosted trees: they fit part of the noise, which moves with warming by more
        # than the draws allow, and they have no posterior of their own.
        within = estimate.design @ (self.coefficients_[:, None] + self.root_.T @ normal[1:])
        step = estimate.step[:, None] * (1 + TAIL_SLOPE_CV * normal[0])
        return pd.DataFrame(self.scale_.back(within) + self.scale_.slope(within) * step, X.index)

    def temperature_response(self, bins: int = 30) -> pd.Series:
        """Return how demand moves with the temperature of a sustained spell, from its lowest point.

        It adds up the effect of warming the observed days a little: their accumulated local effect.
        """
        check_is_fitted(self)
        if not self.has_temperature:
            raise InputError("The model was fitted without a temperature.")
        days = self.history_.days.dropna(subset=TEMPERATURE)
        colder, warmer = (self.simulate(warmed(days, shift))[0] for shift in (-0.5, 0.5))
        edges, step = equal_bins(days[TEMPERATURE].to_numpy(), bins)
        effect = accumulate((warmer - colder).to_numpy() * np.diff(edges)[step], edges, step).effect
        return (effect - effect.min()).rename_axis(TEMPERATURE)

    @property
    def has_temperature(self) -> bool:
        return self.layout_.main == TEMPERATURE

    def plot(self, ax: Axes | None = None) -> Figure:
        """Draw the response to temperature, on ``ax`` or on a new figure."""
        return draw(self, "plot", ax=ax)

    def save(self, path: PathLike) -> None:
        """Write the fitted model as a zip of JSON and arrays."""
        check_is_fitted(self)
        save_state(self, path)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a model that `save` wrote."""
        return load_state(path, cls)

    def _known(self, features: pd.DataFrame, demand: ArrayLike) -> pd.Series:
        if not 0 <= self.power <= 1:
            raise InputError(f"The power is from 0 (logs) to 1, not {self.power}.")
        if not isinstance(features, pd.DataFrame) or np.shape(demand) != (len(features),):
            raise InputError("A daily model needs a table of features, and a demand for each row.")
        known = pd.Series(np.asarray(demand, float), dates_of(features))
        if TEMPERATURE in features and features[TEMPERATURE].notna().any():
            known = known[features[TEMPERATURE].notna().to_numpy()]
        known = known[np.isfinite(known)].sort_index()
        if len(known) < FEWEST_DAYS:
            raise InputError(
                f"Demand and weather are known on {count_of(len(known), 'day')}, and a model needs "
                f"{FEWEST_DAYS}. Two years or more let it tell weather from season."
            )
        return known

    def _fit_terms(self, days: pd.DataFrame, target: pd.Series) -> tuple[Signals, Problem, Fit]:
        signals = self.layout_.signals(days, target.index)
        blocks = terms.all_terms(self.layout_, signals)
        noise_terms = terms.noise_terms(self.layout_, signals)
        problem = Problem(
            *stacked(blocks), target.to_numpy(), day_numbers(target.index), noise_terms
        )
        fit = fit_terms(problem)
        self.coefficients_, self.root_ = fit.posterior.coefficients, fit.posterior.root.astype("f4")
        self.variances_ = dict(zip(blocks, fit.prior.variances.tolist(), strict=True))
        return signals, problem, fit

    def _tails(self, days: pd.DataFrame, signals: Signals) -> tuple[float, float]:
        """Return what a degree of cold adds on the coldest days, and of heat on the hottest."""
        if not self.has_temperature:
            return 0.0, 0.0
        ranked = signals.dates[np.argsort(signals.values[EFFECTIVE], kind="stable")]
        count, slopes = max(int(TAIL_SHARE * len(ranked)), 10), []
        for dates, inward in ((ranked[:count], 1), (ranked[-count:], -1)):
            outer, inner = (
                stacked(terms.all_terms(self.layout_, self.layout_.signals(each, dates), True))[0]
                for each in (days, warmed(days, inward))
            )
            slopes.append(max(float(np.mean((outer - inner) @ self.coefficients_)), 0.0))
        return slopes[0], slopes[1]

    def _estimate(
        self, days: pd.DataFrame, dates: pd.DatetimeIndex, hold_level: bool = False
    ) -> Estimate:
        signals = self.layout_.signals(days, dates)
        blocks = terms.all_terms(self.layout_, signals, hold_level)
        design = stacked(blocks)[0]
        within = design @ self.coefficients_ + self.boosting_.predict(terms.tree_features(signals))
        step = np.abs(signals.beyond) * np.where(signals.beyond < 0, *self.tails_)
        return Estimate(signals, blocks, design, within, step)

    def _variance(self, estimate: Estimate) -> np.ndarray:
        layout, signals = self.layout_, estimate.signals
        variance = np.sum((estimate.design @ self.root_.T) ** 2, axis=1)
        variance += self.uncertainty_.variance(terms.noise_terms(layout, signals))
        for name, count in terms.future_variances(layout, signals, estimate.blocks).items():
            variance += count * self.variances_[name]
        outside = terms.days_outside(layout, signals)
        widening = np.interp(outside, [0, 2 * terms.SPELL_DAYS], [1, self.uncertainty_.widening])
        drift = (LEAST_DRIFT / self.scale_.spread) ** 2 * outside / YEAR_DAYS
        return variance * (OPTIMISM * widening) ** 2 + drift + (TAIL_SLOPE_CV * estimate.step) ** 2


def quantile_name(level: float) -> str:
    """Name a quantile's column.

    >>> quantile_name(0.05), quantile_name(0.995)
    ('q05', 'q99.5')
    """
    return f"q{100 * level:02g}"


def _unlisted_holidays(days: Signals, problem: Problem, fit: Fit) -> list[str]:
    """Find the days of the year that keep falling far below the working days around them."""
    residual = pd.Series(problem.target - problem.design @ fit.posterior.coefficients, days.dates)
    dip = residual.rolling("7D", center=True).median() - residual
    usual, working = robust_sd(residual.to_numpy()), days.is_workday() > 0
    if working.all() or not working.any():
        return []
    day_off = max(problem.target[working].mean() - problem.target[~working].mean(), 0)
    # Beside a list of holidays, a single dip is more likely a storm or a strike.
    alone = np.inf if days.is_holiday().any() else max(2 * OUTLYING * usual, 0.5 * day_off)
    return recurring_dips(dip[working], max(3 * usual, 0.15 * day_off, 0.01), alone)
