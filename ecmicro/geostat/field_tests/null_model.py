"""The null hypothesis, a stationary isotropic Gaussian field: fitting it, and simulating from it.

Its covariance is a rough structure plus a smooth one plus noise that may fall with each point's
count. That is wider than any one family, so a test does not reject a Gaussian field merely because
the wrong family was fitted to it.

The last axis of every simulated array runs over the draws, and draw 0 is the observed field.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve_triangular
from scipy.special import expit

from ecmicro.core.statistics import least_squares
from ecmicro.geostat.covariance import Covariance
from ecmicro.geostat.vecchia import earlier_neighbours, sparse_whitening

NEIGHBOURS = 14
ROUGH_SCALE, SMOOTH_SCALE, SMOOTH_SHARE, NOISE_SHARE, COUNT_SHARE = range(5)

# Logs of scales over the points' spread, and logits of shares. The weak prior round the start keeps
# parameters that the data cannot see where a small step in them still changes the model.
_START = np.array([-1.0, -1.0, -1.0, -1.0, -1.0])
_PRIOR_SD = np.array([2.0, 2.0, 3.0, 4.0, 3.0])
_SEARCH_HALF_WIDTH = 8.0
_STEP = 1e-3
# In coarse-to-fine order, each of these runs of points halves the spacing of the one before.
SCALE_BREAKS = (12, 48, 192)


@dataclass(frozen=True)
class NullField:
    """A Gaussian field on points in coarse-to-fine order, by the Vecchia approximation.

    Attributes
    ----------
    points
        ``x, y`` in units of their own spread.
    design
        The terms of the mean, fitted to each replicate on its own.
    inverse_counts
        The median count over each point's count.
    neighbours
        Each point's nearest predecessors and then itself; -1 where there are too few.
    """

    points: np.ndarray
    design: np.ndarray
    inverse_counts: np.ndarray
    neighbours: np.ndarray
    parameters: np.ndarray

    @classmethod
    def fit(
        cls, points: np.ndarray, replicates: np.ndarray, design: np.ndarray, counts: np.ndarray
    ) -> NullField:
        """Fit one covariance to all columns of ``replicates``, by maximum likelihood."""
        from scipy import optimize

        centred = points - points.mean(axis=0)
        points = np.ascontiguousarray(centred / (np.sqrt(centred.var(axis=0).sum()) or 1))
        neighbours = earlier_neighbours(points, NEIGHBOURS)
        null = cls(points, design, np.median(counts) / counts, neighbours, _START)
        residuals = least_squares(design, replicates).residuals
        residuals = residuals / residuals.std(axis=0)
        # Replicates that move together carry the evidence of one. The prior is weighed against it.
        effective_replicates = 1 / np.mean((residuals.T @ residuals / len(points)) ** 2)

        def misfit(parameters: np.ndarray) -> np.ndarray:
            whitening = replace(null, parameters=parameters).whitening()
            innovations = null.innovations(residuals, whitening)[0].ravel()
            # With this factor, least squares is maximum likelihood with the variance profiled out.
            return innovations * np.exp(-np.log(whitening.diagonal()).mean())

        def penalised(parameters: np.ndarray) -> np.ndarray:
            errors = misfit(parameters)
            prior = (parameters - _START) / _PRIOR_SD
            return errors * np.exp(prior @ prior / (2 * effective_replicates * len(points)))

        bounds = (_START - _SEARCH_HALF_WIDTH, _START + _SEARCH_HALF_WIDTH)
        tolerance = 0.02 / (effective_replicates * len(points))
        best = optimize.least_squares(penalised, _START, bounds=bounds, ftol=tolerance, max_nfev=25)
        return replace(null, parameters=best.x)

    def whitening(self) -> sparse.csr_array:
        """Return the lower triangular matrix that turns the field into white noise."""
        rough_scale, smooth_scale = np.exp(self.parameters[:SMOOTH_SHARE])
        smooth, noise, by_count = expit(self.parameters[SMOOTH_SHARE:])
        covariance = Covariance.of(
            "exponential", variance=(1 - noise) * (1 - smooth), scale=rough_scale, nugget=noise
        ) + Covariance.of("gaussian", variance=(1 - noise) * smooth, scale=smooth_scale)
        counts = 1 / (1 - by_count + by_count * self.inverse_counts)
        # These neighbourhoods are so small that starting threads would cost more than it saves.
        return sparse_whitening(self.points, covariance, counts, self.neighbours, threads=False)

    def innovations(
        self, columns: np.ndarray, whitening: sparse.csr_array
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return whitened residuals, and an orthonormal basis of the mean that they are free of."""
        white = whitening @ np.column_stack([self.design, columns])
        basis = np.linalg.qr(white[:, : self.design.shape[1]])[0]
        white = white[:, self.design.shape[1] :]
        return white - basis @ (basis.T @ white), basis

    def derivatives(self) -> list[sparse.csr_array]:
        """Return the whitening's derivative in each parameter, then in two stretches of the plane.

        The stretches are along the axes and along the diagonals; every anisotropy is a mix of them.
        """
        steps = _STEP * np.eye(len(self.parameters))
        stretches = np.eye(2) + _STEP * np.array([[[1, 0], [0, -1]], [[0, 1], [1, 0]]])
        moved = [replace(self, parameters=self.parameters + step) for step in steps]
        moved += [replace(self, points=self.points @ stretch) for stretch in stretches]
        here = self.whitening()
        return [(field.whitening() - here) / _STEP for field in moved]


