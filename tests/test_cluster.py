"""Fitting and predicting with a real scheduler and two worker processes, on loopback."""

import json
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from distributed import Client

import fitwright as fw
import scenery
from cases import customers, undiagnosed
from fitwright.cli import main
from fitwright.store.codec import arrays_of
from fitwright.verbs.search import crew

TABLE, NEW = customers("binary", 400), customers("binary", 50, seed=1)
METHODS = [fw.method("gradient-boosting", rounds=60), fw.method("mlp", rounds=6), "logistic"]


@contextmanager
def started(folder):
    """The client, and the workers' processes."""
    dask = [sys.executable, "-m", "dask"]
    common = [
        "--scheduler-file",
        str(folder / "scheduler.json"),
        "--host",
        "127.0.0.1",
        "--no-dashboard",
    ]
    common += ["--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", "--nthreads", "1", "--no-nanny", "--local-directory", str(folder)]
    commands = [["scheduler", "--port", "0"], worker, worker]
    processes = [
        subprocess.Popen([*dask, *each, *common], stderr=subprocess.DEVNULL) for each in commands
    ]
    try:
        with Client(scheduler_file=common[1], timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, 60)
            yield client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with started(tmp_path_factory.mktemp("cluster")) as (client, _):
        yield client


@pytest.fixture(scope="module")
def local():
    return undiagnosed(TABLE, "y", method=METHODS, time=1000)


def test_the_model_is_the_local_one_and_the_rows_go_once(client, local, monkeypatch):
    sent, scatter = [], client.scatter
    monkeypatch.setattr(client, "scatter", lambda *a, **k: sent.append(a) or scatter(*a, **k))
    monkeypatch.setattr(crew.Stock, "_lessons", None)  # so no training can happen in this process
    model = undiagnosed(TABLE, "y", method=METHODS, time=1000, cluster=client)
    assert model.recipe == local.recipe
    np.testing.assert_array_equal(model.predict_proba(NEW), local.predict_proba(NEW))
    assert len(arrays_of(model.predictor)) <= len(arrays_of(local.predictor))
    assert len(sent) == 1
    assert client.status == "running"


@pytest.mark.parametrize("killed", [1, 2])
def test_killed_workers_cost_time_and_not_the_result(killed, local, tmp_path, monkeypatch, capsys):
    with started(tmp_path) as (client, workers):
        advance = crew.Remote.advance

        def with_a_loss(remote, rounds, halt):
            if remote.done > 20:
                for worker in workers[:killed]:
                    worker.kill()
            return advance(remote, rounds, halt)

        monkeypatch.setattr(crew.Remote, "advance", with_a_loss)
        model = undiagnosed(TABLE, "y", method=METHODS, time=1000, cluster=client)
    assert "Lost the worker" in capsys.readouterr().err
    np.testing.assert_array_equal(model.predict_proba(NEW), local.predict_proba(NEW))


def test_the_commands_with_a_folder_of_parquet(client, here, capsys):
    TABLE.to_parquet("train.parquet")
    cluster = ["--cluster", client.scheduler.address]
    assert (
        main(["fit", "train.parquet", "--target", "y", "--method", "logistic", "--json", *cluster])
        == 0
    )
    assert json.loads(capsys.readouterr().out)["score"] < 0.4
    NEW.to_parquet("parts", partition_cols=["plan"])
    (here / "parts" / "_SUCCESS").touch()
    NEW.drop(columns="plan")[:0].to_parquet(here / "parts" / "plan=pro" / "empty.parquet")
    for name, more in (("spread", cluster), ("local", [])):
        assert main(["predict", "train.fw", "parts", "-o", f"{name}.parquet", *more]) == 0
    assert pq.read_table("spread.parquet").equals(pq.read_table("local.parquet"))
    found = pd.read_parquet("spread.parquet").sort_values("id")
    np.testing.assert_allclose(found.probability_left, fw.load("train.fw").predict_proba(NEW)[:, 0])


def test_a_mistake_on_a_worker_is_the_users_message(client, local, monkeypatch):
    monkeypatch.setattr("fitwright.api.spreading.ROWS_AT_ONCE", 20)
    rows = NEW.astype({"spend": str})
    rows.loc[44, "spend"] = "lots"
    with pytest.raises(fw.FitwrightError, match="row 45, column 'spend'"):
        fw.predict(local, rows, cluster=client)


def test_what_a_cluster_cannot_do_is_named(client):
    with pytest.raises(fw.FitwrightError, match="accelerate launch"):
        fw.fit(scenery.stripes(), cluster=client)
    with pytest.raises(fw.FitwrightError, match="Cannot reach a Dask scheduler"):
        fw.fit(TABLE, "y", cluster="")


def test_earlier_files_settle_the_spelling_and_types_are_unified(client, local, tmp_path):
    NEW[:1].assign(spend="1,5", joined="25/01/2020", age=40, id=None).to_parquet(
        tmp_path / "p.2.parquet"
    )
    NEW[:1].assign(spend="1,234", joined="01/02/2020", age=40.5).to_parquet(
        tmp_path / "p.10.parquet"
    )
    clean = NEW.iloc[[0, 0]].assign(
        spend=[1.5, 1.234], joined=["2020-01-25", "2020-02-01"], age=[40, 40.5]
    )
    for cluster in (client, None):
        found = fw.predict(local, tmp_path, cluster=cluster)["probability_left"]
        np.testing.assert_allclose(found, local.predict_proba(clean)[:, 0])


def test_parts_with_other_columns_are_refused(local, tmp_path):
    NEW.to_parquet(tmp_path / "a.parquet")
    NEW.drop(columns="id").to_parquet(tmp_path / "b.parquet")
    with pytest.raises(fw.FitwrightError, match=r"b\.parquet differ in the columns 'id'"):
        local.predict(tmp_path)
