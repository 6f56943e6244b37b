import numpy as np
from shapes import any_pose, scan_pair

from regot.geometry.poses import move
from regot.prepare.sight import FREE
from regot.prepare.sweep import sweep_of


def test_the_sensor_is_found_in_any_frame_and_the_way_to_each_wall_is_free():
    pose, scan = any_pose(np.random.default_rng(0), 2), scan_pair(1, "floorplan", 360)[0]
    sight = sweep_of(move(scan, pose))
    np.testing.assert_allclose(sight.sensor, pose[:2, 2], atol=1e-6)
    assert (sight.view(move(0.3 * scan, pose), 0.05) == FREE).mean() > 0.9
    assert not (sight.view(move(scan, pose), 0.05) == FREE).any()
    assert not (sight.view(move(1.5 * scan, pose), 0.05) == FREE).any()


def test_points_in_no_order_have_no_sensor():
    scan = scan_pair(1, "floorplan", 360)[0]
    assert sweep_of(np.random.default_rng(0).permutation(scan)) is None
