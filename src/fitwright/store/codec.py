"""Stored values as JSON plus arrays, and back. Decoding builds only registered dataclasses."""

import math
from dataclasses import fields
from typing import Any

import numpy as np

from fitwright.core.arrays import Array
from fitwright.core.stored import TAGS, TRANSIENT, TYPES


class Encoder:
    """Flattens a value into `objects` and `arrays`. What is shared is written once."""

    def __init__(self) -> None:
        self.objects: list[dict[str, Any]] = []
        self.arrays: list[Array] = []
        self._references: dict[int, dict[str, int]] = {}

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, tuple | list):
            return [self.encode(item) for item in value]
        if isinstance(value, dict):
            return {"map": {key: self.encode(item) for key, item in value.items()}}
        if id(value) not in self._references:
            self._references[id(value)] = self._add(value)
        return self._references[id(value)]

    def _add(self, value: Any) -> dict[str, int]:
        if isinstance(value, np.ndarray):
            self.arrays.append(value)
            return {"array": len(self.arrays) - 1}
        names = (entry.name for entry in fields(value) if entry.metadata != TRANSIENT)
        parts = {name: self.encode(getattr(value, name)) for name in names}
        self.objects.append({"type": TAGS[type(value)], "fields": parts})
        return {"object": len(self.objects) - 1}


def decode(objects: list[dict[str, Any]], arrays: list[Array]) -> Any:
    """The last object. Each refers only to earlier ones, so there can be no cycle."""
    built: list[Any] = []

    def value(node: Any) -> Any:
        match node:
            case list():
                return tuple(value(item) for item in node)
            case {"object": position}:
                return built[position]
            case {"array": position}:
                return arrays[position]
            case {"float": spelling}:
                return float(spelling)
            case {"map": items}:
                return {key: value(item) for key, item in items.items()}
        return node

    for entry in objects:
        parts = {name: value(node) for name, node in entry["fields"].items()}
        built.append(TYPES[entry["type"]](**parts))
    return built[-1]


def arrays_of(value: object) -> list[Array]:
    encoder = Encoder()
    encoder.encode(value)
    return encoder.arrays
