"""Compressed models on test rows: the default search, tables' students, and each method's claim."""

import logging
import time
from dataclasses import replace
from statistics import median

import numpy as np
import onnx
import pyarrow.parquet as pq

import fitwright as fw
import shipped
from fitwright.data.source import ReadOptions
from fitwright.learners.portable.members import network_of, with_effort, with_network
from fitwright.learners.portable.stored import Graph
from fitwright.learners.portable.tracing import as_graph, silence
from fitwright.learners.tables.runtime import model_of
from fitwright.model.frontier import title_of
from runs import WORK, print_table
from tables import listed, parser

ROWS_TIMED, STUDENT_SECONDS, CLAIM_SECONDS = 50_000, 35, 20


def in_turns(works):
    """The least seconds of each, so that a slow spell of the machine cannot favour one."""

    def seconds(work):
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return np.min([list(map(seconds, works)) for _ in range(3)], axis=0)


def compared(models, test, timed):
    """On test rows that have been decoded; so many of them are timed."""
    first = next(iter(models.values()))
    sheet = next(first.schema.sheets(first.opened(test, ReadOptions())))
    rows = first.schema.read(sheet).take(np.arange(timed) % len(sheet))
    times = in_turns([lambda m=m: m.outputs(replace(rows, encoded={})) for m in models.values()])
    for (name, model), seconds in zip(models.items(), times, strict=True):
        size = model.save(WORK / "compressed.fw").stat().st_size
        accuracy = fw.evaluate(model, test).metrics["accuracy"]
        yield name, f"{accuracy:.2%}", f"{size / 1e6:.4g}", f"{1000 * seconds / timed:.3g}"


def plainly_quantised(model):
    """ONNX Runtime's quantize_dynamic at its defaults, on the same network's graph."""
    from onnxruntime.quantization import quant_pre_process, quantize_dynamic

    network, path = as_graph(network_of(model.predictor), 1), WORK / "plain.onnx"
    onnx.save(network.engine.plain(), path)
    with silence():
        quant_pre_process(path, path, skip_symbolic_shape=True)
        quantize_dynamic(path, path)
    graph = Graph.of(model_of(onnx.load(path).graph), is_packed=False)
    return with_network(model, replace(network, engine=replace(network.engine, graph=graph)))


def networks(asked):
    for name in asked.only or ("cifar10_6k", "sst2", "fashion"):
        path, train, test = shipped.network_for(asked.data, name)
        model, started = fw.load(path), time.perf_counter()
        limits = {"max_size": path.stat().st_size / 20e6} if name == "fashion" else {}
        small = fw.compress(path, train, options=limits)
        told = title_of(small.record.compression.points[small.record.compression.chosen].steps)
        models = {
            " + ".join(step.method for step in model.recipe.steps): model,
            f"{told} ({time.perf_counter() - started:.0f} s)": small,
            "quantize_dynamic": plainly_quantised(model),
        }
        for line in compared(models, test, {"cifar10_6k": 128, "sst2": 600}.get(name, 5000)):
            yield name, *line


def claims(asked):
    path, train, test = shipped.network_for(asked.data, "fashion")
    ticket, student = {"keep": 0.03, "rounds": 3}, {"student": "cnn", "width": 6}
    choices = [
        ("prune-weights", {"keep": 0.1}),
        ("prune-weights", {"keep": 0.1, "epochs": 0}),
        ("prune-neurons", {}),
        ("lottery-ticket", ticket),
        ("lottery-ticket", ticket | {"restart": "fresh"}),
        ("distill", student | {"epochs": 3}),
        ("distill", student | {"epochs": 3, "hard": 1}),
        *((name, {}) for name in ("int8", "binary-weights", "weight-clustering", "low-rank")),
        *((name, {}) for name in ("early-exit", "slimmable")),
    ]
    models = {"the original": fw.load(path)}
    for name, options in (each for each in choices if each[0] in (asked.only or each)):
        seconds = 1000 if "epochs" in options else CLAIM_SECONDS
        small = fw.compress(path, train, method=name, time=seconds, options=options)
        efforts = {"early-exit": (1, 0.95, 0.8), "slimmable": (1, 0.5, 0.25)}.get(name)
        models |= {f"{name} at {each}": with_effort(small, each) for each in efforts or ()}
        models |= {} if efforts else {title_of([(name, options)]): small}
    return (("fashion", *line) for line in compared(models, test, 5000))


def tables(asked):
    """The time includes reading an Arrow table's raw cells."""
    ratios = []
    for table in listed(asked.data, asked.only):
        path, train, test = shipped.blend_for(table)
        both = fw.load(path), fw.compress(path, train, method="distill", time=STUDENT_SECONDS)
        rows = pq.read_table(test)
        rows = rows.take(np.arange(ROWS_TIMED) % len(rows)).combine_chunks()
        slow, fast = in_turns([lambda m=m, rows=rows: m.predict(rows) for m in both])
        before, after = (fw.evaluate(model, test).score for model in both)
        ratios.append((after / before, 1 + both[1].report().frontier[1]["lost"] / 100, slow / fast))
        yield table.name, table.group, *(f"{each:.3f}" for each in ratios[-1])
    yield "median", "", *(f"{median(each):.3f}" for each in zip(*ratios, strict=True))


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("suite", choices=["networks", "tables", "claims"])
    asked = arguments.parse_args()
    logging.getLogger("fitwright").setLevel("INFO" if asked.suite == "networks" else "ERROR")
    header = ["data", "model", "test accuracy", "MB", "ms a row"]
    if asked.suite == "tables":
        header = ["table", "group", "test error, as a ratio", "as compress told it", "speed-up"]
    print_table(header, globals()[asked.suite](asked))
