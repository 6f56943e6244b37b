"""A merge's reading and searching as jobs of the runner: noted as they finish, here or on Dask."""

import hashlib
import json
import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from regot.io.crs import declared
from regot.io.files import FilePath
from regot.judge.verdict import Verdict
from regot.multiway import store
from regot.multiway.reading import Kept, Reading
from regot.multiway.site import Site, in_site
from regot.multiway.tasks import Task
from regot.multiway.ties import Says, Tie
from regot.multiway.work import READ_TOGETHER, TASKS_TOGETHER, Progress, Work
from regot.prepare.scan import Scan
from regot.running import recent
from regot.running.jobs import Job, Record
from regot.running.journal import JOURNAL, open_journal
from regot.running.runner import Runner, Session

log = logging.getLogger("regot")

DONE = {"verdict": "done", "reason": ""}


@contextmanager
def work_in(folder: FilePath | None, runner: Runner, progress: Progress | None) -> Iterator[Work]:
    if folder is None and not runner.has_cluster:
        yield Work(progress)
        return
    with ExitStack() as stack:
        path = Path(folder or stack.enter_context(TemporaryDirectory(prefix="regot-")))
        session = stack.enter_context(
            runner.session(stack.enter_context(open_journal(path, "merge")))
        )
        yield KeptWork(path.absolute(), session, runner.has_cluster, progress)


def clear(folder: Path) -> None:
    """Remove what a merge kept in `folder`; and the folder, if that was all."""
    with suppress(OSError):
        for pattern in (f"*{store.SUFFIX}", f"{JOURNAL}*"):
            for path in folder.glob(pattern):
                path.unlink()
        folder.rmdir()


class KeptWork(Work):
    def __init__(
        self, folder: Path, session: Session, remote: bool, progress: Progress | None
    ) -> None:
        super().__init__(progress)
        self._folder, self._session, self._remote = folder, session, remote
        self._digests: list[str] = []

    def read(self, readings: Sequence[Reading]) -> list[Kept]:
        files = {
            index: _Read(_anywhere(each) if self._remote else each, self._folder)
            for index, each in enumerate(readings)
            if isinstance(each.source.held, Path)
        }
        records = dict(zip(files, self._records([*files.values()], "reading"), strict=True))

        def kept(index: int) -> tuple[Kept, str]:
            if index in records:
                return store.load(self._folder, records[index]["scan"]), records[index]["scan"]
            own = readings[index].kept()
            return own, store.save(self._folder, own) if self._remote else store.packed(own)[0]

        found = self.map(kept, range(len(readings)), "loading", READ_TOGETHER)
        self._digests = [digest for _, digest in found]
        return [each for each, _ in found]

    def ties(self, site: Site, tasks: Sequence[Task], stage: str) -> list[Tie]:
        records = self._records([self._job(site, task) for task in tasks], stage)
        return [_tie_of(each) for record in records for each in record["ties"]]

    def _job(self, site: Site, task: Task) -> Job:
        digests = {index: self._digests[index] for index in task.scans}
        bare = replace(site, scans={}, steps={index: site.steps[index] for index in digests})
        text = json.dumps([type(task).__name__, task, digests, bare], default=_plain)
        opened = partial(_opened, bare, self._folder, digests) if self._remote else lambda: site
        return _Tie(hashlib.sha256(text.encode()).hexdigest(), task, opened)

    def _records(self, jobs: Sequence[Job], stage: str) -> list[Record]:
        records = self._session.records(jobs, partial(self.report, stage=stage))
        self.reused = self._session.reused
        for record in records if self._remote else ():
            if record["warnings"]:
                log.warning("%s", record["warnings"])
        return records


@dataclass(frozen=True)
class _Read(Job):
    reading: Reading
    folder: Path
    together = READ_TOGETHER

    @property
    def id(self) -> str:
        return json.dumps([self.inputs(), self.reading.start], default=_plain)

    def inputs(self) -> list[str]:
        return [os.path.abspath(str(self.reading.source.held))]

    def settings(self) -> Any:
        own = self.reading
        like = own.like.dim, None if own.ignore_units else repr(declared(own.like))
        return [self.id, own.source.columns, own.motion.name, own.colour, like]

    def perform(self) -> Record:
        return DONE | {"scan": store.save(self.folder, self.reading.kept())}

    def is_saved(self, record: Record) -> bool:
        return store.content_of(self.folder, record["scan"]) is not None


@dataclass(frozen=True)
class _Tie(Job):
    digest: str  # Of the task, its scans' points, and all that the site decides for it.
    task: Task
    site: Callable[[], Site]
    together = TASKS_TOGETHER

    @property
    def id(self) -> str:
        return self.digest

    def inputs(self) -> list[str]:
        return []

    def settings(self) -> Any:
        return self.digest

    def perform(self) -> Record:
        ties = self.task.ties(self.site())
        return DONE | {"ties": json.loads(json.dumps(ties, default=_plain))}


def _anywhere(reading: Reading) -> Reading:
    """A worker has a working folder of its own."""
    path = Path(str(reading.source.held)).absolute()
    return replace(reading, source=replace(reading.source, held=path))


def _opened(bare: Site, folder: Path, digests: Mapping[int, str]) -> Site:
    """On a worker, the site with the scans of one task."""

    def scan(digest: str) -> Scan:
        return in_site(store.load(folder, digest).scan, bare.dim, bare.unit)

    keys = [(digest, bare.dim, bare.unit) for digest in digests.values()]
    scans = recent.made(keys, lambda key: scan(key[0]), lambda each: len(each.cloud))
    return replace(bare, scans=dict(zip(digests, scans, strict=True)))


def _plain(value: Any) -> Any:
    """For JSON, which keeps every bit of a float."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return value.value if isinstance(value, Says) else asdict(value)


def _tie_of(plain: dict[str, Any]) -> Tie:
    tie = Tie(**plain)
    verdict = None if tie.verdict is None else Verdict(tie.verdict)
    ends, pose = (tie.ends[0], tie.ends[1]), np.array(tie.pose)
    return replace(tie, ends=ends, pose=pose, says=Says(tie.says), verdict=verdict)
