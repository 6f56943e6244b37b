"""Which searches may join two groups: those that are sure, and doubtful ones that close a loop."""

from collections import defaultdict
from itertools import combinations

import numpy as np

from regot.geometry.poses import invert
from regot.judge.verdict import Verdict
from regot.multiway.network import Network
from regot.multiway.ties import Says, Tie
from regot.pairwise.rank import DISTINCT

PROVING = 0.8  # The confidence from which two doubtful poses that close a loop prove one another,
PROVING_SHARE = 0.25  # if each has this overlap.
TWINS = 0.7  # Scans that share more of their space would make the same mistake.


def join_trusted(network: Network) -> bool:
    count, ties = len(network.joints), open_ties(network)
    for tie in ties:
        if tie.verdict == Verdict.OK and not network.together(tie.ends):
            network.join(tie)
    if len(network.joints) == count and (proved := _proved(network, ties)):
        network.join(proved)
    return len(network.joints) > count


def open_ties(network: Network) -> list[Tie]:
    """The searches between groups that nothing has refuted, the surest first."""
    ties = (t for e, t in network.searched.items() if e not in network.rejected)
    apart = (tie for tie in ties if not network.together(tie.ends))
    return sorted(apart, key=lambda tie: -tie.confidence)


def _proved(network: Network, ties: list[Tie]) -> Tie | None:
    """A doubtful tie that another one, between the same two groups, bears out.

    One with a rival proves nothing: where a scene repeats, wrong links agree with one another.
    """
    between = defaultdict[frozenset[int], list[Tie]](list)
    for tie in ties:
        sizeable = tie.confidence >= PROVING and tie.share >= PROVING_SHARE
        if sizeable and tie.says == Says.AGREES and np.isinf(tie.rival):
            between[frozenset(network.groups[list(tie.ends)].tolist())].append(tie)
    for first, second in (two for each in between.values() for two in combinations(each, 2)):
        poses, pair = network.implied(first), network.site.pair(second.ends)
        predicted = invert(poses[second.ends[1]]) @ poses[second.ends[0]]
        if pair.gap(predicted, second.pose) < DISTINCT * pair.voxel:
            shares = network.site.overlaps(network.poses, network.groups)
            alike = [
                shares[a, b] for a in first.ends for b in second.ends if network.together((a, b))
            ]
            if min(alike) < TWINS:
                return first
    return None
