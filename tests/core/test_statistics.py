import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from ecmicro.core.statistics import column_sd, holm, least_squares, normal_table, student_table

RNG = np.random.default_rng(0)
DESIGN = np.column_stack([np.ones(12), RNG.normal(size=(12, 2))])
TARGET = DESIGN @ [1, 2, -1] + RNG.normal(size=12)


def test_intervals_are_scipys():
    index = pd.Index(["a"])
    for table, law in [
        (normal_table([3.0], [2.0], index), stats.norm(3, 2)),
        (student_table([3.0], [2.0], 5, index), stats.t(5, 3, 2)),
    ]:
        assert table.loc["a"].tolist() == pytest.approx([3, law.std(), *law.interval(0.95)])
    assert student_table([3.0], [2.0], 2).sd.item() == np.inf


def test_least_squares_is_that_of_statsmodels():
    expected = pytest.importorskip("statsmodels.api").OLS(TARGET, DESIGN).fit()
    fit = least_squares(DESIGN, TARGET)
    np.testing.assert_allclose(fit.residuals, expected.resid)
    np.testing.assert_allclose(fit.covariance, expected.cov_params())
    interval = expected.get_prediction(2 * DESIGN).conf_int(obs=True)
    np.testing.assert_allclose(fit.predict(2 * DESIGN)[["lower", "upper"]], interval)


def test_a_collinear_column_costs_no_degree_of_freedom_and_changes_no_prediction():
    repeated = np.column_stack([DESIGN, 3 * DESIGN[:, 1]])
    fit = least_squares(repeated, TARGET)
    assert fit.dof == 9
    pd.testing.assert_frame_equal(
        fit.predict(repeated), least_squares(DESIGN, TARGET).predict(DESIGN)
    )
    repeated[0, -1] += 1e-7
    assert [least_squares(repeated, TARGET, rcond).rank for rcond in (None, 1e-5)] == [4, 3]


def test_a_constant_column_is_not_scaled_by_its_rounding_error():
    table = np.column_stack([np.full(7, 0.1), np.arange(7.0)])
    assert column_sd(table).tolist() == [1, 2]
    assert column_sd(table, np.inf).tolist() == [np.inf, 2]


def test_holm_is_that_of_statsmodels():
    multitest = pytest.importorskip("statsmodels.stats.multitest")
    p_values = np.array([0.03, 0.011, 0.6, 0.01, 0.9])
    np.testing.assert_allclose(holm(p_values), multitest.multipletests(p_values, method="holm")[1])


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=6))
def test_holm_lies_between_no_correction_and_bonferronis(raw):
    raw = np.array(raw)
    adjusted = holm(raw)
    assert ((raw <= adjusted) & (adjusted <= np.minimum(len(raw) * raw, 1))).all()
    assert adjusted.min() == min(len(raw) * raw.min(), 1)
