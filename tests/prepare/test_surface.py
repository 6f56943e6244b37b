import numpy as np
import pytest
import shapes
import simulate
from deceptive import deceptive_pair
from shapes import any_pose, scan_pair

import regot
from regot.engine.motions import Motion
from regot.geometry.kdtree import order_of
from regot.geometry.poses import invert, move
from regot.prepare import surface as surfaces
from regot.prepare.level import evenly
from regot.prepare.pair import ScanPair
from regot.prepare.sight import BEHIND, FREE


def prepared(points):
    """The surface, and the frame that it is in."""
    cloud = regot.Cloud(points)
    pair = ScanPair.of(cloud, cloud, Motion("rigid", 3), None, 0)
    return pair.surfaces[1], pair.target.frame


@pytest.mark.parametrize("kind", ["tunnel", "classroom", "overtaken"])
def test_the_sensor_of_a_moved_and_shuffled_scan_is_found(kind):
    rng = np.random.default_rng(0)
    pose = any_pose(rng, shift=30)
    surface, frame = prepared(move(rng.permutation(deceptive_pair(0, kind)[0]), pose))
    assert surface.proved
    miss = surface.sight.sensor - frame.inward(pose[None, :3, 3])[0]
    assert np.linalg.norm(miss) < 4 * surface.level.voxel


def test_a_thinned_scan_has_its_sensor_at_the_origin_only_if_it_is_there():
    points = regot.Cloud(deceptive_pair(3, "classroom")[0]).thinned(0.15).points
    surface, frame = prepared(points)
    assert surface.proved
    np.testing.assert_allclose(surface.sight.sensor * frame.scale + frame.centre, 0, atol=1e-9)
    assert not prepared(points + np.array([2, 1, 0]))[0].proved


def test_a_whole_shape_is_closed_and_a_view_of_one_is_not():
    assert prepared(shapes.sphere(np.random.default_rng(0), 60_000) + 5)[0].closed
    assert not prepared(scan_pair(0, "object", 8000)[0])[0].closed


def test_free_space_is_where_a_ray_cast_finds_it():
    world, rng = simulate.scene(0, "room"), np.random.default_rng(0)
    station = simulate.stations(world, rng, 0.3, 0)[0]
    surface, frame = prepared(scan := simulate.scan(world, station, 40_000, 0.004, rng))
    places = rng.uniform(scan.min(axis=0), scan.max(axis=0), (20_000, 3))
    ranges, voxel = np.linalg.norm(places, axis=1), surface.level.voxel * frame.scale
    beyond = world.ranges(station[:3, 3], places / ranges[:, None] @ station[:3, :3].T) - ranges
    views = surface.sight.view(frame.inward(places), 1.3 * surface.level.voxel)
    assert (beyond[views == FREE] > 0).mean() > 0.995
    assert (beyond[views == BEHIND] < 0).mean() > 0.97
    ahead = (places[:, 0] > 0) & (np.abs(places[:, 2]) < 0.5 * ranges)
    assert (views[ahead & (beyond > 4 * voxel)] == FREE).mean() > 0.75
    # Another scan of the same room lies in none of it.
    other = simulate.stations(world, rng, 0.6, 0)[1]
    seen = move(simulate.scan(world, other, 20_000, 0.004, rng), invert(station) @ other)
    assert (
        surface.sight.view(frame.inward(seen), 1.3 * surface.level.voxel) == FREE
    ).mean() < 0.005


def test_facets_count_what_is_coplanar_and_samples_keep_their_sums():
    surface = prepared(scan_pair(0, "room", 20_000)[0])[0]
    level, (least, offset, lean) = surface.level, surfaces.COPLANAR
    rows = evenly(order_of(level.cloud), surfaces.REFERENCES)
    gaps = (level.points[rows] - level.points[::7, None]) / level.voxel
    flat = (gaps * level.normals[rows]).sum(axis=2) ** 2 < offset**2 + lean**2 * (gaps**2).sum(
        axis=2
    )
    counts = (flat & (np.abs(level.normals[::7] @ level.normals[rows].T) > least)).sum(axis=1)
    expected = 1 / (counts * len(level) / len(rows) + surfaces.SMALLEST_FACET[3])
    assert np.isclose(surface.facets[::7], expected).mean() > 0.995
    sample = surface.sample(1500)
    assert sample.weights.sum() == pytest.approx(len(level), rel=0.03)
    assert sample.weights @ surface.facets[sample.rows] == pytest.approx(
        surface.facets.sum(), rel=0.03
    )


def test_a_narrow_camera_has_free_space_too():
    surface, frame = prepared(scan := deceptive_pair(0, "gear")[0])
    views = surface.sight.view(frame.inward(0.9 * scan), surface.level.voxel)
    assert (views == FREE).mean() > 0.85
