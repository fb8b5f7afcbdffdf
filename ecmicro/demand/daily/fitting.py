"""Fitting the terms to days whose errors persist, vary in size and are sometimes wild."""

from typing import NamedTuple

import numpy as np

from ecmicro.demand.daily.terms import Blocks
from ecmicro.learn.evidence import Moments, Posterior, Prior, learn_prior, solve
from ecmicro.learn.splitters import Split

PASSES, ROUNDS = 3, 4
# Errors are weighted as if they followed Student's t with these degrees of freedom.
TAIL_FREEDOM = 6
MOST_PERSISTENCE = 0.85
# Residuals are less alike than the errors behind them, because the fit absorbs the slow part.
ABSORBED_PERSISTENCE = 0.1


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
    persistence
        The correlation of the errors of consecutive days.
    noise_weights
        The coefficients of the log variance, on `Problem.noise_terms`.
    """

    posterior: Posterior
    prior: Prior
    persistence: float
    weights: np.ndarray
    noise_weights: np.ndarray


def stacked(blocks: Blocks) -> tuple[np.ndarray, np.ndarray]:
    """Return the blocks side by side, and the block of each column."""
    widths = [columns.shape[1] for columns in blocks.values()]
    return np.hstack([*blocks.values()], dtype=float), np.repeat(np.arange(len(widths)), widths)


def fit_terms(problem: Problem) -> Fit:
    """Alternate between the penalties and the model of the errors."""
    prior, persistence = Prior.first(problem.block.max() + 1), 0.5
    every, weights = np.arange(len(problem.target)), np.ones(len(problem.target))
    consecutive = np.diff(problem.day) == 1
    for _ in range(PASSES):
        moments = _moments(problem, every, persistence, weights)
        prior = learn_prior(moments, problem.block, prior, ROUNDS)
        posterior = solve(moments, problem.block, prior)
        residual = problem.target - problem.design @ posterior.coefficients
        squares = _innovations(residual[:, None], problem.day, persistence)[:, 0] ** 2
        squares /= squares.mean() or 1
        noise_weights = log_variance(problem.noise_terms, squares)
        fit = Fit(posterior, prior, persistence, weights, noise_weights)

        scaled = residual * weights
        alike = (scaled[1:] * scaled[:-1])[consecutive].sum() / max(consecutive.sum(), 1)
        alike /= np.mean(scaled**2) or 1
        persistence = float(np.clip(alike + ABSORBED_PERSISTENCE, 0, MOST_PERSISTENCE))
        usual = np.exp(problem.noise_terms @ noise_weights)
        weights = (TAIL_FREEDOM * usual + squares) ** -0.5
        weights /= np.median(weights)
    return fit


def held_out_errors(problem: Problem, fit: Fit, split: Split) -> tuple[np.ndarray, np.ndarray]:
    """Refit the coefficients without some days, and return their errors and the fit's variance."""
    moments = _moments(problem, split.train, fit.persistence, fit.weights)
    coefficients, root, _ = solve(moments, problem.block, fit.prior)
    design = problem.design[split.test]
    error = problem.target[split.test] - design @ coefficients
    return error, np.sum((design @ root.T) ** 2, axis=1)


def log_variance(terms: np.ndarray, squares: np.ndarray, penalty: float = 5.0) -> np.ndarray:
    """Regress squared errors of mean 1 on some terms, with a log link and a cap on wild ones."""
    weights = np.zeros(terms.shape[1])
    curvature = terms.T @ terms + penalty * np.eye(len(weights))
    for _ in range(6):
        excess = np.minimum(squares / np.exp(terms @ weights), 12) - 1
        weights += np.linalg.solve(curvature, terms.T @ excess - penalty * weights)
    return weights


def _moments(
    problem: Problem, rows: np.ndarray, persistence: float, weights: np.ndarray
) -> Moments:
    both = np.column_stack([problem.design[rows], problem.target[rows]])
    both = _innovations(both, problem.day[rows], persistence) * weights[rows, None]
    products = both.T @ both
    return Moments(products[:-1, :-1], products[:-1, -1], products[-1, -1], len(rows))


def _innovations(columns: np.ndarray, day: np.ndarray, persistence: float) -> np.ndarray:
    """Remove from each row what the row before it foretells, however many days back that is."""
    carried = np.append(0, persistence ** np.diff(day).clip(max=100))[:, None]
    return (columns - carried * np.roll(columns, 1, axis=0)) / np.sqrt(1 - carried**2)
