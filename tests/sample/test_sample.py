from pathlib import Path

import pandas as pd
import pytest

import ecmicro as ec

COMMITTED = Path(__file__).parents[2] / "sample_data"


def test_the_committed_sample_is_small_and_is_what_the_simulator_writes(tmp_path):
    ec.write_sample(tmp_path, 300)
    assert sum(path.stat().st_size for path in COMMITTED.glob("*.*")) < 5e6
    for name in ("study.toml", "tariff.toml", "README.md"):
        assert (COMMITTED / name).read_text() == (tmp_path / name).read_text()
    ours, committed = (pd.read_csv(folder / "usage.csv") for folder in (tmp_path, COMMITTED))
    pd.testing.assert_frame_equal(ours, committed, rtol=1e-3)


def test_the_seed_decides_the_city():
    first, again, other = (ec.simulate_city(40, seed=seed).usage for seed in (1, 1, 2))
    assert first.equals(again) and not first.equals(other)


def test_a_sample_that_the_user_has_edited_is_not_overwritten(tmp_path):
    study = ec.write_sample(tmp_path, 30)
    study.write_text("mine")
    with pytest.raises(ec.InputError, match="was edited"):
        ec.write_sample(tmp_path, 30)
    assert study.read_text() == "mine"
