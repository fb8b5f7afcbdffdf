"""Demand against weather: forecasts, and the impact of climate."""
