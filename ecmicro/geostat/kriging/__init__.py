"""Kriging. `fit_kriging` returns a `KrigingModel`, and `estimator` wraps it for scikit-learn."""

from ecmicro.geostat.kriging.fitting import fit_kriging
from ecmicro.geostat.kriging.model import KrigingModel
from ecmicro.geostat.kriging.variogram import Variogram, empirical_variogram

__all__ = ["KrigingModel", "Variogram", "empirical_variogram", "fit_kriging"]
