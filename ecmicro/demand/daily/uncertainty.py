"""How large the default model's errors are, judged on weeks that its coefficients did not see."""

from typing import NamedTuple, Self

import numpy as np

from ecmicro.demand.daily.fitting import Fit, Problem, held_out_errors, log_variance
from ecmicro.learn.evidence import LEAST_NOISE
from ecmicro.learn.splitters import Split, group_folds

FOLDS = 4
YEAR = 364
MONDAY = 4  # The first Monday of 1970, in days from its start.
# In multiples of the usual error: a day beyond this is an event or a fault, not scatter.
OUTLYING = 5.0
MOST_WIDENING = 2.0
# The penalties have seen every week, so the held-out errors are a little too small. Over twenty
# spans of French and Brazilian load, intervals without this held 93% of hidden weeks.
OPTIMISM = 1.08
# As a share of mean demand, over a year. A few quiet years do not show how far an economy can move.
LEAST_DRIFT = 0.01


class ErrorModel(NamedTuple):
    """The noise's variance by kind of day, and the shape of the errors.

    Attributes
    ----------
    standardised
        Each fitted day's held-out error, in its predicted standard deviations.
    widening
        How much larger the errors were than predicted when the last year was foretold.
    """

    noise: float
    noise_weights: np.ndarray
    standardised: np.ndarray
    widening: float

    @classmethod
    def measure(cls, problem: Problem, fit: Fit, seed: int) -> Self:
        error, doubt = np.zeros((2, len(problem.target)))
        for split in group_folds((problem.day - MONDAY) // 7, FOLDS, seed):
            error[split.test], doubt[split.test] = held_out_errors(problem, fit, split)
        squares = np.minimum(error**2, (OUTLYING * robust_sd(error)) ** 2) + LEAST_NOISE
        weights = log_variance(problem.noise_terms, squares / squares.mean())
        noise = float(max(squares.mean() - np.median(doubt), 0.3 * squares.mean()))
        scatter = noise * np.exp(problem.noise_terms @ weights)
        standardised, widening = error / np.sqrt(doubt + scatter), 1.0
        late = problem.day > problem.day[-1] - min(YEAR, np.ptp(problem.day) // 3)
        if min(late.sum(), (~late).sum()) >= 28:
            split = Split(np.flatnonzero(~late), np.flatnonzero(late))
            error, doubt = held_out_errors(problem, fit, split)
            ahead = error / np.sqrt(doubt + scatter[late])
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
    return float(1.4826 * np.median(np.abs(values)))
