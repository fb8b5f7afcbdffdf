import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ecmicro.geostat.covariance import Covariance
from ecmicro.geostat.kriging.space_time import complete_series
from ecmicro.geostat.simulation import simulate_field

PLACES, MONTHS = 200, 48
POINTS = np.random.default_rng(0).random((PLACES, 2))


@pytest.fixture(scope="module")
def truth():
    """Shared seasons, each place's own season, weather that neighbours share, and noise."""
    random = np.random.default_rng(1)
    season = np.sin(np.arange(MONTHS) * np.pi / 6)
    weather = simulate_field(Covariance.of("exponential", variance=1, scale=0.5), POINTS, MONTHS)
    own = random.normal(0, 0.5, (PLACES, 1)) * season
    return 3 * season + own + weather + random.normal(0, 0.15, weather.shape)


def errors_and_sd(truth, hidden, points=POINTS):
    mean, variance = complete_series(np.where(hidden, np.nan, truth), points)
    assert (mean[~hidden] == truth[~hidden]).all()
    assert not variance[~hidden].any()
    return (mean - truth)[hidden], np.sqrt(variance[hidden])


def test_neighbours_and_history_beat_either_alone_with_honest_errors(truth):
    hidden = np.random.default_rng(2).random(truth.shape) < 0.08
    errors, sd = errors_and_sd(truth, hidden)
    assert np.mean(np.abs(errors) < 1.96 * sd) == pytest.approx(0.95, abs=0.03)
    history_alone = errors_and_sd(truth, hidden, POINTS * np.nan)[0]
    no_history = np.broadcast_to(np.arange(PLACES)[:, None] < 25, truth.shape)
    assert errors.std() < 0.6 * history_alone.std()
    assert errors.std() < 0.85 * errors_and_sd(truth, no_history)[0].std()


def test_month_that_nobody_has_follows_the_season(truth):
    errors, sd = errors_and_sd(
        truth, np.broadcast_to(np.isin(np.arange(MONTHS), [15, 33]), truth.shape)
    )
    # Both months are at the season's extreme, 3 from the mean.
    assert np.sqrt(np.mean(errors**2)) < 1.5
    assert np.mean(np.abs(errors) < 1.96 * sd) > 0.85


@settings(max_examples=20)
@given(st.integers(1, 14), st.integers(1, 15), st.floats(0, 0.9), st.sampled_from([0, 1]))
def test_any_small_table_is_completed(places, months, share, spread):
    random = np.random.default_rng(places * months)
    hidden = random.random((places, months)) < share
    hidden[0, 0] = False
    errors, sd = errors_and_sd(random.normal(2, spread, hidden.shape), hidden, POINTS[:places])
    assert np.isfinite([errors, sd]).all()
    assert spread or np.allclose(errors, 0)
