"""Every table method, by name. Importing this also registers every stored form."""

from collections.abc import Mapping
from typing import Any

from fitwright.core.errors import unknown
from fitwright.learners.tables.lesson import TableMethod
from fitwright.learners.tables.methods import (
    boosting,
    ensembles,
    kernel,
    linear,
    margins,
    mlp,
    ngrams,
    probabilistic,
    trees,
)

METHODS = {
    entry.name: entry
    for family in (linear, ngrams, probabilistic, margins, kernel, trees, boosting, ensembles, mlp)
    for entry in vars(family).values()
    if isinstance(entry, TableMethod)
}


def find(name: str) -> TableMethod:
    if name not in METHODS:
        raise unknown("method", name, METHODS)
    return METHODS[name]


def stores_examples(name: str, options: Mapping[str, Any]) -> bool:
    """Whether the method, or any member that its options name, keeps training rows."""
    involved = [name, options.get("base", name), *options.get("members", ())]
    return any(find(each).stores_examples for each in involved)
