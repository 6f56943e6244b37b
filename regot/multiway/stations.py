"""Join scans that come in any order: in rounds, each group searches its likeliest untried pair."""

import numpy as np

from regot.judge.fits import ANY_CORNER
from regot.judge.verdict import Verdict
from regot.multiway.context import Patch
from regot.multiway.network import LEAST_OVERLAP, Network, ends_of
from regot.multiway.site import Ends
from regot.multiway.tasks import Glance, Search, SearchInContext, clarity
from regot.multiway.ties import SPECK, Tie
from regot.multiway.trust import join_trusted, open_ties
from regot.prepare.level import evenly

# Searches in vain before a group is left alone, and one more for each of its scans up to the same
# again. A failed search is the dearest kind, and a scan of something else takes them all.
PATIENCE = 6
PROMISING = 0.6  # The confidence from which a doubtful pose is worth following up.
# After one search in vain, a group glances at its pairs: so many at a time, and up to so many for
# each search of its patience. A glance costs about a twentieth of a search that fails.
GLANCES, GLANCES_A_SEARCH = 8, 8
GLIMPSED = 100.0  # Added to the priority of a pair in which a glance saw a fit: above any other.
EXPOSED = 0.5  # Likewise for a scan on the edge of its group, where others must join.
CLEAN = 3.0  # A pose is clean with up to this many times the contradictions of the usual link.
IN_CONTEXT = 4  # Searches with their neighbours, in vain, before a group is left alone.
NEIGHBOURS = 12  # The most scans that are searched as one.


def connect(network: Network, priority: np.ndarray, given: bool) -> None:
    """`priority` is (n, n). If the scans lie roughly as `given`, each pair is tried so first."""
    planner = Planner(network, priority, given)
    while asks := planner.leads() or planner.likeliest() or planner.in_context():
        for tie in network.work.ties(network.site, asks, planner.stage("searching pairs")):
            network.searched[tie.ends] = tie
            network.rejected.pop(tie.ends, None)
        # A rejected joint frees scans that other links, passed over till now, may place rightly.
        join_trusted(network)
        network.settle()
        while join_trusted(network):
            network.settle()
        planner.forgive()


