import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import ecmicro as ec
from ecmicro.bills import reading
from ecmicro.core.parallel import stream_anywhere
from ecmicro.learn.splitters import random_folds
from ecmicro.learn.tuning import tune

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def local():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=2, silence_logs=50, **options) as cluster:
        yield cluster


def test_jobs_and_searches_run_on_the_cluster_with_equal_results(local):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 2))

    def search():
        return tune("ridge", x, x[:, 0] + np.sin(9 * x[:, 1]), random_folds(60, 3), draws=4).trials

    with ec.cluster(local.scheduler_address):
        assert os.getpid() not in set(stream_anywhere(lambda job: os.getpid(), range(4)))
        remote = search()
    pd.testing.assert_frame_equal(remote, search())


def test_bills_give_the_same_panel_on_a_cluster_that_loses_a_worker(local, monkeypatch):
    monkeypatch.setattr(reading, "PART_ROWS", 1_000)
    bills, killed = ec.simulate_bills(ec.simulate_city(30, months=12), 40), []
    with distributed.Client(local, set_as_default=False) as client:
        victim = min(client.run(os.getpid).values())

    def kill_once(step):
        if step.startswith("Spreading") and not killed:
            os.kill(victim, signal.SIGTERM if os.name == "nt" else signal.SIGKILL)
            killed.append(step)

    with ec.cluster(local.scheduler_address):
        remote = ec.read_usage(bills, progress=kill_once)
    here = ec.read_usage(bills)
    assert not killed[0].endswith("100%")
    pd.testing.assert_frame_equal(remote.to_frame(), here.to_frame())
    pd.testing.assert_frame_equal(remote.ledger, here.ledger)


def test_the_command_takes_a_scheduler(local, tmp_path):
    bills = ec.simulate_bills(ec.simulate_city(30, months=12), 40, defects=False)
    bills.to_parquet(tmp_path / "b.parquet")
    arguments = ["panel", "b.parquet", "--out", "p.csv", "--scheduler", local.scheduler_address]
    subprocess.run([sys.executable, "-m", "ecmicro", *arguments], cwd=tmp_path, check=True)
    assert pd.read_csv(tmp_path / "p.csv").usage.sum() == pytest.approx(
        ec.read_usage(bills).usage.sum(axis=None)
    )
