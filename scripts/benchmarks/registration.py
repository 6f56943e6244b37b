"""`align`, `icp` and `evaluate` from Python, beside Open3D, small_gicp and KISS-Matcher."""

from collections.abc import Callable, Iterator
from functools import partial

import kiss_matcher
import numpy as np
import small_gicp
from benchmarks import open3d_script
from benchmarks.measure import Row, timed
from scipy.stats import special_ortho_group
from simulate import rotation, scan_pair

import regot
from regot.compute.threads import cores
from regot.geometry.poses import compose, invert, move

o3d, o3d_icp = open3d_script.o3d, open3d_script.registration

SEED = 1000  # The scenes on which thresholds were set, and those of the tests, have lower ones.
VOXELS = {"room": 0.15, "street": 0.5, "object": 0.005}  # What the peers are given.
ITERATIONS, NEIGHBOURS = 20, 10

Pair = tuple[np.ndarray, np.ndarray, np.ndarray]


def rows(quick: bool) -> Iterator[Row]:
    for points in [2000] if quick else [500, 2000, 50_000, 500_000]:
        yield from _loops(points)
    for kind in ["room"] if quick else VOXELS:
        yield _search(kind, 2 if quick else 10)
    if not quick:
        yield from _options()
        yield from _awkward()


def posed(pair: Pair, rng: np.random.Generator) -> Pair:
    source, target, truth = pair
    turn = special_ortho_group.rvs(source.shape[1], random_state=rng)
    pose = compose(turn, rng.normal(0, source.std(), source.shape[1]))
    return move(source, pose), target, truth @ invert(pose)


def error(pair: Pair, pose: np.ndarray) -> float:
    """The source's RMS distance from its true place, over its RMS radius."""
    some = pair[0][:: -(-len(pair[0]) // 5000)]
    gaps = move(some, np.asarray(pose)) - move(some, pair[2])
    return float(np.sqrt((gaps**2).sum(axis=1).mean() / some.var(axis=0).sum()))


def _open3d_cloud(points: np.ndarray) -> object:
    return o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points))


def _open3d_loop(x: np.ndarray, y: np.ndarray, residual: str, reach: float, count: int) -> object:
    clouds = [_open3d_cloud(points) for points in (x, y)]
    for cloud in clouds[{"gicp": 0, "plane": 1, "point": 2}[residual] :]:
        cloud.estimate_normals(o3d.geometry.KDTreeSearchParamKNN(NEIGHBOURS))
    cost = {"point": "PointToPoint", "plane": "PointToPlane", "gicp": "ForGeneralizedICP"}[residual]
    loop = o3d_icp.registration_generalized_icp if residual == "gicp" else o3d_icp.registration_icp
    settings = getattr(o3d_icp, f"TransformationEstimation{cost}")()
    stop = o3d_icp.ICPConvergenceCriteria(0, 0, count)
    return loop(*clouds, reach, np.eye(4), settings, stop).transformation


def _small_loop(x: np.ndarray, y: np.ndarray, residual: str, reach: float, count: int) -> object:
    source, target = small_gicp.PointCloud(x), small_gicp.PointCloud(y)
    tree = small_gicp.KdTree(target, num_threads=cores())
    if residual != "point":
        estimate = (
            small_gicp.estimate_covariances if residual == "gicp" else small_gicp.estimate_normals
        )
        estimate(target, tree, NEIGHBOURS, cores())
    if residual == "gicp":
        estimate(source, small_gicp.KdTree(source, num_threads=cores()), NEIGHBOURS, cores())
    kind = {"point": "ICP", "plane": "PLANE_ICP", "gicp": "GICP"}[residual]
    limits = {"max_iterations": count, "rotation_epsilon": 0, "translation_epsilon": 0}
    limits |= {"max_correspondence_distance": reach, "num_threads": cores()}
    return small_gicp.align(target, source, tree, registration_type=kind, **limits)


def _loops(points: int) -> Iterator[Row]:
    """Equal work: every point, the trees and normals, and as many iterations as small_gicp runs."""
    source, target, truth = scan_pair(SEED, "room", points, apart=0.1)
    nudge = compose(rotation(*np.radians([0.7, 0.5, 0.5])), 0.03)
    pair = move(source, nudge @ truth), target, invert(nudge)
    reach, repeats = 0.5 if points < 5000 else 0.15, 9 if points < 5000 else 2
    for residual in ("point", "plane", "gicp"):
        work = *pair[:2], residual, reach
        count = min(_small_loop(*work, ITERATIONS).iterations + 1, ITERATIONS)
        options = {"max_distance": reach, "max_iterations": count, "tolerance": 0}
        own, seconds = timed(partial(regot.icp, *pair[:2], residual=residual, **options), repeats)
        small, small_seconds = timed(partial(_small_loop, *work, count), repeats)
        pose, open3d_seconds = timed(partial(_open3d_loop, *work, count), repeats)
        peer_seconds, peer, pose = min(
            (small_seconds, "small_gicp", small.T_target_source), (open3d_seconds, "Open3D", pose)
        )
        errors = f"{error(pair, own.transform):.2%} against {error(pair, pose):.2%}"
        note = f"{count} iterations; error {errors}"
        yield Row(f"`icp`, {residual}", f"{points:,}", seconds, peer, peer_seconds, note)


