"""The kernels behind the evidence, beside plain NumPy."""

import numpy as np
import pytest
from scipy.spatial import KDTree
from shapes import scan_pair, turn

import regot
from regot.engine.motions import Motion
from regot.geometry.poses import move
from regot.judge import contact as c
from regot.judge import tally
from regot.judge import witnesses as w
from regot.judge.overlap import contacts_of
from regot.prepare import sight
from regot.prepare.pair import ScanPair


@pytest.fixture(scope="module")
def room():
    """A pair, its true pose, and one that is a few voxels off."""
    source, target, truth = scan_pair(0, "room", 20_000, apart=0.3)
    clouds = regot.Cloud(source), regot.Cloud(target)
    pair = ScanPair.of(*clouds, Motion("rigid", 3), None, 0).at_scale(1)
    pose = pair.frames.inward(truth)
    return pair, pose, turn(0, 0, 3, shift=[3 * pair.voxel, 0, 0]) @ pose


def dot(a, b):
    return np.einsum("ij,ij->i", a, b)


def test_each_point_is_what_its_definition_says(room):
    pair, _, pose = room
    (own, other), found = pair.surfaces, contacts_of(pair, pose, 3000)[0]
    points, normals = move(found.sample.points, pose), own.level.normals[found.sample.rows]
    normals, rows = normals @ pose[:3, :3].T, KDTree(other.level.points).query(points)[1]
    gaps, theirs = (points - other.level.points[rows]) / pair.voxel, other.level.normals[rows]
    length, across = np.linalg.norm(gaps, axis=1), dot(gaps, theirs)
    rays = other.sight.sensor - points
    head_on = np.abs(dot(rays, normals)) >= c.GRAZING * np.linalg.norm(rays, axis=1)
    free = other.sight.view(points, c.FREE_MARGIN[3] * pair.voxel) == sight.FREE
    intrudes = free & head_on & own.level.sound[found.sample.rows] & (length > 1)
    near = (c.SPREAD * other.level.patches.radius[rows] / pair.voxel).clip(c.NEAR, 2 * c.REACH)
    level = (length < near) & (abs(across) < c.LEVEL) & (abs(dot(normals, theirs)) > c.PARALLEL)
    over = (length < c.REACH) & (length**2 - across**2 < c.OVER**2)
    shell = (across < 0) & (dot(gaps, normals) > 0)
    for kind, expected in {
        c.CLOSE: length < c.NEAR,
        c.INTRUDES: intrudes,
        c.COINCIDES: level & ~intrudes,
        c.CLASHES: over & (abs(across) > c.APART) & ~shell,
    }.items():
        assert expected.sum() > 30
        assert (found.has(kind) != expected).sum() <= 1  # The tree searches in float32.


def test_the_sums_are_those_of_the_jacobians(room):
    pair, _, pose = room
    (own, other), found = pair.surfaces, contacts_of(pair, pose, 3000)[0]
    totals, sums = np.zeros(len(tally.Totals._fields)), np.zeros((4, 7, 7))
    tally.add_contact(pair.surfaces, (pose, np.eye(4)), found, totals, sums)
    rows, points, weights = found.sample
    points, normals = move(points, pose), own.level.normals[rows] @ pose[:3, :3].T
    good, intrudes = found.has(c.COINCIDES), found.has(c.INTRUDES)
    bad = ~good & found.has(c.CLASHES | c.INTRUDES)
    theirs = np.where(intrudes[:, None], normals, other.level.normals[found.partners])
    sound = intrudes | other.level.sound[found.partners]

    def product(first, second, scale):
        a, b = (np.column_stack([np.cross(points, n), n, dot(points, n)]) for n in (first, second))
        return a.T * (weights * scale) @ b

    axes = [np.tile(axis, (len(rows), 1)) for axis in np.eye(3)]
    expected = [
        product(theirs, theirs, good & sound),
        product(theirs, theirs, bad & sound),
        product(normals, theirs, (good & sound) * np.sign(dot(normals, theirs))),
        sum(product(axis, axis, good | bad) for axis in axes),
    ]
    np.testing.assert_allclose(sums, expected, rtol=1e-9, atol=1e-7)
    totals, facets = tally.Totals(*totals), weights * own.facets[rows]
    assert (totals.coinciding, totals.conflicting) == pytest.approx((weights @ good, weights @ bad))
    assert totals.facets == pytest.approx(facets @ (good * np.where(sound, 1, tally.GHOSTLY)))
    assert totals.contradicted == pytest.approx(facets @ found.has(c.INTRUDES | c.HOVERS))


def test_witnesses_are_patches_that_one_pose_explains_and_the_other_contradicts(room):
    pair, truth, wrong = room
    first, second = (contacts_of(pair, pose, 20_000) for pose in (truth, wrong))
    against, backing = w.witnesses(pair.surfaces, first, second)
    lone = together = 0
    for own, other in zip(first, second, strict=True):
        points = own.sample.points[own.has(w.EXPLAINED) & ~other.has(w.EXPLAINED)
                                   & other.has(w.CONTRADICTED)]  # fmt: skip
        company = KDTree(points).query_ball_point(points, w.NEARBY * pair.voxel, return_length=True)
        together, lone = together + (company > 3).sum(), lone + (company <= 3).sum()
    assert lone > 0
    assert 0.7 * together < against.points <= together  # It looks at neighbours in order alone.
    assert backing.points == 0
    assert w.witnesses(pair.surfaces, second, first) == (backing, against)
