"""Running jobs on a Dask cluster, so that a worker's death costs no other job."""

import asyncio
import logging
import pickle
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache, partial
from itertools import count, islice
from queue import Empty, SimpleQueue
from types import ModuleType
from typing import Any
from uuid import uuid4

from regot import __version__
from regot.compute.libraries import extra
from regot.compute.threads import set_threads
from regot.errors import RegotError
from regot.io.files import one_line
from regot.running import recent
from regot.running.jobs import Job, Perform, Record, attempt, failure

JOBS_PER_SLOT = 8  # In flight: enough to hide the round trip, and few enough to keep memory flat.
RECOUNT_SECONDS = 2.0  # How soon workers that join are put to use.
CONNECT_SECONDS = 10
STOP_SECONDS = 0.5  # What a local worker gets to stop by itself; Dask would wait for its job.
# A terminal sends Ctrl-C to the workers too, which would each print a traceback.
IGNORE_CTRL_C = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"

KILLED = failure(
    "Its worker died each time, even with no other pair running; "
    "the scans may need more memory than a worker has."
)


def _dask() -> ModuleType:
    return extra("distributed", "dask", "Running on workers")


@contextmanager
def local(workers: int, threads: int) -> Iterator[Perform]:
    """Start `workers` processes, which listen on loopback alone."""
    dask = _dask()
    with ExitStack() as stack:
        try:
            cluster = dask.LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                processes=True,
                host="127.0.0.1",
                dashboard_address=None,
                # With no dashboard there is still a health endpoint, by default on a fixed port.
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "allowed_failures": 1},
                memory_limit=None,  # Dask would pause a worker for good over one large scan.
                preload=[IGNORE_CTRL_C],
                silence_logs=logging.CRITICAL,
            )
        except (OSError, RuntimeError) as error:
            raise RegotError(
                f"workers: did not start ({one_line(error)}); "
                'in a script, call regot under `if __name__ == "__main__":`'
            ) from None
        stack.enter_context(cluster)
        stack.callback(cluster.sync, _stop_workers, cluster)
        client = stack.enter_context(dask.Client(cluster, set_as_default=False))
        yield partial(_perform, client, threads)


async def _stop_workers(cluster: Any) -> None:
    stops = (nanny.close(timeout=STOP_SECONDS) for nanny in cluster.workers.values())
    await asyncio.gather(*stops, return_exceptions=True)


@contextmanager
def joined(address: str, threads: int) -> Iterator[Perform]:
    """Join the cluster at `address`, and leave it running."""
    try:
        client = _dask().Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise RegotError(
            f"scheduler: cannot reach {address} ({one_line(error)}); "
            "give the address that `dask scheduler` prints"
        ) from None
    with client:
        yield partial(_perform, client, threads)
        with suppress(OSError):
            client.run(recent.forget, on_error="ignore")


def _perform(client: Any, threads: int, jobs: Iterator[Job]) -> Iterator[tuple[Job, Record]]:
    # Dask blames a death on every task that the worker held, so each gets a turn alone.
    blamed = []
    try:
        for job, record in _stream(client, threads, jobs):
            if record is KILLED:
                blamed.append(job)
            else:
                yield job, record
        for job in blamed:
            yield from _stream(client, threads, iter([job]))
    except (CancelledError, OSError, _dask().client.ClosedClientError):
        raise RegotError(
            "scheduler: the connection was lost; run the same command again to do what is left"
        ) from None


def _stream(client: Any, threads: int, jobs: Iterator[Job]) -> Iterator[tuple[Job, Record]]:
    running: dict[Any, Job] = {}
    finished: SimpleQueue[Any] = SimpleQueue()
    task = partial(_on_worker, version=__version__, threads=threads)
    # One group for all the tasks: a scheduler never forgets a group.
    group, numbers = f"regot-{uuid4().hex}", count()
    slots, counted = None, -RECOUNT_SECONDS
    while True:
        if time.monotonic() - counted >= RECOUNT_SECONDS:
            before, slots, counted = slots, sum(client.nthreads().values()), time.monotonic()
            if before != 0 == slots and client.cluster is None:
                logging.getLogger("regot").warning("The cluster has no workers: waiting for one.")
        # Jobs go out and come back in groups, which grow when Dask's messages are the bottleneck.
        if new := list(islice(jobs, max(0, JOBS_PER_SLOT * (slots or 1) - len(running)))):
            futures = client.map(
                task, [_packed(job) for job in new], key=[(group, next(numbers)) for _ in new]
            )
            for future, job in zip(futures, new, strict=True):
                running[future] = job
                future.add_done_callback(finished.put)
        if not running:
            return
        try:
            done = [finished.get(timeout=RECOUNT_SECONDS)]
        except Empty:
            continue
        done += [finished.get() for _ in range(finished.qsize())]
        for future, record in zip(done, _records(client, done), strict=True):
            future.release()
            yield running.pop(future), record


def _packed(job: Job) -> bytes:
    """The job as bytes, so that the scheduler need not import a user's matcher."""
    import cloudpickle

    try:
        return cloudpickle.dumps(job)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise RegotError(
            f"matcher: cannot be sent to workers ({one_line(error)}); "
            "make what cannot be pickled inside `bind`"
        ) from None


def _records(client: Any, futures: list) -> list[Record]:
    try:
        return client.gather(futures)
    except _dask().KilledWorker:
        return [_records(client, [each])[0] for each in futures] if futures[1:] else [KILLED]
    except (ImportError, AttributeError, RuntimeError) as error:
        raise RegotError(
            f"scheduler: the cluster cannot load the work ({one_line(error)}); install regot "
            f"{__version__}, and the module of any matcher of yours, on all of it"
        ) from None


def _on_worker(packed: bytes, version: str, threads: int) -> Record:
    if version != __version__:
        raise ImportError(f"a worker has regot {__version__}")
    _limit_threads(threads)
    return attempt(pickle.loads(packed))


@lru_cache(maxsize=1)
def _limit_threads(threads: int) -> None:
    from threadpoolctl import threadpool_limits

    set_threads(threads)
    threadpool_limits(threads)
