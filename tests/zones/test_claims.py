"""The sentences of the report's zone sections: how often each is said, and that it is true."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ecmicro as ec
from ecmicro.core.neighbours import Neighbours
from ecmicro.report.sections import zones as sections
from ecmicro.zones.pattern import assess_pattern
from ecmicro.zones.problem import Settings
from ecmicro.zones.scores import agreement, chance_fit, pieces_by_zone
from ecmicro.zones.selection import STABLE, PieceTradeOff, choose_zone_count

NULLS = {
    "noise": lambda land: land.territory(0),
    "lasting quirks": lambda land: land.territory(5 * land.quirks()),
    "unequal noise": lambda land: land.territory(0, noise=np.exp(land.quirks())),
    "weather": lambda land: land.territory(0, weather=3 * land.field(0.3, count=land.months)),
}


def text_of(section):
    blocks = [getattr(block, "caption", block) for block in section.blocks]
    return " ".join([*section.conclusions, *blocks])


def verdicts(territories):
    counts = Counter(assess_pattern(territory).verdict for territory in territories)
    return Counter({verdict: count / counts.total() for verdict, count in counts.items()})


@pytest.mark.slow
@pytest.mark.parametrize("size", [12, 120])
def test_zones_are_claimed_in_a_twentieth_of_maps_that_have_none(planted, size):
    land = planted(size)
    found = {name: verdicts(null(land) for _ in range(30)) for name, null in NULLS.items()}
    # Both limits are 2.5 standard errors above 5%.
    assert max(shares["zones"] for shares in found.values()) <= 0.15
    assert np.mean([shares["zones"] for shares in found.values()]) <= 0.1
    assert found["weather"]["too few years to tell"] > 0.05
    assert found["noise"]["no zones" if size > 20 else "too few areas to tell"] > 0.8


@pytest.mark.slow
@pytest.mark.parametrize(("size", "months", "step"), [(12, 24, 20), (12, 12, 20), (120, 12, 1.8)])
def test_two_zones_are_seen_on_a_small_map_or_in_one_noisy_year(planted, size, months, step):
    lands = [planted(size, months, seed) for seed in range(5)]
    found = verdicts(land.territory(step * (land.x > np.median(land.x))) for land in lands * 4)
    assert found["zones"] >= 0.8 and not found["no zones"]


def test_no_zones_is_said_only_where_a_pattern_is_ruled_out(planted):
    land = planted(24)
    found = verdicts(land.territory(5 * land.quirks() + 8 * (land.x > 0.5)) for _ in range(20))
    assert found["too few areas to tell"] > 0.2 and found["no zones"] <= 0.1


def test_a_pattern_too_faint_to_be_of_use_is_no_zones(planted):
    land = planted(2_500, 12)
    pattern = assess_pattern(land.territory(0.55 * (land.x > 0.5)))
    assert pattern.p_value < 0.05 and pattern.verdict == "no zones"


def test_a_close_fit_on_a_few_scattered_areas_is_not_called_noise(planted):
    land = planted(12)
    zoning = land.draw(30 * (np.argsort(np.argsort(land.x)) % 2), 2, "kmeans")
    (headline,) = sections._headlines(zoning)
    assert zoning.fit > 0.9 and "too few areas to tell" in headline
    assert "zones_unproven" in {finding.code for finding in zoning.findings}


@pytest.mark.slow
def test_held_out_fit_and_stability_of_noise_are_those_of_chance(planted):
    land = planted(30)
    zonings = [land.draw(0, method="ward") for _ in range(20)]
    chance = chance_fit(3, 30)
    # The fits of 20 maps have a standard error of 0.005.
    assert np.mean([zoning.holdout.fit for zoning in zonings]) == pytest.approx(chance, abs=0.015)
    assert np.mean([zoning.fit for zoning in zonings]) > 1.5 * chance
    assert not any(zoning.holdout.stability >= STABLE for zoning in zonings)
    assert "at random would explain 7%" in text_of(sections.reliability_section(zonings[0], None))


@pytest.mark.slow
def test_borders_are_called_unstable_only_where_they_are_wrong(planted):
    land = planted(90, 48)
    zonings = [land.draw(step * land.strips, method="ward") for step in [2, 3, 5, 8] * 4]
    unstable = np.array([zoning.holdout.stability < STABLE for zoning in zonings])
    right = np.array([agreement(zoning.codes, land.strips) > 0.95 for zoning in zonings])
    assert right.sum() >= 5 and unstable.sum() >= 5 and not (unstable & right).any()
    said = [
        bool(sections.reliability_section(zonings[pick(unstable)], None).conclusions)
        for pick in (np.argmax, np.argmin)
    ]
    assert said == [True, False]


@pytest.mark.slow
def test_the_number_of_zones_is_the_planted_one_or_one_with_its_reason(planted):
    land, settings = planted(40), Settings(method="ward")
    planted_curves = [
        choose_zone_count(land.territory(9 * land.strips), settings) for _ in range(8)
    ]
    assert [curve.chosen for curve in planted_curves].count(3) >= 7
    curves = [choose_zone_count(NULLS["lasting quirks"](land), settings) for _ in range(8)]
    assert [curve.chosen for curve in curves].count(1) >= 7
    zoning = ec.find_zones(land.territory(0).panel, land.areas, "auto", method="ward")
    assert "not shown to follow the map" in text_of(sections.reliability_section(zoning, None))


@pytest.mark.slow
def test_a_zone_without_seasons_is_seldom_given_a_peak(planted):
    land = planted(30)
    side = (land.x > 0.5).astype(int)
    ends = [sections._headlines(land.draw(20 * side, 2, "ward", noise=2))[1] for _ in range(24)]
    assert np.mean(["Zone 1 has no clear peak" in sentence for sentence in ends]) >= 0.87
    assert all("Zone 2 peaks in" in sentence for sentence in ends)


@pytest.mark.slow
def test_drawn_zones_do_not_beat_the_true_ones_unless_flattered(planted):
    def advantage(land):
        zonings = (land.draw(1.5 * land.strips, method="kmeans") for _ in range(8))
        found = [ec.compare_zones(zoning, land.labelled(land.strips)) for zoning in zonings]
        wins = [each.table.fit.iloc[0] > each.table.fit.iloc[1] for each in found]
        return np.mean(wins), "flatters" in text_of(sections.comparison_section(found[0]))

    assert advantage(planted(60, 24)) == (0, False)
    assert advantage(planted(60, 12)) == (1, True)


def test_given_zones_are_not_said_to_be_held_out_and_drawn_rivals_are(planted):
    land = planted(60)
    given = land.assign(2 * land.strips, land.strips)
    drawn = ec.find_zones(given.panel, land.areas, 3, method="kmeans")
    same = ec.compare_zones(given, given.zones)
    assert given.holdout is None and not same.held_out
    assert same.table.fit.tolist() == pytest.approx([given.fit] * 2)
    text = text_of(sections.comparison_section(same)) + " ".join(sections._headlines(given))
    assert "earlier years" not in text and "not drawn on" not in text
    assert "held-out" not in ec.snap_zones(given, given.zones).conclusion
    fits = ec.compare_zones(drawn, given).table.fit.tolist()
    assert ec.compare_zones(given, drawn).table.fit.tolist() == pytest.approx(fits[::-1])
    assert fits[0] == pytest.approx(drawn.holdout.fit)


def test_zones_are_paired_one_to_one_as_the_text_says(planted):
    land = planted(60)
    zoning = land.assign(9 * land.strips, np.where(land.strips == 2, "east", "west"))
    comparison = ec.compare_zones(zoning, land.labelled(land.strips))
    sizes = np.bincount(land.strips)
    assert comparison.pairing.to_dict() == {sizes[:2].argmax(): "west", 2: "east"}
    assert comparison.moved == 500 * sizes[:2].min()
    assert "1 existing zone without a partner" in text_of(sections.comparison_section(comparison))


def test_areas_and_pieces_are_counted_one_way(planted):
    land = planted(60)
    # A row of areas has no data, and no label in the other zoning. It would cut each strip in two.
    gap = abs(land.y - 0.5) < 0.12
    panel = land.territory(9 * land.strips).panel.hiding(gap[:, None])
    panel = replace(panel, households=panel.households * np.nan)
    zoning = ec.assign_zones(panel, land.areas, land.labelled(land.strips))
    count, summary = 60 - gap.sum(), zoning.summary
    assert (summary.areas.sum(), summary.areas_without_data.sum()) == (count, gap.sum())
    assert f"{count} areas with data" in repr(zoning)
    size, ends = sections._headlines(zoning)
    assert f"{count} areas with data" in size and "at the other, Zone 2 peaks in July" in ends
    assert ec.compare_zones(zoning, zoning).crosstab.sum().sum() == count
    assert list(ec.compare_zones(zoning, zoning.zones[~gap]).table.pieces) == [3, 3]


def test_the_zones_pieces_add_up_and_an_island_is_not_one():
    # A chain of seven areas, and an island of two.
    contacts = np.array([(n, n + 1) for n in range(8) if n != 6])
    neighbours = Neighbours(np.c_[np.arange(9.0), np.zeros(9)], contacts)
    for codes, pieces in {"000001011": [2, 1], "001111100": [1, 1], "000111022": [1, 1, 1]}.items():
        assert list(pieces_by_zone(neighbours, np.array(list(codes), int))) == pieces


def test_caps_are_said_to_change_nothing_only_if_the_fit_is_the_same_too():
    table = pd.DataFrame({"max_pieces": [3, 9, None], "pieces": [3, 3, 40], "fit": [0.5, 0.5, 0.9]})
    assert PieceTradeOff(table).is_flat
    assert not PieceTradeOff(table.assign(fit=[0.5, 0.6, 0.9])).is_flat
    assert not PieceTradeOff(table.assign(pieces=[3, 4, 40])).is_flat
