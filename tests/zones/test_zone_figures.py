"""The figures that describe and judge zones, on a simulated town with two planted seasons."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import ecmicro as ec

MONTHS = pd.period_range("2016-01", periods=48, freq="M", name="month")
COLUMN, ROW = np.mgrid[:10, :6].reshape(2, -1)
IDS = pd.Index([f"a{n:02}" for n in range(60)], name="area_id")
WINTER = np.cos(np.arange(48) * np.pi / 6)
# In the east the top row has ten times the households, and a far stronger summer.
LARGE = (COLUMN >= 5) & (ROW == 5)
HOUSEHOLDS = np.where(LARGE, 1_000, 100)
SWING = np.where(COLUMN < 5, 0.2, np.where(LARGE, -0.4, -0.1))


def areas(**columns):
    x, y = 400_000 + 1_000 * COLUMN, 3_760_000 + 1_000 * ROW
    columns["side"] = np.where(COLUMN < 5, "west", "east")
    return gpd.GeoDataFrame(columns, IDS, geometry=shapely.box(x, y, x + 1e3, y + 1e3), crs=32611)


def panel_of(daily):
    hec = pd.DataFrame(daily * MONTHS.days_in_month.to_numpy(), IDS, MONTHS.astype(str))
    rows = hec.stack().rename("hec").reset_index()
    return ec.read_usage(rows.assign(households=HOUSEHOLDS.repeat(48)))


@pytest.fixture(scope="module")
def daily():
    return np.where(LARGE, 30, 15)[:, None] * (1 + np.outer(SWING, WINTER))


@pytest.fixture(scope="module")
def zoning(daily):
    return ec.assign_zones(panel_of(daily), areas(), "side")


def test_a_zones_use_and_peak_are_those_of_its_households(daily, zoning):
    use = np.average(daily[COLUMN >= 5], axis=0, weights=HOUSEHOLDS[COLUMN >= 5])
    east = zoning.summary.loc["east"]
    assert east.hec == pytest.approx(np.mean(use * MONTHS.days_in_month.to_numpy()))
    assert east.peak_pct == pytest.approx(100 * (use.max() / use.mean() - 1), abs=1)
    assert zoning.summary.peak_month.to_dict() == {"east": 7, "west": 1}


def test_a_unit_goes_to_the_zone_with_most_households_not_most_areas(zoning):
    unit = (ROW == 5) & (COLUMN <= 5)
    snapping = ec.snap_zones(zoning, pd.Series("unit", IDS[unit]))
    assert set(snapping.zoning.zones[unit]) == {"east"}
    assert snapping.moved.sum() == 5


def test_the_share_that_would_move_is_of_all_households(zoning):
    comparison = ec.compare_zones(zoning, pd.Series(np.where(COLUMN < 4, "w", "e"), IDS))
    assert comparison.moved_share == pytest.approx(600 / HOUSEHOLDS.sum())


def test_zones_are_judged_as_the_earlier_years_drew_them():
    # The boundary moves two columns east, and the later seasons are the stronger.
    earlier, later = np.where(COLUMN < 3, 0.05, -0.05), np.where(COLUMN < 5, 0.2, -0.2)
    swing = np.column_stack([earlier, later]).repeat(24, axis=1)
    noise = np.random.default_rng(0).normal(1, 0.002, swing.shape)
    zoning = ec.find_zones(panel_of(15 * (1 + swing * WINTER) * noise), areas(), 2, method="ward")
    fit = np.corrcoef(earlier, later)[0, 1] ** 2
    assert zoning.holdout.fit == pytest.approx(fit, abs=0.02)
    assert ec.compare_zones(zoning, "side").table.fit.tolist() == pytest.approx([fit, 1], abs=0.02)
