import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecmicro.core.errors import InputError
from ecmicro.weather.bias import adjust_bias, delta_change, fit_adjustment


def climate(freq, seed, bias=0.0, spread=1.0):
    """Warms by 0.04 °C a year, through the observed years too."""
    times = pd.period_range("1981-01-01", "2099-12-31", freq=freq)
    noise = np.random.default_rng(seed).normal(0, spread, len(times))
    season = 8 * np.cos(times.month.to_numpy() / 2)
    return pd.Series(bias + season + 0.04 * (times.year - 1981) + noise, times)


def rain(seed, wet_share, scale):
    days = pd.period_range("1981-01-01", "2099-12-31", freq="D")
    rng = np.random.default_rng(seed)
    amounts = (rng.random(len(days)) < wet_share) * rng.gamma(0.8, scale, len(days))
    return pd.Series(amounts * np.where(days.year > 2050, 1.3, 1), days)


@pytest.mark.parametrize("freq", ["M", "D"])
@pytest.mark.parametrize("method", ["quantile", "mean"])
def test_bias_goes_and_warming_stays(freq, method):
    observed, run = climate(freq, 0)["1991":"2020"], climate(freq, 1, bias=3, spread=2)
    adjusted = adjust_bias(observed, run, method=method)
    assert adjusted["1991":"2020"].mean() == pytest.approx(observed.mean(), abs=0.1)
    assert adjusted["2070":].mean() - adjusted["1991":"2020"].mean() == pytest.approx(3.16, rel=0.1)
    noise = (adjusted - climate(freq, 0, spread=0)).std()
    # Thirty values a month leave their own sampling error in the monthly correction.
    assert noise == pytest.approx(1 if method == "quantile" else 2, rel=0.4 if freq == "M" else 0.1)


@pytest.mark.parametrize("wet_share", [0.95, 0.15])
def test_rain_gets_the_observed_dry_days_and_keeps_its_change(wet_share):
    observed, run = rain(0, 0.3, 10)[:"2010"], rain(1, wet_share, 2)
    adjusted = adjust_bias(observed, run, "precipitation")
    assert adjusted.min() == 0
    assert adjusted[:"2010"].eq(0).mean() == pytest.approx(0.7, abs=0.02)
    assert adjusted[:"2010"].mean() == pytest.approx(observed.mean(), rel=0.05)
    change = run["2070":].mean() / run[:"2010"].mean()
    assert adjusted["2070":].mean() / adjusted[:"2010"].mean() == pytest.approx(change, rel=0.04)


def test_delta_change_moves_the_observed_record():
    observed, run = climate("M", 0)["1991":"2020"], climate("M", 1, bias=3, spread=0)
    assert (delta_change(observed, run, (2070, 2099)) - observed).to_numpy() == pytest.approx(3.16)
    wet = rain(0, 0.3, 10)[:"2010"]
    wetter = delta_change(wet, rain(1, 0.9, 2), (2070, 2099), "precipitation")
    assert wetter.eq(0).equals(wet.eq(0))
    assert wetter.sum() / wet.sum() == pytest.approx(1.3, rel=0.05)


@given(st.floats(-20, 20), st.integers(0, 99))
def test_a_constant_offset_is_removed_exactly(offset, seed):
    truth = climate("M", seed)[:"2030"]
    observed = truth[:"1990"].sample(frac=0.9, random_state=seed)
    assert adjust_bias(observed, truth + offset).to_numpy() == pytest.approx(truth, abs=1e-6)


def test_a_model_without_the_observed_years_is_refused():
    with pytest.raises(InputError, match=r"ACME has no run over the observed years.*2050-2099"):
        fit_adjustment(climate("M", 0)[:"2010"], climate("M", 1)["2050":], source="ACME")


def test_an_unknown_quantity_is_not_taken_for_either():
    rain = pd.Series(1.0, pd.period_range("2001-01", periods=48, freq="M"))
    with pytest.raises(ValueError, match="'temperature' or 'precipitation'"):
        adjust_bias(rain, rain, "pr")
