"""The restricted likelihood of a covariance, with its gradient and Fisher information.

Restricted (REML) means that the trend is integrated out, so the variance that fitting it uses up
is not lost. Derivatives are along ``perturbed``: one copy of the covariance for each parameter,
with that parameter raised by `DIFFERENCE_STEP`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from ecmicro.geostat import vecchia
from ecmicro.geostat.covariance import Covariance
from ecmicro.geostat.kriging.sites import Sites

DIFFERENCE_STEP = 1e-5


class Likelihood(NamedTuple):
    log_likelihood: float
    gradient: np.ndarray
    information: np.ndarray


class _Sums(NamedTuple):
    """What the likelihood needs, all of it additive over independent parts of the data.

    ``gram`` is the sites' columns, weighted by the inverse covariance, times themselves.
    """

    observations: float
    log_determinant: float
    gram: np.ndarray
    log_determinant_derivatives: np.ndarray
    gram_derivatives: np.ndarray
    information: np.ndarray


def likelihood(
    sites: Sites,
    covariance: Covariance,
    perturbed: Sequence[Covariance] = (),
    rows: np.ndarray | None = None,
) -> Likelihood:
    """Return the exact likelihood or, given ``rows`` of ``sites.neighbours``, Vecchia's.

    Any subset of the rows gives a valid composite likelihood.

    Raises
    ------
    numpy.linalg.LinAlgError
        When rounding leaves the covariance singular.
    """
    if rows is None:
        parts = [_exact_sums(sites, covariance, perturbed)]
    else:
        parts = _vecchia_sums(sites, covariance, perturbed, rows)
    parts.append(
        _scatter_sums(sites, covariance, perturbed, 1 if rows is None else len(rows) / len(sites))
    )
    sums = _Sums(*(sum(values) for values in zip(*parts, strict=True)))  # type: ignore[arg-type]
    if not np.isfinite(sums.gram).all():
        raise np.linalg.LinAlgError("a neighbourhood's covariance is singular")

    trend_gram = sums.gram[:-1, :-1]
    trend_covariance = np.linalg.inv(trend_gram)
    residual = np.append(-trend_covariance @ sums.gram[:-1, -1], 1)
    deviance = (
        (sums.observations - len(trend_gram)) * np.log(2 * np.pi)
        + sums.log_determinant
        + np.linalg.slogdet(trend_gram)[1]
        + residual @ sums.gram @ residual
    )
    deviance_derivatives = (
        sums.log_determinant_derivatives
        + (sums.gram_derivatives[:, :-1, :-1] * trend_covariance).sum(axis=(1, 2))
        + sums.gram_derivatives @ residual @ residual
    )
    return Likelihood(float(-deviance / 2), -deviance_derivatives / 2, sums.information)


def _exact_sums(sites: Sites, covariance: Covariance, perturbed: Sequence[Covariance]) -> _Sums:
    size = len(sites)
    matrix = covariance.matrix(sites.points, sites.counts)
    factor = cholesky(matrix, lower=True, check_finite=False)
    whitening = solve_triangular(factor, np.eye(size), lower=True, check_finite=False)
    precision = whitening.T @ whitening
    weighted = precision @ sites.columns
    derivatives = np.array(
        [other.matrix(sites.points, sites.counts) - matrix for other in perturbed]
    )
    derivatives = derivatives.reshape(-1, size, size) / DIFFERENCE_STEP
    relative = precision @ derivatives
    return _Sums(
        size,
        2 * np.log(factor.diagonal()).sum(),
        sites.columns.T @ weighted,
        np.trace(relative, axis1=1, axis2=2),
        -weighted.T @ derivatives @ weighted,
        np.tensordot(relative, relative, ([1, 2], [2, 1])) / 2,
    )


def _scatter_sums(
    sites: Sites, covariance: Covariance, perturbed: Sequence[Covariance], share: float
) -> _Sums:
    """The part of observations that share a place, scaled to the ``share`` of sites in use."""
    count, noise = share * (sites.counts.sum() - len(sites)), covariance.noise()
    derivatives = np.array([np.log(other.noise() / noise) for other in perturbed]) / DIFFERENCE_STEP
    gram = share * sites.scatter / noise
    return _Sums(
        count,
        count * np.log(noise) + share * np.log(sites.counts).sum(),
        gram,
        count * derivatives,
        -derivatives[:, None, None] * gram,
        count * np.outer(derivatives, derivatives) / 2,
    )


def _vecchia_sums(
    sites: Sites, covariance: Covariance, perturbed: Sequence[Covariance], rows: np.ndarray
) -> list[_Sums]:
    arrays, derivatives = _structure_derivatives(covariance, perturbed)
    noise = covariance.noise(sites.counts)
    diagonal_derivatives = np.empty((len(sites), len(perturbed)))
    for parameter, other in enumerate(perturbed):
        noise_derivative = (other.noise(sites.counts) - noise) / DIFFERENCE_STEP
        diagonal_derivatives[:, parameter] = (
            noise_derivative + (other.arrays[0].sum() - arrays[0].sum()) / DIFFERENCE_STEP
        )
    size, width, parameters = rows.shape[1], sites.columns.shape[1], len(perturbed)

    def add_up(batches: np.ndarray) -> _Sums:
        work = vecchia.Workspace.sized(size, width, len(arrays[0]), parameters)
        shape = (len(batches), vecchia.LANES)
        precisions, innovations = np.empty(shape), np.empty((width, *shape))
        last_changes = np.empty((parameters, *shape))
        products = np.zeros((len(batches), parameters, width, vecchia.LANES))
        information = np.zeros((parameters, parameters))
        real = batches[:, :, -1] >= 0
        for index, batch in enumerate(batches):
            vecchia.whiten_batch(work, batch, sites.points, noise, *arrays)
            work.weights[:] *= real[index]
            vecchia.differentiate_batch(
                work, batch, sites.columns, diagonal_derivatives, derivatives, products[index]
            )
            precisions[index], innovations[:, index] = work.weights[-1], work.columns[:, -1]
            last_changes[:, index] = work.changes[:, -1]
            changes = work.changes.reshape(parameters, size * vecchia.LANES)
            information += changes @ changes.T
        innovation, change = innovations[:, real], last_changes[:, real]
        cross = products.transpose(1, 2, 0, 3)[:, :, real] @ innovation.T
        return _Sums(
            real.sum(),
            -2 * np.log(precisions[real]).sum(),
            innovation @ innovation.T,
            change.sum(axis=1),
            (change[:, None] * innovation) @ innovation.T - cross - cross.transpose(0, 2, 1),
            information - change @ change.T / 2,
        )

    return vecchia.map_batches(add_up, rows)


def _structure_derivatives(
    covariance: Covariance, perturbed: Sequence[Covariance]
) -> tuple[tuple[np.ndarray, np.ndarray, np.ndarray], np.ndarray]:
    """Return the covariance's arrays and their derivatives, for `vecchia.differentiate_batch`.

    A change of smoothness changes the table itself, so the table's derivative joins the
    structures, as one whose variance is zero and grows with that parameter.
    """
    variances, metrics, tables = covariance.arrays
    reshaped = [
        (parameter, s)
        for parameter, other in enumerate(perturbed)
        for s, part in enumerate(other.structures)
        if part.smoothness != covariance.structures[s].smoothness
    ]
    count = len(variances)
    derivatives = np.zeros((len(perturbed), count + len(reshaped), 4))
    for parameter, other in enumerate(perturbed):
        derivatives[parameter, :count, 0] = (other.arrays[0] - variances) / DIFFERENCE_STEP
        derivatives[parameter, :count, 1:] = (
            (other.arrays[1] - metrics) * variances[:, None] / DIFFERENCE_STEP
        )
    for extra, (parameter, s) in enumerate(reshaped, count):
        derivatives[parameter, extra, 0] = variances[s]
        variances, metrics = np.append(variances, 0), np.vstack([metrics, metrics[s]])
        tables = np.concatenate(
            [tables, [(perturbed[parameter].arrays[2][s] - tables[s]) / DIFFERENCE_STEP]]
        )
    return (variances, metrics, tables), derivatives
