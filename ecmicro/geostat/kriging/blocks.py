"""Kriging the mean of a field over polygons."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import shapely

from ecmicro.geostat.kriging.prediction import Predictor

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry

_FEWEST_NODES, _MOST_NODES, _NODES_PER_SITE = 144, 2500, 9
_MOST_SITES = 3000
_MOST_CELLS = 1_000_000


def discretise(polygon: BaseGeometry, sites: np.ndarray, nodes: int | None) -> np.ndarray:
    """Return about ``nodes`` points that stand for a polygon: the centres of a grid's cells.

    By default there are several for each site in the polygon's box. Too few would leave gaps
    between them that pass for uncertainty about the mean.
    """
    if nodes is None:
        west, south, east, north = polygon.bounds
        inside = ((sites >= (west, south)) & (sites <= (east, north))).all(axis=1).sum()
        nodes = np.clip(_NODES_PER_SITE * inside, _FEWEST_NODES, _MOST_NODES)
    found = [np.empty((0, 2))]
    # A grid for each part keeps far-flung islands from stretching one grid over empty sea.
    for part in shapely.get_parts(polygon) if polygon.area > 0 else []:
        low, high = np.reshape(part.bounds, (2, 2))
        spacing = max(np.sqrt(polygon.area / nodes), np.sqrt(np.prod(high - low) / _MOST_CELLS))
        counts = np.round((high - low) / spacing).astype(int)
        if part.area * nodes >= polygon.area / 2:
            counts = np.maximum(counts, 1)
        axes = [
            a + (np.arange(n) + 0.5) * (b - a) / max(n, 1)
            for a, b, n in zip(low, high, counts, strict=True)
        ]
        grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        found.append(grid[shapely.contains_xy(part, *grid.T)])
    points = np.concatenate(found)
    return points if len(points) else shapely.get_coordinates(polygon.representative_point())


def krige_jointly(
    predictor: Predictor, nodes: np.ndarray, covariates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the field's kriged value at each node, and the covariance matrix of the errors."""
    sites, covariance = predictor.sites, predictor.covariance
    near = np.concatenate([near for groups in predictor.groups(nodes) for _, near in groups])
    # Sites run from coarse to fine, so the first of them still cover a large polygon evenly.
    near = np.unique(near)[:_MOST_SITES]
    cross = covariance.between(nodes, sites.points[near])
    design = sites.trend.design(nodes, np.tile(covariates, (len(nodes), 1)))
    kriged, weights, unmatched = predictor.solve(near, cross, design, predictor.residuals[:, None])
    errors = covariance.between(nodes) - weights.T @ weights
    errors += unmatched @ predictor.coefficient_covariance @ unmatched.T
    return design @ predictor.coefficients + kriged[:, 0], errors
