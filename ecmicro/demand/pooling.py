"""Linear Gaussian models of several series, each the sum of a shared part and its own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack


@dataclass(frozen=True, eq=False)
class PooledModel:
    """Series ``z`` is ``design[z] @ coefficients[z] + path[z] + noise[z]``.

    A series' state is its coefficients followed by its path, which may run on past the data. The
    state is a draw that all series share plus a draw of its own. Given the shared draw the series
    are independent, so the work grows only linearly with their number.

    Attributes
    ----------
    values, noise
        Series by times. ``noise`` is a variance; a vast one stands for a missing value.
    design
        Series by times by coefficients.
    shared, own
        The prior covariance of the state: one matrix, and one for each series.
    """

    values: np.ndarray
    noise: np.ndarray
    design: np.ndarray
    shared: np.ndarray
    own: np.ndarray

    @cached_property
    def mean(self) -> np.ndarray:
        """The posterior mean of the states, as series by states."""
        return self._shared_mean + np.einsum("zts,zt->zs", self._own_seen, self._weights)

    def covariance(self) -> np.ndarray:
        """Return the posterior covariance of each series' state."""
        gain = self._own_seen.mT @ self._precision_seen
        rest = np.eye(len(self.shared)) - gain
        return rest @ self.own + rest @ self._shared_covariance @ rest.mT

    def log_evidence(self) -> float:
        """Return the log marginal likelihood, less a constant."""
        log_determinant = self._own_inverse[1] + np.linalg.slogdet(self._update)[1]
        return -0.5 * float(log_determinant + np.vdot(self.values, self._weights))

    def evidence_gradients(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the derivative of the log evidence by each entry of ``shared`` and of ``own``."""
        pull = self._gather(self._weights[..., None])[..., 0]
        total, information = pull.sum(axis=0), self._information
        explained = information - information @ self._shared_covariance @ information
        by_own = pull[:, :, None] * pull[:, None] - self._gather(self._gather(self._precision).mT)
        return 0.5 * (np.outer(total, total) - explained), 0.5 * by_own

    def left_out_errors(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each value's error when predicted from all others, and that error's variance."""
        variance = 1 / self._precision.diagonal(axis1=1, axis2=2)
        return self._weights * variance, variance

    def _observe(self, states: np.ndarray) -> np.ndarray:
        """Map the rows of each matrix from states to observed times."""
        _, times, count = self.design.shape
        return self.design @ states[..., :count, :] + states[..., count : count + times, :]

    def _gather(self, observed: np.ndarray) -> np.ndarray:
        """Map the rows of each matrix from times back to states: the transpose of `_observe`."""
        series, times, count = self.design.shape
        unseen = np.zeros((series, len(self.shared) - count - times, observed.shape[-1]))
        return np.concatenate([self.design.mT @ observed, observed, unseen], axis=1)

    @cached_property
    def _own_seen(self) -> np.ndarray:
        return self._observe(self.own)

    @cached_property
    def _own_inverse(self) -> tuple[np.ndarray, float]:
        """The precision of each series given the shared draw, and the summed log determinant."""
        covariance = self._observe(self._own_seen.mT)
        np.einsum("ztt->zt", covariance)[:] += self.noise
        roots = np.linalg.cholesky(covariance)
        inverse = np.array([lapack.dtrtri(root, lower=True)[0] for root in roots])
        return inverse.mT @ inverse, 2 * np.log(roots.diagonal(axis1=1, axis2=2)).sum()

    @cached_property
    def _precision_seen(self) -> np.ndarray:
        return self._gather(self._own_inverse[0]).mT

    @cached_property
    def _information(self) -> np.ndarray:
        return self._gather(self._precision_seen).sum(axis=0)

    @cached_property
    def _update(self) -> np.ndarray:
        return np.eye(len(self.shared)) + self.shared @ self._information

    @cached_property
    def _shared_covariance(self) -> np.ndarray:
        covariance = np.linalg.solve(self._update, self.shared)
        return (covariance + covariance.T) / 2

    @cached_property
    def _shared_mean(self) -> np.ndarray:
        return self._shared_covariance @ np.einsum("zts,zt->s", self._precision_seen, self.values)

    @cached_property
    def _weights(self) -> np.ndarray:
        alone = np.einsum("ztu,zu->zt", self._own_inverse[0], self.values)
        return alone - self._precision_seen @ self._shared_mean

    @cached_property
    def _precision(self) -> np.ndarray:
        """Each series' diagonal block of the inverse covariance of all values."""
        seen = self._precision_seen
        return self._own_inverse[0] - seen @ self._shared_covariance @ seen.mT
