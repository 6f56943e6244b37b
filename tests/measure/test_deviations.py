import pickle

import numpy as np
import pytest
import simulate
from shapes import any_pose, plane, sphere, terrain

import regot
from regot.geometry.cloud import Station
from regot.geometry.cylinders import Cylinders, contents_of
from regot.geometry.mesh import sample_surface
from regot.geometry.poses import compose, move
from regot.measure.inspection import Inspection

STILL, MAP = np.eye(4), np.array([512_345.678, 5_819_822.652, 301.5])


@pytest.fixture(scope="module")
def bracket(data):
    return regot.read(data / "shapes/bracket.obj")


def winding_numbers(points, mesh):
    """1 inside a closed mesh and 0 outside, by the solid angles of its faces."""
    a, b, c = np.moveaxis(mesh.points[mesh.faces] - points[:, None, None], 2, 0)
    p, q, r = (np.linalg.norm(each, axis=2) for each in (a, b, c))
    below = p * q * r + np.vecdot(a, b) * r + np.vecdot(b, c) * p + np.vecdot(c, a) * q
    return np.abs(np.arctan2(np.vecdot(a, np.cross(b, c)), below).sum(axis=1)) / (2 * np.pi)


@pytest.mark.parametrize("name", ["bracket", "horn"])
@pytest.mark.parametrize("flipped", [0, 0.3, 1])
def test_a_mesh_has_an_inside_however_its_loose_faces_are_wound(data, name, flipped):
    mesh, rng = regot.read(data / f"shapes/{name}.obj"), np.random.default_rng(0)
    size = np.ptp(mesh.points, axis=0).max()
    points = rng.normal(mesh.points[rng.integers(len(mesh), size=600)], 0.04 * size)
    expected = regot.distances(points, mesh, STILL)
    expected[winding_numbers(points, mesh) > 0.5] *= -1
    faces = np.arange(mesh.faces.size).reshape(-1, 3)
    faces = np.where(rng.random((len(faces), 1)) < flipped, faces[:, ::-1], faces)
    loose, pose = regot.Cloud(mesh.points[mesh.faces.ravel()] + MAP, faces=faces), any_pose(rng)
    found = regot.deviations(
        move(points, np.linalg.inv(pose)), loose, compose(np.eye(3), MAP) @ pose
    )
    np.testing.assert_allclose(found.signed, expected, atol=1e-5 * size)


def test_beyond_the_rim_of_an_open_mesh_nothing_is_measured():
    sheet = regot.Cloud([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], faces=[[0, 1, 2], [0, 2, 3]])
    points = [[0.5, 0.5, 0.2], [0.2, 0.7, -3], [1.5, 0.5, 0.01], [np.nan, 0, 0]]
    np.testing.assert_allclose(
        regot.deviations(points, sheet, STILL).signed, [0.2, -3, np.nan, np.nan]
    )


@pytest.mark.parametrize("dim", [2, 3])
def test_cylinders_hold_what_a_plain_search_finds(dim):
    rng = np.random.default_rng(dim)
    points, centres = rng.normal(size=(2000, dim)), rng.normal(size=(50, dim))
    axes = rng.normal(size=(50, 3)) * (np.arange(3) < dim)
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    radii, halves = rng.uniform(0.2, 1, (2, 50))
    found = contents_of(regot.Cloud(points), Cylinders(centres, axes, radii, halves))
    for i, (count, mean, variance) in enumerate(zip(*found, strict=True)):
        heights = (points - centres[i]) @ axes[i, :dim]
        aside = ((points - centres[i]) ** 2).sum(axis=1) - heights**2
        inside = heights[(aside < radii[i] ** 2) & (np.abs(heights) < halves[i])]
        assert count == len(inside)
        if count > 1:
            assert (mean, variance) == pytest.approx((inside.mean(), inside.var(ddof=1)), abs=1e-5)


@pytest.mark.parametrize("noise", [0.002, 0.03])  # Finer than the spacing, and coarser.
def test_a_change_of_twice_the_noise_is_found_and_noise_is_not(noise):
    rng = np.random.default_rng(0)
    after, before = (rng.normal(plane(rng, 40_000) / 2, noise) for _ in "ab")
    sunk, still, outside = after[:, 0] < -1, np.abs(after[:, 0]) < 0.8, after[:, 0] > 1.3
    after[sunk, 2] -= 2 * noise
    found = regot.deviations(after + MAP, before[before[:, 0] < 1] + MAP, STILL)
    assert np.nanmedian(found.signed[sunk]) == pytest.approx(-2 * noise, rel=0.15)
    assert np.nanstd(found.signed[still]) < 0.5 * noise
    assert found.significant[sunk].mean() > 0.9
    assert 0.005 < found.significant[still].mean() < 0.07
    assert np.isnan(found.signed[outside]).all()
    assert not found.significant[outside].any()
    copy = pickle.loads(pickle.dumps(found))
    np.testing.assert_array_equal(copy.level, found.level)


def test_one_point_that_stands_out_is_not_averaged_away():
    rng = np.random.default_rng(1)
    after, before = (rng.normal(plane(rng), 0.002) for _ in "ab")
    after[0] = 0, 0, 0.03
    found = regot.deviations(after, before, STILL)
    assert found.signed[0] == pytest.approx(0.03, abs=0.003)
    assert np.flatnonzero(found.beyond(0.02)).tolist() == [0]


