import numpy as np
from shapes import any_pose, error, scan_pair

from regot import Cloud
from regot.engine.motions import Motion
from regot.geometry.poses import move
from regot.prepare.points import search_scan
from regot.propose.consensus import consensus_poses
from regot.propose.descriptors import SIZE, Features, features_of, match_features


def test_matches_are_the_maxima_of_the_full_product():
    rng = np.random.default_rng(0)
    a, b = (rng.random((n, SIZE), np.float32) ** 4 for n in (1301, 777))
    a, b = (rows / np.linalg.norm(rows, axis=1, keepdims=True) for rows in (a, b))
    found = match_features(*(Features(np.zeros((len(x), 6)), x) for x in (a, b)), 10**6)
    product = a.astype(float) @ b.T
    expected = {*enumerate(product.argmax(axis=1))} | {
        (i, j) for j, i in enumerate(product.argmax(axis=0))
    }
    assert {*zip(*found, strict=True)} == expected


def test_descriptors_follow_a_place_through_a_turn_and_tell_its_mirror_image():
    points = scan_pair(0, "object", 8000)[0]
    pose = any_pose(np.random.default_rng(0))
    scans = [search_scan(Cloud(each)) for each in (points, move(points, pose), points * [-1, 1, 1])]
    own, turned, mirror = (features_of(scan, -16, -20) for scan in scans)

    def places(features, scan):
        return features.points[:, :3] * scan.frame.scale + scan.frame.centre

    def share_right(features, other, scan, pose):
        rows, cols = match_features(features, other, 1000)
        gaps = move(places(own, scans[0])[rows], pose) - places(other, scan)[cols]
        return (np.linalg.norm(gaps, axis=1) < 0.15 * scan.frame.scale).mean()

    flip = np.diag([-1, 1, 1, 1])
    assert share_right(own, turned, scans[1], pose) > 0.7
    assert share_right(own.mirrored(), mirror, scans[2], flip) > 0.7
    assert share_right(own, mirror, scans[2], flip) < share_right(
        own.mirrored(), mirror, scans[2], flip
    )


def test_consensus_finds_the_pose_when_98_matches_in_100_are_wrong():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 1500, 6)) * [10, 10, 10, 1, 1, 1]
    for each in (x, y):
        each[:, 3:] /= np.linalg.norm(each[:, 3:], axis=1, keepdims=True)
    pose, right = any_pose(rng), rng.choice(1500, 30, replace=False)
    y[right, :3] = move(x[right, :3], pose) + rng.normal(0, 0.2, (30, 3))
    y[right, 3:] = -x[right, 3:] @ pose[:3, :3].T
    assert error(x[:, :3], consensus_poses(x, y, 1.0, Motion("rigid", 3), 5)[0], pose) < 0.3
