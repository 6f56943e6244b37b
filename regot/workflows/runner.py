"""The one runner: skip what is done, run the rest here or on Dask, and note each result."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import TypeVar

from regot.arguments import whole
from regot.errors import RegotError
from regot.threads import set_threads, thread_count
from regot.workflows import cluster, recent
from regot.workflows.folder import REPORT, RESULTS, remove
from regot.workflows.jobs import ERROR, Job, Perform, Record, attempt, failure
from regot.workflows.journal import Entry, Journal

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

    def run(
        self, jobs: Iterable[Job], total: int, journal: Journal, publish: Callable[[int], Summary]
    ) -> Summary:
        """Bring the journal up to date, and `publish` it with the count of results reused."""
        ledger = _Ledger(journal, total, self.progress)
        self._work_through(ledger.outstanding(jobs), ledger)
        if ledger.suspects:
            # One of these may be what killed the last run, so the others' results go out first.
            publish(ledger.reused)
            self._work_through(iter(ledger.suspects), ledger, keep_results=True)
        return publish(ledger.reused)

    def _work_through(
        self, jobs: Iterator[Job], ledger: "_Ledger", keep_results: bool = False
    ) -> None:
        if (first := next(jobs, None)) is None:
            return
        with self._executor() as perform:
            if not keep_results:  # They are about to disagree with the other files.
                remove(ledger.journal.folder / RESULTS)
                remove(ledger.journal.folder / REPORT)
            for job, record in perform(map(ledger.start, chain([first], jobs))):
                ledger.finish(job, record)

    def _executor(self) -> AbstractContextManager[Perform]:
        if self.scheduler is not None:
            return cluster.joined(self.scheduler, self.threads or 1)
        if self.workers is not None:
            share = max(1, thread_count() // self.workers)
            return cluster.local(self.workers, min(self.threads or share, share))
        return _in_this_process(self.threads)


@contextmanager
def _in_this_process(threads: int | None) -> Iterator[Perform]:
    before = thread_count()
    if threads:
        set_threads(threads)
    try:
        yield lambda jobs: ((job, attempt(job)) for job in jobs)
    finally:
        recent.forget()
        if threads:
            set_threads(before)


class _Ledger:
    """One run's dealings with the journal, in an order that a kill at any point leaves true."""

    def __init__(self, journal: Journal, total: int, progress: Progress | None) -> None:
        self.journal = journal
        self.reused = 0
        self.suspects: list[Job] = []  # Running when an earlier run died.
        self._done, self._total, self._progress = 0, total, progress
        self._keys: dict[str, str | None] = {}  # Of the running jobs, from before they read.
        self._advance(0)

    def outstanding(self, jobs: Iterable[Job]) -> Iterator[Job]:
        for job in jobs:
            entry = self.journal.get(job.id)
            if entry and entry.running:
                self.suspects.append(job)
            elif entry and entry.key and entry.key == job.key() and job.is_saved(entry.record):
                self.reused += 1
                self._advance(1)
            else:
                yield job

    def start(self, job: Job) -> Job:
        if outdated := self.journal.get(job.id):
            job.discard(outdated.record)
        self.journal.put(job.id, Entry(None, True, STOPPED))
        self._keys[job.id] = job.key()
        return job

    def finish(self, job: Job, record: Record) -> None:
        job.save(record)
        key = self._keys.pop(job.id)
        # An error is tried again next time: its cause may lie outside the inputs.
        self.journal.put(job.id, Entry(None if record["verdict"] == ERROR else key, False, record))
        self._advance(1)

    def _advance(self, count: int) -> None:
        self._done += count
        if self._progress:
            self._progress(self._done, self._total)
