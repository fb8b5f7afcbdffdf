import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from ecmicro.core.errors import InputError
from ecmicro.learn import splitters
from ecmicro.learn.scores import point_scores

DAYS = pd.date_range("2019-12-20", periods=400, tz="Europe/Paris")


def test_no_week_is_on_both_sides_of_a_split():
    weeks = DAYS.strftime("%G-%V")
    held = splitters.hold_out(splitters.week_blocks(DAYS), 0.25)
    for train, test in [held, *splitters.week_folds(DAYS)]:
        assert not set(weeks[train]) & set(weeks[test])
    assert len(held.test) / len(DAYS) == pytest.approx(0.25, abs=0.03)


@given(st.integers(0, 11), st.integers(24, 200))
def test_year_folds_hold_out_every_month_once_in_long_unbroken_runs(start, length):
    months = pd.period_range(f"2001-{start + 1}", periods=length, freq="M")
    folds = splitters.year_folds(months, 20)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(length))
    assert all(6 <= len(test) == np.ptp(test) + 1 < 18 for _, test in folds)


def test_rolling_origin_never_fits_on_the_future():
    times = np.random.default_rng(0).permutation(np.repeat(np.arange(30), 3))
    for train, test in splitters.rolling_origin(times, horizon=4, folds=3, gap=2):
        assert times[train].max() + 3 == times[test].min()
        assert len(test) == 12
    with pytest.raises(InputError, match="nothing to fit on"):
        splitters.rolling_origin(times, horizon=10, folds=3)


def test_bootstraps_keep_the_seasons_or_whole_groups():
    months = pd.period_range("2001-01", periods=72, freq="M")
    for train, test in splitters.month_bootstrap(months, 5):
        assert months[train].month.value_counts().eq(6).all()
        assert sorted({*train, *test}) == list(range(72)) and not {*train} & {*test}
    for train, _ in splitters.group_bootstrap(months.year, 5):
        assert len(train) == 72
        assert (months[train].year.value_counts() % 12).eq(0).all()


def test_leave_one_out_goes_in_order():
    assert [split.test.item() for split in splitters.leave_one_out(4)] == [0, 1, 2, 3]


def test_point_scores_match_scikit_learn():
    observed, mean = np.random.default_rng(0).uniform(1, 9, (2, 50))
    assert point_scores(observed, mean) == pytest.approx(
        {
            "r2": metrics.r2_score(observed, mean),
            "mse": metrics.mean_squared_error(observed, mean),
            "rmse": metrics.root_mean_squared_error(observed, mean),
            "mae": metrics.mean_absolute_error(observed, mean),
            "median_ae": metrics.median_absolute_error(observed, mean),
            "mape": 100 * metrics.mean_absolute_percentage_error(observed, mean),
        }
    )
