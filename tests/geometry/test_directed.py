import numpy as np
from scipy.spatial.transform import Rotation

from regot import Cloud
from regot.geometry.poses import compose


def sheen(fields, direction):
    """Each splat's red as its renderers work it out, from their polynomials of degrees 1 to 3."""
    x, y, z = direction
    basis = [-0.4886025 * y, 0.4886025 * z, -0.4886025 * x]
    basis += [1.0925484 * x * y, -1.0925484 * y * z, 0.3153916 * (3 * z * z - 1)]
    basis += [-1.0925484 * x * z, 0.5462742 * (x * x - y * y)]
    basis += [-0.5900436 * y * (3 * x * x - y * y), 2.8906114 * x * y * z]
    basis += [-0.4570458 * y * (5 * z * z - 1), 0.3731763 * z * (5 * z * z - 3)]
    basis += [-0.4570458 * x * (5 * z * z - 1), 1.4453057 * z * (x * x - y * y)]
    basis += [-0.5900436 * x * (x * x - 3 * y * y)]
    return [sum(b * fields[f"f_rest_{15 * c + i}"] for i, b in enumerate(basis)) for c in range(3)]


def covariances(fields):
    quaternions = np.column_stack([fields[f"rot_{i}"] for i in range(4)])
    axes = Rotation.from_quat(quaternions, scalar_first=True).as_matrix()
    axes = axes * np.exp(np.column_stack([fields[f"scale_{i}"] for i in range(3)]))[:, None]
    return axes @ axes.transpose(0, 2, 1)


def test_a_moved_splat_looks_the_same_from_the_moved_camera():
    rng, turn = np.random.default_rng(0), Rotation.from_rotvec([0.4, -1.1, 2]).as_matrix()
    counts = {"rot": 4, "scale": 3, "f_rest": 45}
    names = [f"{stem}_{i}" for stem, count in counts.items() for i in range(count)]
    cloud = Cloud(rng.random((20, 3)), fields={n: rng.normal(size=20).astype("f4") for n in names})
    moved = cloud.transformed(compose(3 * turn, 1.0)).fields
    assert {values.dtype for values in moved.values()} == {np.dtype("f4")}
    expected = 9 * turn @ covariances(cloud.fields) @ turn.T
    np.testing.assert_allclose(covariances(moved), expected, rtol=1e-3, atol=1e-3)
    for view in np.array([[0.6, 0, 0.8], [2, -3, 6]]) / [[1], [7]]:
        np.testing.assert_allclose(sheen(moved, turn @ view), sheen(cloud.fields, view), atol=1e-4)


def test_viewpoints_move_as_points_do_and_directions_of_curvature_as_normals():
    points = np.random.default_rng(0).random((5, 3))
    stems = "vp", "principal_curvature"
    fields = {f"{stem}_{a}": v for stem in stems for a, v in zip("xyz", points.T, strict=True)}
    pose = compose(2 * Rotation.from_rotvec([1, 2, 3]).as_matrix(), 7.0)
    moved = Cloud(points, points, fields=fields).transformed(pose)
    for stem, expected in zip(stems, (moved.points, moved.normals), strict=True):
        np.testing.assert_allclose([moved.fields[f"{stem}_{a}"] for a in "xyz"], expected.T)
