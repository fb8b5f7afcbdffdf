import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.stats import norm

from ecmicro.core.errors import InputError
from ecmicro.learn.scores import crps, rmse, score_predictions


@settings(max_examples=15, deadline=None, derandomize=True)
@given(observed=st.floats(-5, 5), mean=st.floats(-5, 5), sd=st.floats(0.2, 3))
def test_crps_is_the_integral_that_defines_it(observed, mean, sd):
    below = quad(lambda v: norm.cdf(v, mean, sd) ** 2, -40, observed)[0]
    above = quad(lambda v: norm.sf(v, mean, sd) ** 2, observed, 40)[0]
    assert crps([observed], [mean], [sd]) == pytest.approx(below + above, abs=1e-6)


def test_crps_of_a_certain_prediction_is_its_absolute_error():
    assert crps([1, 2], [1, 5], [0, 0]) == pytest.approx(1.5)


def test_an_honest_prediction_scores_as_theory_says():
    observed = np.random.default_rng(0).normal(3, 2, 50_000)
    table = pd.DataFrame({"observed": observed, "mean": 3, "sd": 2, "lower": -0.92, "upper": 6.92})
    expected = {"rmse": 2, "crps": 2 / np.sqrt(np.pi), "coverage": 0.95}
    assert score_predictions(table) == pytest.approx(expected, rel=0.01)


def test_what_would_be_scored_wrongly_is_refused():
    with pytest.raises(InputError, match="one prediction for each value"):
        rmse([1, 2], [[1], [2]])
    with pytest.raises(InputError, match="missing"):
        rmse([1, np.nan], [1, 2])
    with pytest.raises(InputError, match="negative"):
        crps([1], [1], [-1])
