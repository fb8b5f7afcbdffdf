"""The classical engine's predictions: PyKrige, given our covariance."""

import numpy as np

from ecmicro.errors import InputError
from ecmicro.geostat.covariance import Covariance
from ecmicro.geostat.sites import Sites
from ecmicro.limits import require_at_most

# PyKrige inverts the matrix of all sites and, with a drift, first solves one system for each site.
_MOST_SITES, _MOST_SITES_WITH_DRIFT = 5000, 1000
_PAIRS_AT_ONCE = 10_000_000


def require_classical(sites: Sites, covariance: Covariance | str) -> None:
    """Refuse what PyKrige cannot do."""
    limit = _MOST_SITES if sites.design.shape[1] == 1 else _MOST_SITES_WITH_DRIFT
    remedy = "Use the likelihood engine, which has no such limit."
    require_at_most(len(sites), limit, "places for the classical engine", remedy)
    parts = covariance.structures if isinstance(covariance, Covariance) else ()
    if len({(part.ratio, part.angle) for part in parts}) > 1:
        raise InputError(f"The classical engine needs one anisotropy for all structures. {remedy}")


def krige_classically(
    sites: Sites, covariance: Covariance, targets: np.ndarray, design: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and variance of a new observation at each target."""
    from pykrige import OrdinaryKriging, UniversalKriging

    axes, field = covariance.structures[0], Covariance(covariance.structures)

    def variogram(_: object, lag: np.ndarray) -> np.ndarray:
        return (covariance.noise() + field.semivariance(lag, axes.angle)) / covariance.sill

    # PyKrige's named models each have their own convention for range and sill, and it has no
    # Matérn or nested ones, so it is given the function itself.
    settings = {
        "variogram_model": "custom",
        "variogram_parameters": [],
        "variogram_function": variogram,
        "anisotropy_scaling": 1 / axes.ratio,
        "anisotropy_angle": axes.angle,
        "exact_values": False,
    }
    data = (*sites.points.T, sites.values)
    terms = list(sites.design[:, 1:].T)
    if terms:
        engine = UniversalKriging(
            *data, drift_terms=["specified"], specified_drift=terms, **settings
        )
    else:
        engine = OrdinaryKriging(*data, **settings)
    mean, variance = np.empty((2, len(targets)))
    step = _PAIRS_AT_ONCE // len(sites)
    for start in range(0, len(targets), step):
        some = slice(start, start + step)
        drift = {"specified_drift_arrays": list(design[some, 1:].T)} if terms else {}
        mean[some], variance[some] = engine.execute("points", *targets[some].T, **drift)
    return mean, np.maximum(variance, 0) * covariance.sill
