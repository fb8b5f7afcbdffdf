"""The ways in which use moves apart from the weather, and how much each zone shows of them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import optimize

from ecmicro.demand.pooling import PooledModel

# The expected standard deviation of each source, in natural logs of use: first of what all zones
# share, then of what each has alone. These and the figures below did best in backtests on the US
# states, Los Angeles and the simulator. A territory's own data revises them.
SOURCES = {
    "growth": (0.008, 0.004),  # per year
    "level_steps": (0.014, 0.008),  # over a year
    "spells": (0.01, 0.01),
    "noise": (0.015, 0.012),
    "season": (0.025, 0.02),
    "month_habits": (0.015, 0.01),
    "season_steps": (0.004, 0.003),  # over a year
    "habit_steps": (0.003, 0.003),  # over a year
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
# The share of a trend, and of a spell of high or low use, that is left a month later.
TREND_DAMPING, SPELL_DAMPING = 0.97, 0.7
# How far a log variance may lie from its expected value: in a territory, in all sources of one
# zone together, and in one source of one zone.
TERRITORY_SPREAD, ZONE_SPREAD, SOURCE_SPREAD = 0.7, 0.8, 0.5
FARTHEST_SHIFT = 8
# No month is known to better than 0.1%, which keeps exact data from making the fit singular.
LEAST_NOISE = 1e-6


class Terms(NamedTuple):
    """The data of a `PooledModel`."""

    values: np.ndarray
    noise: np.ndarray
    design: np.ndarray


def source_kernels(months: int) -> np.ndarray:
    """Return the covariance over time of each source at unit size."""
    time = np.arange(months)
    apart = np.abs(time[:, None] - time)
    years = np.minimum(time[:, None], time) / 12
    # Seasons sum to zero over a year, which leaves the level to the other sources.
    season = np.exp(-2 * np.sin(np.pi * apart / 12) ** 2)
    season -= season[0, :12].mean()
    season /= season[0, 0]
    same_month = (apart % 12 == 0) - 1 / 12
    kernels = {
        "growth": (TREND_DAMPING**apart).cumsum(axis=0).cumsum(axis=1) / 12**2,
        "level_steps": years,
        "spells": SPELL_DAMPING**apart,
        "noise": apart == 0,
        "season": season,
        "month_habits": same_month,
        "season_steps": season * years,
        "habit_steps": same_month * years,
    }
    return np.array([kernels[name] for name in SOURCES], float)


@dataclass(frozen=True, eq=False)
class Variation:
    """The size of each source of variation, and of the zones' differences in response.

    Attributes
    ----------
    shifts
        From the expected log variances, in units of their spreads, as one vector for the search.
    """

    zones: int
    shifts: np.ndarray

    @classmethod
    def expected(cls, zones: int) -> Variation:
        sources = len(SOURCES)
        return cls(zones, np.zeros(2 * sources + COEFFICIENTS + zones * (sources + 1)))

    def model(self, terms: Terms, ahead: int = 0) -> PooledModel:
        """Return the model of log use, with paths that run ``ahead`` months past the data."""
        return self._model(terms, source_kernels(terms.values.shape[1] + ahead))

    def refitted(self, terms: Terms) -> Variation:
        """Return the sizes that are most probable given the data."""
        kernels = source_kernels(terms.values.shape[1])
        # What all zones inform is known far better than the rest, which would slow the search.
        scale = np.ones(len(self.shifts))
        _, coefficients, own, whole_zone, _ = self._split(scale)
        coefficients[:], own[:], whole_zone[:] = self.zones**-0.5, self.zones**-0.5, 0.5

        def cost(steps: np.ndarray) -> tuple[float, np.ndarray]:
            shifts = steps * scale
            trial = replace(self, shifts=shifts)
            model = trial._model(terms, kernels)
            gradient = shifts - trial._gradient(model, kernels)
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
        return np.split(vector, np.cumsum([len(SOURCES), COEFFICIENTS, len(SOURCES), self.zones]))

    @cached_property
    def _variances(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of the shared sources, of the zones' coefficients, and of each zone's own sources."""
        shared, coefficients, own, whole_zone, single = self._split(self.shifts)
        shared_sd, own_sd = np.array(list(SOURCES.values())).T
        by_zone = ZONE_SPREAD * whole_zone[:, None] + SOURCE_SPREAD * single.reshape(self.zones, -1)
        return (
            shared_sd**2 * np.exp(TERRITORY_SPREAD * shared),
            RESPONSE_PRIOR[:, 2] ** 2 * np.exp(TERRITORY_SPREAD * coefficients),
            own_sd**2 * np.exp(TERRITORY_SPREAD * own + by_zone),
        )

    def _model(self, terms: Terms, kernels: np.ndarray) -> PooledModel:
        of_shared, of_coefficients, of_own = self._variances
        first, size = COEFFICIENTS, COEFFICIENTS + kernels.shape[1]
        shared, own = np.zeros((size, size)), np.zeros((self.zones, size, size))
        shared[:first, :first] = np.diag(RESPONSE_PRIOR[:, 1] ** 2)
        shared[first:, first:] = np.tensordot(of_shared, kernels, 1)
        own[:, :first, :first] = np.diag(of_coefficients)
        # The constant leaves each zone's level free.
        own[:, first:, first:] = 1 + np.tensordot(of_own, kernels, 1)
        return PooledModel(terms.values, terms.noise + LEAST_NOISE, terms.design, shared, own)

    def _gradient(self, model: PooledModel, kernels: np.ndarray) -> np.ndarray:
        """Return the derivative of the model's log evidence by each shift."""
        of_shared, of_coefficients, of_own = self._variances
        first = COEFFICIENTS
        by_shared, by_own = model.evidence_gradients()
        by_source = of_own * np.tensordot(by_own[:, first:, first:], kernels, ((1, 2), (1, 2)))
        return np.concatenate([
            TERRITORY_SPREAD * of_shared * np.tensordot(kernels, by_shared[first:, first:]),
            TERRITORY_SPREAD * of_coefficients * np.einsum("zii->i", by_own[:, :first, :first]),
            TERRITORY_SPREAD * by_source.sum(axis=0),
            ZONE_SPREAD * by_source.sum(axis=1),
            SOURCE_SPREAD * by_source.ravel(),
        ])  # fmt: skip
