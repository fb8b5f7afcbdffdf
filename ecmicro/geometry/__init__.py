"""Projection to kilometres, and which areas are neighbours."""