class FieldDraws(NamedTuple):
    """One map and its simulations, as points by draws.

    Attributes
    ----------
    innovations
        Whitened residuals, with a mean square of 1.
    residuals
        The same before whitening.
    expected
        The residual that each point's earlier neighbours predict.
    scores
        Each point's share of the likelihood's gradient, along each of `NullField.derivatives`.
    """

    innovations: np.ndarray
    residuals: np.ndarray
    expected: np.ndarray
    scores: np.ndarray


def draw_maps(
    null: NullField, values: np.ndarray, simulations: int, generator: np.random.Generator
) -> FieldDraws:
    """Return the map in the single column of ``values``, and ``simulations`` like it."""
    whitening = null.whitening()
    observed, basis = null.innovations(values, whitening)
    simulated = generator.standard_normal((len(values), simulations))
    innovations = np.column_stack([observed, simulated - basis @ (basis.T @ simulated)])
    squares = innovations**2
    innovations /= np.sqrt(squares.mean(axis=0))
    excess = squares / squares.mean(axis=0) - 1
    residuals = spsolve_triangular(whitening, innovations)
    own_weight = whitening.diagonal()[:, None]
    scores = []
    for derivative in null.derivatives():
        # The derivative of log(own weight) - innovation² / 2, net of the overall variance's.
        rate = derivative.diagonal()[:, None] / own_weight
        scores.append(rate + rate.mean() * excess - innovations * (derivative @ residuals))
    return FieldDraws(
        innovations, residuals, residuals - innovations / own_weight, np.array(scores)
    )


def draw_series(
    null: NullField, series: np.ndarray, simulations: int, generator: np.random.Generator
) -> np.ndarray:
    """Return the whitened residuals of a series and of its simulations: points x times x draws.

    The simulations' times are as correlated with each other as the observed ones are.
    """
    observed, basis = null.innovations(series, null.whitening())
    # Sampling error dwarfs single precision's, which doubles the speed.
    basis = basis.astype(np.float32)
    shape = (*series.shape, simulations + 1)
    innovations = _temporal_roots(observed) @ generator.standard_normal(shape, np.float32)
    innovations -= np.tensordot(basis, np.tensordot(basis.T, innovations, 1), 1)
    innovations[:, :, 0] = observed
    innovations /= np.sqrt(np.einsum("ptd,ptd->td", innovations, innovations) / len(series))
    return innovations


def _temporal_roots(innovations: np.ndarray) -> np.ndarray:
    """Return, for each point, a square root of the correlation between its times.

    Broad patterns often last longer than local ones. Early points carry the broad patterns, so
    each run of points gets a correlation of its own.
    """
    roots = []
    for run in np.split(innovations, [end for end in SCALE_BREAKS if 1.5 * end < len(innovations)]):
        run = run / np.linalg.norm(run, axis=0)
        strengths, patterns = np.linalg.eigh(run.T @ run)
        roots += [(patterns * np.sqrt(np.maximum(strengths, 0))) @ patterns.T] * len(run)
    return np.array(roots, np.float32)
