import numpy as np
import pytest
from shapes import any_pose, error, scan_pair

from regot import Cloud
from regot.engine.motions import Motion
from regot.geometry.poses import move
from regot.prepare.level import voxel_at
from regot.prepare.points import search_scan
from regot.propose.consensus import consensus_poses
from regot.propose.descriptors import SIZE, features_of
from regot.propose.pairing import KEPT, transport_matches, whitened
from regot.propose.screening import promise


def test_matches_are_the_heaviest_entries_of_the_dense_plan():
    rng = np.random.default_rng(0)
    a, b = (rng.standard_normal((n, KEPT), np.float32) for n in (1301, 777))
    a, b = (rows / np.linalg.norm(rows, axis=1, keepdims=True) for rows in (a, b))
    plan = ((1 + a.astype(float) @ b.T) / 2) ** 16
    plan /= plan.sum(axis=1, keepdims=True)
    plan /= plan.sum(axis=0)
    rows, cols = transport_matches(a, b, 10**6)
    found = {*zip(rows, cols, strict=True)}
    assert {(i, j) for j, i in enumerate(plan.argmax(axis=0))} <= found
    # A row chooses from a short list, which nearly always holds its best.
    assert len({*enumerate(plan.argmax(axis=1))} & found) > 0.98 * len(a)
    assert len(found) == len(rows) and (np.diff(np.log(plan[rows, cols])) < 1e-4).all()


@pytest.mark.parametrize("sizes", [(90, 60), (60, 90)])
def test_a_stride_still_gives_rows_of_the_whole_sets(sizes):
    codes = whitened(*[np.random.default_rng(0).random((90, SIZE), np.float32)] * 2)[0]
    rows, cols = transport_matches(codes[: sizes[0]], codes[: sizes[1]], 100, stride=2)
    assert set(rows[rows == cols]) == set(range(0, 60, 2))


def test_whitening_copes_with_descriptors_that_are_all_alike():
    same = np.full((40, SIZE), SIZE**-0.5, np.float32)
    codes = whitened(same, same[:3])
    rows, cols = transport_matches(*codes, 100)
    assert np.isfinite(codes[0]).all() and rows.max() < 40 and cols.max() < 3


def test_descriptors_follow_a_place_through_a_turn_and_tell_its_mirror_image():
    points = scan_pair(0, "object", 8000)[0]
    pose = any_pose(np.random.default_rng(0))
    scans = [search_scan(Cloud(each)) for each in (points, move(points, pose), points * [-1, 1, 1])]
    own, turned, mirror = (features_of(scan, -16, -20) for scan in scans)

    def places(features, scan):
        return features.points[:, :3] * scan.frame.scale + scan.frame.centre

    def share_right(features, other, scan, pose):
        rows, cols = transport_matches(*whitened(features.descriptors, other.descriptors), 1000)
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
    poses, votes = consensus_poses(x, y, 1.0, Motion("rigid", 3), 5)
    assert error(x[:, :3], poses[votes.argmax()], pose) < 0.3 and 30 <= votes.max() < 40


@pytest.mark.parametrize("stray", [0.0, 1e9])
def test_screening_puts_the_true_pose_first(stray):
    rng = np.random.default_rng(0)
    points, descriptors = features_of(search_scan(Cloud(scan_pair(0, "room")[0])), -16, -20)
    target, codes = points.copy(), whitened(descriptors, descriptors)
    target[0, :3] -= stray  # Too far for a grid that covers everything.
    poses = np.array([np.eye(4) for _ in range(4)] + [any_pose(rng) for _ in range(20)])
    poses[1:4, :3, 3] = 3 * voxel_at(-16) * np.eye(3)
    scores = promise(poses, points, target, codes, voxel_at(-16))
    assert scores[0] > 3 * scores[1:].max()
