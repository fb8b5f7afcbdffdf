import numpy as np
import pandas as pd
import pytest

import ecmicro as ec


def test_new_areas_join_existing_zones_which_keep_their_labels(small_city, small_zoning):
    named = small_zoning.zones.map({1: "coast", 2: "hills", 3: "basin", 4: "valley"})
    new = named.index[::5]
    assigned = ec.assign_zones(small_zoning.panel, small_city.areas, named.drop(new))
    assert (assigned.zones.drop(new) == named.drop(new)).all()
    assert (assigned.zones[new] == named[new]).mean() > 0.85


def test_snapping_keeps_units_whole_and_reports_the_fit_lost(small_city, small_zoning):
    snapping = ec.snap_zones(small_zoning, "district")
    assert (snapping.zoning.zones.groupby(small_city.areas.district).nunique() == 1).all()
    assert snapping.moved.any()
    assert 0 < snapping.fit_lost < 0.4
    by_shape = ec.snap_zones(small_zoning, small_city.areas.dissolve("district").to_crs(3310))
    pd.testing.assert_series_equal(by_shape.zoning.zones, snapping.zoning.zones)


def test_a_comparison_counts_the_households_that_move(small_zoning):
    other = (10 - small_zoning.zones).rename("official")
    moved = small_zoning.confidence[small_zoning.zones == 1].nlargest(3).index
    other[moved] = 6
    comparison = ec.compare_zones(small_zoning, other)
    households = small_zoning.territory.households
    assert comparison.moved == pytest.approx(households[moved].sum())
    assert comparison.crosstab.loc[1, 6] == round(comparison.moved)


def test_the_crude_official_zones_fit_worse_on_later_years(small_zoning):
    comparison = ec.compare_zones(small_zoning, "official_zone")
    assert comparison.held_out
    assert comparison.table.fit["ecmicro"] > comparison.table.fit["official_zone"] + 0.2


def test_held_out_zones_never_see_the_later_years(small_city, small_zoning):
    usage = small_city.usage.copy()
    later = usage.month >= "2021"
    shuffled = np.random.default_rng(0).permutation(small_city.areas.index)
    usage.loc[later, "area_id"] = usage.area_id[later].map(
        dict(zip(small_city.areas.index, shuffled, strict=True))
    )
    holdout = ec.find_zones(ec.read_usage(usage), small_city.areas, 4).holdout
    assert holdout.fit < 0.06
    assert abs(holdout.stability) < 0.35
    assert small_zoning.holdout.fit > 0.6


def test_kmeans_needs_more_pieces_than_any_cap(small_zoning):
    table = small_zoning.trade_off().table
    capped = table.dropna(subset="max_pieces")
    assert (capped.pieces <= capped.max_pieces).all()
    assert table.pieces.iloc[-1] > capped.pieces.max()
