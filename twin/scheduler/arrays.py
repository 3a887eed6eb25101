"""The arrays in which plugins answer for all nodes at once.

No upstream file: kube-scheduler asks a plugin about one node at a time.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

# One entry for each row of the node table. On masks, `a > b` is a fast form of `a & ~b`.
Mask: TypeAlias = NDArray[np.bool_]
Ints: TypeAlias = NDArray[np.int64]
# Row numbers.
Rows: TypeAlias = NDArray[np.intp]


def true_rows(mask: Mask) -> list[int]:
    rows: list[int] = mask.nonzero()[0].tolist()
    return rows


def any_of(mask: Mask) -> Mask | None:
    """Return the mask if any entry is true. Searching its bytes is quicker than `any()`."""
    return mask if 1 in mask.tobytes() else None
