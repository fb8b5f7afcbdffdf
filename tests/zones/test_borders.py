"""Steps against slopes, on fields whose jumps are planted."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ecmicro as ec
from ecmicro.report.sections.zones import borders_section

SMOOTH = {
    "ramp": lambda land: 3 * land.x,
    "wave": lambda land: 1.3 * np.sin(6 * land.x + 2 * land.y),
    "hill": lambda land: 3.5 * np.exp(-((land.x - 0.4) ** 2 + (land.y - 0.5) ** 2) / 0.12),
    "smooth field": lambda land: 1.2 * land.field(0.2),
    "rough field": lambda land: 1.3 * land.field(0.4, smooth=False),
}


def verdicts(zonings):
    counts = Counter(v for zoning in zonings for v in ec.assess_borders(zoning).table.verdict)
    return Counter({verdict: count / counts.total() for verdict, count in counts.items()})


@pytest.mark.slow
@pytest.mark.parametrize(("size", "method"), [(60, "spatial"), (240, "spatial"), (500, "kmeans")])
def test_fields_without_a_jump_seldom_show_a_step(planted, size, method):
    land = planted(size, crowding=1.5)
    found = verdicts(
        land.draw(strength * field(land) + land.quirks(), method=method, noise=0.5)
        for field in SMOOTH.values()
        for strength in (3, 8)
    )
    # About 25 borders: at a rate of 5%, more than three would be steps once in 30 times.
    assert found["step"] <= 0.12


@pytest.mark.slow
def test_true_steps_are_found_under_correlated_residuals_and_a_ramp_is_a_slope(planted):
    land = planted(240)
    steps = verdicts(land.draw(6 * land.strips + land.field(0.15)) for _ in range(5))
    assert steps["step"] >= 0.9
    assert verdicts(land.draw(18 * land.x) for _ in range(5))["slope"] >= 0.9


@pytest.mark.slow
def test_the_bounds_cover_a_jump_on_a_curved_field(planted):
    land, covered = planted(200), []
    side = (land.x + 0.1 * np.sin(8 * land.y) > 0.5).astype(int)
    for _ in range(14):
        swing = 10 * side + 10 * land.x + 3 * land.field(0.25)
        row = ec.assess_borders(land.assign(swing, side)).table.iloc[0]
        share = 10 / (swing[side == 1].mean() - swing[side == 0].mean())
        covered.append([row.lower < share < row.upper, abs(row.jump - share) < 0.1])
    assert (np.mean(covered, axis=0) >= 0.85).all()


def test_a_long_border_is_judged_on_its_whole_length_and_on_areas_with_data(planted):
    land = planted(900)
    side = (land.x > 0.5).astype(int)
    # The change is spread over ever more of the map towards the north.
    swing = 20 * np.where(land.y < 0.5, side, 2 * land.x - 0.5)
    jump = ec.assess_borders(land.assign(swing, side)).table.jump.item()
    assert jump == pytest.approx(0.5, abs=0.15)
    panel = land.territory(20 * side).panel.hiding(land.rng.random((900, 1)) < 0.3)
    row = ec.assess_borders(ec.assign_zones(panel, land.areas, land.labelled(side))).table.iloc[0]
    assert row.jump == pytest.approx(1, abs=0.05)


def test_many_areas_sorted_by_their_noise_are_not_called_too_few(planted):
    land = planted(600)
    borders = ec.assess_borders(land.draw(5 * land.x, 2, "kmeans"))
    assert list(borders.table.verdict) == ["too noisy to tell"]
    assert "differ too much" in borders.conclusion


def test_a_steep_but_smooth_change_is_a_slope(planted):
    land = planted(400)
    zoning = land.assign(40 * np.tanh(10 * (land.x - 0.5)), (land.x > 0.5).astype(int), noise=0.3)
    borders = ec.assess_borders(zoning)
    assert borders.table.upper.item() < 0.2 and borders.divides_a_gradient
    # One short slope beside a long border that cannot be told says little of the whole map.
    table = pd.DataFrame({"contacts": [5, 50], "verdict": ["slope", "too few areas to tell"]})
    assert not replace(borders, table=table).divides_a_gradient


def test_a_step_and_a_slope_on_one_map_are_named_and_drawn(planted):
    land = planted(240)
    names = np.array(["coast", "hills", "valley"])[land.strips]
    zoning = land.assign(30 * land.x + 30 * (land.strips == 2), names)
    borders = ec.assess_borders(zoning)
    table = borders.table.set_index(["zone", "other_zone"])
    assert table.verdict.to_dict() == {("coast", "hills"): "slope", ("hills", "valley"): "step"}
    # A swing of 10 is 0.05 in log10 use, whose root mean square over the year is 8.5%.
    assert table.difference_pct["coast", "hills"] == pytest.approx(8.5, abs=0.7)
    assert not borders.divides_a_gradient and "step at 1 of the 2 borders" in borders.conclusion
    axes = borders.plot().axes[0]
    assert [text.get_text() for text in axes.get_legend().get_texts()][:2] == ["Step", "Slope"]
    # The map is 50 km wide about 0, so the strips meet at 8 km to each side.
    middles = [np.vstack(lines.get_segments())[:, 0].mean() for lines in axes.collections[-2:]]
    assert middles == pytest.approx([8.3, -8.3], abs=2.5)
    (section,) = borders_section(borders)
    assert [row[-1] for row in section.blocks[-1].rows] == ["Slope", "Step"]


def test_a_ramp_of_points_is_said_to_be_a_gradient(planted):
    land = planted(200)
    points = land.areas.set_geometry(land.areas.centroid)
    zoning = ec.assign_zones(land.territory(30 * land.x).panel, points, land.labelled(land.strips))
    borders = ec.assess_borders(zoning)
    assert borders.conclusion.startswith("The zones divide a gradient")
    assert len(borders.plot().axes[0].collections[-1].get_segments()) > 30


def test_a_small_map_noise_and_one_zone_get_no_verdict(planted):
    small, large = planted(12), planted(150)
    side = (small.x > np.quantile(small.x, 0.4)).astype(int)
    borders = ec.assess_borders(small.assign(30 * side, side))
    assert list(borders.table.verdict) == ["too few areas to tell"]
    assert borders.conclusion.startswith("There are too few areas to tell")
    noise = ec.assess_borders(large.assign(0, large.strips))
    whole = ec.assess_borders(large.assign(30 * large.x, 1))
    assert set(noise.table.verdict) == {"no zones"} and whole.table.empty
    assert borders_section(noise) == borders_section(whole) == []
    assert "no border to test" in repr(whole) and whole.plot().axes


def test_the_command_writes_the_borders_without_household_counts(planted, command, tmp_path):
    land = planted(120)
    hec = land.territory(10 * land.strips).panel.hec
    hec.rename_axis(columns="month").stack().rename("hec").to_csv(tmp_path / "usage.csv")
    land.areas.assign(strip=land.strips).to_file(tmp_path / "areas.gpkg")
    status, printed = command(
        "zones", tmp_path / "usage.csv", "--areas", tmp_path / "areas.gpkg",
        "--zone-table", "strip", "--out", tmp_path / "out",
    )  # fmt: skip
    assert status == 0 and "in a step at both borders" in printed
    assert list(pd.read_csv(tmp_path / "out" / "borders.csv").verdict) == ["step", "step"]
