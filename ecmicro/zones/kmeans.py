"""The paper's zones: k-means on each area's series, with no regard to the map."""

import warnings

import numpy as np

from ecmicro.errors import InputError
from ecmicro.zones.problem import Drawing, Problem
from ecmicro.zones.profiles import filled_log_hec

RESAMPLES = 24
STARTS = 10


def draw_kmeans(problem: Problem) -> Drawing:
    """Cluster the normalised series."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    territory, settings = problem.territory, problem.settings
    has_data, seasons = territory.has_data, territory.seasons
    weights = problem.weights[has_data]
    shapes = _normalised(problem)

    def cluster(shapes: np.ndarray, start: np.ndarray | None) -> np.ndarray:
        features = problem.with_variables(shapes)[has_data]
        model = KMeans(settings.n_zones, n_init=STARTS, random_state=settings.seed)
        if start is not None:
            centres = [features[start == zone].mean(axis=0) for zone in np.unique(start)]
            model.set_params(init=np.array(centres), n_init=1, n_clusters=len(centres))
        # Too few distinct series are reported by the caller, for every method alike.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return model.fit_predict(features, sample_weight=weights)

    def resample(generator: np.random.Generator) -> np.ndarray:
        if settings.normalise == "profile":
            return seasons.resampled(generator)
        return shapes * np.sqrt(seasons.month_weights(generator))

    labels = cluster(shapes, None)
    generators = problem.generators(0 if problem.quick else RESAMPLES)
    resampled = [cluster(resample(generator), labels) for generator in generators]
    return Drawing(territory.expand(labels), [territory.expand(each) for each in resampled])


def _normalised(problem: Problem) -> np.ndarray:
    territory, normalise = problem.territory, problem.settings.normalise or "sum"
    if normalise == "profile":
        return territory.seasons.typical
    series = filled_log_hec(territory.panel, territory.seasons)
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
