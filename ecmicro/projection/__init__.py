"""Demand under future climates: scenarios, and their effect on each zone."""
