"""From points and values to a fitted kriging model."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ecmicro.core.errors import InputError, count_of
from ecmicro.core.findings import Finding, finding_if_any
from ecmicro.core.limits import require_at_most
from ecmicro.core.parallel import one_blas_thread
from ecmicro.geostat.coordinates import geometry_of, index_of
from ecmicro.geostat.correlation import FAMILIES
from ecmicro.geostat.covariance import Covariance
from ecmicro.geostat.kriging.model import KrigingModel
from ecmicro.geostat.kriging.prediction import LocalVariance, Predictor, require_classical
from ecmicro.geostat.kriging.reml import fit_covariance
from ecmicro.geostat.kriging.sites import Sites, read_sites, row_labels
from ecmicro.geostat.kriging.variogram import COMPASS, Variogram, bin_pairs

ENGINES = ("likelihood", "classical")
MOST_POINTS = 5_000_000

_OUTLIER_SDS = 8
_LEAST_RESIDUAL_DOF = 4
"""Places needed beyond one for each term of the drift, before a covariance can be estimated."""


# The matrices are small, and BLAS threads that wait for a busy core cost far more than they save.
@one_blas_thread()
def fit_kriging(
    points: Any,
    values: ArrayLike,
    *,
    covariance: Covariance | str = "auto",
    drift: str = "constant",
    anisotropic: bool | None = None,
    engine: str = "likelihood",
    local_variance: bool | None = None,
) -> KrigingModel:
    """Fit a kriging model to values at points.

    Parameters
    ----------
    points
        An array of ``x, y`` rows, a data frame with ``lon, lat`` or ``x, y``, or a GeoDataFrame.
        Degrees and shapes are projected to km. Every further column is a covariate of the drift
        (external-drift kriging).
    values
        One for each point. Incomplete rows are left out and repeated places are averaged, each
        with a finding.
    covariance
        A `Covariance` to use as it is, a family to fit, or ``auto`` to choose from the data.
    drift
        ``constant`` for ordinary kriging; ``linear`` or ``quadratic`` in the coordinates for
        universal kriging.
    anisotropic
        Whether a fitted covariance may depend on direction. By default the likelihood engine
        lets the data decide, and the classical one assumes that it does not.
    engine
        ``likelihood``, or ``classical``: a weighted least-squares variogram, then PyKrige.
    local_variance
        Whether ``sd`` may follow the local roughness of the data. By default it may when the
        covariance is fitted by likelihood; otherwise the answers are the textbook's.

    Returns
    -------
    KrigingModel
        It predicts at points and over polygons, and simulates.

    References
    ----------
    Cressie (1993), Statistics for Spatial Data, revised edition, chapter 3.

    Guinness (2021), Gaussian process learning via Fisher scoring of Vecchia's approximation,
    Statistics and Computing 31.

    Examples
    --------
    >>> line = Covariance.of("exponential", variance=1, scale=10)
    >>> model = fit_kriging([[0, 0], [4, 0]], [1.0, 3.0], covariance=line)
    >>> model.predict([[2, 0]]).round(2)
       mean    sd  lower  upper
    0   2.0  0.44   1.13   2.87
    """
    if engine not in ENGINES:
        raise InputError(f"{engine!r} is not an engine. Use one of {', '.join(ENGINES)}.")
    if not isinstance(covariance, Covariance) and covariance not in ("auto", *FAMILIES):
        raise InputError(
            f"{covariance!r} is not a covariance. Use auto or one of {', '.join(FAMILIES)}."
        )
    if isinstance(covariance, Covariance) and anisotropic is not None:
        raise InputError(
            "anisotropic is for a covariance that is fitted. Leave it out, and give the covariance "
            "a ratio and an angle if it needs them."
        )
    require_at_most(len(points), MOST_POINTS, "points", "Average them on a grid first.")
    layout, sites = read_sites(points, values, drift)
    if engine == "classical":
        require_classical(sites, covariance)

    findings, candidates = sites.findings, pd.DataFrame()
    if isinstance(covariance, Covariance):
        if covariance.sill == 0:
            raise InputError("The covariance has no variance. Give it a variance or a nugget.")
    else:
        _require_enough(sites)
        rounding = 1e-12 * (np.abs(sites.values).max() or 1)
        if max(np.abs(sites.ols_residuals).max(), sites.scatter[-1, -1] ** 0.5) <= rounding:
            covariance = Covariance.of("exponential", variance=0, scale=1, nugget=rounding**2)
            message = "The values are constant, or follow the drift exactly."
            action = "Predicted by the drift, with no uncertainty."
            findings += (Finding("constant_values", len(sites), message, action),)
        elif engine == "classical":
            bins = bin_pairs(sites, angles=COMPASS if anisotropic else ())
            covariance = Variogram(bins).fit(covariance)
        else:
            covariance, candidates = fit_covariance(sites, covariance, anisotropic)

    predictor = Predictor(sites, covariance)
    by_likelihood, inflation = not candidates.empty, 1.0
    if by_likelihood:
        # Estimated parameters both add error and hide it, each by about their share of the data.
        parameters = candidates["parameters"][candidates["chosen"]].item()
        inflation += 2 * parameters / (len(sites) - sites.design.shape[1])
        findings += _outliers(predictor)
    adapt = by_likelihood if local_variance is None else local_variance
    local = LocalVariance.fit(predictor) if adapt else None
    return KrigingModel(
        layout,
        predictor,
        engine,
        local,
        inflation,
        candidates,
        findings,
        index_of(points),
        geometry_of(points),
    )


def _outliers(predictor: Predictor) -> tuple[Finding, ...]:
    outlying = predictor.loo_errors**2 > _OUTLIER_SDS**2 * predictor.loo_variances
    site_of = predictor.sites.site_of
    rows = row_labels(np.flatnonzero(outlying[site_of] & (site_of >= 0)))
    message = (
        f"Values lie over {_OUTLIER_SDS} standard deviations from what their neighbours suggest."
    )
    return tuple(finding_if_any("outlying_point", rows, message, "Kept; check them."))


def _require_enough(sites: Sites) -> None:
    needed = sites.design.shape[1] + _LEAST_RESIDUAL_DOF
    if len(sites) < needed:
        raise InputError(
            f"There are values at {count_of(len(sites), 'distinct place')}, and estimating a "
            f"covariance with this drift needs at least {needed}. Add points or simplify the drift."
        )
