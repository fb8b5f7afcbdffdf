"""Surrogate fields: like an observed one in their covariance, and unrelated to anything else."""

from itertools import product

import numpy as np
from scipy.linalg import solve_triangular
from scipy.spatial.distance import pdist

from ecmicro.geostat.covariance import Covariance

MOST_SITES = 300
"""More sites cost their number cubed, and say little more about the broad pattern."""

# The prior is uniform over these. Scales are shares of the median distance between sites, and the
# variances of the nugget and of a plane are relative to the field's semivariance at that distance.
_SMOOTHNESSES = (0.5, 1.5, 4.0)
_SCALES = np.geomspace(0.04, 2.5, 9)
_NUGGETS = np.array([1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 1, 3, 10])
_PLANES = np.array([1e-6, 0.1, 1, 4, 16, 64, 256])


def surrogate_fields(
    points: np.ndarray, values: np.ndarray, draws: int, generator: np.random.Generator
) -> np.ndarray:
    """Draw Gaussian fields from the posterior predictive distribution of an observed one.

    The model is a Matérn field, plus a plane of random slope, plus a nugget. Each draw has its own
    covariance, from a grid weighted by the restricted likelihood: a few dozen sites leave the range
    and the smoothness wide open, and one fitted covariance would hide that.

    Parameters
    ----------
    points
        Rows of ``x, y``.
    values
        One for each point, not all equal.

    Returns
    -------
    numpy.ndarray
        Points by draws, each draw with an arbitrary mean and unit.

    References
    ----------
    Handcock and Stein (1993), A Bayesian analysis of kriging, Technometrics 35.
    """
    points = _standard(points)
    values = (values - values.mean()) / values.std()
    spectra = [_spectrum(points, *shape) for shape in product(_SMOOTHNESSES, _SCALES)]
    logs = np.array([_log_likelihoods(points, values, *each) for each in spectra])
    weights = np.exp(logs - logs.max()).ravel()
    drawn = generator.choice(len(weights), draws, p=weights / weights.sum())
    shapes, nuggets, planes = np.unravel_index(drawn, logs.shape)
    fields = points @ (np.sqrt(_PLANES[planes]) * generator.standard_normal((2, draws)))
    for shape in np.unique(shapes):
        (variances, patterns), these = spectra[shape], shapes == shape
        sd = np.sqrt(variances[:, None] + _NUGGETS[nuggets[these]])
        # The symmetric root does not depend on the signs that the eigenvectors happen to have.
        white = patterns.T @ generator.standard_normal(sd.shape)
        fields[:, these] += patterns @ (sd * white)
    return fields


def p_groups_differ(
    points: np.ndarray, values: np.ndarray, groups: np.ndarray, surrogates: np.ndarray
) -> float:
    """Return the Monte Carlo p-value of an analysis of variance by generalised least squares.

    Ordinary least squares would hang on the few broadest patterns of the field, which fixed groups
    often match by chance. A working covariance also gives weight to the contrasts between nearby
    points in different groups. It need not be the true one, since the surrogates share it.
    """
    working = Covariance.of("exponential", variance=1, scale=1, nugget=0.3)
    root = np.linalg.cholesky(working.matrix(_standard(points)))
    design = np.c_[np.ones(len(points)), groups[:, None] == np.unique(groups)[1:]]
    basis = np.linalg.qr(solve_triangular(root, design, lower=True))[0]
    white = solve_triangular(root, np.c_[values - values.mean(), surrogates], lower=True)
    squares = (basis.T @ white) ** 2
    shares = squares[1:].sum(axis=0) / (np.square(white).sum(axis=0) - squares[0])
    return float(np.mean(shares >= shares[0]))


def _standard(points: np.ndarray) -> np.ndarray:
    """Return the points about their centre, in units of the median distance between them."""
    distances = pdist(points)
    unit = np.median(distances[distances > 0]) if distances.any() else 1.0
    return (points - points.mean(axis=0)) / unit


def _spectrum(points: np.ndarray, smoothness: float, scale: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvalues and eigenvectors of a Matérn covariance, which serve every nugget."""
    field = Covariance.of("matern", variance=1, scale=scale, smoothness=smoothness)
    variances, patterns = np.linalg.eigh(field.between(points) / field.semivariance(1.0))
    return variances.clip(min=0), patterns


def _log_likelihoods(
    points: np.ndarray, values: np.ndarray, variances: np.ndarray, patterns: np.ndarray
) -> np.ndarray:
    """Return nuggets by planes, with the mean and the overall variance integrated out."""
    columns = patterns.T @ np.c_[np.ones(len(points)), points, values]
    precisions = 1 / (variances + _NUGGETS[:, None])
    gram = (columns.T * precisions[:, None]) @ columns
    prior = np.diag([0, 1, 1, 0]) / _PLANES[:, None, None]
    # The last pivot of the bordered normal equations is the root of the residual sum of squares.
    logs = np.log(np.linalg.cholesky(gram[:, None] + prior).diagonal(axis1=2, axis2=3))
    return (
        np.log(precisions).sum(axis=1)[:, None] / 2
        - np.log(_PLANES)
        - logs[..., :-1].sum(axis=2)
        - (len(points) - 1) * logs[..., -1]
    )
