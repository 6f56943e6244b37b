import numpy as np
import pytest
from simulate import pose, rotation, scan, scene, stations

import regot
from regot.geometry.poses import invert, move
from regot.multiway import tracker as module
from regot.multiway.following import sample_of
from regot.multiway.reading import kept_scan


def walk(kind, seed, count, points):
    """Frames on a small circle, and their poses in the frame of the first."""
    world, rng = scene(seed, kind), np.random.default_rng(0)
    start = stations(world, rng, 0.2, 0)[0]
    dim = len(start) - 1
    step = pose(rotation(0.08, dim=dim), np.eye(dim)[0] * 0.03)
    truths = [np.linalg.matrix_power(step, i) for i in range(count)]
    return [scan(world, start @ each, points, 0.004, rng) for each in truths], truths


@pytest.fixture(scope="module")
def room():
    return walk("room", 4, 12, 8000)


def error(frame, transform, truth):
    return np.linalg.norm(move(frame, transform - truth), axis=1).mean()


def test_it_follows_says_when_it_is_lost_and_recovers(room, data):
    tracker = regot.Tracker()
    for index, (frame, truth) in enumerate(zip(*room, strict=True)):
        if index == 6:
            assert tracker.add(30 * regot.read(data / "object_a.ply").points).verdict != "ok"
        step = tracker.add(frame)
        assert step.verdict == "ok" and error(frame, step.transform, truth) < 0.03


def test_it_finds_itself_in_a_map_on_a_grid(room):
    (frames, truths), grid = room, pose(rotation(2.0), [5e5, 4e6, 30])
    tracker = regot.Tracker(np.vstack([move(frames[i], grid @ truths[i]) for i in (0, 5, 11)]))
    for index in (7, 8, 9, 2):
        step = tracker.add(frames[index])
        assert step.verdict == "ok"
        assert error(frames[index], step.transform, grid @ truths[index]) < 0.03


@pytest.mark.parametrize("dim", [2, 3])
def test_a_laser_is_followed_all_round_in_bounded_memory(monkeypatch, dim):
    monkeypatch.setattr(module, "MOST_KEYFRAMES", 2)
    frames, truths = walk("floorplan", 2, 60, 540)
    tracker = regot.Tracker()
    steps = [tracker.add(np.pad(frame, ((0, 0), (0, dim - 2)))) for frame in frames]
    assert all(step.verdict == "ok" for step in steps)
    assert error(frames[-1], steps[-1].transform[np.ix_(*[[0, 1, dim]] * 2)], truths[-1]) < 0.1
    assert len(tracker._follower.keyframes) <= 2


def test_a_sequence_is_merged_round_a_frame_of_something_else(room, data):
    frames, truths = (list(each) for each in room)
    frames.insert(5, 30 * regot.read(data / "object_a.ply").points)
    result = regot.merge(frames, sequence=True)
    assert np.flatnonzero(~result.placed).tolist() == [5]
    assert error(frames[-1], result.poses[-1], invert(truths[0]) @ truths[-1]) < 0.01


def test_a_frame_of_another_dimension_is_refused(room):
    tracker = regot.Tracker()
    tracker.add(room[0][0])
    with pytest.raises(regot.RegotError, match="2-D"):
        tracker.add(room[0][1][:, :2])


def test_far_points_count_for_less_from_a_camera_and_not_from_a_lidar():
    rng = np.random.default_rng(0)
    ahead = np.column_stack([rng.uniform(-0.5, 0.5, (500, 2)), np.ones(500)])
    camera, lidar = ahead * rng.uniform(1, 4, (500, 1)), rng.normal(size=(500, 3))
    scan = kept_scan(regot.Cloud(camera), None)
    sample = sample_of(scan, 0.01)
    ranges = np.linalg.norm(sample.points * scan.frame.scale + scan.frame.centre, axis=1)
    assert (np.diff(sample.weights[np.argsort(ranges)]) < 0).all()
    assert sample_of(kept_scan(regot.Cloud(lidar), None), 0.01).weights is None


def test_a_sudden_swing_needs_no_search_but_a_sudden_stride_does(room, monkeypatch):
    searches, honest = [], module.searched
    monkeypatch.setattr(module, "searched", lambda *args: searches.append(1) or honest(*args))
    monkeypatch.setattr(module, "SURPRISE", 1.0)
    monkeypatch.setattr(module, "DISTINCT", 1.0)
    for jump, expected in ((pose(rotation(0.08), [0, 0, 0]), 0), (pose(np.eye(3), [0.3, 0, 0]), 1)):
        tracker = regot.Tracker()
        for _ in range(3):
            tracker.add(room[0][0])
        searches.clear()
        step = tracker.add(move(room[0][0], invert(jump)))
        assert step.verdict == "ok" and np.allclose(step.transform, jump, atol=0.03)
        assert len(searches) == expected
