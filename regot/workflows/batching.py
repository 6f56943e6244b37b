"""`batch`: `align` on every row of a pairs file."""

import os
import time
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import chain
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from regot import arguments, io
from regot.api import align, inspect
from regot.engine import motions
from regot.errors import RegotError
from regot.geometry.conditions import check_condition
from regot.geometry.poses import checked_pose
from regot.io.files import FilePath
from regot.measure.fields import with_measure
from regot.measure.sample import write_aligned
from regot.result import Registration
from regot.running import recent
from regot.running.folder import (
    CLOUDS,
    REPORT,
    RESULTS,
    TRANSFORMS,
    as_text,
    file_stem,
    make_folder,
    protect,
    remove,
    write_results,
)
from regot.running.jobs import Job, Record, matcher_key
from regot.running.journal import open_journal
from regot.running.runner import Progress, Runner
from regot.workflows.accuracy import against_truth, real_points
from regot.workflows.batch_report import write_batch_report
from regot.workflows.pairs import Pair, read_pairs

FIGURES = ("fitness", "inlier_rmse", "inlier_distance", "sinkhorn_divergence")
COLUMNS = ("name", "verdict", "reason", *FIGURES, "seconds", "transform_file")
TRUTH_COLUMNS = ("right", "pose_error", "rotation_error", "translation_error", "tolerance")
# A 2-D pair has x, y and yaw alone. Each has a column for its standard deviation too.
POSE = ("shift_x", "shift_y", "shift_z", "roll", "pitch", "yaw", "scale")
POSE_COLUMNS = (
    *(column for name in POSE for column in (name, f"{name}_sd")),
    *("centre_x", "centre_y", "centre_z", "unit", "left_out"),
)
DEVIATIONS = ("min", "max", "mean", "rms", "significant", "measured")
TOLERANCE_COLUMNS = ("outcome", "within", "beyond")


@dataclass(frozen=True)
class BatchSummary:
    verdicts: Counter[str]  # How many pairs got each verdict, "error" among them.
    reused: int  # Pairs that an earlier run had finished.
    results: Path
    report: Path
    outcomes: Counter[str] = field(default_factory=Counter)  # Likewise, against a tolerance.

    @property
    def all_ok(self) -> bool:
        return self.verdicts["ok"] == self.verdicts.total()

    @property
    def all_pass(self) -> bool:
        """Whether every pose is ok, and every pair within the tolerance if there is one."""
        return self.all_ok and self.outcomes["pass"] == self.outcomes.total()


