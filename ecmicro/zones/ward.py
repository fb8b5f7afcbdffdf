"""Ward's agglomeration, merging only neighbours."""

import numpy as np

from ecmicro.geometry.neighbours import adjacency
from ecmicro.zones.problem import Drawing, Problem

RESAMPLES = 12


def draw_ward(problem: Problem) -> Drawing:
    """Merge neighbouring areas, the most alike first, until the zones are left."""
    from sklearn.cluster import AgglomerativeClustering

    territory = problem.territory
    neighbours = territory.neighbours.select(territory.has_data)
    model = AgglomerativeClustering(
        problem.settings.n_zones, connectivity=adjacency(len(neighbours), neighbours.pairs)
    )

    def cluster(profiles: np.ndarray) -> np.ndarray:
        features = problem.with_variables(profiles)[territory.has_data]
        return territory.expand(model.fit_predict(features))

    generators = problem.generators(0 if problem.quick else RESAMPLES)
    return Drawing(
        cluster(territory.seasons.typical),
        [cluster(territory.seasons.resampled(generator)) for generator in generators],
    )