class Planner:
    """Chooses the pairs to search, within a budget that grows only as the groups do."""

    def __init__(self, network: Network, priority: np.ndarray, given: bool) -> None:
        self.network, self.untried = network, priority.astype(float)
        self.near, self.glanced = np.full(priority.shape, given), np.zeros(priority.shape, bool)
        self.followed, self.widened = set[Ends](), set[Ends]()
        # What each scan's group has spent since it last grew.
        self.misses, self.glances, self.widenings = np.zeros((3, len(priority)), int)
        self.largest = self.sizes  # The group that each scan has been part of.

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.network.groups)[self.network.groups]

    def stage(self, name: str) -> str:
        return f"{name}, {len(np.unique(self.network.groups))} groups left"

    def forgive(self) -> None:
        grown = self.sizes > self.largest
        self.misses[grown] = self.glances[grown] = self.widenings[grown] = 0
        self.largest = np.maximum(self.largest, self.sizes)

    def leads(self) -> list[Search]:
        """If a doubtful pose is right, it shows which pair of the two groups overlaps most."""
        network, sizes, asks = self.network, self.sizes, dict[int, Search]()
        for tie in self._hopeful():
            names = network.groups[list(tie.ends)].tolist()
            smaller = min(names, key=lambda name: sizes[name])
            if tie.ends in self.followed or sizes[names].sum() == 2 or smaller in asks:
                continue
            self.followed.add(tie.ends)
            sides = [np.flatnonzero(network.groups == name) for name in names]
            groups = np.where(network.groups == names[0], names[1], network.groups)
            shares = network.site.overlaps(network.implied(tie), groups)
            between = shares[sides[0]][:, sides[1]].toarray()
            between[np.isneginf(self.untried[np.ix_(*sides)])] = 0
            row, column = np.unravel_index(between.argmax(), between.shape)
            if between[row, column] >= LEAST_OVERLAP:
                ends = ends_of(int(sides[0][row]), int(sides[1][column]))
                asks[smaller] = self._spent(ends, network.groups == smaller)
                self.followed.add(ends)  # A lead from a lead could go on for ever.
        return list(asks.values())

    def likeliest(self) -> list[Search]:
        """A pair for each group but the largest, with no two that would join the same groups."""
        while glances := self._glances():
            self._look(glances)
        groups, asks = self.network.groups, list[Search]()
        hoped = groups.copy()
        for own in self._seeking():
            name, untried = groups[own[0]], self.untried[own]
            # A glance can miss the pair that joins two ends, so the last searches go there too.
            if self.misses[own].min() >= PATIENCE:
                untried = _at_edges(untried, own, self._exposure())
            options = np.where(hoped == hoped[name], -np.inf, untried)
            row, other = np.unravel_index(options.argmax(), options.shape)
            best = np.where(groups == name, -np.inf, untried).max()
            if options[row, other] < best or np.isneginf(best):
                continue  # Its best pair may be joined in this round anyway.
            if self.near[ends := ends_of(int(own[row]), int(other))]:
                frames, self.near[ends] = self.network.site.frames(ends), False
                asks.append(Search(ends, frames.inward(np.eye(len(frames.source.centre) + 1))))
            else:
                asks.append(self._spent(ends, own))
            hoped[hoped == hoped[other]] = hoped[name]
        return asks

    def in_context(self) -> list[SearchInContext]:
        """For each small group, a doubtful pair again: now each scan with its placed neighbours."""
        network, sizes, asks = self.network, self.sizes, dict[int, SearchInContext]()
        groups, shares = network.groups, network.site.overlaps(network.poses, network.groups)

        def patch(scan: int) -> Patch:
            others = network.neighbours(shares, scan)
            some = evenly(others[others != scan], NEIGHBOURS - 1).tolist()
            return [(each, network.relative((each, scan))) for each in (scan, *some)]

        # The larger the other group, the more it has seen.
        for tie in sorted(self._hopeful(), key=lambda tie: -sizes[list(tie.ends)].max()):
            small, large = sorted(tie.ends, key=lambda scan: (sizes[scan], -groups[scan]))
            own = groups == (name := int(groups[small]))
            new = tie.ends not in self.widened and name not in asks
            new &= not tie.two_sided  # Neighbours see the same side, so they cannot tell.
            if new and sizes[large] > 1 and self.widenings[own].min() < IN_CONTEXT:
                asks[name] = SearchInContext(*map(patch, tie.ends))
                self.widened.add(tie.ends)
                self.widenings[own] += 1
        return list(asks.values())

    def _seeking(self) -> list[np.ndarray]:
        """The scans of each group that has patience left, the smallest first; not the largest."""
        names, sizes = np.unique(self.network.groups, return_counts=True)
        order = names[np.argsort(-sizes, kind="stable")][:0:-1]
        groups = (np.flatnonzero(self.network.groups == name) for name in order)
        return [own for own in groups if self.misses[own].min() < _patience(own)]

    def _spent(self, ends: Ends, own: np.ndarray) -> Search:
        self.untried[ends] = self.untried[ends[::-1]] = -np.inf
        self.misses[own] += 1
        return Search(ends)

    def _hopeful(self) -> list[Tie]:
        """The doubtful searches that may be right. Where a site repeats, any pose fits somewhat."""
        ties = open_ties(self.network)
        ties = [tie for tie in ties if tie.confidence >= PROMISING or tie.verdict != Verdict.FAILED]
        return self._clean(ties) if self.network.repeats else ties

    def _clean(self, ties: list[Tie]) -> list[Tie]:
        usual = self.network.usual_contradiction
        return [tie for tie in ties if tie.contradicted <= CLEAN * max(usual * tie.facets, SPECK)]

    def _glances(self) -> list[Glance]:
        """For each group whose likeliest pair has failed it, and that has no better one yet."""
        groups, glances, exposed = self.network.groups, list[Glance](), None
        for own in self._seeking():
            spent = self.glances[own].min() >= GLANCES_A_SEARCH * _patience(own)
            options = np.where(groups == groups[own[0]], -np.inf, self.untried[own])
            if spent or not self.misses[own].min() or options.max() >= GLIMPSED:
                continue
            exposed = self._exposure() if exposed is None else exposed
            options = np.where(self.glanced[own], -np.inf, _at_edges(options, own, exposed))
            best = np.argsort(-options, axis=None, kind="stable")[:GLANCES]
            for row, other in zip(*np.unravel_index(best, options.shape), strict=True):
                if np.isfinite(options[row, other]):
                    ends = ends_of(int(own[row]), int(other))
                    self.glanced[ends] = self.glanced[ends[::-1]] = True
                    glances.append(Glance(ends))
            self.glances[own] += GLANCES
        return glances

    def _look(self, glances: list[Glance]) -> None:
        site = self.network.site
        for tie in self._clean(self.network.work.ties(site, glances, self.stage("glancing"))):
            if tie.facets >= 2 * ANY_CORNER[site.dim]:
                priority = GLIMPSED + clarity(tie.facets, tie.contradicted)
                self.untried[tie.ends] = self.untried[tie.ends[::-1]] = priority

    def _exposure(self) -> np.ndarray:
        """1 for the scan of each group that the others overlap least, and less for the rest."""
        network = self.network
        crowds = network.site.overlaps(network.poses, network.groups).sum(axis=1)
        least = np.full(len(crowds), np.inf)
        np.minimum.at(least, network.groups, crowds)
        return least[network.groups] / crowds


def _at_edges(priority: np.ndarray, own: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    """The rows `own` of the priorities, raised by the exposure of both scans."""
    return priority + EXPOSED * exposure[own, None] + EXPOSED * exposure


def _patience(group: np.ndarray) -> int:
    return PATIENCE + min(len(group) - 1, PATIENCE)
