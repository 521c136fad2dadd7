"""Export each table's default blend, and run it on the test rows in Python and in Node.js.

`--node FOLDER` names a folder in which `npm install onnxruntime-web` has been run.
"""

import json
import logging
import os
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd

import fitwright as fw
import shipped
from fitwright.learners.tables.runtime import library
from runs import WORK, print_table
from tables import listed, parser

EXAMPLE = Path(__file__).parents[1] / "examples" / "predict.cjs"


def raw_cells(model, rows):
    """As they are in the file, but with dates in ISO form."""

    def cells(column):
        values = rows[column.name]
        if column.kind == "number":
            return values.to_numpy(float, na_value=np.nan)
        if column.kind == "date":
            values = pd.to_datetime(values)
        return np.array(["" if pd.isna(each) else str(each) for each in values], object)

    return {column.name: cells(column)[:, None] for column in model.schema.inputs}


def measured(table, node):
    path, _, test = shipped.blend_for(table)
    model, rows, started = fw.load(path), pd.read_parquet(test), time.perf_counter()
    report = fw.export(model, graph := WORK / "table.onnx")
    seconds, feed = time.perf_counter() - started, raw_cells(model, rows)
    name = "prediction" if model.task == "regress" else "probabilities"
    expected = model.predict(rows)[:, None] if name == "prediction" else model.predict_proba(rows)
    unit = expected.std() if name == "prediction" else 1
    found = [library().InferenceSession(graph).run([name], feed)[0]]
    if node:
        given = pd.DataFrame({key: each[:, 0].tolist() for key, each in feed.items()})
        records = given.astype(object).where(given.notna(), None).to_dict("records")
        printed = subprocess.check_output(
            ["node", EXAMPLE, graph],
            input=json.dumps(records).encode(),
            env=os.environ | {"NODE_PATH": str(node / "node_modules")},
        )
        found.append(np.reshape(json.loads(printed)[name], expected.shape))
    gaps = (f"{np.abs(each - expected).max() / unit:.0e}" for each in found)
    return table.name, f"{seconds:.1f}", f"{report.bytes / 1e6:.1f}", *gaps


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--node", type=Path)
    asked = arguments.parse_args()
    logging.getLogger("fitwright").setLevel("ERROR")
    print_table(
        ["table", "seconds", "MB", "greatest difference", *["in Node.js"] * bool(asked.node)],
        (measured(table, asked.node) for table in listed(asked.data, asked.only)),
    )
