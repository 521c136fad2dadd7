"""Options are frozen dataclasses; values from Python or `--set` are checked against them."""

from collections.abc import Mapping
from dataclasses import field, fields
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from fitwright.core.errors import FitwrightError, quoted, unknown

T = TypeVar("T")


def option(default: T, help: str, **bounds: float) -> T:
    """A documented field. `bounds` are any of gt, ge, lt and le."""
    return field(default_factory=lambda: default, metadata={"help": help, "bounds": bounds})


def names(cls: Any) -> list[str]:
    return [entry.name for entry in fields(cls)]


def refuse_unknown(values: Mapping[str, Any], *classes: type) -> None:
    known = [name for cls in classes for name in names(cls)]
    for name in values:
        if name not in known:
            raise unknown("option", name, dict.fromkeys(known))


def build(cls: Any, values: Mapping[str, Any]) -> Any:
    """An instance of `cls` from those of `values` that are its own."""
    given = (entry for entry in fields(cls) if entry.name in values)
    return cls(**{entry.name: _checked(entry, values[entry.name]) for entry in given})


def changed(options: Any) -> dict[str, Any]:
    """The values that differ from their defaults."""
    defaults = vars(type(options)())
    return {name: value for name, value in vars(options).items() if value != defaults[name]}


def describe(cls: Any) -> list[dict[str, Any]]:
    defaults = vars(cls())
    return [
        {"name": entry.name, "default": defaults[entry.name], "help": entry.metadata["help"]}
        | ({"choices": list(get_args(entry.type))} if get_origin(entry.type) is Literal else {})
        for entry in fields(cls)
    ]


def seed(given: int) -> int:
    if not 0 <= given < 2**30:
        raise FitwrightError(f"The seed must be a whole number from 0 to 2**30, not {given}.")
    return int(given)


def spelled(value: Any) -> str:
    """As the command line takes it."""
    if isinstance(value, dict):
        return ",".join(f"{name}:{each}" for name, each in value.items())
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)


def _checked(entry: Any, value: Any) -> Any:
    from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

    rule: TypeAdapter[Any] = TypeAdapter(
        Annotated[entry.type, Field(**entry.metadata["bounds"])],
        config=ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True),
    )
    plain = value.item() if hasattr(value, "item") else value  # a NumPy scalar
    try:
        return rule.validate_python(_unpacked(plain, get_origin(entry.type)))
    except ValidationError as error:
        raise FitwrightError(
            f"The option {entry.name} cannot be {quoted(value)}. "
            f"{error.errors()[0]['msg']}. ({entry.metadata['help']})"
        ) from None


def _unpacked(value: Any, container: object) -> Any:
    """The command line spells a list `a,b` and a mapping `a:x,b:y`."""
    if container not in (tuple, dict) or not isinstance(value, str):
        return value
    items = [item.strip() for item in value.split(",")]
    if container is tuple:
        return items
    pairs = (item.replace("=", ":", ":" not in item).rpartition(":") for item in items)
    return {name.strip(): setting.strip() for name, _, setting in pairs}
