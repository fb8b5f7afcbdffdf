"""Clustering seasonal profiles by distances that forgive a shift in time, from tslearn."""

import warnings

import numpy as np

from ecmicro.zones.problem import Drawing, Problem

RESAMPLES = 8
# Billing cycles shift use by up to a month. More warping would erase the season itself.
BAND = {"global_constraint": "sakoe_chiba", "sakoe_chiba_radius": 1}
# Centres are fitted to a sample, since tslearn compares series one pair at a time.
MOST_FITTED = 600


def draw_warped(problem: Problem) -> Drawing:
    """Cluster by DTW, soft-DTW or k-Shape."""
    # tslearn warns on import that it cannot save models as HDF5.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        from tslearn.clustering import KShape, TimeSeriesKMeans

    territory, settings = problem.territory, problem.settings
    has_data, seasons = territory.has_data, territory.seasons
    spread = seasons.typical[has_data].std(axis=0).mean() or 1

    def series(profiles: np.ndarray) -> np.ndarray:
        profiles = profiles[has_data]
        if settings.method == "kshape":
            return (profiles / (profiles.std(axis=1, keepdims=True) + 1e-12))[:, :, None]
        return (profiles / spread)[:, :, None]

    if settings.method == "kshape":
        model = KShape(settings.n_zones, n_init=3, max_iter=30, random_state=settings.seed)
    else:
        model = TimeSeriesKMeans(
            settings.n_zones,
            metric=settings.method,
            metric_params=BAND | ({"gamma": 0.1} if settings.method == "softdtw" else {}),
            max_iter=10,
            max_iter_barycenter=5,
            random_state=settings.seed,
        )
    sampler, *generators = problem.generators(1 + (0 if problem.quick else RESAMPLES))
    typical = series(seasons.typical)
    model.fit(typical[np.sort(sampler.permutation(len(typical))[:MOST_FITTED])])
    return Drawing(
        territory.expand(model.predict(typical)),
        [territory.expand(model.predict(series(seasons.resampled(g)))) for g in generators],
    )
