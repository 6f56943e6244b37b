"""Rivals of the leader, sought on purpose: where the scene repeats, where it is symmetric, and
where what the leader leaves over has a pose of its own."""

import numpy as np

from regot.compute.derived import derived
from regot.compute.threads import parallel_map
from regot.geometry.kdtree import nearest, order_of
from regot.geometry.poses import compose, invert, scale_of
from regot.judge.contact import COINCIDES, FREE_MARGIN, HOVERS, INTRUDES, MISSED, TOUCHES
from regot.judge.rules import OWN_BODY
from regot.prepare.level import Level, evenly
from regot.prepare.pair import ScanPair
from regot.prepare.sight import FREE
from regot.prepare.surface import Surface
from regot.propose.base import Brief, Leader, Proposal
from regot.propose.shifts import voted_shifts

VOTERS = 128  # Source points that vote for a shift, and that screen a pose.
SHIFTS, TURNED_SHIFTS = 16, 8  # Kept with no turn, and for each turn.
ROUGHLY = 2.0, 1.0, 0.8  # A screened point's most distance and offset, in voxels; its least cosine.
# Of the leader's screening score: what is worth settling, for the best of a poll and for the rest.
PROMISING = 0.25, 0.36
TRIALS = 10
CLOSE_FIT = 0.95  # How clean a leader is, if what contradicts it stands out.
FEELING, STEPS = (0.2, 24), (12, 8, 6, 4, 2, 1)  # The least share and count of starts; in voxels.
MERITS, INTRUDING = (
    (0.27, 0.5),
    3.0,
)  # The least that is tried, and the most; the cost of intruding.
FRACTIONS = np.array([1 / 2, 1 / 3, 2 / 3, 1 / 5, 4 / 5])  # Of a turn: most symmetries have one.
LOOK_ALIKE, FAR_SIDE = 0.6, 0.45  # The leader's share at which to try far sides; theirs, of that.
LARGE_FACET, BUILT = {2: 30, 3: 300}, 0.4  # Voxels in one; the share of such in a built thing.
SLIGHT = 8.0  # In voxels.
STRAYS = 0.001  # Of the points, at each end of an extent.
FEWEST_ODD = 3
ALONG = 0.03, 0.9  # The most constraint of a slide, and its least share of the weakest motion.
FARTHEST_SLIDE = 120  # In voxels.
ROUND = 0.06  # A turn that is held less than this may be a symmetry.


