"""The clustering methods, and what follows any of them: numbering zones, and confidence."""

from __future__ import annotations

import warnings
from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from ecmicro.core.errors import InputError
from ecmicro.core.neighbours import adjacency
from ecmicro.zones.problem import Problem, Settings
from ecmicro.zones.profiles import filled_log_use
from ecmicro.zones.scores import zone_means
from ecmicro.zones.territory import Territory

KMEANS_STARTS = 10
# Billing cycles shift use by up to a month. More warping would erase the season itself.
SAKOE_CHIBA_BAND = {"global_constraint": "sakoe_chiba", "sakoe_chiba_radius": 1}
# Centres are fitted to a sample, since tslearn compares series one pair at a time.
MOST_FITTED = 600


def solve(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """Return each area's zone, from 1 (winter-peaking) upwards, and the confidence in it."""
    from ecmicro.zones.confidence import zone_confidence

    zones, territory = _draw(problem), problem.territory
    spatial = problem.settings.method == "spatial"
    features_of = problem.features if spatial else problem.with_variables
    features = features_of(territory.seasons.typical)
    return zones, zone_confidence(territory, zones - 1, features, problem.settings.seed)


def redraw(settings: Settings, territory: Territory, quick: bool = True) -> np.ndarray:
    """Return only the zones that these settings give on a territory, in order to score them."""
    return _draw(Problem(territory, settings, quick))


def _draw(problem: Problem) -> np.ndarray:
    territory, n_zones = problem.territory, problem.settings.n_zones
    has_data = territory.has_data
    if n_zones == 1:
        return np.ones(len(has_data), int)
    labels = _method(problem.settings.method)(problem)
    if (
        len(np.unique(labels[has_data])) < n_zones
        or not np.ptp(territory.seasons.typical, axis=0).max() > 1e-12
    ):
        raise InputError(
            f"The areas' seasonal patterns are too alike for {n_zones} zones. Ask for fewer."
        )
    labels = territory.neighbours.spread(labels)
    means = zone_means(territory.seasons.typical[has_data], labels[has_data])
    rank = np.argsort(np.argsort(territory.summer_over_winter(means), kind="stable"))
    return rank[labels] + 1


def _method(name: str) -> Callable[[Problem], np.ndarray]:
    """Return a method. It numbers zones from 0, and may leave areas without data at -1."""
    # Each method brings its own heavy import.
    if name == "spatial":
        from ecmicro.zones.spatial.consensus import cluster_spatial

        return cluster_spatial
    return {"kmeans": _kmeans, "ward": _ward}.get(name, _time_series_kmeans)


def _kmeans(problem: Problem) -> np.ndarray:
    """Cluster the normalised series with no regard to the map, as Vu and Parker (2017) do."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    territory, settings = problem.territory, problem.settings
    has_data = territory.has_data
    features = problem.with_variables(_normalised(problem))[has_data]
    model = KMeans(settings.n_zones, n_init=KMEANS_STARTS, random_state=settings.seed)
    # Too few distinct series are reported by the caller, for every method alike.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        labels = model.fit_predict(features, sample_weight=problem.weights[has_data])
    return territory.expand(labels)


def _normalised(problem: Problem) -> np.ndarray:
    territory, normalise = problem.territory, problem.settings.normalise or "sum"
    if normalise == "profile":
        return territory.seasons.typical
    series = filled_log_use(territory.panel, territory.seasons)
    series = series[:, territory.seasons.month_has_data]
    if normalise == "mean":
        return series - series.mean(axis=1, keepdims=True)
    totals = np.where(territory.has_data, series.sum(axis=1), 1)
    if (totals <= 0).any():
        raise InputError(
            "Use per household is near or below 1, so its logs cannot be scaled to sum to 1. "
            "State the unit, or normalise by the mean."
        )
    return series / totals[:, None]


def _ward(problem: Problem) -> np.ndarray:
    """Agglomerate by Ward's criterion, merging only neighbours."""
    from sklearn.cluster import AgglomerativeClustering

    territory = problem.territory
    neighbours = territory.neighbours.select(territory.has_data)
    features = problem.with_variables(territory.seasons.typical)[territory.has_data]
    # Detached land is tied to the area of the mainland that it is most like, however far away.
    masses = neighbours.land_masses
    mainland = np.flatnonzero(masses == np.bincount(masses).argmax())
    likest = mainland[KDTree(features[mainland]).query(zone_means(features, masses))[1]]
    ties = np.column_stack([np.unique(masses, return_index=True)[1], likest])
    pairs = np.vstack([neighbours.contacts, np.delete(ties, masses[mainland[0]], axis=0)])
    model = AgglomerativeClustering(
        problem.settings.n_zones, connectivity=adjacency(len(neighbours), pairs)
    )
    return territory.expand(model.fit_predict(features))


def _time_series_kmeans(problem: Problem) -> np.ndarray:
    """Cluster by dynamic time warping (DTW), soft-DTW or k-Shape, which allow a shift in time."""
    # tslearn warns on import that it cannot save models as HDF5.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        from tslearn.clustering import KShape, TimeSeriesKMeans

    territory, settings = problem.territory, problem.settings
    has_data, seasons = territory.has_data, territory.seasons
    profiles = seasons.typical[has_data]
    spread = profiles.std(axis=0).mean() or 1
    if settings.method == "kshape":
        spread = profiles.std(axis=1, keepdims=True) + 1e-12
        model = KShape(settings.n_zones, n_init=3, max_iter=30, random_state=settings.seed)
    else:
        model = TimeSeriesKMeans(
            settings.n_zones,
            metric=settings.method,
            metric_params=SAKOE_CHIBA_BAND
            | ({"gamma": 0.1} if settings.method == "softdtw" else {}),
            max_iter=10,
            max_iter_barycenter=5,
            random_state=settings.seed,
        )
    series, (sampler,) = (profiles / spread)[:, :, None], problem.generators(1)
    model.fit(series[np.sort(sampler.permutation(len(series))[:MOST_FITTED])])
    return territory.expand(model.predict(series))
