"""Figures and maps of results."""
