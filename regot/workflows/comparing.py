"""`compare`: every matcher on the same trials, bare and through `align`."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, product
from math import prod
from pathlib import Path
from typing import Any

from regot import arguments, io
from regot.errors import RegotError
from regot.io.files import FilePath
from regot.matchers import NAMES
from regot.running.folder import REPORT, RESULTS, as_text, protect, write_results
from regot.running.jobs import Record, matcher_key
from regot.running.journal import open_journal
from regot.running.runner import Progress, Runner
from regot.workflows.compare_report import write_compare_report
from regot.workflows.pairs import Pair, read_pairs
from regot.workflows.runs import ALIGN, BARE, Entrant, Run
from regot.workflows.scores import Score, Tally
from regot.workflows.trials import ANY, GIVEN, Setting, Shape, Trial, find_shapes, sweep

SHAPE_TRIALS = 5
MAX_RUNS = 100_000_000  # Months of a large cluster: more is a slip of the keyboard.
PAIRS_EXTENSIONS = (".csv", ".tsv", ".txt")
COLUMNS = (
    *("name", "trial", "matcher", "mode", "right", "pose_error", "sinkhorn_divergence", "seconds"),
    *("rotation_error", "translation_error", "tolerance", "radius", "start_angle"),
    *(*Setting._fields, "verdict", "reason"),
)


@dataclass(frozen=True)
class Comparison:
    scores: list[Score]  # One for each matcher and mode.
    errors: int  # Runs that gave no pose,
    reasons: list[str]  # and the first few causes.
    reused: int  # Runs that an earlier call had finished.
    results: Path
    report: Path


def compare(
    data: FilePath,
    output: FilePath,
    *,
    matchers: Sequence[Any] | Mapping[str, Any] | None = None,
    trials: int | None = None,
    points: Any = 2000,
    rotation: Any = None,
    noise: Any = 0.0,
    overlap: Any = 1.0,
    outliers: Any = 0.0,
    seed: int = 0,
    columns: str | None = None,
    ignore_units: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Score matchers on a pairs file with truths, or on shapes, into the folder `output`.

    Args:
        data: A pairs file, a folder of shapes, or one shape.
        matchers: Names and `Matcher` objects, or a dict from a label to each. By default, all.
        trials: Of each shape (5 by default) or pair (1), at each setting.
        points: On each side of a shape's trial, and of a pair's bare runs.
        rotation: The start's angle from the truth: degrees, or "any". By default shapes start at
            any angle, and pairs as given.
        noise, overlap, outliers: For shapes alone. Noise is in RMS radii; the others are shares.
        workers, scheduler, threads, progress: As for `batch`.

    A list of values for any of `points` to `outliers` makes a sweep, over every combination.
    """
    runner = Runner(workers, scheduler, threads, progress)
    entrants, seed = _entrants(matchers), arguments.whole(seed, "seed", 0)
    folder, subjects = Path(output), _subjects(Path(data), Path(output))
    scanned = isinstance(subjects[0], Pair)
    if rotation is None:
        rotation = GIVEN if scanned else ANY
    settings = sweep(
        points=points, rotation=rotation, noise=noise, overlap=overlap, outliers=outliers
    )
    varied = _varied(settings, scanned)
    if trials is None:
        trials = 1 if scanned else SHAPE_TRIALS
    numbers = range(arguments.whole(trials, "trials", 1))
    if (total := trials * prod(map(len, (subjects, settings, entrants)))) > MAX_RUNS:
        raise RegotError(f"trials: make {total:,} runs; ask for {MAX_RUNS:,} or fewer")
    protect(folder, chain([os.fspath(data)], *(subject.paths() for subject in subjects)))

    def runs() -> Iterator[Run]:
        for subject, setting in product(subjects, settings):
            for number in numbers:
                trial = Trial(subject, number, setting, seed, columns, bool(ignore_units))
                yield from (Run(trial, entrant) for entrant in entrants)

    with open_journal(folder, "compare") as journal:

        def results(tally: Tally) -> Iterator[Record]:
            for run in runs():
                record = journal.get(run.id).record
                tally.add(run, record)
                yield _row(run, varied) | record

        def publish(reused: int) -> Comparison:
            write_results(folder, COLUMNS, results(tally := Tally()))
            write_compare_report(folder / REPORT, Path(data).absolute().name, tally, varied)
            reasons = [f"{where}: {reason}" for reason, where in tally.reasons.items()]
            files = folder / RESULTS, folder / REPORT
            return Comparison(tally.scores(), tally.errors, reasons, reused, *files)

        return runner.run(runs(), total, journal, publish)


def _row(run: Run, varied: Iterable[str]) -> Record:
    trial, entrant = run.trial, run.entrant
    row = {"name": trial.subject.name, "trial": trial.number}
    row |= {name: getattr(trial.setting, name) for name in varied}
    return row | {"matcher": entrant.label, "mode": entrant.mode, "right": False}


def _entrants(matchers: Any) -> list[Entrant]:
    if matchers is None:
        matchers = [*NAMES, "auto"]
    if isinstance(matchers, str):
        matchers = [name.strip() for name in matchers.split(",")]
    if not isinstance(matchers, Mapping):
        listed = matchers if isinstance(matchers, Sequence) else [matchers]
        matchers = {each if isinstance(each, str) else type(each).__name__: each for each in listed}
        if len(matchers) < len(listed):
            raise RegotError("matchers: two have one name; drop one, or give a dict of labels")
    if not matchers:
        raise RegotError(f"matchers: there are none; choose from auto, {', '.join(NAMES)}")
    keys = {label: matcher_key(matcher) for label, matcher in matchers.items()}
    return [
        Entrant(str(label), matcher, keys[label], mode)
        for mode in (BARE, ALIGN)
        for label, matcher in matchers.items()
        if mode == ALIGN or keys[label] != "auto"
    ]


def _subjects(data: Path, output: Path) -> Sequence[Shape | Pair]:
    if data.is_dir():
        if os.path.realpath(data) == os.path.realpath(output):
            raise RegotError(f"{output}: holds the shapes; give the results a folder of their own")
        return find_shapes(data)
    extension = data.suffix.lower()
    if data.is_file() and extension in io.EXTENSIONS and extension not in PAIRS_EXTENSIONS:
        return [Shape(as_text(data.name), str(data.absolute()))]
    return read_pairs(data, needs=("source", "target", "truth"))


def _varied(settings: list[Setting], scanned: bool) -> dict[str, list]:
    """The values of each setting that applies to this kind of data."""
    columns = zip(Setting._fields, zip(*settings, strict=True), strict=True)
    values = {name: list(dict.fromkeys(column)) for name, column in columns}
    if scanned:
        for name, untouched in (("noise", 0), ("overlap", 1), ("outliers", 0)):
            if values.pop(name) != [untouched]:
                raise RegotError(f"{name}: scans have their own; leave it out, or give shapes")
    elif GIVEN in values["rotation"]:
        raise RegotError(f"rotation: a shape has no {GIVEN} pose; give {ANY}, or degrees")
    return values
