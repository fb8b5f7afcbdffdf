"""The hierarchical linear Gaussian model of the zones' log use, and its variance components."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import optimize
from scipy.linalg import lapack

# The expected standard deviation of each component, in natural logs of use: first of what all zones
# share, then of what each has alone. These and the figures below did best in backtests on the US
# states, Los Angeles and the simulator. A territory's own data revises them.
COMPONENTS = {
    "growth": (0.008, 0.004),  # per year
    "level_walk": (0.014, 0.008),  # over a year
    "autoregressive": (0.01, 0.01),
    "noise": (0.015, 0.012),
    "season": (0.025, 0.02),
    "month_effects": (0.015, 0.01),
    "season_walk": (0.004, 0.003),  # over a year
    "month_effect_walk": (0.003, 0.003),  # over a year
}
# For each of the response's parameters: its expected value, how far a territory may lie from
# that, and how far a zone from its territory.
RESPONSE_PRIOR = np.array([
    (15.0, 3.0, 1.5),
    (19.0, 3.0, 1.5),
    (0.03, 0.2, 0.015),
    (0.06, 0.2, 0.03),
    (0.2, 0.3, 0.08),
    (0.0, 0.1, 0.03),
    (0.0, 0.01, 0.005),
])  # fmt: skip
COEFFICIENTS = len(RESPONSE_PRIOR)
# The share of a trend, and of an AR(1) departure, that is left a month later.
TREND_DAMPING, AUTOCORRELATION = 0.97, 0.7
# How far a log variance may lie from its expected value: in a territory, in all components of one
# zone together, and in one component of one zone.
TERRITORY_SPREAD, ZONE_SPREAD, COMPONENT_SPREAD = 0.7, 0.8, 0.5
FARTHEST_SHIFT = 8
# No month is known to better than 0.1%, which keeps exact data from making the fit singular.
LEAST_NOISE = 1e-6


@dataclass(frozen=True, eq=False)
class HierarchicalModel:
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

    def leave_one_out_errors(self) -> tuple[np.ndarray, np.ndarray]:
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


class Terms(NamedTuple):
    """The data of a `HierarchicalModel`."""

    values: np.ndarray
    noise: np.ndarray
    design: np.ndarray


def component_kernels(months: int) -> np.ndarray:
    """Return the covariance over time of each component at unit size."""
    time = np.arange(months)
    apart = np.abs(time[:, None] - time)
    years = np.minimum(time[:, None], time) / 12
    # Seasons sum to zero over a year, which leaves the level to the other components.
    season = np.exp(-2 * np.sin(np.pi * apart / 12) ** 2)
    season -= season[0, :12].mean()
    season /= season[0, 0]
    same_month = (apart % 12 == 0) - 1 / 12
    kernels = {
        "growth": (TREND_DAMPING**apart).cumsum(axis=0).cumsum(axis=1) / 12**2,
        "level_walk": years,
        "autoregressive": AUTOCORRELATION**apart,
        "noise": apart == 0,
        "season": season,
        "month_effects": same_month,
        "season_walk": season * years,
        "month_effect_walk": same_month * years,
    }
    return np.array([kernels[name] for name in COMPONENTS], float)


@dataclass(frozen=True, eq=False)
class VarianceComponents:
    """The variance of each component of log use, and of the zones' differences in response.

    Attributes
    ----------
    shifts
        From the expected log variances, in units of their spreads, as one vector for the search.
    """

    zones: int
    shifts: np.ndarray

    @classmethod
    def expected(cls, zones: int) -> VarianceComponents:
        components = len(COMPONENTS)
        return cls(zones, np.zeros(2 * components + COEFFICIENTS + zones * (components + 1)))

    def model(self, terms: Terms, ahead: int = 0) -> HierarchicalModel:
        """Return the model of log use, with paths that run ``ahead`` months past the data."""
        return self._model(terms, component_kernels(terms.values.shape[1] + ahead))

    def refitted(self, terms: Terms) -> VarianceComponents:
        """Return the variances at their posterior mode."""
        kernels = component_kernels(terms.values.shape[1])
        # What all zones inform is known far better than the rest, which would slow the search.
        scale = np.ones(len(self.shifts))
        _, coefficients, own, whole_zone, _ = self._split(scale)
        coefficients[:], own[:], whole_zone[:] = self.zones**-0.5, self.zones**-0.5, 0.5

        def cost(steps: np.ndarray) -> tuple[float, np.ndarray]:
            shifts = steps * scale
            candidate = replace(self, shifts=shifts)
            model = candidate._model(terms, kernels)
            gradient = shifts - candidate._gradient(model, kernels)
            return shifts @ shifts / 2 - model.log_evidence(), gradient * scale

        found = optimize.minimize(
            cost,
            self.shifts / scale,
            jac=True,
            method="L-BFGS-B",
            bounds=optimize.Bounds(-FARTHEST_SHIFT / scale, FARTHEST_SHIFT / scale),
            options={"maxiter": 60, "ftol": 1e-5, "maxcor": 20},
        )
        return replace(self, shifts=found.x * scale)

    def _split(self, vector: np.ndarray) -> list[np.ndarray]:
        return np.split(
            vector, np.cumsum([len(COMPONENTS), COEFFICIENTS, len(COMPONENTS), self.zones])
        )

    @cached_property
    def _variances(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of the shared components, the zones' coefficients, and each zone's own components."""
        shared, coefficients, own, whole_zone, single = self._split(self.shifts)
        shared_sd, own_sd = np.array(list(COMPONENTS.values())).T
        by_zone = ZONE_SPREAD * whole_zone[:, None] + COMPONENT_SPREAD * single.reshape(
            self.zones, -1
        )
        return (
            shared_sd**2 * np.exp(TERRITORY_SPREAD * shared),
            RESPONSE_PRIOR[:, 2] ** 2 * np.exp(TERRITORY_SPREAD * coefficients),
            own_sd**2 * np.exp(TERRITORY_SPREAD * own + by_zone),
        )

    def _model(self, terms: Terms, kernels: np.ndarray) -> HierarchicalModel:
        of_shared, of_coefficients, of_own = self._variances
        first, size = COEFFICIENTS, COEFFICIENTS + kernels.shape[1]
        shared, own = np.zeros((size, size)), np.zeros((self.zones, size, size))
        shared[:first, :first] = np.diag(RESPONSE_PRIOR[:, 1] ** 2)
        shared[first:, first:] = np.tensordot(of_shared, kernels, 1)
        own[:, :first, :first] = np.diag(of_coefficients)
        # The constant leaves each zone's level free.
        own[:, first:, first:] = 1 + np.tensordot(of_own, kernels, 1)
        return HierarchicalModel(terms.values, terms.noise + LEAST_NOISE, terms.design, shared, own)

    def _gradient(self, model: HierarchicalModel, kernels: np.ndarray) -> np.ndarray:
        """Return the derivative of the model's log evidence by each shift."""
        of_shared, of_coefficients, of_own = self._variances
        first = COEFFICIENTS
        by_shared, by_own = model.evidence_gradients()
        by_component = of_own * np.tensordot(by_own[:, first:, first:], kernels, ((1, 2), (1, 2)))
        return np.concatenate([
            TERRITORY_SPREAD * of_shared * np.tensordot(kernels, by_shared[first:, first:]),
            TERRITORY_SPREAD * of_coefficients * np.einsum("zii->i", by_own[:, :first, :first]),
            TERRITORY_SPREAD * by_component.sum(axis=0),
            ZONE_SPREAD * by_component.sum(axis=1),
            COMPONENT_SPREAD * by_component.ravel(),
        ])  # fmt: skip