def _kiss(source: np.ndarray, target: np.ndarray, voxel: float) -> np.ndarray:
    """KISS-Matcher, then small_gicp. Their other settings suit a voxel of 0.3, so scale to that."""
    x, y = (points * (0.3 / voxel) for points in (source, target))
    matcher = kiss_matcher.KISSMatcher(kiss_matcher.KISSMatcherConfig(0.3))
    rough = matcher.estimate(x.astype(np.float32), y.astype(np.float32))
    start = compose(np.array(rough.rotation), np.array(rough.translation))
    options = {"downsampling_resolution": 0.15, "max_correspondence_distance": 0.45}
    pose = small_gicp.align(y, x, start, num_threads=cores(), **options).T_target_source
    return compose(pose[:3, :3], pose[:3, 3] * (voxel / 0.3))


def _open3d(source: np.ndarray, target: np.ndarray, voxel: float) -> np.ndarray:
    return open3d_script.register(map(_open3d_cloud, (source, target)), voxel)


def _search(kind: str, trials: int) -> Row:
    rng = np.random.default_rng(0)
    pairs = [
        posed(scan_pair(SEED + trial, kind, 50_000, apart=apart), rng)
        for trial, apart in enumerate(np.linspace(0.1, 0.7, trials))
    ]
    verdicts: list[str] = []

    def ours(source: np.ndarray, target: np.ndarray, _: float) -> np.ndarray:
        result = regot.align(source, target)
        verdicts.append(result.verdict)
        return result.transform

    def race(register: Callable[..., np.ndarray]) -> tuple[float, np.ndarray]:
        register(*pairs[0][:2], VOXELS[kind])
        runs = [timed(partial(register, *pair[:2], VOXELS[kind]), 1) for pair in pairs]
        right = [error(pair, pose) < 0.03 for pair, (pose, _) in zip(pairs, runs, strict=True)]
        return float(np.exp(np.mean([np.log(seconds) for _, seconds in runs]))), np.array(right)

    seconds, right = race(ours)
    ok = np.array(verdicts[1:]) == "ok"
    peers = {"Open3D": race(_open3d), "KISS-Matcher, small_gicp": race(_kiss)}
    fastest = min(peers, key=lambda name: peers[name][0])
    note = f"{right.sum()} of {trials} right, {(ok & right).sum()} of those ok, "
    note += f"{(ok & ~right).sum()} wrong ok"
    note += "".join(f"; {name} {run[1].sum()} right" for name, run in peers.items())
    return Row(f"`align`, {kind}", "50,000", seconds, fastest, peers[fastest][0], note)


def _row(job: str, pair: Pair, call: Callable[..., regot.Registration], **options: object) -> Row:
    result, seconds = timed(partial(call, *pair[:2], **options), 2)
    note = f"{result.verdict}; error {error(pair, result.transform):.2%}"
    return Row(job, f"{len(pair[0]):,}", seconds, note=note)


def _options() -> Iterator[Row]:
    """Each matcher and motion. The baseline is the same pair's first row, the default `align`."""
    rooms = [("room", points) for points in (500, 50_000, 5_000_000)]
    for kind, points in [*rooms, ("floorplan", 500), ("floorplan", 50_000)]:
        source, target, truth = scan_pair(SEED, kind, points, apart=0.1)
        dim = source.shape[1]
        shift = compose(np.eye(dim), 0.5)
        pair = move(source, shift @ truth), target, invert(shift)
        yield _row(f"`align`, {dim}-D", pair, regot.align)
        for matcher in regot.matchers.NAMES:
            yield _row(f"`align`, {dim}-D, {matcher}", pair, regot.align, matcher=matcher)
        for motion in ("yaw", "translation", "similarity")[3 - dim :]:
            yield _row(f"`align`, {dim}-D, {motion}", pair, regot.align, motion=motion)
        reused = pair[0], regot.Cloud(target), pair[2]
        yield _row(f"`align`, {dim}-D, target reused", reused, regot.align)
        yield _row(f"`evaluate`, {dim}-D", pair, regot.evaluate, transform=pair[2])
        options = {"init": pair[2], "max_iterations": ITERATIONS, "tolerance": 0}
        yield _row(f"`icp`, {dim}-D, {ITERATIONS} iterations", pair, regot.icp, **options)


def _awkward() -> Iterator[Row]:
    rng, count = np.random.default_rng(0), 50_000
    room = scan_pair(SEED, "room", count, apart=0.1)
    near = np.argsort(np.linalg.norm(room[0], axis=1))
    uneven = np.vstack([room[0][near[:500]].repeat(90, axis=0), room[0][::10]])
    cases = {
        "flat": (*rng.random((2, count, 3)) * [8, 8, 0], np.eye(4)),
        "collinear": (*rng.random((2, count, 1)) * [4, 8, 12], np.eye(4)),
        "each point 20 times": (room[0][::20].repeat(20, axis=0), *room[1:]),
        "nine tenths in one spot": (uneven + rng.normal(0, 0.003, uneven.shape), *room[1:]),
        "unrelated": (scan_pair(SEED + 1, "room", count)[0], room[1], np.eye(4)),
    }
    for name, (source, target, _) in cases.items():
        result, seconds = timed(partial(regot.align, source, target), 2)
        peer_seconds = timed(partial(_open3d, source, target, VOXELS["room"]), 1)[1]
        yield Row(f"`align`, {name}", f"{count:,}", seconds, "Open3D", peer_seconds, result.verdict)
