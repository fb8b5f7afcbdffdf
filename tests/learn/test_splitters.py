import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_predict

from ecmicro.core.errors import InputError
from ecmicro.learn.splitters import group_folds, random_folds, spatial_blocks, spatial_folds


def scattered(rows, seed=0):
    return np.random.default_rng(seed).lognormal(size=(rows, 2))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(rows=st.integers(8, 300), folds=st.integers(2, 8), seed=st.integers(0, 99))
def test_every_row_is_held_out_once_and_never_trained_on_then(rows, folds, seed):
    for splits in (random_folds(rows, folds, seed), spatial_folds(scattered(rows), folds, seed)):
        assert len(splits) == folds
        assert sorted(np.concatenate([split.test for split in splits])) == list(range(rows))
        for train, test in splits:
            assert len(test)
            assert sorted([*train, *test]) == list(range(rows))


@settings(max_examples=20, deadline=None, derandomize=True)
@given(rows=st.integers(30, 300), blocks=st.integers(1, 30))
def test_blocks_are_equal_in_count_and_follow_the_points_not_their_order(rows, blocks):
    points, order = scattered(rows), np.random.default_rng(1).permutation(rows)
    block = spatial_blocks(points, blocks)
    assert np.ptp(np.bincount(block, minlength=blocks)) <= 1
    np.testing.assert_array_equal(spatial_blocks(points[order], blocks), block[order])


def test_a_group_is_never_on_both_sides():
    years = np.repeat(np.arange(2010, 2020), 12)
    for train, test in group_folds(years, 4):
        assert not set(years[train]) & set(years[test])


def test_spatial_folds_keep_held_out_points_farther_from_training_points():
    points = np.random.default_rng(0).uniform(size=(2000, 2))

    def gap(splits):
        return np.mean([KDTree(points[a]).query(points[b])[0].mean() for a, b in splits])

    assert gap(spatial_folds(points)) > 3 * gap(random_folds(2000))


def test_scikit_learn_accepts_the_splits():
    x = scattered(40)
    predicted = cross_val_predict(LinearRegression(), x, x @ [1, 2], cv=spatial_folds(x))
    np.testing.assert_allclose(predicted, x @ [1, 2])


def test_impossible_splits_are_refused():
    for rows, folds in [(3, 5), (30, 1)]:
        with pytest.raises(InputError, match="cannot be split"):
            random_folds(rows, folds)
    with pytest.raises(InputError, match="finite x and y"):
        spatial_folds([[0, 1], [np.nan, 2]])
