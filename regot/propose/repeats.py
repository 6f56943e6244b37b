"""Rivals of the leader, sought on purpose: where the scene repeats, where it is symmetric, and
where what the leader leaves over has a pose of its own."""

import numpy as np

from regot.compute.threads import parallel_map
from regot.geometry.kdtree import order_of
from regot.geometry.poses import compose
from regot.judge.contact import COINCIDES, HOVERS, INTRUDES, MISSED, TOUCHES
from regot.judge.fits import OWN_BODY
from regot.prepare.level import evenly
from regot.prepare.pair import ScanPair
from regot.prepare.surface import Surface
from regot.propose.base import Brief, Leader, Proposal
from regot.propose.glances import (
    VOTERS,
    eased,
    most_tolerant,
    screened,
    sharing_most,
)
from regot.propose.shifts import shifted
from regot.propose.symmetries import slid, spun, square_axes, square_turns

SHIFTS, TURNED_SHIFTS = 16, 8  # Kept with no turn, and for each turn.
# Of the leader's screening score: what is worth settling, for the best of a poll and for the rest.
PROMISING = 0.25, 0.36
TRIALS = 10
CLOSE_FIT = 0.95  # How clean a leader is, if what contradicts it stands out.
FEELING, STEPS = (0.2, 24), (12, 8, 6, 4, 2, 1)  # The least share and count of starts; in voxels.
LEAST_MERIT = 0.18
LOOK_ALIKE = 0.6  # The share of a leader that may be one.
FRACTIONS = np.array([1 / 2, 1 / 3, 2 / 3, 1 / 5, 4 / 5])  # Of a turn: most symmetries have one.
LARGE_FACET, BUILT = 1 / 30, 0.4  # Of a scan; and the share of such facets in a built thing.
SLIGHT = 8.0  # In voxels.
STRAYS = 0.001  # Of the points, at each end of an extent.
FEWEST_ODD = 3


