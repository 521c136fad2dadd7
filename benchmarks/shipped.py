"""The models that the benchmarks of shipping start from. Each is fitted once, and kept."""

import corpora
import fitwright as fw
import pictures
from runs import WORK

KEPT = WORK / "shipped"
TABLE_SECONDS = 20


def kept(name, *arguments, **named):
    if not (path := KEPT / f"{name}.fw").exists():
        KEPT.mkdir(parents=True, exist_ok=True)
        fw.fit(*arguments, **named).save(path)
    return path


def blend_for(table):
    """The model's file, its training rows and its test rows."""
    train, test = table.split()
    task = "regress" if table.task == "regression" else "classify"
    return kept(table.name, train, table.target, task=task, time=TABLE_SECONDS), train, test


def network_for(data, name):
    """The default, with its 60 seconds; for Fashion-MNIST, a plain CNN."""
    if name in corpora.TABLES:
        train, test = corpora.parts(data, name)
        return kept(name, train, corpora.target_of(name)), train, test
    train, test = pictures.parts(data, name)
    return kept(name, train, method="cnn" if name == "fashion" else None), train, test
