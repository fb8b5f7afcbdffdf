import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

import ecmicro as ec

SWINGS = np.linspace(-0.1, 0.2, 30)
YEAR = np.cos(2 * np.pi * (np.arange(1, 13) - 7.5) / 12)


@given(first=st.integers(1, 12), trend=st.floats(-0.05, 0.05), seed=st.integers(0, 99))
def test_the_planted_year_survives_trends_gaps_and_any_first_month(first, trend, seed):
    rng = np.random.default_rng(seed)
    months = pd.period_range(f"2015-{first:02}", periods=55, freq="M")
    drift = trend * rng.random((30, 1)) * np.arange(55) / 12
    log_daily = rng.uniform(1, 1.5, (30, 1)) + np.outer(SWINGS / 2, YEAR[months.month - 1]) + drift
    hec = pd.DataFrame(10**log_daily * months.days_in_month.to_numpy(), range(10, 40), months)
    rows = hec.rename_axis(index="area_id", columns="month").stack().rename("hec").reset_index()
    profiles = ec.seasonal_profiles(ec.read_usage(rows.sample(frac=0.9, random_state=seed)))
    # These swings stay where use is logged. Backfitting leaves a little where months are missing.
    np.testing.assert_allclose(profiles, np.outer(SWINGS / 2, YEAR), atol=0.003)
