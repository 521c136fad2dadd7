"""Every method, by name. Importing this also registers every stored form."""

from fitwright.core.errors import unknown
from fitwright.core.method import Method
from fitwright.learners import pretrained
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
}


def find(name: str) -> Method:
    if name not in METHODS:
        raise unknown("method", name, METHODS)
    return METHODS[name]
