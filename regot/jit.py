"""The decorator that turns a function on plain arrays into a cached machine-code kernel."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Enough freedom to vectorise sums, without the assumption that there is no inf or NaN.
_FASTMATH = {"reassoc", "contract", "nsz", "arcp"}


class _Notice(event.Listener):
    """Says once why the first run is slow."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("regot."):
            self.said = True
            logging.getLogger("regot").info(
                "Compiling kernels for this machine; only the first run does"
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Notice())


def _compiled(function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(cache=True, **options)(function))


def kernel(function: Function) -> Function:
    """Compile `function`. It may call kernels of its own file only: the cache sees no others."""
    return _compiled(function, fastmath=_FASTMATH)


def strict_kernel(function: Function) -> Function:
    """A kernel whose arithmetic is done in the order written."""
    return _compiled(function)


def inline(function: Function) -> Function:
    """A helper for the kernels of its file, which Python never calls."""
    return _compiled(function, fastmath=_FASTMATH, forceinline=True, no_cpython_wrapper=True)


def read_only(array: Any, dtype: type = float) -> np.ndarray:
    """`array`, C-ordered and read-only: each other kind of array would compile a kernel again."""
    view = np.ascontiguousarray(array, dtype).view()
    view.setflags(write=False)
    return view
