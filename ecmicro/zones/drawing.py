"""Running a method, and what follows for all of them: gaps, numbering and confidence."""

from collections.abc import Callable

import numpy as np

from ecmicro.errors import InputError
from ecmicro.zones.measures import matched_to, zone_means
from ecmicro.zones.problem import Drawing, Problem


def draw(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """Return each area's zone, from 1 (winter-peaking) upwards, and the confidence in it."""
    territory, n_zones = problem.territory, problem.settings.n_zones
    has_data = territory.has_data
    if n_zones == 1:
        return np.ones(len(has_data), int), has_data.astype(float)
    labels, resampled = _method(problem.settings.method)(problem)
    if (
        len(np.unique(labels[has_data])) < n_zones
        or not np.ptp(territory.seasons.typical, axis=0).max() > 1e-12
    ):
        raise InputError(
            f"The areas' seasonal patterns are too alike for {n_zones} zones. Ask for fewer."
        )
    labels = territory.neighbours.spread(labels)
    confidence = np.zeros(len(labels))
    for other in resampled:
        agrees = matched_to(labels[has_data], other[has_data]) == labels[has_data]
        confidence[has_data] += agrees
    means = zone_means(territory.seasons.typical[has_data], labels[has_data])
    rank = np.argsort(np.argsort(territory.summer_over_winter(means), kind="stable"))
    return rank[labels] + 1, confidence / max(len(resampled), 1)


def _method(name: str) -> Callable[[Problem], Drawing]:
    # Each method brings its own heavy import.
    if name == "spatial":
        from ecmicro.zones.spatial.consensus import draw_spatial

        return draw_spatial
    from ecmicro.zones import kmeans, ward, warping

    return {"kmeans": kmeans.draw_kmeans, "ward": ward.draw_ward}.get(name, warping.draw_warped)
