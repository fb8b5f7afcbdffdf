import geopandas as gpd
import numpy as np
import pytest
import shapely

from ecmicro.core.crs import centres_km, great_circle_km
from ecmicro.core.neighbours import components, find_neighbours


def neighbours_of(shapes):
    areas = gpd.GeoDataFrame(geometry=list(shapes), crs=3310)
    return find_neighbours(areas, centres_km(areas))


def squares(*columns):
    return [shapely.box(1000 * x, 0, 1000 * x + 1000, 1000) for x in columns]


def test_an_island_is_tied_to_the_nearest_shore_and_costs_no_piece():
    neighbours = neighbours_of(squares(0, 1, 2, 3, 4, 9))
    assert neighbours.contacts.tolist() == [[0, 1], [1, 2], [2, 3], [3, 4]]
    assert neighbours.ferries.tolist() == [[4, 5]]
    assert neighbours.count_pieces(np.array([0, 0, 1, 1, 1, 1])) == 2
    assert neighbours.count_pieces(np.array([0, 1, 1, 0, 0, 1])) == 3
    assert neighbours.spread(np.array([0, -1, 0, 1, -1, -1])).tolist() == [0, 0, 0, 1, 1, 1]


def test_points_are_joined_locally_and_only_a_ferry_crosses_a_bay():
    xy = np.random.default_rng(0).uniform(0, 5000, (200, 2))
    xy[100:, 0] += 40_000
    xy[1] = xy[0]
    neighbours = neighbours_of(shapely.points(xy))
    assert components(200, neighbours.contacts).tolist() == [0] * 100 + [1] * 100
    assert ((neighbours.pairs < 100).sum(axis=1) == 1).sum() == 1


@pytest.mark.parametrize("lon", [-118.0, 179.7])
def test_plane_distances_match_the_globe_even_across_the_date_line(lon):
    lonlat = np.array([[lon, 34.0], [(lon + 0.6 + 180) % 360 - 180, 34.5]])
    xy = centres_km(gpd.GeoDataFrame(geometry=shapely.points(lonlat), crs=4326))
    # The sphere and the ellipsoid differ by up to 0.3%.
    assert np.linalg.norm(xy[0] - xy[1]) == pytest.approx(78.3, rel=0.003)
    assert great_circle_km(lonlat[:1], lonlat[1:])[0] == pytest.approx(78.3, rel=0.003)
