"""Kriging as a scikit-learn regressor, apart so that the command need not import scikit-learn."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ecmicro.geostat.coordinates import geometry_of
from ecmicro.geostat.covariance import Covariance
from ecmicro.geostat.kriging.fitting import fit_kriging


class Kriging(RegressorMixin, BaseEstimator):
    """Kriging as a scikit-learn regressor, for pipelines and cross-validation.

    Parameters
    ----------
    covariance
        A `Covariance` to use as it is, a family to fit, or ``auto`` to choose from the data.
    drift
        ``constant`` for ordinary kriging; ``linear`` or ``quadratic`` for universal kriging.
    anisotropic, engine, local_variance
        As for `fit_kriging`.

    Attributes
    ----------
    model_
        The `KrigingModel`, which also gives block means, simulations, findings and a plot.
    covariance_
        Its covariance.

    References
    ----------
    Cressie (1993), Statistics for Spatial Data, revised edition, chapter 3.

    Examples
    --------
    >>> known = Covariance.of("exponential", variance=1, scale=10)
    >>> Kriging(known).fit([[0, 0], [4, 0]], [1.0, 3.0]).predict([[2, 0]]).round(2)
    array([2.])
    """

    def __init__(
        self,
        covariance: Covariance | str = "auto",
        *,
        drift: str = "constant",
        anisotropic: bool | None = None,
        engine: str = "likelihood",
        local_variance: bool | None = None,
    ) -> None:
        self.covariance = covariance
        self.drift = drift
        self.anisotropic = anisotropic
        self.engine = engine
        self.local_variance = local_variance

    def fit(self, X: Any, y: ArrayLike) -> Kriging:
        """Estimate the covariance and the drift.

        Parameters
        ----------
        X
            An array of plane ``x, y`` and then any covariates of the drift, without gaps; or a
            table with ``lon, lat`` or ``x, y`` or a geometry, as for `fit_kriging`.
        y
            A value for each row.

        Returns
        -------
        Kriging
            Itself, fitted.
        """
        if _is_labelled(X):
            validate_data(self, pd.DataFrame(X), y, skip_check_array=True)
        else:
            X, y = validate_data(
                self, X, y, y_numeric=True, ensure_min_samples=2, ensure_min_features=2
            )
        self.model_ = fit_kriging(X, y, **self.get_params(deep=False))
        self.covariance_ = self.model_.covariance
        return self

    def predict(
        self, X: Any, return_std: bool = False
    ) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """Predict a new observation at each row.

        Parameters
        ----------
        X
            Laid out as in `fit`.
        return_std
            Also return the standard deviations.

        Returns
        -------
        numpy.ndarray, or two of them
            In the unit of the values.
        """
        check_is_fitted(self, "model_")
        table = self.model_.predict(X if _is_labelled(X) else validate_data(self, X, reset=False))
        mean, sd = table["mean"].to_numpy(copy=True), table["sd"].to_numpy(copy=True)
        return (mean, sd) if return_std else mean


def _is_labelled(X: Any) -> bool:
    """Tell whether coordinates are found by name or geometry, and not by position."""
    named = isinstance(X, pd.DataFrame) and any(isinstance(name, str) for name in X.columns)
    return named or geometry_of(X) is not None
