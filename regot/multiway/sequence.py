"""Scans that each follow the last: track them, then close the loops."""

from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from regot.judge.verdict import Verdict
from regot.multiway.network import Network
from regot.multiway.site import Ends
from regot.multiway.tasks import Search, Track

STRETCH = 100  # Frames, at most, that are tracked as one task.
STRIDE = 8  # Frames. One in so many looks for a place that was seen before.
AWAY = 2.0  # In working units: the path between two frames, for them to close a loop.
DRIFT = 0.1  # Of that path: the most that tracking is believed to have gone astray.


def track(network: Network) -> None:
    """Join each frame to the last. Where the tracker is not sure, a new group starts."""
    count = len(network.site)
    bounds = np.linspace(0, count, -(-count // STRETCH) + 1).astype(int).tolist()
    stretches = [Track(first, stop) for first, stop in pairwise(bounds)]
    for tie in network.work.ties(network.site, stretches, "tracking"):
        network.join(tie)


def close_loops(network: Network, likeness: np.ndarray) -> None:
    """Search the pairs that look alike, and that drift could have carried apart."""
    site = network.site
    for frame in [*range(STRIDE, len(site) - 1, STRIDE), len(site) - 1]:
        network.work.report(frame, len(site), "closing loops")
        paths = _paths(network, frame)
        apart = np.linalg.norm(network.poses[:, :-1, -1] - network.poses[frame, :-1, -1], axis=1)
        may = (paths > AWAY + apart) & (apart < 1 + DRIFT * paths) & np.isfinite(paths)
        may[frame:] = False
        if not may.any():
            continue
        ends: Ends = frame, int(np.where(may, likeness[frame], -np.inf).argmax())
        if ends in network.searched:
            continue
        tie = network.searched[ends] = network.work.ties(site, [Search(ends)], "")[0]
        drift = site.pair(ends).gap(tie.pose, network.relative(ends))
        if tie.verdict == Verdict.OK and drift < DRIFT * paths[ends[1]]:
            network.close(tie)
            network.solve()


def _paths(network: Network, frame: int) -> np.ndarray:
    """The length of the shortest chain of links to each scan."""
    ties, count = network.used(), len(network.site)
    rows, columns = np.array([tie.ends for tie in ties], np.int32).reshape(-1, 2).T
    lengths = [np.linalg.norm(tie.pose[:-1, -1]) + 1e-9 for tie in ties]
    return dijkstra(csr_array((lengths, (rows, columns)), (count, count)), False, frame)
