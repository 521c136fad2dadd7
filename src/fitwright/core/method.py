"""A catalogue record, and a user's choice of one."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from fitwright.core import options
from fitwright.core.errors import FitwrightError


@dataclass(frozen=True)
class Method:
    """What selection, help, the reference page and the contract tests know about a method.

    `function` takes the method's options first, and imports its libraries only when called.
    """

    name: str
    verb: str
    family: str
    tasks: tuple[str, ...]
    function: Callable[..., Any]
    stores_examples: bool = False
    takes: tuple[str, ...] = ("table",)  # or the kinds of column: "image" and "audio"

    @property
    def options(self) -> type:
        first = next(iter(inspect.signature(self.function).parameters.values()))
        return first.annotation  # type: ignore[no-any-return]

    @property
    def summary(self) -> str:
        return " ".join((inspect.getdoc(self.function) or "").split("\n\n")[0].split())

    def require(self, task: str) -> None:
        if task not in self.tasks:
            raise FitwrightError(
                f"{self.name!r} can only {' or '.join(self.tasks)}, and the task is to {task}. "
                "`fitwright methods` lists what each method can do."
            )

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "verb": self.verb,
            "family": self.family,
            "tasks": list(self.tasks),
            "takes": list(self.takes),
            "summary": self.summary,
            "stores_examples": self.stores_examples,
            "options": options.describe(self.options),
        }

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Choice:
    """A method by name, with the options that differ from its defaults."""

    name: str
    options: Mapping[str, Any]

    def settled(self, cls: type, shared: Mapping[str, Any]) -> "Choice":
        """Checked against its method's options, with those of `shared` that it does not set."""
        return Choice(self.name, options.changed(options.build(cls, {**shared, **self.options})))


def choices_of(given: Any) -> list[Choice]:
    """From None, a name, a choice, or a list of those."""
    listed = given if isinstance(given, list | tuple) else [] if given is None else [given]
    return [each if isinstance(each, Choice) else Choice(str(each), {}) for each in listed]