def batch(
    pairs: FilePath,
    output: FilePath,
    *,
    matcher: Any = "auto",
    init: Any = "auto",
    motion: str = "rigid",
    refine: bool = True,
    seed: int = 0,
    weights: str | None = None,
    target_weights: str | None = None,
    source_where: str | None = None,
    target_where: str | None = None,
    lock: str | Collection[str] | None = None,
    colour: str | bool = "auto",
    deviations: bool = False,
    tolerance: float | None = None,
    ignore_units: bool = False,
    columns: str | None = None,
    clouds: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> BatchSummary:
    """`align` every row of the file `pairs`, into the folder `output`. Finished pairs are kept.

    Args:
        init: For the rows that give none: "auto", "identity", a matrix or its file.
        weights, target_weights: The name of a field of each source, and of each target.
        source_where, target_where: Fit to these points alone, as in "classification == 2".
        deviations: Add the figures of the signed deviations, and their field to the `clouds`.
        tolerance: Also hold the deviations to ± this.
        clouds: Also write the moved sources: "same" for their own formats, or an extension.
        workers, scheduler: Start a local Dask cluster, or join the one at an address.
        threads: For each pair.
        progress: Called with the pairs that are done, and their total.

    The other arguments are those of `align` and `read`.
    """
    runner = Runner(workers, scheduler, threads, progress)
    for name, value in {"weights": weights, "target_weights": target_weights}.items():
        if not isinstance(value, str | None):
            raise RegotError(f"{name}: an array suits one cloud only; give the name of a field")
    for name, value in {"--source-where": source_where, "--target-where": target_where}.items():
        if value is not None:
            check_condition(value, name)
    if tolerance is not None:
        deviations, tolerance = True, arguments.number(tolerance, "tolerance", below=inf)
    survey = _Survey(source_where, target_where, bool(deviations), tolerance)
    options = {
        "init": _start(init),
        "motion": arguments.choice(motion, "motion", motions.NAMES),
        "refine": bool(refine),
        "seed": arguments.whole(seed, "seed", 0),
        "weights": weights,
        "target_weights": target_weights,
        "lock": arguments.motion_of(motion, 3, lock).lock,
        "ignore_units": bool(ignore_units),
    }
    if (shade := arguments.colour_of(colour)) != "auto":  # Or finished pairs would lose their keys.
        options["colour"] = shade or False
    folder, rows = Path(output), read_pairs(pairs)
    named = [os.fspath(path) for path in (pairs, init) if isinstance(path, str | os.PathLike)]
    inputs = chain(named, (path for pair in rows for path in pair.paths()))
    protect(folder, inputs, (pair.name for pair in rows))
    shared = _Shared(
        folder.absolute(),
        matcher,
        matcher_key(matcher),
        options,
        survey,
        columns,
        _extension(clouds),
    )
    header = (*COLUMNS, "source", "target", "warnings") + ("cloud_file",) * (clouds is not None)
    header += TRUTH_COLUMNS * any(pair.truth for pair in rows)
    header += POSE_COLUMNS + tuple(f"deviation_{name}" for name in DEVIATIONS) * survey.deviations
    header += TOLERANCE_COLUMNS * (tolerance is not None)
    start = init if isinstance(init, str | os.PathLike) else "a matrix"
    finder = matcher if isinstance(matcher, str) else type(matcher).__name__
    settings = {"matcher": finder} | options | {"init": start} | survey._asdict()

    with open_journal(folder, "batch") as journal:

        def results() -> Iterator[Record]:
            for pair in rows:
                files = {"source": as_text(pair.source), "target": as_text(pair.target)}
                yield {"name": pair.name, **files, **journal.get(pair.name).record}

        def publish(reused: int) -> BatchSummary:
            write_results(folder, header, results())
            verdicts, outcomes = write_batch_report(
                folder / REPORT, Path(pairs).name, results(), settings
            )
            return BatchSummary(verdicts, reused, folder / RESULTS, folder / REPORT, outcomes)

        for name in [TRANSFORMS] + [CLOUDS] * (clouds is not None):
            make_folder(folder / name)
        return runner.run((_Align(pair, shared) for pair in rows), len(rows), journal, publish)


def _start(init: Any) -> str | list:
    if isinstance(init, str) and init in ("auto", "identity"):
        return init
    if isinstance(init, str | os.PathLike):
        return io.read_transform(init).tolist()
    return checked_pose(init, "init").tolist()


def _extension(clouds: str | None) -> str | None:
    """The moved clouds' extension; "" for each source's own."""
    if clouds in (None, "same"):
        return clouds and ""
    extension = "." + str(clouds).lower().lstrip(".")
    if extension not in io.WRITABLE:
        formats = ", ".join(known[1:] for known in io.WRITABLE)
        raise RegotError(f"clouds: {clouds!r} is not a format; give same, or one of {formats}")
    return extension


def _pose_record(result: Registration) -> Record:
    record: Record = {"scale": result.scale, "scale_sd": result.scale_sd, "unit": result.unit}
    turns = POSE[3:6] if len(result.shift) == 3 else ("yaw",)
    for names, values in (
        (POSE[:3], result.shift),
        ([f"{name}_sd" for name in POSE[:3]], result.shift_sd),
        (turns, result.angles),
        ([f"{name}_sd" for name in turns], result.angles_sd),
        (("centre_x", "centre_y", "centre_z"), result.centre),
    ):
        record |= zip(names, [] if values is None else values.tolist(), strict=False)
    return record | {"left_out": result.left_out}


class _Survey(NamedTuple):
    source_where: str | None
    target_where: str | None
    deviations: bool
    tolerance: float | None


@dataclass(frozen=True)
class _Shared:
    """What all the pairs of a batch have in common."""

    folder: Path
    matcher: Any
    matcher_key: str
    options: dict[str, Any]  # Of `align`, as JSON values.
    survey: _Survey
    columns: str | None
    extension: str | None


@dataclass(frozen=True)
class _Align(Job):
    pair: Pair
    shared: _Shared

    @property
    def id(self) -> str:
        return self.pair.name

    def inputs(self) -> list[str]:
        return self.pair.paths()

    def settings(self) -> Any:
        run = self.shared
        shared = run.matcher_key, run.options, run.survey, run.columns, run.extension
        return [self.pair.settings(), *shared]

    def perform(self) -> Record:
        pair, run, start = self.pair, self.shared, time.perf_counter()
        pair.check()
        cloud_file = None
        if run.extension is not None:
            cloud_file = self._file(CLOUDS, run.extension or Path(pair.source).suffix.lower())
        paths, whole = (pair.path("source"), pair.path("target")), self._needs_whole(cloud_file)
        source, target = recent.read(*paths, columns=run.columns, whole=whole)
        options = run.options | {"matcher": run.matcher}
        if options["init"] == "identity":
            options["init"] = np.eye(source.dim + 1)
        if pair.picks:
            options |= {"init": "auto", "picks": io.read_picks(pair.path("picks"))}
        if pair.init:
            options["init"] = io.read_transform(pair.path("init"), source.dim)
        truth = io.read_transform(pair.path("truth"), source.dim) if pair.truth else None
        if cloud_file:
            io.check_writable(run.folder / cloud_file)

        for key, where, cloud, side in (
            ("weights", run.survey.source_where, source, "source"),
            ("target_weights", run.survey.target_where, target, "target"),
        ):
            options[key] = arguments.chosen(options[key], where, cloud, side)

        result = align(source, target, **options)
        record = {
            "verdict": str(result.verdict),
            "reason": result.reason,
            **{name: getattr(result, name) for name in FIGURES},
            "transform": result.transform.tolist(),
            "transform_file": self._file(TRANSFORMS, ".txt"),
            **_pose_record(result),
        }
        if truth is not None:
            record |= against_truth(real_points(source), result.transform, truth, pair.tolerance)
        if run.survey.deviations:
            inspection = inspect(source, target, result, run.survey.tolerance)
            figures = inspection.to_dict()
            record |= {f"deviation_{name}": figures[name] for name in DEVIATIONS}
            record |= {name: figures[name] for name in TOLERANCE_COLUMNS if name in figures}
            source = with_measure(source, "deviation", inspection.deviations.signed)
        if cloud_file:
            write_aligned(run.folder / cloud_file, source, result.transform, target)
            record["cloud_file"] = cloud_file
        return record | {"seconds": round(time.perf_counter() - start, 6)}

    def _needs_whole(self, cloud_file: str | None) -> tuple[bool, bool]:
        """Whether every point of the source, and of the target, has to be in memory."""
        options, survey = self.shared.options, self.shared.survey
        written_whole = cloud_file and Path(cloud_file).suffix not in io.IN_PARTS
        source = options["weights"] or survey.source_where or self.pair.truth or written_whole
        target = options["target_weights"] or survey.target_where
        return bool(source or survey.deviations), bool(target or survey.deviations)

    def save(self, record: Record) -> None:
        if "transform" in record:
            path = self.shared.folder / record["transform_file"]
            io.write_transform(path, np.array(record["transform"]))

    def discard(self, record: Record) -> None:
        for path in self._outputs(record):
            remove(path)

    def is_saved(self, record: Record) -> bool:
        # A power cut can leave a new file empty.
        return all(path.is_file() and path.stat().st_size for path in self._outputs(record))

    def _outputs(self, record: Record) -> list[Path]:
        files = [self._file(TRANSFORMS, ".txt")]
        if "cloud_file" in record:
            files.append(self._file(CLOUDS, Path(record["cloud_file"]).suffix))
        return [self.shared.folder / file for file in files]

    def _file(self, shelf: str, extension: str) -> str:
        return f"{shelf}/{file_stem(self.pair.name)}{extension}"
