import itertools

import numpy as np
import pandas as pd
import pytest
from pyproj import Geod

from ecmicro.geostat.field_tests.pairs import MOST_PAIRS, sample_pairs, two_modes


def test_a_small_zone_gives_every_pair_as_pandas_and_pyproj_would():
    generator = np.random.default_rng(0)
    lonlat, series = generator.normal([-118, 34], 0.3, (9, 2)), generator.normal(3, 1, (9, 24))
    series[generator.uniform(size=series.shape) < 0.2] = np.nan
    covariance, sphere = pd.DataFrame(series.T).cov(), Geod(a=6371008.8, f=0)
    expected = [
        (sphere.inv(*lonlat[a], *lonlat[b])[2] / 1000, covariance.loc[a, b])
        for a, b in itertools.combinations(range(9), 2)
    ]
    found = sample_pairs(lonlat, series).sort_values("distance_km")
    np.testing.assert_allclose(found, sorted(expected), atol=1e-8)


def test_a_large_zone_is_sampled_evenly_without_repeats():
    lon = np.random.default_rng(0).uniform(0, 1, 200_000)
    pairs = sample_pairs(np.column_stack([lon, 0 * lon]), np.zeros((len(lon), 3)))
    assert pairs.distance_km.nunique() == MOST_PAIRS
    # Two uniform points on a segment are a third of its length apart on average.
    assert pairs.distance_km.mean() == pytest.approx(111.2 / 3, rel=0.02)


@pytest.mark.parametrize("count", [40, 500])
def test_only_a_zone_of_two_parts_has_two_typical_distances(count):
    def modes(lonlat):
        return two_modes(sample_pairs(lonlat, np.zeros((count, 3))).distance_km.to_numpy(), count)

    for seed in range(10):
        generator = np.random.default_rng(seed)
        town = generator.normal(0, 0.05, (count, 2))
        assert modes(town) is None
        assert modes(generator.uniform(0, [1, 0.1], (count, 2))) is None
        town[: count // 3, 0] += 0.5
        near, far = modes(town)
        assert near < 15
        assert far == pytest.approx(55.6, rel=0.15)
