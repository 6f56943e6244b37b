"""The clouds that this process used last, so that many pairs can share one target's tree."""

from collections.abc import Callable, Sequence
from threading import Lock
from typing import Any, TypeVar

from regot import io
from regot.geometry.cloud import Cloud
from regot.measure.sample import sample_of
from regot.running.jobs import stamp

Value = TypeVar("Value")

# Kept besides those in use. With its tree and features, a point takes about 100 bytes.
SPARE_CLOUDS = 8
SPARE_POINTS = 2_000_000

_clouds: dict[tuple, tuple[Any, int]] = {}  # With their points; the least recently used first.
_lock = Lock()


def read(*paths: str, columns: str | None = None, whole: Sequence[bool] = ()) -> list[Cloud]:
    """The clouds in `paths`. An unchanged file gives the same object as before, if it is kept.

    Of a large file that is not needed `whole`, only the search's sample is read.
    """
    named = zip(paths, io.columns_for(paths, columns), whole or [True] * len(paths), strict=True)
    keys = [(path, own, needed, stamp(path)) for path, own, needed in named]
    return made(keys, lambda key: (io.read if key[2] else sample_of)(key[0], key[1]), len)


def made(
    keys: Sequence[tuple], make: Callable[[tuple], Value], points: Callable[[Value], int]
) -> list[Value]:
    """What `make` gives for each key, unless that is kept."""
    _make_room(keys)
    values = []
    for key in keys:
        held = _clouds.get(key) or (value := make(key), points(value))
        with _lock:
            _clouds.pop(key, None)
            _clouds[key] = held
        values.append(held[0])
    return values


def forget() -> None:
    with _lock:
        _clouds.clear()


def _make_room(wanted: Sequence[tuple]) -> None:
    with _lock:
        spare = [key for key in _clouds if key not in wanted]
        while len(spare) > SPARE_CLOUDS or sum(_clouds[key][1] for key in spare) > SPARE_POINTS:
            del _clouds[spare.pop(0)]
