"""Join scans that come in any order: in rounds, each group searches its likeliest untried pair."""

from collections import Counter, defaultdict
from itertools import combinations

import numpy as np

from regot.geometry.poses import invert
from regot.judge.verdict import Verdict
from regot.multiway.context import Patch
from regot.multiway.network import LEAST_OVERLAP, Network, ends_of
from regot.multiway.site import Ends
from regot.multiway.tasks import Search, SearchInContext
from regot.multiway.ties import Says, Tie
from regot.pairwise.rank import DISTINCT
from regot.prepare.level import evenly

# Searches in vain before a group is left alone, and one more for each of its scans up to the same
# again. A failed search is the dearest kind, and a scan of something else takes them all.
PATIENCE = 6
PROMISING = 0.6  # The confidence from which a doubtful pose is worth following up,
PROVING = 0.8  # and from which two of them, if they close a loop, prove one another,
PROVING_SHARE = 0.25  # if each has this overlap.
TWINS = 0.7  # Scans that share more of their space would make the same mistake.
IN_CONTEXT = 4  # Searches with their neighbours, in vain, before a group is left alone.
NEIGHBOURS = 12  # The most scans that are searched as one.


def connect(network: Network, priority: np.ndarray, given: bool) -> None:
    """`priority` is (n, n). If the scans lie roughly as `given`, each pair is tried so first."""
    untried = priority.astype(float)
    near = np.full(priority.shape, given)
    misses, followed = np.zeros(len(priority), int), set[Ends]()
    widenings, widened = np.zeros(len(priority), int), set[Ends]()
    largest = np.bincount(network.groups)[network.groups]  # That each scan has been part of.
    while asks := (
        _leads(network, followed, untried, misses)
        or _likeliest(network, untried, misses, near)
        or _in_context(network, widened, widenings)
    ):
        stage = f"searching pairs, {len(set(network.groups.tolist()))} groups left"
        for tie in network.work.ties(network.site, asks, stage):
            network.searched[tie.ends] = tie
            network.rejected.pop(tie.ends, None)
        # A rejected joint frees scans that other links, passed over till now, may place rightly.
        _join_trusted(network)
        network.settle()
        while _join_trusted(network):
            network.settle()
        sizes = np.bincount(network.groups)[network.groups]
        misses[sizes > largest] = widenings[sizes > largest] = 0
        largest = np.maximum(largest, sizes)


def _join_trusted(network: Network) -> bool:
    count, open_ties = len(network.joints), _open(network)
    for tie in open_ties:
        if tie.verdict == Verdict.OK and not network.together(tie.ends):
            network.join(tie)
    if len(network.joints) == count and (proved := _proved(network, open_ties)):
        network.join(proved)
    return len(network.joints) > count


def _open(network: Network) -> list[Tie]:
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


def _is_hopeful(tie: Tie) -> bool:
    return tie.confidence >= PROMISING or tie.verdict != Verdict.FAILED


def _leads(
    network: Network, followed: set[Ends], untried: np.ndarray, misses: np.ndarray
) -> list[Search]:
    """If a doubtful pose is right, it shows which pair of the two groups overlaps most."""
    asks, sizes = dict[Ends, Search](), Counter(network.groups.tolist())
    busy = set[int]()
    for tie in _open(network):
        names = network.groups[list(tie.ends)].tolist()
        if tie.ends in followed or not _is_hopeful(tie) or sizes[names[0]] + sizes[names[1]] == 2:
            continue
        if (smaller := min(names, key=lambda name: sizes[name])) in busy:
            continue
        followed.add(tie.ends)
        poses, sides = network.implied(tie), [np.flatnonzero(network.groups == n) for n in names]
        groups = np.where(network.groups == names[0], names[1], network.groups)
        shares = network.site.overlaps(poses, groups)[sides[0]][:, sides[1]].toarray()
        shares[np.isneginf(untried[np.ix_(*sides)])] = 0
        row, column = np.unravel_index(shares.argmax(), shares.shape)
        if shares[row, column] >= LEAST_OVERLAP:
            ends = ends_of(int(sides[0][row]), int(sides[1][column]))
            asks[ends], untried[ends], untried[ends[::-1]] = Search(ends), -np.inf, -np.inf
            followed.add(ends)  # A lead from a lead could go on for ever.
            busy.add(smaller)
            misses[network.groups == smaller] += 1
    return list(asks.values())


def _likeliest(
    network: Network, untried: np.ndarray, misses: np.ndarray, near: np.ndarray
) -> list[Search]:
    """A pair for each group but the largest, with no two that would join the same groups."""
    groups, asks = network.groups, list[Search]()
    hoped, sizes = groups.copy(), Counter(groups.tolist())
    for name, size in sizes.most_common()[:0:-1]:
        own = np.flatnonzero(groups == name)
        if misses[own].min() >= PATIENCE + min(size - 1, PATIENCE):
            continue
        options = np.where(hoped == hoped[name], -np.inf, untried[own])
        row, other = np.unravel_index(options.argmax(), options.shape)
        best = np.where(groups == name, -np.inf, untried[own]).max()
        if options[row, other] < best or np.isneginf(best):
            continue  # Its best pair may be joined in this round anyway.
        ends, start = ends_of(int(own[row]), int(other)), None
        if near[ends]:
            frames = network.site.frames(ends)
            near[ends], start = False, frames.inward(np.eye(len(frames.source.centre) + 1))
        else:
            untried[ends] = untried[ends[::-1]] = -np.inf
            misses[own] += 1
        asks.append(Search(ends, start))
        hoped[hoped == hoped[other]] = hoped[name]
    return asks


def _in_context(network: Network, widened: set[Ends], tries: np.ndarray) -> list[SearchInContext]:
    """For each small group, a doubtful pair again: now each scan with its placed neighbours."""
    groups, sizes = network.groups, np.bincount(network.groups)[network.groups]
    shares, asks = network.site.overlaps(network.poses, groups), dict[int, SearchInContext]()

    def patch(scan: int) -> Patch:
        others = network.neighbours(shares, scan).tolist()
        others = evenly(np.array([other for other in others if other != scan], int), NEIGHBOURS - 1)
        return [(each, network.relative((each, scan))) for each in (scan, *others.tolist())]

    # The larger the other group, the more it has seen.
    for tie in sorted(_open(network), key=lambda tie: -sizes[list(tie.ends)].max()):
        small, large = sorted(tie.ends, key=lambda scan: (sizes[scan], -groups[scan]))
        own, new = groups == groups[small], tie.ends not in widened and groups[small] not in asks
        if new and sizes[large] > 1 and _is_hopeful(tie) and tries[own].min() < IN_CONTEXT:
            asks[int(groups[small])] = SearchInContext(*map(patch, tie.ends))
            widened.add(tie.ends)
            tries[own] += 1
    return list(asks.values())
