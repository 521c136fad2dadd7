"""Every method, by name. Importing this also registers every stored form."""

from fitwright.core.errors import FitwrightError, unknown
from fitwright.core.method import Method
from fitwright.learners import pretrained
from fitwright.learners.compression import methods as compression
from fitwright.learners.media import methods as media
from fitwright.learners.objects import methods as objects
from fitwright.learners.tables import catalogue as tables
from fitwright.learners.text import methods as text

METHODS: dict[str, Method] = {
    **tables.METHODS,
    **pretrained.METHODS,
    **media.METHODS,
    **objects.METHODS,
    **text.METHODS,
    **compression.METHODS,
}


def find(name: str, verb: str | None = "fit") -> Method:
    """Of any verb, for None."""
    if name not in METHODS:
        raise unknown("method", name, [m.name for m in METHODS.values() if verb in (None, m.verb)])
    if verb not in (None, (method := METHODS[name]).verb):
        raise FitwrightError(f"{name!r} is a method of {method.verb}, not of {verb}.")
    return method
