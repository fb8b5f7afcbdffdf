"""Climate evidence on simulated maps, where it is known whether the zones follow the variable."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import ecmicro as ec
from ecmicro.core.statistics import holm
from ecmicro.geostat.surrogates import p_groups_differ, surrogate_fields
from ecmicro.report.sections.climate import evidence_section
from ecmicro.zones import evidence
from ecmicro.zones.scores import explained


def field(rng, xy, scale, smooth=True):
    r = cdist(xy, xy) / scale
    covariance = (1 + smooth * r) * np.exp(-r) + 1e-8 * np.eye(len(xy))
    return np.linalg.cholesky(covariance) @ rng.standard_normal(len(xy))


def p_value(rng, xy, values, groups):
    return p_groups_differ(xy, values, groups, surrogate_fields(xy, values, 199, rng))


@pytest.fixture
def zoned(tiny_inputs):
    """Zone the tiny city by the given labels, with further columns."""
    panel, areas = tiny_inputs
    return lambda zones, **columns: ec.assign_zones(
        panel, areas.drop(columns="income").assign(**columns), pd.Series(zones, areas.index)
    )


@pytest.fixture
def xy(tiny_zoning):
    centres = tiny_zoning.territory.neighbours.centres
    return (centres - centres.min(axis=0)) / np.ptp(centres, axis=0)


@pytest.mark.slow
def test_unrelated_fields_pass_one_time_in_twenty_and_related_ones_nearly_always():
    rng, false, true = np.random.default_rng(0), [], []
    for run in range(240):
        xy = rng.random(((40, 15, 40)[run % 3], 2))
        if run % 3 == 2:
            xy = xy[rng.integers(6, size=40)] + rng.normal(0, 0.03, (40, 2))
        values = [
            field(rng, xy, 0.25),
            field(rng, xy, 0.3, smooth=False),
            xy @ rng.normal(0, 3, 2) + 0.4 * field(rng, xy, 0.07),
            field(rng, xy, 0.1),
        ][run % 4]
        strips = xy[:, 1].argsort().argsort() * 3 // len(xy)
        false.append(p_value(rng, xy, values, strips))
    for _ in range(20):
        values = field(rng, xy := rng.random((40, 2)), 0.15)
        true.append(p_value(rng, xy, values, values.argsort().argsort() // 10))
    assert 0.01 <= np.mean(np.array(false) <= 0.05) <= 0.07
    assert np.mean(np.array(true) <= 0.05 / 3) >= 0.9


def test_a_step_at_the_borders_is_found_beneath_a_broader_pattern():
    rng = np.random.default_rng(0)
    xy = rng.random((100, 2))
    groups = (4 * xy[:, 0]).astype(int) % 2
    values = 0.6 * groups + 4 * xy[:, 1] + 0.1 * rng.normal(size=100)
    assert explained(values, groups) < 0.25 and p_value(rng, xy, values, groups) < 0.02


def test_surrogates_are_as_smooth_as_the_field_and_keep_its_plane():
    rng = np.random.default_rng(0)
    xy = rng.random((60, 2))
    nearest = cdist(xy, xy).argsort(axis=1)[:, 1]
    design = np.c_[np.ones(60), xy]

    def roughness(fields):
        return np.median(np.var(fields - fields[nearest], axis=0) / np.var(fields, axis=0))

    for values in (field(rng, xy, 0.2), rng.normal(size=60)):
        surrogates = surrogate_fields(xy, values, 200, rng)
        assert 0.5 < roughness(surrogates) / roughness(values) < 2
    surrogates = surrogate_fields(xy, xy[:, 0] + rng.normal(0, 0.05, 60), 200, rng)
    assert np.median(np.linalg.lstsq(design, surrogates)[1] / 60 / surrogates.var(axis=0)) < 0.1


def test_the_simulated_citys_zones_are_climatic(small_city, small_zoning):
    result = ec.climate_evidence(small_zoning, stations=small_city.stations)
    summer = result.table.set_index("variable").loc["summer temperature"]
    assert result.is_climatic and summer.arbitrary < 0.5 < 0.7 < summer.explained
    assert not result.findings and "existing" not in result.table


def test_noise_income_a_slope_and_few_sites_are_no_evidence(zoned, xy):
    rng, east = np.random.default_rng(0), xy[:, 0] > 0.5
    log_income = 4 + 0.6 * east + rng.normal(0, 0.3, 60)
    columns = {
        "noise": rng.normal(size=60),
        "flat": 1.0,
        "pools": log_income + rng.normal(0, 0.01, 60),
        "few": np.where(np.arange(60) < 6, east, np.nan),
    }
    result = ec.climate_evidence(zoned(east, income=10**log_income, **columns), columns=[*columns])
    assert result.table.verdict.tolist() == [
        evidence.UNRELATED, evidence.UNRELATED, evidence.INCOME, evidence.TOO_FEW
    ]  # fmt: skip
    assert "does not show" in result.conclusion
    slope = ec.climate_evidence(zoned(east, slope=xy @ [1, 0.8]), columns="slope")
    assert slope.table.verdict[0] == evidence.CHANCE and not slope.is_climatic


def test_p_values_allow_for_the_number_of_variables(zoned, xy):
    rng, east = np.random.default_rng(1), xy[:, 0] > 0.5
    columns = {name: step * east + rng.normal(size=60) for step, name in enumerate("abc")}
    zoning = zoned(east, **columns)
    alone = [ec.climate_evidence(zoning, columns=name).table.p_value[0] for name in columns]
    together = ec.climate_evidence(zoning, columns=[*columns]).table.p_value
    np.testing.assert_allclose(together, holm(np.array(alone)))


def test_a_share_that_rests_on_two_sites_is_given_without_them(zoned, xy, tiny_inputs):
    desert = np.isin(np.arange(60), xy[:, 0].argsort()[-2:])
    heat = 12 * desert + np.random.default_rng(0).normal(size=60)
    zones = np.where(desert, 2, xy[:, 1] > 0.5)
    result = ec.climate_evidence(zoned(zones, heat=heat, old=zones), columns="heat", compare="old")
    row = result.table.iloc[0]
    assert set(row.rests_on.split(" and ")) == set(tiny_inputs[1].index[desert])
    assert row.explained_without == pytest.approx(explained(heat[~desert], zones[~desert]))
    assert row.existing_without == pytest.approx(row.explained_without)
    assert result.conclusion.count("rests on a site or two") == 2
    assert [finding.code for finding in result.findings] == ["rests_on_few_sites"]


def test_existing_zones_are_compared_at_the_sites_that_both_cover(zoned, xy):
    east, south = xy[:, 0] > 0.5, xy[:, 1] < 0.6
    heat = 3 * east + 2 * xy[:, 1] + np.random.default_rng(0).normal(0, 0.3, 60)
    old = np.where(south, xy[:, 0] > 0.3, np.nan)
    result = ec.climate_evidence(zoned(east, heat=heat, old=old), columns="heat", compare="old")
    ours, theirs = (explained(heat[south], zones[south]) for zones in (east, old))
    assert (
        f"The existing zones explain {theirs:.0%} at the {south.sum()} sites that they cover, "
        f"where these explain {ours:.0%}."
    ) in result.conclusion
    assert evidence_section(result).blocks[1].rows[0][-2:] == [f"{theirs:.0%}", f"{ours:.0%}"]


def test_the_command_sets_the_compared_zones_beside_ours(command, tmp_path):
    city = ec.simulate_city(60, months=24, seed=1)
    city.usage.to_csv(tmp_path / "usage.csv", index=False)
    city.areas.drop(columns="income").to_file(tmp_path / "areas.gpkg")
    status, printed = command(
        "zones", tmp_path / "usage.csv", "--areas", tmp_path / "areas.gpkg", "--method", "ward",
        "--compare", "official_zone", "--climate-column", "elevation_m", "--out", tmp_path / "out",
    )  # fmt: skip
    assert status == 0, printed
    expected = explained(city.areas.elevation_m.to_numpy(), city.areas.official_zone.to_numpy())
    table = pd.read_csv(tmp_path / "out/climate_evidence.csv")
    assert table.existing[0] == pytest.approx(expected, abs=1e-4)
