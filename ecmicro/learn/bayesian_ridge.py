"""Bayesian ridge regression with a penalty for each block of columns, by evidence maximisation.

The coefficients of a block are taken to be normal about zero with one variance, and the variances
are those that maximise the marginal likelihood (MacKay's fixed point). A block that the data do not
need shrinks away, so no search over penalties is made.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import lapack

# For a target of unit variance. A weak hyperprior, worth a third of a coefficient, keeps the
# variance of a block with little evidence from collapsing to zero or diverging.
INITIAL_VARIANCE = 1e-2
HYPERPRIOR_VARIANCE, HYPERPRIOR_WEIGHT = 1e-3, 0.3
LEAST_NOISE = 1e-8


class Moments(NamedTuple):
    """The sufficient statistics of least squares: ``X'X``, ``X'y``, ``y'y`` and the row count."""

    gram: np.ndarray
    cross: np.ndarray
    square: float
    rows: int

    @classmethod
    def of(cls, design: np.ndarray, target: np.ndarray) -> Self:
        return cls(design.T @ design, design.T @ target, float(target @ target), len(target))

    def of_columns(self, columns: np.ndarray) -> Self:
        return self._replace(gram=self.gram[np.ix_(columns, columns)], cross=self.cross[columns])

    def squared_error(self, coefficients: np.ndarray) -> float:
        explained = coefficients @ (2 * self.cross - self.gram @ coefficients)
        return max(self.square - float(explained), LEAST_NOISE * self.rows)


class Prior(NamedTuple):
    """The variance of each block's coefficients, and that of the noise."""

    variances: np.ndarray
    noise: float

    @classmethod
    def initial(cls, blocks: int) -> Self:
        return cls(np.full(blocks, INITIAL_VARIANCE), INITIAL_VARIANCE)


class Posterior(NamedTuple):
    """Coefficients, whose covariance is ``root.T @ root``.

    Attributes
    ----------
    edf
        Each coefficient's effective degrees of freedom, from 0 (all prior) to 1 (all data).
    """

    coefficients: np.ndarray
    root: np.ndarray
    edf: np.ndarray


def solve(moments: Moments, block: np.ndarray, prior: Prior) -> Posterior:
    """Fit under a known prior. ``block`` numbers the block of each column."""
    penalty = prior.noise / prior.variances[block]
    # The trace of extra penalty keeps a noise-free target from making the matrix singular.
    factor, _ = lapack.dpotrf(
        moments.gram + np.diag(penalty + 1e-11 * np.diag(moments.gram)), lower=True
    )
    inverse, _ = lapack.dtrtri(factor, lower=True)
    edf = 1 - penalty * np.einsum("ij,ij->j", inverse, inverse)
    coefficients = inverse.T @ (inverse @ moments.cross)
    return Posterior(coefficients, inverse * np.sqrt(prior.noise), edf.clip(0, 1))


def maximise_evidence(moments: Moments, block: np.ndarray, prior: Prior, rounds: int) -> Prior:
    """Take some fixed-point steps towards the prior of greatest marginal likelihood."""
    for _ in range(rounds):
        coefficients, _, edf = solve(moments, block, prior)
        size, count = (
            np.bincount(block, each, len(prior.variances)) for each in (coefficients**2, edf)
        )
        prior = Prior(
            (size + HYPERPRIOR_WEIGHT * HYPERPRIOR_VARIANCE) / (count + HYPERPRIOR_WEIGHT),
            moments.squared_error(coefficients) / max(moments.rows - edf.sum(), 1),
        )
    return prior
