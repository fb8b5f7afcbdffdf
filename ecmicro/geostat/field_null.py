"""The stationary, isotropic Gaussian field that best fits the data: what the tests compare with.

Its covariance is a rough structure plus a smooth one plus noise that may fall with each point's
count. That is wider than any one family, so a test does not reject a Gaussian field merely because
the wrong family was fitted to it.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.special import expit

from ecmicro.geostat import vecchia
from ecmicro.geostat.covariance import Covariance
from ecmicro.geostat.ordering import earlier_neighbours

NEIGHBOURS = 14
ROUGH_SCALE, SMOOTH_SCALE, SMOOTH_SHARE, NOISE_SHARE, COUNT_SHARE = range(5)

# Logs of scales over the points' spread, and logits of shares. The weak prior round the start keeps
# parameters that the data cannot see where a small step in them still changes the model.
_START = np.array([-1.0, -1.0, -1.0, -1.0, -1.0])
_PRIOR_SD = np.array([2.0, 2.0, 3.0, 4.0, 3.0])
_REACH = 8.0
_STEP = 1e-3


@dataclass(frozen=True)
class NullField:
    """A Gaussian field on points in coarse-to-fine order, by the Vecchia approximation.

    Attributes
    ----------
    points
        ``x, y`` in units of their own spread.
    design
        The terms of the mean, fitted to each replicate on its own.
    rarity
        The median count over each point's count.
    neighbours
        Each point's nearest predecessors and then itself; -1 where there are too few.
    """

    points: np.ndarray
    design: np.ndarray
    rarity: np.ndarray
    neighbours: np.ndarray
    parameters: np.ndarray

    @classmethod
    def fit(
        cls, points: np.ndarray, replicates: np.ndarray, design: np.ndarray, counts: np.ndarray
    ) -> NullField:
        """Fit one covariance to all columns of ``replicates``, by maximum likelihood."""
        from scipy.optimize import least_squares

        centred = points - points.mean(axis=0)
        points = np.ascontiguousarray(centred / (np.sqrt(centred.var(axis=0).sum()) or 1))
        neighbours = earlier_neighbours(points, NEIGHBOURS)
        null = cls(points, design, np.median(counts) / counts, neighbours, _START)
        scatter = replicates - design @ np.linalg.lstsq(design, replicates)[0]
        scatter = scatter / scatter.std(axis=0)
        # Replicates that move together carry the evidence of one. The prior is weighed against it.
        independent = 1 / np.mean((scatter.T @ scatter / len(points)) ** 2)

        def misfit(parameters: np.ndarray) -> np.ndarray:
            whitening = replace(null, parameters=parameters).whitening()
            surprises = null.surprises(scatter, whitening)[0].ravel()
            # With this factor, least squares is maximum likelihood with the variance profiled out.
            return surprises * np.exp(-np.log(whitening.diagonal()).mean())

        def penalised(parameters: np.ndarray) -> np.ndarray:
            errors = misfit(parameters)
            prior = (parameters - _START) / _PRIOR_SD
            return errors * np.exp(prior @ prior / (2 * independent * len(points)))

        bounds = (_START - _REACH, _START + _REACH)
        tolerance = 0.02 / (independent * len(points))
        best = least_squares(penalised, _START, bounds=bounds, ftol=tolerance, max_nfev=25)
        return replace(null, parameters=best.x)

    def whitening(self) -> sparse.csr_array:
        """Return the lower triangular matrix that turns the field into white noise."""
        rough_scale, smooth_scale = np.exp(self.parameters[:SMOOTH_SHARE])
        smooth, noise, by_count = expit(self.parameters[SMOOTH_SHARE:])
        covariance = Covariance.of(
            "exponential", variance=(1 - noise) * (1 - smooth), scale=rough_scale, nugget=noise
        ) + Covariance.of("gaussian", variance=(1 - noise) * smooth, scale=smooth_scale)
        counts = 1 / (1 - by_count + by_count * self.rarity)
        noise, (count, size) = covariance.noise(counts), self.neighbours.shape
        padded = np.resize(self.neighbours, (count + -count % vecchia.LANES, size))
        weights, work = np.empty(padded.shape), vecchia.Workspace.sized(size, 0, 2, 0)
        for start in range(0, count, vecchia.LANES):
            batch = slice(start, start + vecchia.LANES)
            vecchia.whiten_batch(work, padded[batch], self.points, noise, *covariance.arrays)
            weights[batch] = work.weights.T
        real = self.neighbours >= 0
        starts = np.append(0, np.cumsum(real.sum(axis=1))).astype(np.int32)
        return sparse.csr_array((weights[:count][real], self.neighbours[real], starts))

    def surprises(
        self, columns: np.ndarray, whitening: sparse.csr_array
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return whitened residuals, and an orthonormal basis of the mean that they are free of."""
        white = whitening @ np.column_stack([self.design, columns])
        basis = np.linalg.qr(white[:, : self.design.shape[1]])[0]
        white = white[:, self.design.shape[1] :]
        return white - basis @ (basis.T @ white), basis

    def slopes(self) -> list[sparse.csr_array]:
        """Return the whitening's derivative in each parameter, then in two stretches of the plane.

        The stretches are along the axes and along the diagonals; every anisotropy is a mix of them.
        """
        steps = _STEP * np.eye(len(self.parameters))
        stretches = np.eye(2) + _STEP * np.array([[[1, 0], [0, -1]], [[0, 1], [1, 0]]])
        moved = [replace(self, parameters=self.parameters + step) for step in steps]
        moved += [replace(self, points=self.points @ stretch) for stretch in stretches]
        here = self.whitening()
        return [(field.whitening() - here) / _STEP for field in moved]
