"""The arrays and tables that the library works on.

pandas takes longer to import than all the rest of eivlib, so ``pd`` loads it on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.intp]


class _Pandas:
    def __getattr__(self, name: str) -> Any:
        return vars(self).setdefault(name, getattr(import_module("pandas"), name))


if TYPE_CHECKING:
    import pandas as pd
else:
    pd = _Pandas()
