import numpy as np
from shapes import scan_pair

import regot
from regot.matchers import Nearest
from regot.prepare.points import search_scan


def labelled(points):
    """Each point carries its own x, and some are missing."""
    points = points.copy()
    points[::11], points[5::13] = np.nan, 0
    return regot.Cloud(points, normals=points[:, ::-1], fields={"east": points[:, 0]})


def test_a_thinned_point_has_the_fields_of_a_point_in_its_voxel():
    scan = search_scan(labelled(scan_pair(0, "room", 20_000)[0]))
    for level in (scan.level(-16), scan.level(-16).sample(100)):
        cloud = level.attributes.on(level.points)
        east = level.points[:, 0] * scan.frame.scale + scan.frame.centre[0]
        assert np.abs(cloud.fields["east"] - east).max() < level.voxel * scan.frame.scale
        np.testing.assert_array_equal(cloud.normals[:, 2], cloud.fields["east"])


def test_a_matcher_sees_the_same_fields_under_align_as_under_icp():
    seen = []

    class Curious:
        def bind(self, source, target, rng):
            seen.extend((list(c.fields), c.normals is not None) for c in (source, target))
            return Nearest().bind(source, target, rng)

    clouds = [labelled(points) for points in scan_pair(0, "room", 5000)[:2]]
    regot.icp(*clouds, matcher=Curious(), max_iterations=1)
    regot.align(*clouds, matcher=Curious())
    assert len(seen) >= 4
    assert all(each == (["east"], True) for each in seen)
