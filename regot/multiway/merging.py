"""`merge`: read, join, refine, and say what came of it."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from regot import arguments
from regot.engine.motions import Motion
from regot.errors import RegotError
from regot.geometry.colour import fractions_of
from regot.geometry.poses import compose, invert
from regot.io.files import FilePath
from regot.io.trajectories import read_poses
from regot.judge.verdict import Verdict
from regot.multiway import graph
from regot.multiway.inputs import Columns, Source, sources_of
from regot.multiway.likeness import likeness
from regot.multiway.merged import Link, Merged, Sample
from regot.multiway.network import Network
from regot.multiway.reading import Reading, stand_in
from regot.multiway.resuming import work_in
from regot.multiway.sequence import close_loops, track
from regot.multiway.site import Site
from regot.multiway.stations import connect
from regot.multiway.ties import Says, Tie
from regot.multiway.tracker import MOTIONS
from regot.multiway.work import Progress, Work
from regot.running.runner import Runner

NEXT_IN_ORDER = 0.15  # Added to the likeness of scans that were given one after the other.
SHOWN_POINTS = 4000


def merge(
    scans: Any,
    *,
    sequence: bool = False,
    init: Any = None,
    motion: str = "rigid",
    colour: str | bool = "auto",
    seed: int = 0,
    columns: Columns = None,
    ignore_units: bool = False,
    work: FilePath | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Merged:
    """Put many scans, 2-D or 3-D, into one frame. They may come in any order and from any poses.

    Args:
        scans: Paths, arrays, `Cloud`s or Open3D geometries; a folder; or one E57 or PTX of many.
        sequence: Whether each scan follows the last closely, as the frames of a moving sensor do.
        init: A rough pose for each scan, a file of them, or "identity" if they lie roughly right.
        motion: "rigid", "yaw" or "translation".
        colour: As for `align`.
        seed: For every sample drawn.
        columns: Those of tables that do not name their own, as for `read`.
        ignore_units: Go on although the files' headers declare degrees or differing units.
        work: A folder in which finished work is kept, so that a second call does what is left.
        workers, scheduler: Start a local Dask cluster, or join the one at an address.
        progress: Called with what is done of a stage, its total, and its name.
    """
    seed, motion = arguments.whole(seed, "seed", 0), arguments.choice(motion, "motion", MOTIONS)
    field, runner = arguments.colour_of(colour), Runner(workers, scheduler)
    sources = sources_of(scans, columns)
    readings = _readings(sources, init, motion, field, ignore_units)
    with work_in(work, runner, progress) as opened:
        site, starts = _read(readings, opened, seed)
        network, priority = Network(site, opened), _priority(site, init is not None, seed)
        if sequence:
            track(network)
            close_loops(network, priority)
            network.settle()
        connect(network, priority, init is not None)
    network.refine()
    return _result(network, sources, starts)


def _readings(
    sources: list[Source], init: Any, motion: str, colour: str | None, ignore_units: bool
) -> list[Reading]:
    first = sources[0].sample()
    arguments.require_surface(first, "merge")
    shared = stand_in(first), Motion(motion, first.dim), colour, ignore_units
    starts = _starts(init, len(sources), first.dim)
    sources = [replace(sources[0], held=first), *sources[1:]]  # So that it is read once.
    return [Reading(source, start, *shared) for source, start in zip(sources, starts, strict=True)]


def _read(readings: list[Reading], work: Work, seed: int) -> tuple[Site, np.ndarray]:
    """The thinned scans, and the rough poses to which they were moved. It empties the list."""
    motion, colour = readings[0].motion, readings[0].colour
    scans, starts = map(list, zip(*work.read(readings), strict=True))
    readings.clear()
    work.report(0, len(scans), "describing the scans")
    return Site.of(scans, motion, seed, colour), np.array(starts)


def _starts(init: Any, count: int, dim: int) -> list[np.ndarray | None]:
    if init is None or (isinstance(init, str) and init == "identity"):
        return [None] * count
    if isinstance(init, str) or hasattr(init, "__fspath__"):
        init = read_poses(init, dim)
    if not hasattr(init, "__len__") or len(init) != count:
        raise RegotError(f"init: is not one pose a scan; give {count} matrices, or 'identity'")
    return [arguments.pose(each, "init", dim) for each in init]


def _priority(site: Site, given: bool, seed: int) -> np.ndarray:
    priority = likeness(site, np.random.default_rng(seed))
    priority += NEXT_IN_ORDER * (np.eye(len(site), k=1) + np.eye(len(site), k=-1))
    if given:
        centres = np.array([scan.frame.centre[: site.dim] for scan in site.scans.values()])
        poses = [compose(np.eye(site.dim), each) for each in (centres - centres[0]) / site.unit]
        priority += 10 * site.overlaps(np.array(poses), np.zeros(len(site), int)).toarray()
    return priority


def _result(network: Network, sources: list[Source], starts: np.ndarray) -> Merged:
    site, sizes = network.site, Counter(network.groups.tolist())
    order = sorted(sizes, key=lambda name: (-sizes[name], name))
    groups = np.argsort(order)[np.searchsorted(sorted(order), network.groups)]
    poses = np.tile(np.eye(starts.shape[1]), (len(site), 1, 1))
    for scan, first in enumerate(network.groups.tolist()):
        if scan != first:
            transform = site.frames((scan, first)).outward(network.relative((scan, first)))
            poses[scan] = invert(starts[first]) @ transform @ starts[scan]
    placed = (groups == 0) & (sizes[order[0]] > 1)
    reasons = tuple(
        "" if placed[scan] else _reason(network, scan, sources) for scan in range(len(site))
    )
    samples = [_sample(site, index, start) for index, start in enumerate(starts)]
    figures = _links(network), order[0], network.work.reused
    return Merged(poses, placed, groups, reasons, *figures, sources, samples)


def _sample(site: Site, index: int, start: np.ndarray) -> Sample:
    frame, level = site.scans[index].frame, site.level(index).sample(SHOWN_POINTS)
    points = np.pad(level.points, ((0, 0), (0, int(frame.flat)))) * site.unit + frame.centre
    colours = fractions_of(level.attributes.on(level.points))
    return Sample((points - start[:-1, -1]) @ start[:-1, :-1], colours)


def _reason(network: Network, scan: int, sources: list[Source]) -> str:
    own = network.groups == network.groups[scan]
    outward = [t for t in network.searched.values() if own[t.ends[0]] != own[t.ends[1]]]
    start = "No trusted link joins it to another scan."
    if own.sum() > 1:
        start = f"It is in a group of {own.sum()} scans that no trusted link joins to the rest."
    if not outward:
        return start
    best = max(outward, key=lambda tie: (tie.verdict != Verdict.FAILED, tie.confidence))
    other = sources[best.ends[int(own[best.ends[0]])]].name
    if best.ends in network.rejected:
        return f"{start} It fits {other}, but other scans contradict that pose."
    if best.verdict == Verdict.AMBIGUOUS:
        return f"{start} It fits {other} in more than one way; add a scan that overlaps both."
    if best.verdict == Verdict.DEGENERATE:
        return f"{start} It could slide or turn along {other}; add a scan that overlaps both."
    return f"{start} None of {len(outward)} pairs that were tried fits; it may be of another place."


def _links(network: Network) -> tuple[Link, ...]:
    site, links = network.site, []
    spoken = {e: tie for e, tie in network.loops.items() if tie.says != Says.NOTHING}
    for ends, tie in (network.searched | spoken | network.rejected | network.joints).items():
        used = ends not in network.rejected and (
            ends in network.joints or (ends in spoken and tie.says == Says.AGREES)
        )
        gap = None
        if used:
            gap = graph.strain(network.edges[ends], network.relative(ends)) * site.unit
        elif network.together(ends):
            gap = site.pair(ends).gap(tie.pose, network.relative(ends)) * site.unit
        note = _note(network, tie, used)
        links.append(Link(*ends, used, tie.share, tie.residual * site.unit, gap, note))
    return tuple(sorted(links, key=lambda link: (not link.used, -(link.disagreement or 0))))


def _note(network: Network, tie: Tie, used: bool) -> str:
    if tie.ends in network.rejected:
        return "rejected: other scans contradict it"
    if not used:
        doubted = tie.verdict not in (None, Verdict.OK)
        return f"not used: {tie.verdict}" if doubted else "not used: it conflicts with the poses"
    by = f", by {tie.pattern}" if tie.pattern else ""
    if tie.ends not in network.joints:
        return f"closes a loop{by}"
    if tie.verdict is None:
        return f"tracked{by}"
    if tie.in_context:
        return "found together with its neighbours"
    return f"found by the search{by}" if tie.verdict == Verdict.OK else "proved by a loop"
