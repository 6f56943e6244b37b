"""The decorators that turn functions on plain arrays into cached machine code."""

import logging
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.core import caching, config
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

log = logging.getLogger("regot")

# Enough freedom to vectorise sums, without the assumption that there is no inf or NaN.
_FASTMATH = {"reassoc", "contract", "nsz", "arcp"}
# numba recompiles a kernel when its own file changes. These are the others that it may call into.
_SHARED = "jit.py", "lanes.py", "geometry/kdtree.py", "engine/fitting.py"
_STAMP = zlib.crc32(b"".join((Path(__file__).parent / name).read_bytes() for name in _SHARED))


@cache
def _say_once(level: int, message: str) -> None:
    log.log(level, message)


class _Cache(caching.FunctionCache):
    def _index_key(self, *arguments: Any) -> Any:
        return super()._index_key(*arguments), _STAMP, config.BOUNDSCHECK  # type: ignore[attr-defined]

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # numba would load its whole compiler here, for 0.2 s.
        try:
            loaded = self._load_overload(signature, context)
        except Exception:  # A cut file fails in whatever way unpickling it does.
            loaded = None
            with suppress(OSError):
                self.flush()
        if loaded is None:
            _say_once(logging.INFO, "Compiling kernels for this machine; later runs start at once")
        return loaded

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(
            OSError
        ):  # A full disk costs the next run some time, not this one its result.
            super().save_overload(signature, compiled)


def _compiled(function: Function, cached: bool = True, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled: Any = njit(**options)(function)
    if cached:
        try:
            compiled._cache = _Cache(function)
        except RuntimeError:
            _say_once(
                logging.WARNING,
                "No folder is writable, so every run compiles the kernels; "
                "set NUMBA_CACHE_DIR to a folder that can keep them",
            )
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    """Compile `function`. It may call the kernels of its own file, and those in `_SHARED`."""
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
