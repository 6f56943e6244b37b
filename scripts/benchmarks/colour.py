"""`icp` with the colour residual, beside Open3D's coloured ICP, on patterned floors and pipes."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from benchmarks.measure import Row, timed
from textures import mottled, painted_pair

import regot
from regot.compute.libraries import open3d
from regot.geometry.poses import compose, move

SEED, PAIRS = 1000, 5
START, REACH = 0.03, 0.1  # How far each start is from the truth, and the longest match.
ITERATIONS, NEIGHBOURS = 30, 10


def rows(quick: bool) -> Iterator[Row]:
    for shape, points in [("floor", 10_000), ("pipe", 10_000), ("floor", 100_000)][: 3 - 2 * quick]:
        errors, seconds = np.empty((2, PAIRS, 2))
        for trial, seed in enumerate(range(SEED, SEED + PAIRS)):
            source, target, truth = painted_pair(seed, mottled(seed), shape=shape, points=points)
            start = compose(np.eye(3), START * np.array([np.cos(seed), np.sin(seed), 0])) @ truth
            scans = [(each.points, _reflectance(each)) for each in (source, target)]
            for column, run in enumerate((ours, theirs)):
                pose, seconds[trial, column] = timed(partial(run, scans, start, REACH), 2)
                gaps = move(source.points, pose - truth)
                errors[trial, column] = 1000 * np.sqrt((gaps**2).sum(axis=1).mean())
        (own, peer), (error, peer_error) = np.median(seconds, axis=0), np.median(errors, axis=0)
        note = f"Median error {error:.2g} mm against {peer_error:.2g} mm"
        yield Row(f"`icp`, colour, {shape}", f"{points:,}", own, "Open3D", peer, note)


def _reflectance(cloud: regot.Cloud) -> np.ndarray:
    """Intensity without its fall-off and exposure, which Open3D's residual does not bear."""
    values = cloud.fields["intensity"] * (cloud.points**2).sum(axis=1)
    return values / values.max()


def ours(scans: list, start: np.ndarray, reach: float) -> np.ndarray:
    clouds = [regot.Cloud(points, fields={"intensity": shades}) for points, shades in scans]
    settings = {"max_distance": reach, "max_iterations": ITERATIONS, "neighbours": NEIGHBOURS}
    return regot.icp(*clouds, residual="colour", init=start, **settings).transform


def theirs(scans: list, start: np.ndarray, reach: float) -> np.ndarray:
    o3d, clouds = open3d(), []
    for points, shades in scans:
        clouds.append(o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points.copy())))
        clouds[-1].colors = o3d.utility.Vector3dVector(shades[:, None].repeat(3, axis=1))
    clouds[1].estimate_normals(o3d.geometry.KDTreeSearchParamKNN(NEIGHBOURS))
    icp = o3d.pipelines.registration
    cost = icp.TransformationEstimationForColoredICP()
    stop = icp.ICPConvergenceCriteria(max_iteration=ITERATIONS)
    return np.array(icp.registration_colored_icp(*clouds, reach, start, cost, stop).transformation)