def test_a_depth_limits_the_search_and_an_error_raises_the_level():
    ground = terrain(np.random.default_rng(0), 20_000) * [1, 1, 0.1]
    raised = ground + np.array([0, 0, 0.2])
    assert np.isnan(regot.deviations(raised, ground, STILL, radius=0.05, depth=0.1).signed).all()
    assert regot.deviations(raised, ground, STILL).significant.mean() > 0.99
    assert not regot.deviations(raised, ground, STILL, error=0.2).significant.any()


def test_a_clouds_side_is_its_normals_or_else_its_sensors():
    ball = sphere(np.random.default_rng(0))
    inside = (Station(len(ball), compose(np.eye(3), 0.1)),)
    for target, sign in (
        (regot.Cloud(ball, normals=ball, stations=inside), 1),
        (regot.Cloud(ball, normals=-ball), -1),
        (regot.Cloud(ball, stations=inside), -1),
    ):
        signed = regot.deviations(1.05 * ball, target, STILL).signed
        np.testing.assert_allclose(signed, 0.05 * sign, atol=0.005)


def test_missing_rows_are_not_measured_nor_measured_against():
    ground = plane(np.random.default_rng(0)) + np.array([0, 0, 1])
    source, target = ground + np.array([0, 0, -0.9]), ground.copy()
    source[:3], source[3, 2], target[:50] = 0, -9999, 0
    for found in (
        -regot.deviations(source, target, STILL).signed,
        regot.distances(source, target, STILL),
    ):
        assert np.isnan(found[:4]).all()
        np.testing.assert_allclose(found[50:], 0.9, atol=1e-4)


def outcome(source, target, tolerance):
    return Inspection.of(regot.deviations(source, target, STILL), tolerance, True).outcome


def test_a_part_passes_only_where_the_scan_shows_that_it_does(bracket):
    rng = np.random.default_rng(0)
    points, normals = sample_surface(bracket.points, bracket.faces, 30_000, rng)

    def scan(offsets, noise=0.02):
        return points + normals * rng.normal(offsets, noise, len(points))[:, None]

    pimple = 0.3 * (np.arange(len(points)) == 0)
    assert outcome(scan(0), bracket, 0.2) == "pass"
    assert outcome(scan(0, noise=0.06), bracket, 0.2) == "pass"  # A few lie beyond, by chance.
    assert outcome(scan(0, noise=0.2), bracket, 0.2) != "pass"
    for fault in (pimple, 0.25, 0.23 * np.sin(points[:, 0] / 20), rng.choice([-0.3, 0.3], 30_000)):
        assert outcome(scan(fault), bracket, 0.2) != "pass"
    assert outcome(scan(pimple, noise=0.06)[::1000], bracket, 0.2) == "fail"  # A probe's points.
    assert outcome(plane(rng) + 50, plane(rng), 0.2) == "unproven"


def test_what_one_scanner_alone_saw_fails_no_tolerance_but_a_change_does():
    world, rng = simulate.scene(0), np.random.default_rng(1)
    here, there = simulate.stations(world, rng, 0.3, 3)
    after, before = (simulate.scan(world, each, 50_000, 0.004, rng) for each in (here, there))
    pose = np.linalg.solve(there, here)
    same = Inspection.of(regot.deviations(after, before, pose), 0.03, True)
    assert (same.outcome, same.beyond) == ("unproven", 0) and same.measured.unshared > 100

    place = move(after, here)[25_000]
    box = simulate.Solid(simulate.BOX, place, [0.3] * 3)
    after = simulate.scan(simulate.Scene("room", [*world.solids, box]), here, 50_000, 0.004, rng)
    found = pickle.loads(pickle.dumps(regot.deviations(after, before, pose)))
    assert Inspection.of(found, 0.03, True).outcome == "fail"
    assert np.abs(move(after, here)[found.beyond(0.03)] - place).max() < 0.35


def test_a_shallow_change_between_two_scans_fails_a_tolerance():
    after, before, pose = simulate.scan_pair(0, "room", 50_000, apart=0.1)
    after[np.abs(after[:, 1]) < 0.5] *= 1.004
    assert Inspection.of(regot.deviations(after, before, pose), 0.012, True).beyond > 100


def test_an_outline_saved_with_a_constant_z_is_measured_in_its_plane():
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, (2, 2000))
    source, target = np.stack([np.cos(angles), np.sin(angles), 0 * angles + 7], axis=-1)
    assert outcome(source, target, 0.01) == "pass"
    source[angles[0] < 0.3, :2] *= 1.02
    assert outcome(source, target, 0.01) == "fail"


def test_copies_of_the_targets_points_change_nothing():
    source, target = (terrain(np.random.default_rng(seed)) for seed in range(2))
    once, often = (regot.deviations(source, np.tile(target, (n, 1)), STILL) for n in (1, 25))
    assert np.nanquantile(np.abs(once.signed - often.signed), 0.99) < 1e-5


def test_a_dent_between_a_meshs_vertices_is_found():
    sheet = regot.Cloud([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], faces=[[0, 1, 2], [0, 2, 3]])
    scan = np.random.default_rng(0).random((20_000, 3)) * [1, 1, 0]
    assert outcome(sheet, scan, 0.005) == "pass"
    scan[:, 2] -= 0.01 * np.exp(-((scan[:, :2] - [0.3, 0.6]) ** 2).sum(axis=1) / 0.01)
    assert outcome(sheet, scan, 0.005) == "fail"
