"""The benchmark's images and recordings, each as a training part and a test part."""

import csv
import gzip
import zipfile
from pathlib import Path

import numpy as np

from runs import WORK

FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist


def unpacked(archive):
    if not (folder := WORK / archive.stem).exists():
        with zipfile.ZipFile(archive) as file:
            file.extractall(folder)
    return folder


def parts(data, name):
    """The paths of the two parts. ants_bees calls its test part val."""
    if name != "fashion":
        folder = unpacked(data / "images" / f"{name}.zip")
        return folder / "train", folder / ("val" if name == "ants_bees" else "test")
    for prefix in ("train", "t10k"):
        if not (path := WORK / f"fashion-{prefix}.npz").exists():
            x, y = (
                np.frombuffer(
                    gzip.decompress((FASHION / f"{prefix}-{kind}-ubyte.gz").read_bytes()),
                    "u1",
                    offset=header,
                )
                for kind, header in (("images-idx3", 16), ("labels-idx1", 8))
            )
            np.savez(path, x=x.reshape(-1, 28, 28), y=y)
    return WORK / "fashion-train.npz", WORK / "fashion-t10k.npz"


def spoken_digits(data, name, is_test):
    """Two tables of files, digits and speakers. `is_test` takes a speaker and a take."""
    folder = unpacked(data / "audio" / "fsdd_1080.zip")
    clips = [
        (path.relative_to(folder), *path.stem.split("_"))
        for path in sorted(folder.glob("*/*.flac"))
    ]
    paths = folder / f"{name}-train.csv", folder / f"{name}-test.csv"
    for wanted, path in enumerate(paths):
        with path.open("w", newline="") as file:
            rows = (row for *row, take in clips if is_test(row[2], int(take)) == wanted)
            csv.writer(file).writerows([("clip", "digit", "speaker"), *rows])
    return paths