class ByRepeats:
    def propose(self, pair: ScanPair, brief: Brief) -> list[Proposal]:
        assert brief.leader is not None
        leader, (source, target) = brief.leader, pair.surfaces
        theirs = leader.contacts[1].sample.rows
        if len(target.level) > 3 * len(source.level):  # That sample lies around the leader alone.
            theirs = target.sample(6000).rows
        everything = _voters(source, leader.contacts[0].sample.rows), theirs
        turns = _square_turns(pair, target)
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
        found = parallel_map(lambda poll: _shifted(pair, *poll), polls)
        count = int(np.clip(np.pi * leader.overlap.spread / pair.voxel, 24, 180))
        found += [_slid(pair, leader), _spun(pair, leader, np.arange(count) / count)]
        found.append(leader.pose[None])
        poses = np.concatenate(found)
        scores = _screened(pair, poses, everything[0])
        shares, best_first = scores / max(scores[-1], 1e-12), np.argsort(-scores, kind="stable")
        if leader.telling is not None:
            # These are exact, and settling would draw them to the far side of a tooth.
            exact, rough = (
                _most_tolerant(pair, some, leader.telling)
                for some in (_spun(pair, leader, FRACTIONS), poses[shares >= PROMISING[0] / 2])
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
        proposals.append(_proposal(pair, bodies[np.sort(_sharing_most(pair, bodies))], 3))
        fit = leader.overlap.fit
        if fit.contradicted >= OWN_BODY / 2 and fit.share >= LOOK_ALIKE and fit.clean >= CLOSE_FIT:
            proposals.append(_uncontradicted(pair, poses))
        # Of many like poses, the truth is the one that clears up what contradicts the leader.
        if len(many := poses[shares >= PROMISING[0]]) > TRIALS and len(odd[0]) >= FEWEST_ODD:
            proposals.append(_proposal(pair, _most_tolerant(pair, many, odd[0]), 2))
        return proposals + _from_the_far_side(pair, leader, turns[1:], theirs)


def _uncontradicted(pair: ScanPair, poses: np.ndarray) -> Proposal:
    """What contradicts a close fit may have come or gone; or the fit is a look-alike, and the truth
    shares little more than a plane. There votes are vague, so poses feel their way along it."""
    axes = _square_axes(pair.surfaces[1], pair.motion.turning)[1:, : pair.dim]
    moves = np.zeros((9, *poses.shape[1:]))
    moves[:, :-1, -1] = (np.indices((3, 3)).reshape(2, -1).T - 1) @ axes * pair.voxel
    poses = poses[_sharing_most(pair, poses, FEELING[0])[: FEELING[1]]]
    for step in STEPS:
        near = poses[:, None] + step * moves
        merits = _merits(pair, near.reshape(-1, *moves.shape[1:])).reshape(len(poses), -1)
        poses = near[np.arange(len(poses)), merits.argmax(axis=1)]
    best = merits.max(axis=1)
    order = np.argsort(-best, kind="stable")
    return Proposal(poses[order[best[order] > MERITS[0]]], 3, 1.0, 2.5 * pair.voxel)


def _merits(pair: ScanPair, poses: np.ndarray) -> np.ndarray:
    """The share of the source that each pose lays on the target, less what lies in free space."""
    surfaces, rows = pair.surfaces, evenly(order_of(pair.judged[0].cloud), VOTERS // 2)
    merits = (_screened(pair, poses, rows) / len(rows)).clip(max=MERITS[1])
    for own, other, there in zip(
        surfaces, surfaces[::-1], (poses, np.linalg.inv(poses)), strict=True
    ):
        if other.sight is not None:
            places = _placed(own.level, there, own.sample(2 * VOTERS).rows)
            free = other.sight.view(places, FREE_MARGIN[pair.dim] * pair.voxel) == FREE
            merits -= INTRUDING * free.reshape(len(poses), -1).mean(axis=1)
    return merits


def _from_the_far_side(
    pair: ScanPair, leader: Leader, turns: list[np.ndarray], theirs: np.ndarray
) -> list[Proposal]:
    """Views of a part or a room from opposite sides share its large faces, and few small ones.
    So every point votes alike; and the middle of the extent, which both see, is a likely centre."""
    source, target = pair.surfaces
    built = (evenly(target.facets, 300) < 1 / LARGE_FACET[pair.dim]).mean() >= BUILT
    if leader.overlap.fit.share < LOOK_ALIKE or not turns or not built:
        return []
    axes = _square_axes(target, pair.motion.turning)
    axes = axes[np.linalg.norm(axes[:, : pair.dim], axis=1) > 0.5, : pair.dim]
    along = axes @ evenly(pair.target.cloud.points, 10_000).T
    centre = np.quantile(along, [STRAYS, 1 - STRAYS], axis=1).mean(axis=0) @ axes
    linear = np.array(turns)[:, :-1, :-1]
    centred = np.array([compose(each, centre - each @ centre) for each in linear]) @ leader.pose
    rows = evenly(order_of(source.level.cloud), VOTERS // 2), evenly(theirs, 600)
    voted = parallel_map(lambda pose: _shifted(pair, pose, rows, 2, alike=True), list(centred))
    poses = np.concatenate([centred, *voted, leader.pose[None]])
    order = _sharing_most(pair, poses)
    # On a flat top votes are vague, and settling only wanders.
    exact = Proposal(poses[order[order < len(turns)]], 2, 0.0)
    return [exact, Proposal(poses[order], 3, 1.0, pair.voxel)]


def _squared_up(pair: ScanPair, poses: np.ndarray) -> np.ndarray:
    """Shifts of the last pose, less any slight part across the ground: posts give no height."""
    if pair.dim == 3:
        up = _square_axes(pair.surfaces[1], pair.motion.turning)[0]
        lifts = (poses[:, :3, 3] - poses[-1, :3, 3]) @ up
        poses[:, :3, 3] -= np.outer(lifts * (np.abs(lifts) < SLIGHT * pair.voxel), up)
    return poses


def _sharing_most(pair: ScanPair, poses: np.ndarray, least: float = FAR_SIDE) -> np.ndarray:
    """The poses that lay a fair part of what the last one does on the target, the best first."""
    scores = _screened(pair, poses, evenly(order_of(pair.judged[0].cloud), VOTERS // 2))
    order = np.argsort(-scores, kind="stable")
    return order[scores[order] >= least * scores[-1]]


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


def _shifted(
    pair: ScanPair,
    pose: np.ndarray,
    rows: tuple[np.ndarray, np.ndarray],
    count: int,
    alike: bool = False,
) -> np.ndarray:
    """`pose`, with each of the shifts that lay those rows of the source on those of the target."""
    (source, target), turn = pair.surfaces, np.eye(3)
    turn[: pair.dim, : pair.dim] = pose[:-1, :-1].T
    x = source.oriented[rows[0]].astype(float).reshape(-1, 2, 3) @ turn
    x[:, 0, : pair.dim] += pose[:-1, -1] / pair.voxel
    facets = source.facets[rows[0]], target.facets[rows[1]]
    if alike:
        facets = np.ones(len(rows[0])), np.ones(len(rows[1]))
    shifts = voted_shifts(x.reshape(-1, 6), target.oriented[rows[1]], *facets, count)
    poses = np.repeat(pose[None], len(shifts), axis=0)
    poses[:, :-1, -1] += shifts[:, : pair.dim] * pair.voxel
    return poses


@derived
def _square_axes(target: Surface, turning: int) -> np.ndarray:
    """The commonest normal, the commonest at right angles to it, and a third; or z, y and x."""
    if turning == 3:
        normals = evenly(target.level.normals, 300)
        first = _commonest(normals, normals)
        flat = normals - np.outer(normals @ first, first)
        if len(upright := flat[np.linalg.norm(flat, axis=1) > 0.95]):
            second = _commonest(upright, upright)
            return np.array([first, second, np.cross(first, second)])
    return np.eye(3)[::-1]


def _square_turns(pair: ScanPair, target: Surface) -> list[np.ndarray]:
    """No turn, and those by right angles about the commonest normals: what built things allow."""
    axes = _square_axes(target, pair.motion.turning)
    quarters = {0: [0], 2: [0, 1, 2, 3], 3: [0, 1, 2, 3]}[pair.motion.turning]
    turns = [_turns(axes[0], np.array(quarters) * np.pi / 2)]
    turns += [_turns(axis, np.array([np.pi])) for axis in axes[1:] if pair.motion.turning == 3]
    return [compose(turn[: pair.dim, : pair.dim]) for turn in np.concatenate(turns)]


def _commonest(normals: np.ndarray, among: np.ndarray) -> np.ndarray:
    axis = among[(np.abs(among @ normals.T) > 0.98).sum(axis=1).argmax()]
    for least in (0.9, 0.98, 0.998):  # The last leaves out the edges of a clean face.
        cosines = normals @ axis
        axis = (np.sign(cosines) * (np.abs(cosines) > least)) @ normals + 1e-9 * axis + 1e-30
        axis = axis / np.linalg.norm(axis)
    return axis


def _turns(axis: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """(k, 3, 3) rotations about a unit vector (Rodrigues)."""
    cross, angles = np.cross(np.eye(3), axis), angles[:, None, None]
    return np.eye(3) + np.sin(angles) * cross + (1 - np.cos(angles)) * cross @ cross


def _slid(pair: ScanPair, leader: Leader) -> np.ndarray:
    """The leader moved in steps along its weakest motion, if that is a shift that is barely held.
    A bay away, a sparse scan may be too thin for its votes to stand out."""
    overlap, dim = leader.overlap, pair.dim
    shift = overlap.about_centroid()[3 : 3 + dim, 0]
    if overlap.fit.constraints[0] > ALONG[0] or np.linalg.norm(shift) < ALONG[1]:
        return np.empty((0, dim + 1, dim + 1))
    steps = np.arange(4, min(3 * overlap.spread / pair.voxel, FARTHEST_SLIDE), 2) * pair.voxel
    poses = np.repeat(leader.pose[None], 2 * len(steps), axis=0)
    poses[:, :-1, -1] += np.outer(np.append(steps, -steps), shift / np.linalg.norm(shift))
    return poses


def _spun(pair: ScanPair, leader: Leader, fractions: np.ndarray) -> np.ndarray:
    """The leader turned by those fractions of a circle, about any axis that it seems to have."""
    overlap, dim, axes = leader.overlap, pair.dim, []
    weakest = overlap.about_centroid()[:, 0]
    turn, shift = weakest[:3], weakest[3:6]
    if overlap.fit.constraints[0] < ROUND and np.linalg.norm(turn) * overlap.spread > 0.3:
        axes.append((turn, overlap.centroid + np.cross(turn, shift) / (turn @ turn)))
    if leader.twin is not None:  # Two poses that both fit differ by a symmetry.
        step = np.eye(4)
        step[np.ix_(*[[*range(dim), 3]] * 2)] = leader.twin @ invert(leader.pose)
        linear = step[:3, :3] / scale_of(step)
        if np.trace(linear) < 2.99:
            left, sizes, right = np.linalg.svd(np.eye(3) - linear)
            axes.append((right[2], right[:2].T @ (left[:, :2].T @ step[:3, 3] / sizes[:2])))
    poses = np.tile(np.eye(dim + 1), (len(axes), len(fractions), 1, 1))
    for spun, (axis, centre) in zip(poses, axes, strict=True):
        turns = _turns(axis / np.linalg.norm(axis), 2 * np.pi * fractions)
        spun[:, :-1, :-1], spun[:, :-1, -1] = (
            turns[:, :dim, :dim],
            (centre - turns @ centre)[:, :dim],
        )
    return poses.reshape(-1, dim + 1, dim + 1) @ leader.pose


def _screened(pair: ScanPair, poses: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For each pose, how many of those rows of the source it lays roughly on the target."""
    (source, target), dim = pair.judged, pair.dim
    level, partners = _level_with(pair, _placed(source, poses, rows))
    own = (source.normals[rows, :dim] @ poses[:, :-1, :-1].mT).reshape(-1, dim)[level]
    parallel = np.abs(np.einsum("ij,ij->i", own, target.normals[partners, :dim])) > ROUGHLY[2]
    return np.bincount(level[parallel] // max(len(rows), 1), minlength=len(poses))


def _most_tolerant(pair: ScanPair, poses: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The poses, by how many of those rows each lays on the target, less those in its free space.
    From another side, a feature may have no normal in common with itself."""
    rows = evenly(rows, 32)
    places, sight = _placed(pair.judged[0], poses, rows), pair.surfaces[1].sight
    marks = -1.0 * (sight.view(places, pair.voxel) == FREE) if sight else np.zeros(len(places))
    marks[_level_with(pair, places)[0]] += 1
    return poses[np.argsort(-marks.reshape(len(poses), len(rows)).sum(axis=1), kind="stable")]


def _placed(level: Level, poses: np.ndarray, rows: np.ndarray) -> np.ndarray:
    moved = level.points[rows] @ poses[:, :-1, :-1].mT + poses[:, None, :-1, -1]
    return moved.reshape(-1, level.cloud.dim)


def _level_with(pair: ScanPair, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which places lie roughly on the target's surface, and the nearest row of it for each."""
    target, reach = pair.judged[1], ROUGHLY[0] * pair.voxel
    partners, gaps = nearest(places, np.eye(pair.dim + 1), target.cloud, reach)
    near = np.flatnonzero(np.einsum("ij,ij->i", gaps, gaps) < reach * reach)
    across = np.einsum("ij,ij->i", gaps[near], target.normals[partners[near], : pair.dim])
    level = near[np.abs(across) < ROUGHLY[1] * pair.voxel]
    return level, partners[level]
