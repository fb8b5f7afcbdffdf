"""Confidence against the share of areas that are in their planted zone."""

import numpy as np
import pandas as pd
import pytest

import ecmicro as ec
from ecmicro.zones.confidence import zone_confidence


def calibration_gap(said, right):
    """The mean distance between what is said and what is so, over bands of what is said."""
    misses = pd.Series(np.concatenate(said) - np.concatenate(right))
    bands = np.digitize(np.concatenate(said), [0.4, 0.6, 0.8, 0.95])
    return misses.groupby(bands).sum().abs().sum() / len(misses)


def confidence_of(territory, codes):
    return zone_confidence(territory, codes, territory.seasons.typical)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("size", "months", "step", "method", "runs"),
    [(240, 12, 1.8, "spatial", 8), (60, 48, 3, "spatial", 12), (600, 24, 1.8, "kmeans", 2)],
)
def test_confidence_is_the_share_that_is_right(planted, size, months, step, method, runs):
    land = planted(size, months)
    zonings = [land.draw(step * land.strips, method=method) for _ in range(runs)]
    right = [zoning.codes == land.strips for zoning in zonings]
    assert 0.5 < np.mean(right) < 0.95
    assert calibration_gap([zoning.confidence for zoning in zonings], right) < 0.05


def test_lasting_quirks_count_as_noise(planted):
    land = planted(400)
    truth = (np.hypot(land.x - 0.5, land.y - 0.5) < 0.35).astype(int)
    zoning = land.draw(1.8 * truth + land.quirks(), 2, "kmeans", noise=0.05)
    right = zoning.codes == truth
    assert right.mean() < 0.9 and calibration_gap([zoning.confidence], [right]) < 0.05


def test_a_zone_that_splits_a_true_one_is_doubted_and_a_right_one_is_not(planted):
    land = planted(300)
    territory = land.territory(2 * land.strips)
    assert pd.Series(confidence_of(territory, land.strips)).groupby(land.strips).mean().min() > 0.8
    # The west is cut in two, and the other strips are merged.
    codes = np.where(land.strips == 0, land.y > 0.4, 2)
    confidence = confidence_of(territory, codes)
    assert min(confidence[codes == zone].mean() for zone in (0, 1)) < 0.5
    assert confidence[land.strips == 1].mean() < 0.35 < 0.8 < confidence[land.strips == 2].mean()


def test_of_two_halves_of_a_true_zone_the_one_with_its_number_is_believed(planted):
    land = planted(300)
    # The west's lesser half is also its more wintry, so it is the one that is rightly first.
    lesser = (land.strips == 0) & (land.y < 0.4)
    territory = land.territory(2 * land.strips - 0.7 * lesser)
    codes = np.where(land.strips == 0, ~lesser, 2)
    assert confidence_of(territory, codes)[lesser].mean() > 0.8


def test_a_few_wild_areas_cast_no_doubt_on_the_rest(planted):
    land = planted(200)
    wild = np.arange(200) % 20 == 0
    territory = land.territory(5 * land.strips, noise=np.where(wild, 20, 1))
    assert confidence_of(territory, land.strips)[~wild].mean() > 0.97


def test_an_area_given_or_snapped_to_the_wrong_zone_has_little_confidence(planted):
    land = planted(100)
    labels, wrong = land.strips.copy(), land.x.argmin()
    labels[wrong] = 2
    given = land.assign(8 * land.strips, labels)
    assert given.confidence.iloc[wrong] < 0.05 < 0.95 < given.confidence.median()
    # One unit takes the wrong area back, and another takes a right one away.
    west, east = np.flatnonzero(labels == 0), np.flatnonzero(land.strips == 2)
    units = pd.Series(list("aaabbb"), land.areas.index[[wrong, *west[:3], *east[:2]]])
    snapped = ec.snap_zones(given, units).confidence
    assert snapped.iloc[west[2]] < 0.05 < 0.95 < snapped.iloc[wrong]


def test_given_zones_keep_their_own_means(planted):
    land = planted(200)
    # Each of these zones is mostly one true zone, so its other areas are the ones in doubt.
    truth, labels = land.x > 0.5, land.x > 0.25
    confidence = land.assign(6 * truth, labels.astype(int)).confidence
    assert confidence[truth != labels].mean() < 0.2 < 0.9 < confidence[truth == labels].mean()


def test_an_area_with_few_months_is_left_to_its_neighbours(planted):
    land = planted(100, 48)
    odd, swing = np.hypot(land.x - 0.15, land.y - 0.5).argmin(), 5.0 * (land.x > 0.5)
    swing[odd] = 5
    whole = land.territory(swing, noise=np.where(np.arange(100) == odd, 0, 1))
    hidden = np.outer(np.arange(100) == odd, np.arange(48) >= 6)
    codes = (land.x > 0.5).astype(int)
    short = whole.hiding(hidden)
    assert confidence_of(whole, codes)[odd] < 0.1 < 0.5 < confidence_of(short, codes)[odd]
