"""Small seeded tables, and shortcuts to the layers under the public functions."""

from collections import deque

import numpy as np
import pandas as pd

import fitwright as fw
from fitwright.data.reading import open_source
from fitwright.data.sampling import gather
from fitwright.data.schema import Features
from fitwright.data.source import ReadOptions
from fitwright.data.splits import Splitter
from fitwright.learners.tables.catalogue import find
from fitwright.learners.tables.lesson import Lesson

TARGETS = {"binary": "y", "classes": "y", "amount": "y", "labels": ["y", "z"]}


def customers(target, rows=240, seed=0):
    """A column of every kind, with gaps, and a target that each of them bears on."""
    random = np.random.default_rng(seed)
    age, spend = random.normal(40, 10, rows).round(), random.lognormal(7, 0.5, rows).round(2)
    plan = random.choice(["basic", "plus", "pro"], rows)
    city = random.integers(12, size=rows)
    mood = random.choice(["good", "poor"], rows)
    filler = random.choice([f"word{number}" for number in range(25)], (rows, 3))
    signal = (age - 40) / 5 + np.log(spend) - 7 + 2 * (plan == "pro") + (mood == "poor") + city % 2
    signal += random.normal(0, 0.4, rows) - 1.7
    table = pd.DataFrame(
        {
            "id": [f"{number:05}" for number in range(rows)],
            "age": np.where(random.random(rows) < 0.05, np.nan, age),
            "spend": spend,
            "plan": plan,
            "city": [f"town-{number}" for number in city],
            "joined": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(random.integers(900, size=rows), "D"),
            "note": [" ".join([word, *rest]) for word, rest in zip(mood, filler, strict=True)],
        }
    )
    targets = {
        "binary": {"y": np.where(signal > 0.7, "left", "stayed")},
        "classes": {"y": np.digitize(signal, [-1, 1])},
        "amount": {"y": 100 + 10 * signal},
        "labels": {"y": signal > 0, "z": (plan == "plus") | (age > 50)},
    }
    return table.assign(**targets[target])


def scores(model, rows):
    return model.predict(rows) if model.task == "regress" else model.predict_proba(rows)


def sheet_of(data, **options):
    return gather(open_source(data, ReadOptions(**options))).sheet


def features_of(x, codes=None):
    return Features(x, np.zeros((len(x), 0), np.int32) if codes is None else codes, ())


def lesson_of(x, y, weight=None, codes=None):
    """Whole-number targets are classes."""
    objective, matrix = "squared", y[:, None]
    if y.dtype.kind in "ib":
        binary = y.max() == 1
        objective = "sigmoid" if binary else "softmax"
        matrix = (matrix if binary else np.eye(y.max() + 1)[y]).astype(np.float32)
    splitter = Splitter(np.arange(len(x)), np.zeros(len(x)))
    weight = np.ones(len(x)) if weight is None else weight
    return Lesson.of(features_of(x, codes), matrix, weight, objective, splitter, seed=0)


def trained(name, lesson, **options):
    """A method's predictor after its last round, with no validation or calibration around it."""
    method = find(name)
    return deque(method.train(method.options(**options), lesson), maxlen=1)[0].predictor()


def measurements(rows=800, seed=0, curved=False):
    """Related number columns, and a target with noise of variance 1. `e` has no bearing on it."""
    random = np.random.default_rng(seed)
    shared = random.normal(size=(rows, 1))
    table = pd.DataFrame(0.8 * random.normal(size=(rows, 4)) + 0.6 * shared, columns=list("abcd"))
    table["e"] = random.normal(size=rows)
    signal = 1.5 * table.a + table.b - table.c + 0.5 * table.d
    return table.assign(
        y=signal + curved * 2 * np.abs(table.b + table.c) + random.normal(size=rows)
    )


def undiagnosed(*arguments, options=None, **named):
    """`fit` for tests of something else: trying a named method's rivals takes most of its time."""
    return fw.fit(*arguments, options={"diagnose": False, **(options or {})}, **named)
