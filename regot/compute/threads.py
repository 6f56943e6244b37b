"""One thread pool for the kernels, safe from several threads and across a fork.

numba's own threading layers are not: OpenMP hangs a forked child and workqueue aborts on two
callers. So kernels release the GIL, and run here over chunks that no thread count changes.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from numbers import Integral
from threading import Lock
from typing import Any, TypeVar

from regot.errors import RegotError

Item = TypeVar("Item")
Result = TypeVar("Result")


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


_count = cores()
_pool = ThreadPoolExecutor(_count, "regot")
_blas_lock = Lock()


def _renew_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(_count, "regot")


def _after_fork() -> None:
    global _blas_lock
    _blas_lock = Lock()
    _renew_pool()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def set_threads(count: int | None = None) -> None:
    """Use at most `count` threads, or every core for `None`. Results do not depend on it."""
    global _count
    if count is not None and (not isinstance(count, Integral) or count < 1):
        raise RegotError(f"threads: {count!r} is not a count; give a whole number of 1 or more")
    _count = min(count or cores(), cores())
    _renew_pool()


def thread_count() -> int:
    return _count


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def quiet_blas() -> Iterator[None]:
    """For a small LAPACK call. Once woken, BLAS's threads spin for as long as `align` takes."""
    with _blas_lock, _libraries().limit(limits=1, user_api="blas"):  # The limit is process-wide.
        yield


def parallel_map(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`[work(item) for item in items]` on the pool. The caller works too, so calls may nest."""
    helpers = min(_count, len(items)) - 1
    if helpers <= 0:
        return [work(item) for item in items]
    results: list[Any] = [None] * len(items)
    waiting = deque(range(len(items)))

    def drain() -> None:
        try:
            while True:
                try:
                    index = waiting.popleft()
                except IndexError:
                    return
                results[index] = work(items[index])
        finally:
            waiting.clear()  # After an error or Ctrl-C, the others stop at their next item.

    futures = [_pool.submit(drain) for _ in range(helpers)]
    drain()
    for future in futures:
        if not future.cancel():
            future.result()
    return results


def both(first: Callable[[], Item], second: Callable[[], Result]) -> tuple[Item, Result]:
    """The results of two calls, made side by side."""
    results: list[Any] = parallel_map(lambda call: call(), (first, second))
    return results[0], results[1]


def in_chunks(work: Callable[..., Result], count: int, size: int, *args: Any) -> list[Result]:
    """`work(start, stop, *args)` over equal chunks of `range(count)`, each of `size` at most."""
    if count <= size:
        return [work(0, count, *args)]
    pieces = -(-count // size)
    return parallel_map(
        lambda i: work(i * count // pieces, (i + 1) * count // pieces, *args), range(pieces)
    )
