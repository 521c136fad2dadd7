"""What a cluster costs: the same commands here, and on two workers that share the same cores."""

import os
import subprocess
import sys
import time

import numpy as np
import pyarrow.parquet as pq
from distributed import LocalCluster

import pictures
import shipped
from runs import WORK, print_table
from tables import listed, parser

FILES, ROWS_IN_A_FILE = 10, 100_000
ENVIRONMENT = dict(os.environ)  # before Dask sets its workers' limits in it
LAUNCH = ["accelerate.commands.launch", "--multi_gpu", "--num_processes", "2", "-m"]


def seconds(*arguments, launch=(), **environment):
    started = time.perf_counter()
    command = [sys.executable, "-m", *launch, "fitwright", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True, env=ENVIRONMENT | environment)
    return f"{time.perf_counter() - started:.1f}"


def measured(data, tables, address):
    for table in tables:
        path, train, test = shipped.blend_for(table)
        (folder := WORK / f"{table.name}-parts").mkdir(exist_ok=True)
        rows = pq.read_table(test)
        for number in range(FILES):
            pq.write_table(
                rows.take(np.arange(ROWS_IN_A_FILE) % len(rows)), folder / f"{number}.parquet"
            )
        for command in (
            ("fit", train, "--recipe", path, "--set", "diagnose=false", "-o", WORK / "spread.fw"),
            ("predict", path, folder, "-o", WORK / "spread.parquet"),
        ):
            yield table.name, command[0], seconds(*command), seconds(*command, "--cluster", address)
    command = ["fit", pictures.parts(data, "fashion")[0], "--method", "cnn", "--time", 600]
    command += ["--set", "steps=600", "--set", "diagnose=false", "-o", WORK / "spread.fw", "--set"]
    alone = seconds(*command, "batch_size=128")
    yield (
        "fashion",
        "600 steps of cnn",
        alone,
        seconds(*command, "batch_size=64", launch=LAUNCH, OMP_NUM_THREADS="1"),
    )


if __name__ == "__main__":
    asked = parser(__doc__).parse_args()
    chosen = listed(asked.data, asked.only or ["concrete", "bank_marketing"])
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **settings) as cluster:
        lines = measured(asked.data, chosen, cluster.scheduler_address)
        print_table(["data", "command", "seconds alone", "on two processes"], lines)
