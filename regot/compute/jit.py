"""The decorators that turn functions on plain arrays into cached machine code."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit

from regot.compute.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])


# Enough freedom to vectorise sums, without the assumption that there is no inf or NaN.
_FASTMATH = {"reassoc", "contract", "nsz", "arcp"}


def _compiled(function: Function, cached: bool = True, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled: Any = njit(**options)(function)
    if cached:
        compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    """Compile `function` when it is first called, unless an earlier run did."""
    return _compiled(function, fastmath=_FASTMATH)


def strict_kernel(function: Function) -> Function:
    """A kernel whose arithmetic is done in the order written."""
    return _compiled(function)


def inline(function: Function) -> Function:
    """A helper for kernels, which Python never calls."""
    options = {"forceinline": True, "no_cpython_wrapper": True}
    return _compiled(function, False, fastmath=_FASTMATH, **options)


def read_only(array: Any, dtype: type = float) -> np.ndarray:
    """`array`, C-ordered and read-only: each other kind of array would compile a kernel again."""
    view: np.ndarray = np.ascontiguousarray(array, dtype)
    if view.flags.writeable:
        view = view.view()
        view.setflags(write=False)
    return view
