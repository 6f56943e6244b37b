"""The dear steps of a merge. Each depends on a few scans alone, so it can be stored or sent off."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from regot.geometry.poses import invert
from regot.judge.fits import is_solid
from regot.judge.verdict import Verdict
from regot.multiway.context import Patch, patch_pair
from regot.multiway.site import Ends, Site
from regot.multiway.ties import SPECK, Says, Tie, measured, searched
from regot.multiway.tracker import Follower
from regot.pairwise.candidates import Pool, trial
from regot.pairwise.challenge import with_rivals
from regot.pairwise.rounds import ROUNDS, played
from regot.propose.base import Brief

RUN_UP = 8  # Frames before a stretch, from which the tracker learns the speed and a map.


class Task(Protocol):
    """A dataclass, whose fields are all that it depends on besides the site."""

    @property
    def scans(self) -> tuple[int, ...]: ...

    def ties(self, site: Site) -> list[Tie]: ...


@dataclass(frozen=True, eq=False)
class Search:
    scans: Ends
    start: np.ndarray | None = None  # Where to start, if that is known.

    def ties(self, site: Site) -> list[Tie]:
        pair = site.pair_to_search(self.scans)
        return [searched(pair, self.scans, self.start, site.seed, site.colour)]


@dataclass(frozen=True)
class Glance:
    """The search's first round, unjudged. It only tells which pairs are worth the whole search."""

    scans: Ends

    def ties(self, site: Site) -> list[Tie]:
        pair = site.pair(self.scans)
        pool = played(Pool(pair, np.eye(pair.dim + 1)), ROUNDS[pair.dim][0], Brief(mirrors=False))
        if not pool.candidates:
            return []
        first = max(pool.candidates, key=lambda each: each.fit.score)
        if first.fit.contradicted > SPECK and is_solid(first.fit, pair.dim):  # It may be a bay off.
            pool = with_rivals(pool, first)
        best = max(pool.candidates, key=lambda c: clarity(c.fit.facets, c.fit.contradicted))
        return [measured(pair, self.scans, best)]


def clarity(facets: float, contradicted: float) -> float:
    """Between places that are alike, what a pose contradicts tells more than what it fits."""
    return facets / (1 + contradicted / (2 * SPECK))


@dataclass(frozen=True, eq=False)
class SearchInContext:
    """It gives a tie only if the search is sure, and the two scans themselves bear it out."""

    source: Patch
    target: Patch

    @property
    def scans(self) -> tuple[int, ...]:
        return tuple(index for index, _ in (*self.source, *self.target))

    def ties(self, site: Site) -> list[Tie]:
        ends = self.source[0][0], self.target[0][0]
        whole = searched(patch_pair(site, self.source, self.target), ends, None, site.seed, None)
        if whole.verdict != Verdict.OK:
            return []
        pair = site.pair(ends)
        own = measured(pair, ends, trial(pair, whole.pose, 0))
        found = replace(own, verdict=Verdict.OK, confidence=whole.confidence, in_context=True)
        return [found] if own.says == Says.AGREES else []


@dataclass(frozen=True)
class Track:
    """Tie each frame of a stretch to the one before, wherever the tracker is sure."""

    first: int
    stop: int

    @property
    def scans(self) -> tuple[int, ...]:
        return tuple(range(max(self.first - RUN_UP, 0), self.stop))

    def ties(self, site: Site) -> list[Tie]:
        follower, last, ties = None, np.empty(0), []
        for index in self.scans:
            scan = replace(site.scans[index])  # What tracking derives from it is let go.
            if follower and (found := follower.add(scan)).verdict == Verdict.OK:
                ends = index, index - 1
                pose = site.frames(ends).inward(invert(last) @ found.transform)
                tie = Tie(ends, pose, found.overlap, follower.residual, Says.AGREES)
                ties += [replace(tie, pattern=follower.pattern)] * (index >= self.first)
                last = found.transform
            else:  # A guess would spoil the map.
                follower = Follower(scan, site.motion, site.seed, site.colour, step=site.step)
                last = follower.add(scan).transform
        return ties
