"""Covariance models, variograms, kriging, Gaussian processes and random-field tests."""
