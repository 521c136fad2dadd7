"""The main job from the command line, on real data that ships with scikit-learn.

The rows are the Wisconsin Diagnostic Breast Cancer measurements (Wolberg, Street and Mangasarian).
"""

import csv
import subprocess
import sys
from pathlib import Path

from sklearn.datasets import load_breast_cancer

folder = Path(sys.argv[1])
folder.mkdir(exist_ok=True)

data = load_breast_cancer()
labels = data.target_names[data.target]
rows = [[*values, label] for values, label in zip(data.data, labels, strict=True)]
parts = {"tumours.csv": [row for at, row in enumerate(rows) if at % 4], "new.csv": rows[::4]}
for name, part in parts.items():
    with (folder / name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([[*data.feature_names, "diagnosis"], *part])

for command in (
    "fit tumours.csv --target diagnosis --time 10 -o tumours.fw",
    "predict tumours.fw new.csv --keep diagnosis -o scored.csv",
    "evaluate tumours.fw new.csv",
    "fit tumours.csv --target diagnosis --method tree --set depth=1 -o stump.fw",
    "diagnose stump.fw tumours.csv --test new.csv -o why.html",
):
    print(f"\n$ fitwright {command}", flush=True)
    subprocess.run([sys.executable, "-m", "fitwright", *command.split()], cwd=folder, check=True)
print(f"\nOpen {folder / 'tumours.html'} for the report, and why.html for the stump's.")
