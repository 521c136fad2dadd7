"""Names for arrays, by the part they play."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = NDArray[Any]  # one row for each example
Rows: TypeAlias = NDArray[Any]  # positions of examples
