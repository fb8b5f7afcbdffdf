"""Microclimate zones from utility billing data, and models of each zone."""

__version__ = "0.1.0"
