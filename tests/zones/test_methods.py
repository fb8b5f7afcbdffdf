import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import ecmicro as ec


@pytest.fixture(scope="module")
def clean():
    city = ec.simulate_city(90, months=24, noise=0.3, defects=False)
    return ec.read_usage(city.usage), city.areas


def test_kmeans_is_the_papers_recipe(clean):
    panel, areas = clean
    logs = np.log10(panel.usage / panel.households)
    expected = KMeans(3, n_init=30, random_state=1).fit_predict(logs.div(logs.sum(axis=1), axis=0))
    assert adjusted_rand_score(ec.find_zones(panel, areas, method="kmeans").zones, expected) == 1


@pytest.mark.parametrize("normalise", ["mean", "profile"])
def test_the_other_normalisations_ignore_each_areas_level(clean, normalise):
    panel, areas = clean
    rows = panel.to_frame()
    scale = rows.area_id.cat.codes % 7 + 1
    scaled = ec.read_usage(rows.assign(usage=rows.usage * scale))
    first, second = (
        ec.find_zones(each, areas, method="kmeans", normalise=normalise) for each in (panel, scaled)
    )
    pd.testing.assert_series_equal(first.zones, second.zones)


@pytest.mark.parametrize("method", ["ward", "dtw", "softdtw", "kshape"])
def test_each_comparison_method_finds_most_of_the_planted_zones(clean, method):
    panel, areas = clean
    zoning = ec.find_zones(panel, areas, 4, method=method)
    assert list(zoning.labels) == [1, 2, 3, 4]
    assert adjusted_rand_score(zoning.zones, areas.true_zone) > 0.55
    assert 0.8 < zoning.confidence.mean() <= 1
    assert method != "ward" or zoning.pieces == 4


def test_a_variable_can_join_the_clustering(clean):
    panel, areas = clean
    north = (areas.bounds.miny > areas.bounds.miny.median()).astype(int)
    zoning = ec.find_zones(
        panel, areas.assign(north=north), 2, variables=["north"], variable_share=0.8
    )
    assert adjusted_rand_score(zoning.zones, north) > 0.9
    assert "no evidence" in ec.climate_evidence(zoning, columns=["north"]).table.verdict[0]


def test_auto_finds_the_planted_number(planted):
    land = planted(80, 48)
    quadrants = 2 * (land.x > 0.5) + (land.y > 0.5)
    zoning = ec.find_zones(land.territory(10 * quadrants).panel, land.areas, "auto")
    assert len(zoning.labels) == zoning.curve.chosen == 4
    drawn = zoning.curve.plot().axes[0].lines[0]
    np.testing.assert_array_equal(drawn.get_ydata(), zoning.curve.table.fit)


def test_a_city_without_zones_is_said_to_have_none():
    city = ec.simulate_city(200, months=48, contrast=0)
    panel = ec.read_usage(city.usage)
    assert len(ec.find_zones(panel, city.areas, "auto").labels) == 1
    forced = ec.find_zones(panel, city.areas, 3)
    assert "no zones worth drawing" in repr(forced)
    assert "no_zones" in {finding.code for finding in forced.findings}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"n_zones": 91}, "more than the 90 areas"),
        ({"n_zones": 0}, "from 1 to"),
        ({"n_zones": 2.5}, "whole number"),
        ({"max_pieces": 2}, "cannot lie in 2 pieces"),
        ({"min_areas": 40}, "Lower the floor"),
        ({"method": "skater"}, "not one of"),
        ({"method": "kmeans", "max_pieces": 5}, "`max_pieces=` has no effect with"),
        ({"variables": ["height"]}, "no column 'height'"),
    ],
)
def test_impossible_requests_are_refused(clean, options, cause):
    with pytest.raises(ec.InputError, match=cause):
        ec.find_zones(*clean, **options)


def test_areas_with_other_ids_are_refused(clean):
    panel, areas = clean
    with pytest.raises(ec.InputError, match="do not match"):
        ec.find_zones(panel, areas.rename(index="x{}".format))
