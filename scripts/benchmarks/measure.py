"""What every benchmark shares: a row of the table, and the clock."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

Result = TypeVar("Result")


@dataclass(frozen=True)
class Row:
    job: str
    size: str
    seconds: float
    peer: str = ""  # The fastest peer, or the stated baseline.
    peer_seconds: float | None = None
    note: str = ""  # Accuracy or memory, as measured.


def timed(call: Callable[[], Result], repeats: int = 3) -> tuple[Result, float]:
    """The call's result and its best wall time. A call of over two seconds is not repeated."""
    best = float("inf")
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        best = min(best, time.perf_counter() - start)
        if best > 2:
            break
    return result, best
