"""Ridge regression in which each block of columns finds its own penalty.

The coefficients of a block are taken to be normal about zero with one variance, and the variances
are those that make the data most likely (MacKay's fixed point). A block that the data do not need
shrinks away, so no search over penalties is made.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import lapack

# For a target of unit variance. The pull of a third of a coefficient towards a small variance
# keeps a block with little evidence from collapsing for good or from running away.
FIRST_VARIANCE = 1e-2
ANCHOR_VARIANCE, ANCHOR_WEIGHT = 1e-3, 0.3
LEAST_NOISE = 1e-8


class Moments(NamedTuple):
    """All that a least-squares fit needs to know of its rows."""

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
    def first(cls, blocks: int) -> Self:
        return cls(np.full(blocks, FIRST_VARIANCE), FIRST_VARIANCE)


class Posterior(NamedTuple):
    """Coefficients, whose covariance is ``root.T @ root``.

    Attributes
    ----------
    freedom
        The share of each coefficient that the data decide. Its sum is the fit's degrees of freedom.
    """

    coefficients: np.ndarray
    root: np.ndarray
    freedom: np.ndarray


def solve(moments: Moments, block: np.ndarray, prior: Prior) -> Posterior:
    """Fit under a known prior. ``block`` numbers the block of each column."""
    penalty = prior.noise / prior.variances[block]
    # The trace of extra penalty keeps a noise-free target from making the matrix singular.
    factor, _ = lapack.dpotrf(
        moments.gram + np.diag(penalty + 1e-11 * np.diag(moments.gram)), lower=True
    )
    inverse, _ = lapack.dtrtri(factor, lower=True)
    freedom = 1 - penalty * np.einsum("ij,ij->j", inverse, inverse)
    coefficients = inverse.T @ (inverse @ moments.cross)
    return Posterior(coefficients, inverse * np.sqrt(prior.noise), freedom.clip(0, 1))


def learn_prior(moments: Moments, block: np.ndarray, prior: Prior, rounds: int) -> Prior:
    """Move a prior towards the one that makes the data most likely."""
    for _ in range(rounds):
        coefficients, _, freedom = solve(moments, block, prior)
        size, count = (
            np.bincount(block, each, len(prior.variances)) for each in (coefficients**2, freedom)
        )
        prior = Prior(
            (size + ANCHOR_WEIGHT * ANCHOR_VARIANCE) / (count + ANCHOR_WEIGHT),
            moments.squared_error(coefficients) / max(moments.rows - freedom.sum(), 1),
        )
    return prior
