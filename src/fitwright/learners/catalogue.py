"""Every method, by name. Importing this also registers every stored form."""

from fitwright.core.errors import unknown
from fitwright.core.method import Method
from fitwright.learners.media import methods as media
from fitwright.learners.objects import methods as objects
from fitwright.learners.tables import catalogue as tables

METHODS: dict[str, Method] = {**tables.METHODS, **media.METHODS, **objects.METHODS}


def find(name: str) -> Method:
    if name not in METHODS:
        raise unknown("method", name, METHODS)
    return METHODS[name]
