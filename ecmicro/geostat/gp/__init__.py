"""Gaussian-process regression. Importing it imports torch, which takes seconds."""

from ecmicro.geostat.gp.regression import GPRegression

__all__ = ["GPRegression"]
