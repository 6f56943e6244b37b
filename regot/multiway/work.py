"""Where a merge's reading and searching are done. This is the plain way: here, keeping nothing."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from regot.compute.threads import parallel_map
from regot.multiway.reading import Kept, Reading
from regot.multiway.site import Site
from regot.multiway.tasks import Task
from regot.multiway.ties import Tie

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[int, int, str], object]  # Takes what is done of a stage, its total and name.

READ_TOGETHER = 2  # However many cores there are: a station may fill much of the memory.
TASKS_TOGETHER = 16  # More leave fewer threads idle, and lose more to a kill.


class Work:
    def __init__(self, progress: Progress | None = None) -> None:
        self.reused = 0  # Results that an earlier run had stored.
        self._progress = progress

    def report(self, done: int, total: int, stage: str) -> None:
        """A step with no name is too small a part of its stage to be shown."""
        if self._progress and stage:
            self._progress(done, total, stage)

    def read(self, readings: Sequence[Reading]) -> list[Kept]:
        return self.map(Reading.kept, readings, "reading", READ_TOGETHER)

    def ties(self, site: Site, tasks: Sequence[Task], stage: str) -> list[Tie]:
        found = self.map(lambda task: task.ties(site), tasks, stage, TASKS_TOGETHER)
        return [tie for ties in found for tie in ties]

    def map(
        self, call: Callable[[Item], Result], items: Sequence[Item], stage: str, together: int = 256
    ) -> list[Result]:
        """On this machine's threads, with a report after every `together` items."""
        results: list[Result] = []
        for done in range(0, len(items), together):
            self.report(done, len(items), stage)
            results += parallel_map(call, items[done : done + together])
        return results
