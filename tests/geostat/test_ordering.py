import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from ecmicro.geostat.vecchia import coarse_to_fine, earlier_neighbours


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=40))
def test_order_holds_every_point_once_even_with_repeats(points):
    assert sorted(coarse_to_fine(np.array(points, float))) == list(range(len(points)))


def test_first_points_cover_the_region_despite_a_dense_city():
    random = np.random.default_rng(0)
    points = np.vstack([random.normal(0.5, 0.01, (3000, 2)), random.random((300, 2))])
    first = points[coarse_to_fine(points)[:64]]
    assert cdist(points, first).min(axis=1).max() < 0.15


@given(st.integers(1, 300), st.integers(1, 12))
def test_neighbours_are_those_of_a_full_search(size, count):
    points = np.random.default_rng(size).random((size, 2)) ** 4
    distances = cdist(points, points)
    for point, row in enumerate(earlier_neighbours(points, count)):
        nearest = np.argsort(distances[point, : point + 1])[: count + 1]
        assert row[row >= 0].tolist() == nearest[::-1].tolist()
