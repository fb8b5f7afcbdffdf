"""Estimating the daily model: a Box-Cox scale, robust AR(1) errors, and their held-out size."""

from typing import NamedTuple, Self

import numpy as np

from ecmicro.core.statistics import MAD_TO_SD
from ecmicro.demand.daily.terms import Blocks
from ecmicro.learn.bayesian_ridge import (
    LEAST_NOISE,
    Moments,
    Posterior,
    Prior,
    maximise_evidence,
    solve,
)
from ecmicro.learn.splitters import Split, group_folds

PASSES, ROUNDS = 3, 4
# Errors are weighted as if they followed Student's t with these degrees of freedom.
TAIL_DOF = 6
MOST_AUTOCORRELATION = 0.85
# Residuals are less alike than the errors behind them, because the fit absorbs the slow part.
ABSORBED_AUTOCORRELATION = 0.1

FOLDS = 4
YEAR = 364
MONDAY = 4  # The first Monday of 1970, in days from its start.
# In multiples of the usual error: a day beyond this is an event or a fault, not scatter.
OUTLYING = 5.0
MOST_WIDENING = 2.0
# The penalties have seen every week, so the held-out errors are a little too small. Over twenty
# spans of French and Brazilian load, intervals without this held 93% of held-out weeks.
OPTIMISM = 1.08
# As a share of mean demand, over a year. A few quiet years do not show how far an economy can move.
LEAST_DRIFT = 0.01


class Scale(NamedTuple):
    """A Box-Cox transform about the mean, standardised. Power 0 is the log, 1 the identity."""

    mean: float
    unit: float
    spread: float
    power: float

    @classmethod
    def of(cls, demand: np.ndarray, power: float) -> Self:
        unit = float(np.abs(demand).mean()) or 1.0
        plain = cls(float(demand.mean()), unit, 1.0, power)
        return plain._replace(spread=max(float(plain.forward(demand).std()), 1e-9))

    def forward(self, demand: np.ndarray) -> np.ndarray:
        ratio = 1 + (demand - self.mean) / self.unit
        return ((ratio**self.power - 1) / self.power if self.power else np.log(ratio)) / self.spread

    def back(self, values: np.ndarray) -> np.ndarray:
        return self.mean + self.unit * (self._ratio(values) - 1)

    def slope(self, values: np.ndarray) -> np.ndarray:
        """Return the demand that one more unit of the scale adds."""
        return self.unit * self.spread * self._ratio(values) ** (1 - self.power)

    def expected(self, values: np.ndarray, sd: np.ndarray) -> np.ndarray:
        """Return the mean demand, which curvature lifts above that of the mean on this scale."""
        return (self.back(values - sd) + self.back(values + sd)) / 2

    def _ratio(self, values: np.ndarray) -> np.ndarray:
        if not self.power:
            return np.exp(values * self.spread)
        base = 1 + self.power * self.spread * values
        return base if self.power == 1 else base.clip(0) ** (1 / self.power)


class Problem(NamedTuple):
    """The fitted days.

    Attributes
    ----------
    block
        The block of each of the design's columns.
    noise_terms
        What the size of a day's error depends on.
    """

    design: np.ndarray
    block: np.ndarray
    target: np.ndarray
    day: np.ndarray
    noise_terms: np.ndarray


class Fit(NamedTuple):
    """Coefficients, and the model of the errors that they were fitted under.

    Attributes
    ----------
    autocorrelation
        The lag-1 autocorrelation of the errors.
    noise_weights
        The coefficients of the log variance, on `Problem.noise_terms`.
    """

    posterior: Posterior
    prior: Prior
    autocorrelation: float
    weights: np.ndarray
    noise_weights: np.ndarray


def stacked(blocks: Blocks) -> tuple[np.ndarray, np.ndarray]:
    """Return the blocks side by side, and the block of each column."""
    widths = [columns.shape[1] for columns in blocks.values()]
    return np.hstack([*blocks.values()], dtype=float), np.repeat(np.arange(len(widths)), widths)


def fit_terms(problem: Problem) -> Fit:
    """Alternate between the penalties and the model of the errors."""
    prior, autocorrelation = Prior.initial(problem.block.max() + 1), 0.5
    every, weights = np.arange(len(problem.target)), np.ones(len(problem.target))
    consecutive = np.diff(problem.day) == 1
    for _ in range(PASSES):
        moments = _moments(problem, every, autocorrelation, weights)
        prior = maximise_evidence(moments, problem.block, prior, ROUNDS)
        posterior = solve(moments, problem.block, prior)
        residual = problem.target - problem.design @ posterior.coefficients
        squares = _innovations(residual[:, None], problem.day, autocorrelation)[:, 0] ** 2
        squares /= squares.mean() or 1
        noise_weights = log_variance(problem.noise_terms, squares)
        fit = Fit(posterior, prior, autocorrelation, weights, noise_weights)

        scaled = residual * weights
        lag_1 = (scaled[1:] * scaled[:-1])[consecutive].sum() / max(consecutive.sum(), 1)
        lag_1 /= np.mean(scaled**2) or 1
        autocorrelation = float(np.clip(lag_1 + ABSORBED_AUTOCORRELATION, 0, MOST_AUTOCORRELATION))
        usual = np.exp(problem.noise_terms @ noise_weights)
        weights = (TAIL_DOF * usual + squares) ** -0.5
        weights /= np.median(weights)
    return fit


