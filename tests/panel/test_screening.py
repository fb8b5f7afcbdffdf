import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ecmicro as ec


def use(years=4):
    """Return kWh per household in 20 areas with a strong summer peak."""
    months = pd.period_range("2016-01", periods=12 * years, freq="M")
    summer = np.exp(-((months.month.to_numpy() - 7.5) ** 2) / 4)
    rng = np.random.default_rng(0)
    hec = (
        400 * (1 + rng.uniform(0, 2, (20, 1)) * summer) * rng.lognormal(0, 0.04, (20, len(months)))
    )
    return pd.DataFrame(hec, [f"a{number:02}" for number in range(20)], months.astype(str))


def read(hec, households=300):
    rows = hec.rename_axis(index="area_id", columns="month").stack().rename("hec").reset_index()
    return ec.read_usage(rows.assign(households=households))


@given(
    area=st.integers(0, 19), month=st.integers(0, 47), factor=st.sampled_from([0.01, 0.1, 10, 1e3])
)
def test_a_misplaced_decimal_point_is_the_only_cell_flagged(area, month, factor):
    hec = use()
    hec.iloc[area, month] *= factor
    assert np.argwhere(~read(hec).usable.to_numpy()).tolist() == [[area, month]]


@pytest.mark.parametrize("years", [1, 2, 4])
def test_a_hot_summer_is_not_an_error(years):
    hec = use(years)
    hec.iloc[:10, 6:8] *= 1.6
    assert read(hec).usable.all(axis=None)


def test_a_whole_month_in_the_wrong_unit_is_flagged():
    hec = use()
    hec["2017-03"] *= 1000
    usable = read(hec).usable.mean()
    assert usable.pop(pd.Period("2017-03")) == 0
    assert (usable == 1).all()


def test_lesser_doubts_are_reported_and_still_used():
    hec = use()
    hec.iloc[3] = hec.iloc[4]
    panel = read(hec, np.where(np.arange(hec.size) < 10, 900, 300))
    assert {finding.code: finding.examples for finding in panel.findings} == {
        "customer_count_jump": ("a00 in 2016-11",),
        "identical_series": ("a03 = a04",),
        "privacy_unchecked": (),
    }
    assert panel.usable.all(axis=None)


def test_lacking_the_summers_does_not_lower_an_areas_level():
    hec = use()
    hec[:] = hec.iloc[0].to_numpy()
    hec.loc["a05", hec.columns.str.contains("-0[6-9]")] = np.nan
    assert np.ptp(read(hec).level) < 1e-5
