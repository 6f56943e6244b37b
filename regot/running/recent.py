"""The clouds that this process read last, so that many pairs can share one target's tree."""

from threading import Lock

from regot import io
from regot.geometry.cloud import Cloud
from regot.running.jobs import stamp

# Kept besides those in use. With its tree and features, a point takes about 100 bytes.
SPARE_CLOUDS = 8
SPARE_POINTS = 2_000_000

_clouds: dict[tuple, Cloud] = {}  # Least recently used first.
_lock = Lock()


def read(*paths: str, columns: str | None = None) -> list[Cloud]:
    """The clouds in `paths`. An unchanged file gives the same object as before, if it is kept."""
    named = io.columns_for(paths, columns)
    keys = [(path, own, stamp(path)) for path, own in zip(paths, named, strict=True)]
    _make_room(keys)
    clouds = []
    for path, key in zip(paths, keys, strict=True):
        cloud = _clouds.get(key) or io.read(path, key[1])
        with _lock:
            _clouds.pop(key, None)
            _clouds[key] = cloud
        clouds.append(cloud)
    return clouds


def forget() -> None:
    with _lock:
        _clouds.clear()


def _make_room(wanted: list) -> None:
    with _lock:
        spare = [key for key in _clouds if key not in wanted]
        while len(spare) > SPARE_CLOUDS or sum(len(_clouds[key]) for key in spare) > SPARE_POINTS:
            del _clouds[spare.pop(0)]
