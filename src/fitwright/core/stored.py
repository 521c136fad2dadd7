"""The closed list of value types that a model file may hold."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

T = TypeVar("T")

TYPES: dict[str, type] = {}
TAGS: dict[type, str] = {}
TRANSIENT = {"transient": True}  # the metadata of a field that is not written to the file


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
def stored(tag: str, *, by_value: bool = False) -> Callable[[type[T]], type[T]]:
    """Make a frozen dataclass that is saved under `tag`.

    The tag and the field names are part of the file format; the class may move or be renamed.
    Instances compare by identity, as those that hold arrays must, unless `by_value`.
    """

    def register(cls: type[T]) -> type[T]:
        TYPES[tag], TAGS[cls] = cls, tag
        return dataclass(frozen=True, eq=by_value)(cls)

    return register
