"""Kriging as a scikit-learn regressor, apart so that the command need not import scikit-learn."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from ecmicro.geostat.covariance import Covariance
from ecmicro.geostat.kriging import fit_kriging


class Kriging(RegressorMixin, BaseEstimator):
    """Kriging for pipelines and cross-validation. `fit_kriging` explains the parameters.

    ``X`` holds the coordinates and then any covariates of the drift.

    Attributes
    ----------
    model_
        The `KrigingModel`, which also gives block means, simulations, findings and a plot.
    covariance_
        Its covariance.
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
        self.model_ = fit_kriging(X, y, **self.get_params(deep=False))
        self.covariance_ = self.model_.covariance
        return self

    def predict(
        self, X: Any, return_std: bool = False
    ) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """Return the mean and, if asked, the standard deviation of a new observation."""
        check_is_fitted(self)
        table = self.model_.predict(X)
        mean, sd = table["mean"].to_numpy(copy=True), table["sd"].to_numpy(copy=True)
        return (mean, sd) if return_std else mean
