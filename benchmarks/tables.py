"""The benchmark tables of a data folder, each split 70/30 the same way for every contestant."""

import argparse
import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from sklearn.model_selection import train_test_split

from runs import WORK


@dataclass(frozen=True)
class Table:
    name: str
    group: str  # "tune" tables may guide design; "check" tables are only reported
    path: Path
    target: str
    task: str  # binary, multiclass or regression

    def split(self, seed=0):
        """Paths of the training and test parts, written on first use."""
        folder = WORK / "splits" / f"{self.name}-{seed}"
        train, test = folder / "train.parquet", folder / "test.parquet"
        if not test.exists():
            table = pq.read_table(self.path)
            labels = None if self.task == "regression" else table[self.target].to_pylist()
            parts = train_test_split(
                np.arange(len(table)), test_size=0.3, random_state=seed, stratify=labels
            )
            folder.mkdir(parents=True, exist_ok=True)
            for rows, path in zip(parts, (train, test), strict=True):
                pq.write_table(table.take(rows), path)
        return train, test


def parser(description):
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("data", type=Path, help="folder that holds tables/index.csv")
    arguments.add_argument("--only", nargs="+", help="table names, or 'tune' or 'check'")
    return arguments


def listed(data, only=None):
    with (data / "tables" / "index.csv").open(encoding="utf-8") as index:
        return [
            Table(
                row["name"], row["group"], data / "tables" / row["path"], row["target"], row["task"]
            )
            for row in csv.DictReader(index)
            if not only or {row["name"], row["group"]} & set(only)
        ]
