"""A unit of work, and what decides whether its stored result still holds."""

import hashlib
import json
import logging
import os
import pickle
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

from regot import __version__
from regot.errors import RegotError
from regot.io.files import one_line
from regot.matchers import Solver, as_matcher

Record = dict[str, Any]  # What a job found, as JSON values. It always has a verdict and a reason.
ERROR = "error"  # The verdict of a job that could not run.


class Job(ABC):
    """Only `perform` runs on a worker, so a job is small and holds paths, not points."""

    together: ClassVar[int] = 1  # How many a process with no cluster takes on its threads at once.

    @property
    @abstractmethod
    def id(self) -> str:
        """Its place in the journal."""

    @abstractmethod
    def inputs(self) -> list[str]:
        """The files that it reads."""

    @abstractmethod
    def settings(self) -> Any:
        """All else that its result depends on, as JSON values."""

    @abstractmethod
    def perform(self) -> Record: ...

    def save(self, record: Record) -> None:  # noqa: B027
        """Write the files that go with a new record."""

    def discard(self, record: Record) -> None:  # noqa: B027
        """Remove the files that went with an outdated record."""

    def is_saved(self, record: Record) -> bool:
        return True

    def key(self) -> str | None:
        """Changes with any input, setting or release. `None` where an input is out of sight."""
        stamps = [stamp(path) for path in self.inputs()]
        if None in stamps:
            return None
        text = json.dumps([__version__, self.settings(), stamps], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()


# Takes jobs as it has room for them, and yields each with its record, in any order.
Perform = Callable[[Iterator[Job]], Iterator[tuple[Job, Record]]]


def stamp(path: str) -> tuple[str, int, int, int] | None:
    """Tells a file's versions apart without reading it.

    `cp -p` and `rsync -t` can keep both the size and the modification time, but not the ctime.
    """
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return os.path.realpath(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def matcher_key(matcher: Any) -> str:
    """Equal for two matchers only if they give the same results. Refuses what is no matcher.

    A user's code can change with nothing to show it, so theirs must declare a `version`.
    """
    if isinstance(matcher, str) and matcher == "auto":
        return matcher
    matcher = as_matcher(matcher)
    kind, version = type(matcher), getattr(matcher, "version", None)
    if version is None and (kind is Solver or not kind.__module__.startswith("regot.")):
        return os.urandom(16).hex()
    try:
        state = pickle.dumps(matcher.__getstate__())
    except (pickle.PicklingError, TypeError, AttributeError):
        return os.urandom(16).hex()
    return f"{kind.__qualname__} {version!r} {hashlib.sha256(state).hexdigest()}"


def failure(cause: Exception | str) -> Record:
    """The record of a job that could not run."""
    expected = isinstance(cause, RegotError | str)
    reason = cause if expected else f"{type(cause).__name__}: {cause}"
    return {"verdict": ERROR, "reason": one_line(reason)}


def attempt(job: Job) -> Record:
    """The job's record, with what it warned of: nobody reads a worker's log."""
    log, heard = logging.getLogger("regot"), _Warnings()
    log.addHandler(heard)
    try:
        return job.perform() | {"warnings": " ".join(heard.lines)}
    except Exception as error:  # Whatever it is, it must not cost the other jobs.
        return failure(error)
    finally:
        log.removeHandler(heard)


class _Warnings(logging.Handler):
    """Collects those of the thread that made it, since a worker may run several jobs at once."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.thread = threading.get_ident()
        self.lines: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self.thread:
            self.lines.append(one_line(record.getMessage()))
