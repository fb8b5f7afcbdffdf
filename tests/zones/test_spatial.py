import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from libpysal.graph import Graph
from sklearn.metrics import adjusted_rand_score

import ecmicro as ec
from ecmicro.zones.clustering import redraw
from ecmicro.zones.problem import Settings


def recovery(zones, city):
    return adjusted_rand_score(city.areas.true_zone[zones.index], zones)


def patches(areas, zones):
    """Count the patches with Shapely. The buffer joins polygons that meet at a corner."""
    grown = areas.to_crs(3857).buffer(1).to_frame("geometry").assign(zone=zones)
    return len(grown.dissolve("zone").explode())


def test_planted_zones_are_found_and_numbered_from_winter_to_summer(small_city, small_zoning):
    assert recovery(small_zoning.zones, small_city) > 0.8
    cycles = small_zoning.cycles
    assert (
        cycles[[7, 8, 9]].mean(axis=1) - cycles[[1, 2, 12]].mean(axis=1)
    ).is_monotonic_increasing
    assert list(cycles.index) == [1, 2, 3, 4]
    np.testing.assert_allclose(cycles.mean(axis=1), 0, atol=1e-9)


@pytest.mark.parametrize("noise", [2, 3])
def test_noise_hurts_less_than_it_hurts_kmeans(noise):
    city = ec.simulate_city(700, noise=noise, seed=noise)
    panel = ec.read_usage(city.usage)
    ours = recovery(ec.find_zones(panel, city.areas, 4).zones, city)
    for normalise in ("sum", "profile"):
        rival = ec.find_zones(panel, city.areas, 4, method="kmeans", normalise=normalise)
        assert ours > recovery(rival.zones, city) + 0.2


@settings(max_examples=8)
@given(
    count=st.integers(2, 8),
    spare=st.integers(0, 6),
    floor=st.integers(2, 20),
    seed=st.integers(0, 99),
)
def test_the_count_the_cap_and_the_floor_always_hold(small_zoning, count, spare, floor, seed):
    territory = small_zoning.territory
    wanted = Settings(count, max_pieces=count + spare, min_areas=floor, compactness=0.2, seed=seed)
    zones = redraw(wanted, territory)
    assert set(zones) == set(range(1, count + 1))
    assert patches(territory.areas, zones) <= count + spare
    assert np.bincount(zones[territory.has_data])[1:].min() >= floor


def test_row_order_unit_and_crs_change_nothing(small_city, small_zoning):
    usage = small_city.usage.sample(frac=1, random_state=0)
    usage = usage.assign(kwh=usage.kwh / 29.3).rename(columns={"kwh": "therms"})
    areas = small_city.areas.sample(frac=1, random_state=1).to_crs(3310)
    again = ec.find_zones(ec.read_usage(usage), areas, 4)
    pd.testing.assert_frame_equal(again.to_frame(), small_zoning.to_frame())


def test_a_floor_on_households_is_met(small_zoning):
    floor = 0.22 * small_zoning.summary.households.sum()
    assert small_zoning.summary.households.min() < floor
    territory = small_zoning.territory
    zoning = ec.find_zones(territory.panel, territory.areas, 4, min_households=floor, weighted=True)
    assert zoning.summary.households.min() >= floor


def test_compactness_shortens_the_boundaries(small_zoning):
    territory = small_zoning.territory
    loose, tight = (
        territory.neighbours.share_cut(redraw(Settings(7, compactness=cost), territory))
        for cost in (0, 4)
    )
    assert tight < 0.8 * loose


def test_one_odd_area_founds_no_zone_and_a_trend_moves_none(small_city, small_zoning):
    usage = small_city.usage.astype({"kwh": float})
    months = pd.PeriodIndex(usage.month, freq="M")
    odd = small_zoning.confidence.idxmax()
    usage.loc[(usage.area_id == odd) & months.month.isin([4, 5]), "kwh"] *= 4
    solar = usage.area_id.isin(small_city.areas.index[::3])
    usage.loc[solar, "kwh"] *= 0.88 ** ((months.asi8 - months.asi8.min())[solar] / 12)
    zoning = ec.find_zones(ec.read_usage(usage), small_city.areas, 4)
    assert adjusted_rand_score(zoning.zones, small_zoning.zones) > 0.9
    assert zoning.pieces <= small_zoning.pieces


def test_confidence_is_lower_at_boundaries_and_zero_without_data(small_zoning):
    territory, codes = small_zoning.territory, small_zoning.codes
    pairs = territory.neighbours.contacts
    edge = np.isin(np.arange(len(codes)), pairs[codes[pairs[:, 0]] != codes[pairs[:, 1]]])
    confidence = small_zoning.confidence.to_numpy()
    known = territory.has_data
    assert confidence[edge & known].mean() < confidence[~edge & known].mean()
    assert set(confidence[~known]) == {0}
    for area in np.flatnonzero(~known):
        assert codes[area] in codes[np.setdiff1d(pairs[(pairs == area).any(axis=1)], area)]


def test_points_and_a_users_graph_serve_as_well_as_polygons(small_city, small_zoning):
    points = small_city.areas.set_geometry(small_city.areas.representative_point())
    panel = small_zoning.panel
    assert recovery(ec.find_zones(panel, points, 4).zones, small_city) > 0.75
    graph = Graph.build_fuzzy_contiguity(small_city.areas)
    given_graph = ec.find_zones(panel, points, 4, neighbours=graph)
    pd.testing.assert_series_equal(given_graph.zones, small_zoning.zones)


def test_pge_zones_beat_the_official_map_on_later_years(real_data):
    panel = ec.read_usage(real_data / "billing" / "pge")
    zoning = ec.find_zones(panel, ec.read_areas(real_data / "areas" / "california_zcta.gpkg"), 9)
    ours, official = ec.compare_zones(zoning, "cec_zone").table.fit
    assert 1 - ours < 0.6 * (1 - official)
    stations = real_data / "weather" / "california_normals.csv"
    assert ec.climate_evidence(zoning, stations=stations).is_climatic
