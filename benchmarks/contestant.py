"""Fit one contestant on one table in this process, and write what was measured as JSON.

Every import of a contestant sits inside its function, so that the clock covers it.
"""

import json
import resource
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path


def fitwright(train, target, task, budget, folder):
    import fitwright as fw
    from fitwright.cli import main

    path = folder / "model.fw"
    kind = "regress" if task == "regression" else "classify"
    options = ["--target", target, "--task", kind, "--time", str(budget), "-o", str(path)]
    if main(["fit", train, *options]):
        sys.exit("the fit was refused")

    def reopen():
        model = fw.load(path)
        if task == "regression":
            return model.predict, None
        return model.predict_proba, list(model.classes)

    return reopen, path


def autogluon(preset, train, target, task, budget, folder):
    import pandas as pd
    from autogluon.tabular import TabularPredictor

    metric = "root_mean_squared_error" if task == "regression" else "log_loss"
    without_ray = {
        "dynamic_stacking": False,
        "ag_args_ensemble": {"fold_fitting_strategy": "sequential_local"},
    }
    predictor = TabularPredictor(target, task, metric, path=str(folder / "model"), verbosity=2)
    settings = without_ray if preset == "best" else {}
    predictor.fit(pd.read_parquet(train), presets=preset, time_limit=budget, **settings)

    def reopen():
        predictor.persist()  # AutoGluon's advice for low latency: keep the models in memory
        if task == "regression":
            return predictor.predict, None
        return predictor.predict_proba, predictor.class_labels

    return reopen, folder / "model"


def flaml(train, target, task, budget, folder):
    import pickle

    import pandas as pd
    from flaml import AutoML

    rows = pd.read_parquet(train)
    kind, metric = (
        ("regression", "rmse") if task == "regression" else ("classification", "log_loss")
    )
    search = AutoML()
    labels = rows.pop(target)
    search.fit(rows, labels, task=kind, metric=metric, time_budget=budget, seed=0, verbose=0)
    path = folder / "model.pickle"
    path.write_bytes(pickle.dumps(search))
    if task == "regression":
        return lambda: (search.predict, None), path
    return lambda: (search.predict_proba, list(search.classes_)), path


def lightgbm(train, target, task, budget, folder):
    import lightgbm as lgb
    import pandas as pd

    def with_categories(rows):
        return rows.astype(
            dict.fromkeys(rows.select_dtypes(exclude=["number", "bool"]), "category")
        )

    rows = pd.read_parquet(train)
    labels = rows.pop(target)
    model = (lgb.LGBMRegressor if task == "regression" else lgb.LGBMClassifier)(verbose=-1)
    model.fit(with_categories(rows), labels)
    path = folder / "model.txt"
    model.booster_.save_model(path)
    if task == "regression":
        return lambda: (lambda new: model.predict(with_categories(new)), None), path
    return lambda: (
        lambda new: model.predict_proba(with_categories(new)),
        list(model.classes_),
    ), path


CONTESTANTS = {
    "fitwright": fitwright,
    "autogluon-medium": partial(autogluon, "medium"),
    "autogluon-best": partial(autogluon, "best"),
    "flaml": flaml,
    "lightgbm": lightgbm,
}


def median_seconds(call, most=200, within=1.0):
    times = []
    while len(times) < 3 or (len(times) < most and sum(times) < within):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def score(predict, classes, test, target):
    import numpy as np
    import pandas as pd

    rows = pd.read_parquet(test)
    truth = rows.pop(target).to_numpy()
    started = time.perf_counter()
    predicted = np.asarray(predict(rows), dtype=float)
    first_batch = time.perf_counter() - started
    if classes is None:
        error = np.sqrt(np.mean((predicted - truth) ** 2))
    else:
        chosen = predicted[np.arange(len(truth)), [classes.index(label) for label in truth]]
        error = -np.log(np.clip(chosen, 1e-15, 1)).mean()
    batch = first_batch if first_batch > 1 else median_seconds(lambda: predict(rows), most=9)
    one = rows.iloc[:1]
    return {
        "error": float(error),
        "row_ms": 1000 * median_seconds(lambda: predict(one)),
        "rows_per_second": len(rows) / batch,
    }


def run(name, train, test, target, task, budget, result):
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        reopen, stored = CONTESTANTS[name](train, target, task, float(budget), Path(folder))
        measured = {
            "fit_seconds": time.perf_counter() - started,
            "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
            "disk_mb": sum(p.stat().st_size for p in [stored, *stored.rglob("*")] if p.is_file())
            / 1e6,
        }
        measured |= score(*reopen(), test, target)
        if name == "fitwright":
            measured["headline"] = sys.modules["fitwright"].show(stored).score
    Path(result).write_text(json.dumps(measured))


if __name__ == "__main__":
    run(*sys.argv[1:])
