"""SciPy's special functions, imported at their first use and in half the usual time."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from kijun import lazy

__all__ = ["special"]


def _import_special() -> ModuleType:
    # SciPy copies all of NumPy's names, which would import these large packages for nothing.
    unused = [name for name in ("f2py", "testing") if name not in vars(np)]
    vars(np).update({name: lazy.module(f"numpy.{name}") for name in unused})
    try:
        return import_module("scipy.special")
    finally:
        for name in unused:
            vars(np).pop(name, None)


if TYPE_CHECKING:
    from scipy import special
else:
    special = lazy.OnUse(_import_special)
