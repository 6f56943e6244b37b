"""`merge`: read, join, refine, and say what came of it."""

import logging
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from regot import arguments
from regot.compute.threads import parallel_map
from regot.engine.motions import Motion
from regot.errors import RegotError
from regot.geometry.poses import compose, invert
from regot.io.trajectories import read_poses
from regot.judge.verdict import Verdict
from regot.multiway import graph
from regot.multiway.inputs import Columns, Source, sources_of
from regot.multiway.likeness import likeness
from regot.multiway.merged import Link, Merged
from regot.multiway.network import Network
from regot.multiway.sequence import close_loops, track
from regot.multiway.site import Site, kept_scan
from regot.multiway.stations import Ask, connect
from regot.multiway.ties import Says, Tie, searched
from regot.multiway.tracker import MOTIONS
from regot.prepare.scan import Scan

log = logging.getLogger("regot")

NEXT_IN_ORDER = 0.15  # Added to the likeness of scans that were given one after the other.
SHOWN_POINTS = 4000


def merge(
    scans: Any,
    *,
    sequence: bool = False,
    init: Any = None,
    motion: str = "rigid",
    seed: int = 0,
    columns: Columns = None,
    ignore_units: bool = False,
) -> Merged:
    """Put many scans, 2-D or 3-D, into one frame. They may come in any order and from any poses.

    Args:
        scans: Paths, arrays, `Cloud`s or Open3D geometries; a folder; or one E57 or PTX of many.
        sequence: Whether each scan follows the last closely, as the frames of a moving sensor do.
        init: A rough pose for each scan, a file of them, or "identity" if they lie roughly right.
        motion: "rigid", "yaw" or "translation".
        seed: For every sample drawn.
        columns: Those of tables that do not name their own, as for `read`.
        ignore_units: Go on although the files' headers declare degrees or differing units.
    """
    seed, motion = arguments.whole(seed, "seed", 0), arguments.choice(motion, "motion", MOTIONS)
    sources = sources_of(scans, columns)
    site, starts = _read(sources, init, motion, ignore_units)
    network = Network(site)

    def search(asks: Sequence[Ask]) -> list[Tie]:
        return parallel_map(lambda ask: searched(site.pair(ask[0]), *ask, seed), asks)

    priority = _priority(site, init is not None, seed)
    if sequence:
        track(network, seed)
        close_loops(network, priority, search)
        network.settle()
    connect(network, priority, search, init is not None)
    log.info("Refining")
    network.refine()
    return _result(network, sources, starts)


def _read(
    sources: list[Source], init: Any, motion: str, ignore_units: bool
) -> tuple[Site, np.ndarray]:
    """The scans, thinned as each is read; and the rough poses to which they were moved."""
    first = sources[0].read()
    arguments.require_surface(first, "merge")
    family, given = Motion(motion, first.dim), _starts(init, len(sources), first.dim)
    starts = np.tile(np.eye(first.dim + 1), (len(sources), 1, 1))
    unread, first = [first], first[:4]

    def kept(index: int) -> Scan:
        log.info("Reading scan %d of %d", index + 1, len(sources))
        cloud = sources[index].read() if index else unread.pop()
        arguments.clouds(cloud, first if index else cloud, False, ignore_units)
        if given is None:
            return kept_scan(cloud)
        starts[index] = arguments.start(given[index], family, kept_scan(cloud).frame.centre)
        return kept_scan(cloud, starts[index])

    # Two at a time, however many cores there are: a station may fill much of the memory.
    twos = (range(len(sources))[at : at + 2] for at in range(0, len(sources), 2))
    return Site.of([scan for two in twos for scan in parallel_map(kept, two)], family), starts


def _starts(init: Any, count: int, dim: int) -> Sequence[Any] | None:
    if init is None or (isinstance(init, str) and init == "identity"):
        return None
    if isinstance(init, str) or hasattr(init, "__fspath__"):
        init = read_poses(init, dim)
    if not hasattr(init, "__len__") or len(init) != count:
        raise RegotError(f"init: is not one pose a scan; give {count} matrices, or 'identity'")
    return list(init)


def _priority(site: Site, given: bool, seed: int) -> np.ndarray:
    priority = likeness(site, np.random.default_rng(seed))
    priority += NEXT_IN_ORDER * (np.eye(len(site), k=1) + np.eye(len(site), k=-1))
    if given:
        centres = np.array([scan.frame.centre[: site.dim] for scan in site.scans])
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
    samples = []
    for index, start in enumerate(starts):
        frame = site.scans[index].frame
        inner = site.level(index).sample(SHOWN_POINTS).points
        points = np.pad(inner, ((0, 0), (0, int(frame.flat)))) * site.unit + frame.centre
        samples.append((points - start[:-1, -1]) @ start[:-1, :-1])
    return Merged(poses, placed, groups, reasons, _links(network), order[0], sources, samples)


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
    if tie.ends not in network.joints:
        return "closes a loop"
    if tie.verdict is None:
        return "tracked"
    return "found by the search" if tie.verdict == Verdict.OK else "proved by a loop"
