"""Fitwright, FLAML and AutoGluon behind the same server, under wrk on loopback.

Run it with the peers' Python, in which the extra `serve` is installed too. Each request is one row.
"""

import logging
import multiprocessing
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import fitwright as fw
import shipped
from contestant import CONTESTANTS
from fitwright.serving.app import app_for
from fitwright.serving.options import ServeOptions
from fitwright.serving.server import run
from fitwright.serving.service import Service
from runs import WORK, print_table
from tables import listed, parser

SCRIPT = """
local bodies, at = {}, 0
function init()
  for line in io.lines("%s") do
    bodies[#bodies + 1] = wrk.format("POST", nil, {["Content-Type"] = "application/json"}, line)
  end
end
function request() at = at %% #bodies + 1; return bodies[at] end
function done(summary, latency)
  local e = summary.errors
  print(summary.requests, summary.duration, latency:percentile(99),
        e.connect + e.read + e.write + e.status + e.timeout)
end
"""


def answering(name, table, train, folder):
    """A peer gets one data frame for each batch."""
    reopen, _ = CONTESTANTS[name](train, table.target, table.task, shipped.TABLE_SECONDS, folder)
    (predict, classes), columns = (
        reopen(),
        pd.read_parquet(train).drop(columns=table.target).columns,
    )
    names = [f"probability_{label}" for label in classes]

    def answer(rows):
        chances = np.asarray(predict(pd.DataFrame(rows, columns=columns)))
        labels = np.array(classes, object)[chances.argmax(axis=1)]
        pairs = zip(labels, chances.tolist(), strict=True)
        return [{"prediction": label, **dict(zip(names, own, strict=True))} for label, own in pairs]

    return answer


def serve(name, table, urls):
    logging.getLogger("fitwright").setLevel("ERROR")
    path, train, _ = shipped.blend_for(table)
    service = Service.of(fw.load(path), {})
    with tempfile.TemporaryDirectory() as folder:
        if name != "fitwright":
            service = replace(service, answer=answering(name, table, train, Path(folder)))
        run(app_for(service, None, ServeOptions()), "127.0.0.1", 0, urls.put)


def loaded(url, connections, seconds):
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", WORK / "load.lua"]
    printed = subprocess.check_output([*command, f"{url}/predict"], text=True)
    requests, microseconds, p99, errors = map(float, printed.splitlines()[-1].split())
    return (
        f"{requests / microseconds * 1e6:,.0f}",
        f"{p99 / 1000:.1f}",
        f"{requests:,.0f}",
        f"{errors:.0f}",
    )


def measured(table):
    pd.read_parquet(table.split()[1]).to_json(WORK / "load.jsonl", orient="records", lines=True)
    (WORK / "load.lua").write_text(SCRIPT % (WORK / "load.jsonl"))
    processes = multiprocessing.get_context("spawn")
    for name in ("fitwright", "flaml", "autogluon-medium"):
        (
            server := processes.Process(target=serve, args=(name, table, urls := processes.Queue()))
        ).start()
        try:
            loaded(url := urls.get(timeout=300), 8, 2)  # warms it up
            for connections, seconds in ((1, 4), (16, 4), (64, 15 if name == "fitwright" else 6)):
                yield table.name, name, connections, *loaded(url, connections, seconds)
        finally:
            server.kill()


if __name__ == "__main__":
    asked = parser(__doc__).parse_args()
    chosen = listed(asked.data, asked.only or ["telco_churn", "bank_marketing"])
    print_table(
        ["table", "model", "connections", "requests a second", "p99, ms", "requests", "errors"],
        (line for table in chosen for line in measured(table)),
    )
