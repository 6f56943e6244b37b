"""The one runner: skip what is done, run the rest here or on Dask, and note each result."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from typing import TypeVar

from regot.arguments import whole
from regot.compute.threads import parallel_map, set_threads, thread_count
from regot.errors import RegotError
from regot.running import cluster, recent
from regot.running.folder import REPORT, RESULTS, remove
from regot.running.jobs import ERROR, Job, Perform, Record, attempt, failure
from regot.running.journal import Entry, Journal

Summary = TypeVar("Summary")
Progress = Callable[[int, int], object]  # Takes the jobs that are done, and their total.

STOPPED = failure("The run was stopped or ran out of memory here; run the same command again.")


@dataclass(frozen=True)
class Runner:
    """Where jobs run. `threads` is for each job."""

    workers: int | None = None
    scheduler: str | None = None
    threads: int | None = None
    progress: Progress | None = None

    def __post_init__(self) -> None:
        if self.workers is not None and self.scheduler is not None:
            raise RegotError("workers: starts a cluster, and scheduler joins one; give only one")
        for name in ("workers", "threads"):
            if getattr(self, name) is not None:
                whole(getattr(self, name), name, 1)

    @property
    def has_cluster(self) -> bool:
        return self.workers is not None or self.scheduler is not None

    @contextmanager
    def session(self, journal: Journal) -> Iterator["Session"]:
        """For jobs that follow from the results of others. No cluster starts until one is due."""
        with ExitStack() as stack:
            yield Session(journal, cache(lambda: stack.enter_context(self._executor())))

    def run(
        self, jobs: Iterable[Job], total: int, journal: Journal, publish: Callable[[int], Summary]
    ) -> Summary:
        """Bring the journal up to date, and `publish` it with the count of results reused."""
        ledger = _Ledger(journal, total, self.progress)
        outstanding = ledger.outstanding(jobs)
        first = list(islice(outstanding, 1))
        if first or ledger.suspects:  # Or else no cluster need start.
            with self._executor() as perform:
                for name in (RESULTS, REPORT):  # They are about to disagree with the other files.
                    remove(journal.folder / name)
                ledger.work(chain(first, outstanding), perform)
                if ledger.suspects:
                    # One of these may have killed the last run, so all else goes out first.
                    publish(ledger.reused)
                    ledger.work(sorted(ledger.suspects, key=ledger.starts), perform)
        return publish(ledger.reused)

    def _executor(self) -> AbstractContextManager[Perform]:
        if self.scheduler is not None:
            return cluster.joined(self.scheduler, self.threads or 1)
        if self.workers is not None:
            share = max(1, thread_count() // self.workers)
            return cluster.local(self.workers, min(self.threads or share, share))
        return _in_this_process(self.threads)


class Session:
    def __init__(self, journal: Journal, executor: Callable[[], Perform]) -> None:
        self._journal, self._executor = journal, executor
        self.reused = 0

    def records(self, jobs: Sequence[Job], progress: Progress) -> list[Record]:
        """Those of `jobs`, in order. All are needed, so the first error is raised."""
        distinct = {job.id: job for job in jobs}.values()
        ledger = _Ledger(self._journal, len(distinct), progress, strict=True)
        if left := [*ledger.outstanding(distinct), *ledger.suspects]:
            ledger.work(left, self._executor())
        self.reused += ledger.reused
        return [self._journal.get(job.id).record for job in jobs]


def _here(jobs: Iterator[Job]) -> Iterator[tuple[Job, Record]]:
    for job in jobs:
        group = [job, *islice(jobs, job.together - 1)]
        yield from zip(group, parallel_map(attempt, group), strict=True)


@contextmanager
def _in_this_process(threads: int | None) -> Iterator[Perform]:
    before = thread_count()
    if threads:
        set_threads(threads)
    try:
        yield _here
    finally:
        recent.forget()
        if threads:
            set_threads(before)


class _Ledger:
    """One run's dealings with the journal, in an order that a kill at any point leaves true."""

    def __init__(
        self, journal: Journal, total: int, progress: Progress | None, strict: bool = False
    ) -> None:
        self._journal, self._strict = journal, strict
        self.reused = 0
        self.suspects: list[Job] = []  # Running when an earlier run died.
        self._done, self._total, self._progress = 0, total, progress
        self._keys: dict[str, str | None] = {}  # Of the running jobs, from before they read.
        self._advance(0)

    def outstanding(self, jobs: Iterable[Job]) -> Iterator[Job]:
        for job in jobs:
            entry = self._journal.get(job.id)
            if entry.starts:
                self.suspects.append(job)
            elif entry.key and entry.key == job.key() and job.is_saved(entry.record):
                self.reused += 1
                self._advance(1)
            else:
                yield job

    def work(self, jobs: Iterable[Job], perform: Perform) -> None:
        for job, record in perform(map(self._start, jobs)):
            self._finish(job, record)
            if self._strict and record["verdict"] == ERROR:
                raise RegotError(record["reason"])

    def starts(self, job: Job) -> int:
        return self._journal.get(job.id).starts

    def _start(self, job: Job) -> Job:
        outdated = self._journal.get(job.id)
        job.discard(outdated.record)
        self._journal.put(job.id, Entry(None, outdated.starts + 1, STOPPED))
        self._keys[job.id] = job.key()
        return job

    def _finish(self, job: Job, record: Record) -> None:
        job.save(record)
        key = self._keys.pop(job.id)
        # An error is tried again next time: its cause may lie outside the inputs.
        self._journal.put(job.id, Entry(None if record["verdict"] == ERROR else key, 0, record))
        self._advance(1)

    def _advance(self, count: int) -> None:
        self._done += count
        if self._progress:
            self._progress(self._done, self._total)