class ByRepeats:
    def propose(self, pair: ScanPair, brief: Brief) -> list[Proposal]:
        assert brief.leader is not None
        leader, (source, target) = brief.leader, pair.surfaces
        theirs = leader.contacts[1].sample.rows
        if len(target.level) > 3 * len(source.level):  # That sample lies around the leader alone.
            theirs = target.sample(6000).rows
        everything = _voters(source, leader.contacts[0].sample.rows), theirs
        turns = square_turns(pair, target)
        turned = [turn @ leader.pose for turn in turns]
        polls = [
            (pose, everything, TURNED_SHIFTS if k else SHIFTS) for k, pose in enumerate(turned)
        ]
        if leader.telling is None:
            # What contradicts the leader is most likely to have its own place in the other scan.
            odd = [c.sample.rows[c.has(INTRUDES | HOVERS | MISSED)] for c in leader.contacts]
            if min(map(len, odd)) >= FEWEST_ODD:
                polls += [(pose, (evenly(odd[0], 48), evenly(odd[1], 200)), 4) for pose in turned]
            mine, rest = (c.sample.rows[~c.has(COINCIDES | TOUCHES)] for c in leader.contacts)
            polls.append((turned[0], (_voters(source, mine), rest), 3))
        found = parallel_map(lambda poll: shifted(pair, *poll), polls)
        count = int(np.clip(np.pi * leader.overlap.spread / pair.voxel, 24, 180))
        found += [slid(pair, leader), spun(pair, leader, np.arange(count) / count)]
        found.append(leader.pose[None])
        poses = np.concatenate(found)
        scores = screened(pair, poses, everything[0])
        shares, best_first = scores / max(scores[-1], 1e-12), np.argsort(-scores, kind="stable")
        if leader.telling is not None:
            # These are exact, and settling would draw them to the far side of a tooth.
            exact, rough = (
                most_tolerant(pair, some, leader.telling)
                for some in (spun(pair, leader, FRACTIONS), poses[shares >= PROMISING[0] / 2])
            )
            return [Proposal(exact, 2, 0.0), _proposal(pair, rough, TRIALS // 2)]
        # Each poll's best come first: a half turn may show little of what a shift by a bay shows.
        poll_of = np.repeat(np.arange(len(found)), [len(each) for each in found])[best_first]
        firsts = best_first[np.sort(np.unique(poll_of, return_index=True)[1])]
        proposals = [
            _proposal(pair, poses[order[shares[order] >= least]], TRIALS)
            for order, least in zip((firsts, best_first), PROMISING, strict=True)
        ]
        # A second body may be a few posts, which count for nothing among all the voters.
        unturned = [
            found[k] for k in range(1, len(polls)) if np.array_equal(polls[k][0], turned[0])
        ]
        bodies = _squared_up(pair, np.concatenate([*unturned, found[-1]]))
        proposals.append(_proposal(pair, bodies[np.sort(sharing_most(pair, bodies))], 3))
        fit = leader.overlap.fit
        if fit.contradicted >= OWN_BODY / 2 and fit.share >= LOOK_ALIKE and fit.clean >= CLOSE_FIT:
            proposals.append(_uncontradicted(pair, poses))
        # Of many like poses, the truth is the one that clears up what contradicts the leader.
        if len(many := poses[shares >= PROMISING[0]]) > TRIALS and len(odd[0]) >= FEWEST_ODD:
            proposals.append(_proposal(pair, most_tolerant(pair, many, odd[0]), 2))
        return proposals + _from_the_far_side(pair, leader, turns[1:], theirs)


def _uncontradicted(pair: ScanPair, poses: np.ndarray) -> Proposal:
    """What contradicts a close fit may have come or gone; or the fit is a look-alike, and the truth
    shares little more than a plane. There votes are vague, so poses feel their way along it."""
    poses, best = eased(pair, poses[sharing_most(pair, poses, FEELING[0])[: FEELING[1]]], STEPS)
    order = np.argsort(-best, kind="stable")
    return Proposal(poses[order[best[order] > LEAST_MERIT]], 3, 1.0, 2.5 * pair.voxel)


def _from_the_far_side(
    pair: ScanPair, leader: Leader, turns: list[np.ndarray], theirs: np.ndarray
) -> list[Proposal]:
    """Views of a part or a room from opposite sides share its large faces, and few small ones.
    So every point votes alike; and the middle of the extent, which both see, is a likely centre."""
    source, target = pair.surfaces
    built = (evenly(target.facets, 300) < 1 / (LARGE_FACET * len(target.level))).mean() >= BUILT
    if leader.overlap.fit.share < LOOK_ALIKE or not turns or not built:
        return []
    axes = square_axes(target, pair.motion.turning)
    axes = axes[np.linalg.norm(axes[:, : pair.dim], axis=1) > 0.5, : pair.dim]
    along = axes @ evenly(pair.target.cloud.points, 10_000).T
    centre = np.quantile(along, [STRAYS, 1 - STRAYS], axis=1).mean(axis=0) @ axes
    linear = np.array(turns)[:, :-1, :-1]
    centred = np.array([compose(each, centre - each @ centre) for each in linear]) @ leader.pose
    rows = evenly(order_of(source.level.cloud), VOTERS // 2), evenly(theirs, 600)
    voted = parallel_map(lambda pose: shifted(pair, pose, rows, 2, alike=True), list(centred))
    poses = np.concatenate([centred, *voted, leader.pose[None]])
    order = sharing_most(pair, poses)
    # On a flat top votes are vague, and settling only wanders.
    exact = Proposal(poses[order[order < len(turns)]], 2, 0.0)
    return [exact, Proposal(poses[order], 3, 1.0, pair.voxel)]


def _squared_up(pair: ScanPair, poses: np.ndarray) -> np.ndarray:
    """Shifts of the last pose, less any slight part across the ground: posts give no height."""
    if pair.dim == 3:
        up = square_axes(pair.surfaces[1], pair.motion.turning)[0]
        lifts = (poses[:, :3, 3] - poses[-1, :3, 3]) @ up
        poses[:, :3, 3] -= np.outer(lifts * (np.abs(lifts) < SLIGHT * pair.voxel), up)
    return poses


def _proposal(pair: ScanPair, poses: np.ndarray, trials: int) -> Proposal:
    return Proposal(poses, trials, 2.0, 2.5 * pair.voxel)


def _voters(surface: Surface, rows: np.ndarray) -> np.ndarray:
    """Of a sample that favours small facets, more of those whose normals face a rare way: the edge
    of a corridor is a small facet too, and would vote for any shift along it."""
    if len(rows) <= VOTERS:
        return rows
    normals = surface.level.normals[rows]
    spread = np.einsum("ni,nj->ij", normals, normals) + 1e-3 * len(rows) * np.eye(3)
    rarity = np.cumsum(np.einsum("ni,ni->n", normals @ np.linalg.inv(spread), normals) ** 2 + 1e-30)
    return rows[np.unique(np.searchsorted(rarity, (np.arange(VOTERS) + 0.5) * rarity[-1] / VOTERS))]
