"""Groups of scans, the links that join them, and what every other overlap says of those links."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

from regot.compute.threads import parallel_map
from regot.geometry.poses import invert
from regot.judge.verdict import Verdict
from regot.multiway import graph
from regot.multiway.site import Ends, Site
from regot.multiway.ties import DRIFT, SPECK, Says, Tie, checked, edge_at
from regot.multiway.work import Work
from regot.pairwise.rank import DISTINCT

CHECKS = 4  # For each scan, of its new neighbours, whenever its group grows.
LEAST_OVERLAP = 0.15  # Predicted, for a pair to be worth a check.
OUTVOTED = 0.5  # Conflicting pairs over agreeing ones, from which a link is thrown out.
WIDTH = 0.5  # In voxels: the strain at which a link has half its say.
JOINT_STEPS = 4
# Where a scene repeats, a pose that is a bay off fits nearly as well as the truth: only a car or a
# bin is out of place. That stands out if it is this many times what the site's usual link has,
UNUSUAL = 8.0
THING = 0.3  # and is this many facets.
REPEATS = 0.3  # A site repeats if this share of its searches find a second fit.


class Network:
    """Each group is held together by a tree of trusted links, its `joints`. The other overlaps
    close loops: they share out the error, and vote on the joints that they span."""

    def __init__(self, site: Site, work: Work) -> None:
        self.site, self.work = site, work
        self.poses = np.tile(np.eye(site.dim + 1), (len(site), 1, 1))  # Into each group's frame.
        self.groups = np.arange(len(site))  # Each is named for its first scan.
        self.searched: dict[Ends, Tie] = {}
        self.joints: dict[Ends, Tie] = {}
        self.loops: dict[Ends, Tie] = {}
        self.rejected: dict[Ends, Tie] = {}
        self.edges: dict[Ends, graph.Edge] = {}
        self._surveyed = self.groups.copy()  # The groups as they were at the last survey.

    def relative(self, ends: Ends) -> np.ndarray:
        return invert(self.poses[ends[1]]) @ self.poses[ends[0]]

    def together(self, ends: Ends) -> bool:
        return bool(self.groups[ends[0]] == self.groups[ends[1]])

    def implied(self, tie: Tie) -> np.ndarray:
        """The poses, were the source's group moved to where the tie puts it."""
        source, target = tie.ends
        poses, moving = self.poses.copy(), self.groups == self.groups[source]
        poses[moving] = poses[target] @ tie.pose @ invert(poses[source]) @ poses[moving]
        return poses

    @property
    def repeats(self) -> bool:
        found = [tie for tie in self.searched.values() if tie.verdict != Verdict.FAILED]
        return sum(tie.repeats for tie in found) > REPEATS * len(found)

    @property
    def usual_contradiction(self) -> float:
        """Contradicted facets over coinciding ones, in the searches that were sure."""
        ok = [tie for tie in self.searched.values() if tie.verdict == Verdict.OK]
        return float(np.median([tie.contradicted / max(tie.facets, 1e-9) for tie in ok] or [0]))

    def _doubt_the_unusual(self) -> None:
        """On a site that repeats, the search may have missed the true pose, or there is none."""
        if not (self.repeats and any(t.verdict == Verdict.OK for t in self.searched.values())):
            return
        usual = self.usual_contradiction
        for ends, tie in self.loops.items():
            if tie.contradicted > max(UNUSUAL * usual * tie.facets, THING):
                self.loops[ends] = replace(tie, says=Says.CONFLICTS)
        for ends, tie in list(self.joints.items()):
            if tie.contradicted > max(UNUSUAL * usual * tie.facets, SPECK):
                self._cut(ends)

    def join(self, tie: Tie) -> None:
        self.poses = self.implied(tie)
        names = self.groups[list(tie.ends)]
        self.groups[np.isin(self.groups, names)] = names.min()
        self.joints[tie.ends] = tie

    def close(self, tie: Tie) -> None:
        """Take a tie between two scans of one group as a loop."""
        self.loops[tie.ends] = tie
        self.edges.pop(tie.ends, None)

    def settle(self) -> None:
        """After joins: check the new overlaps, throw out what they refute, and solve."""
        self.survey()
        self._doubt_the_unusual()
        while joint := self._refuted() or self._contested():
            self._cut(joint)
        self.solve()

    def survey(self) -> None:
        """Check the overlaps that the poses predict between scans that have just been joined."""
        overlaps, wanted = self.site.overlaps(self.poses, self.groups), dict[Ends, None]()
        for scan in range(len(self.site)):
            others = self.neighbours(overlaps, scan)
            ranked = others[self._surveyed[others] != self._surveyed[scan]].tolist()
            unknown = [e for e in (ends_of(scan, o) for o in ranked) if self._is_unknown(e)]
            # From the best to the least: a scan's near twins would only repeat what it says.
            wanted |= dict.fromkeys(unknown[:: max(1, len(unknown) // CHECKS)][:CHECKS])
        fields = sorted({tie.pattern for tie in self.joints.values() if tie.pattern})
        for tie in self.work.map(
            lambda e: self._checked(e, fields), [*wanted], "checking overlaps"
        ):
            self.close(tie)
        self._surveyed = self.groups.copy()

    @staticmethod
    def neighbours(overlaps: sparse.csr_array, scan: int) -> np.ndarray:
        """The scans that overlap it enough, the most first."""
        span = slice(*overlaps.indptr[scan : scan + 2])
        others, shares = overlaps.indices[span], overlaps.data[span]
        return others[np.argsort(-shares, kind="stable")[: (shares >= LEAST_OVERLAP).sum()]]

    def _is_unknown(self, ends: Ends) -> bool:
        return ends not in self.joints and ends not in self.loops

    def _checked(self, ends: Ends, fields: list[str]) -> Tie:
        pair, predicted = self.site.pair(ends), self.relative(ends)
        tie, known = checked(pair, ends, predicted, fields), self.searched.get(ends)
        if known and known.verdict == Verdict.OK and ends not in self.rejected:
            apart = pair.gap(known.pose, tie.pose) > DISTINCT * pair.voxel
            return replace(known, says=Says.CONFLICTS) if apart else known
        return tie

    def used(self) -> list[Tie]:
        return [*self.joints.values(), *(t for t in self.loops.values() if t.says == Says.AGREES)]

    def solve(self) -> None:
        ties = self.used()
        new = [tie for tie in ties if tie.ends not in self.edges]
        self._keep(parallel_map(lambda tie: edge_at(self.site, tie, tie.pose), new))
        self._solve([self.edges[tie.ends] for tie in ties])

    def refine(self) -> None:
        """ICP on all the overlaps at once."""

        def edge(tie: Tie) -> graph.Edge:
            return edge_at(self.site, tie, self.relative(tie.ends), True)

        for step in range(1, JOINT_STEPS + 1):
            self._solve(self.work.map(edge, self.used(), f"refining, step {step} of {JOINT_STEPS}"))

    def _keep(self, edges: Iterable[graph.Edge]) -> None:
        self.edges |= {(edge.source, edge.target): edge for edge in edges}

    def _solve(self, edges: list[graph.Edge]) -> None:
        fixed, site = self.groups == np.arange(len(self.site)), self.site
        self.poses = graph.solve(self.poses, edges, fixed, site.motion, WIDTH * site.voxel)

    def _refuted(self) -> Ends | None:
        """The joint against which the pairs that span it vote most heavily, if they carry."""
        if not any(tie.says == Says.CONFLICTS for tie in self.loops.values()):
            return None
        parents, depths = self._trees()
        votes = {says: Counter[Ends]() for says in Says}
        for ends, tie in self.loops.items():
            votes[tie.says].update(_spanned(ends, parents, depths))
        against = votes[Says.CONFLICTS]
        odds = {ends: count / (1 + votes[Says.AGREES][ends]) for ends, count in against.items()}
        worst = max(odds, key=lambda ends: (odds[ends], -self.joints[ends].confidence))
        return worst if odds[worst] > OUTVOTED else None

    def _contested(self) -> Ends | None:
        """Where a site repeats, a sure search may have missed the true pose. It cannot stand
        against a faultless, larger fit that places two overlapping scans otherwise."""
        rivals = [
            tie
            for ends, tie in self.searched.items()
            if tie.verdict == Verdict.AMBIGUOUS
            and tie.contradicted <= SPECK
            and self.together(ends)
        ]
        if not rivals or not self.repeats:
            return None
        overlaps, trees = self.site.overlaps(self.poses, self.groups), self._trees()
        for tie in (each for each in rivals if overlaps[each.ends] >= LEAST_OVERLAP):
            pair = self.site.pair(tie.ends)
            if pair.gap(tie.pose, self.relative(tie.ends)) > DRIFT * pair.voxel:
                joints = (self.joints[ends] for ends in _spanned(tie.ends, *trees))
                if weaker := [each for each in joints if each.verdict and each.facets < tie.facets]:
                    return min(weaker, key=lambda each: each.confidence).ends
        return None

    def _trees(self) -> tuple[list[int], list[int]]:
        """Each scan's parent among the joints, and its depth. A root is its own parent."""
        count = len(self.site)
        rows, columns = np.array(list(self.joints), np.int32).reshape(-1, 2).T
        links = sparse.csr_array((np.ones(len(rows)), (rows, columns)), (count, count))
        parents, depths = [-1] * count, [0] * count
        for root in range(count):
            if parents[root] < 0:
                order, before = breadth_first_order(links, root, directed=False)
                parents[root] = root
                for scan in order[1:].tolist():
                    parents[scan], depths[scan] = int(before[scan]), depths[before[scan]] + 1
        return parents, depths

    def _cut(self, joint: Ends) -> None:
        self.rejected[joint] = self.joints.pop(joint)
        parents, depths = self._trees()
        for scan in np.argsort(depths, kind="stable").tolist():
            self.groups[scan] = self.groups[parents[scan]] if depths[scan] else scan
        self.loops = {ends: tie for ends, tie in self.loops.items() if self.together(ends)}
        self.edges = {ends: edge for ends, edge in self.edges.items() if self.together(ends)}
        self._surveyed = self.groups.copy()


def _spanned(ends: Ends, parents: list[int], depths: list[int]) -> Iterator[Ends]:
    """The joints on the way from one scan to another of its group."""
    first, second = ends
    while first != second:
        if depths[first] < depths[second]:
            first, second = second, first
        yield ends_of(first, parents[first])
        first = parents[first]


def ends_of(first: int, second: int) -> Ends:
    """The later scan is the source."""
    return max(first, second), min(first, second)