def held_out_errors(problem: Problem, fit: Fit, split: Split) -> tuple[np.ndarray, np.ndarray]:
    """Refit the coefficients without some days, and return their errors and the fit's variance."""
    moments = _moments(problem, split.train, fit.autocorrelation, fit.weights)
    coefficients, root, _ = solve(moments, problem.block, fit.prior)
    design = problem.design[split.test]
    error = problem.target[split.test] - design @ coefficients
    return error, np.sum((design @ root.T) ** 2, axis=1)


def log_variance(terms: np.ndarray, squares: np.ndarray, penalty: float = 5.0) -> np.ndarray:
    """Regress squared errors of mean 1 on some terms, with a log link and a cap on outliers."""
    weights = np.zeros(terms.shape[1])
    curvature = terms.T @ terms + penalty * np.eye(len(weights))
    for _ in range(6):
        excess = np.minimum(squares / np.exp(terms @ weights), 12) - 1
        weights += np.linalg.solve(curvature, terms.T @ excess - penalty * weights)
    return weights


def _moments(
    problem: Problem, rows: np.ndarray, autocorrelation: float, weights: np.ndarray
) -> Moments:
    both = np.column_stack([problem.design[rows], problem.target[rows]])
    both = _innovations(both, problem.day[rows], autocorrelation) * weights[rows, None]
    products = both.T @ both
    return Moments(products[:-1, :-1], products[:-1, -1], products[-1, -1], len(rows))


def _innovations(columns: np.ndarray, day: np.ndarray, autocorrelation: float) -> np.ndarray:
    """Prais-Winsten transform: whiten AR(1) errors, however many days lie between rows."""
    carried = np.append(0, autocorrelation ** np.diff(day).clip(max=100))[:, None]
    return (columns - carried * np.roll(columns, 1, axis=0)) / np.sqrt(1 - carried**2)


class ErrorModel(NamedTuple):
    """The noise's variance by kind of day, and the shape of the errors.

    Attributes
    ----------
    standardised
        Each fitted day's held-out error, in its predicted standard deviations.
    widening
        How much larger the errors were than predicted when the last year was forecast.
    """

    noise: float
    noise_weights: np.ndarray
    standardised: np.ndarray
    widening: float

    @classmethod
    def measure(cls, problem: Problem, fit: Fit, seed: int) -> Self:
        error, fit_variance = np.zeros((2, len(problem.target)))
        for split in group_folds((problem.day - MONDAY) // 7, FOLDS, seed):
            error[split.test], fit_variance[split.test] = held_out_errors(problem, fit, split)
        squares = np.minimum(error**2, (OUTLYING * robust_sd(error)) ** 2) + LEAST_NOISE
        weights = log_variance(problem.noise_terms, squares / squares.mean())
        noise = float(max(squares.mean() - np.median(fit_variance), 0.3 * squares.mean()))
        scatter = noise * np.exp(problem.noise_terms @ weights)
        standardised, widening = error / np.sqrt(fit_variance + scatter), 1.0
        late = problem.day > problem.day[-1] - min(YEAR, np.ptp(problem.day) // 3)
        if min(late.sum(), (~late).sum()) >= 28:
            split = Split(np.flatnonzero(~late), np.flatnonzero(late))
            error, fit_variance = held_out_errors(problem, fit, split)
            ahead = error / np.sqrt(fit_variance + scatter[late])
            far, near = (np.quantile(np.abs(each), 0.9) for each in (ahead, standardised))
            widening = float(np.clip(far / (near or 1), 1, MOST_WIDENING))
        return cls(noise, weights, standardised, widening)

    def variance(self, noise_terms: np.ndarray) -> np.ndarray:
        return self.noise * np.exp(noise_terms @ self.noise_weights)

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        """Return standardised errors at ranks that a new day keeps, whatever their distribution."""
        centred = self.standardised - np.median(self.standardised)
        return np.quantile(centred, levels, method="weibull")


def robust_sd(values: np.ndarray) -> float:
    """Return the standard deviation about zero that the bulk of the values has."""
    return float(MAD_TO_SD * np.median(np.abs(values)))
