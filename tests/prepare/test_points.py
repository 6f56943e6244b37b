import numpy as np
import pytest

import regot
from regot import Cloud
from regot.geometry.poses import compose
from regot.prepare import points as preparing


@pytest.mark.parametrize("kind", ["zeros", "void", "withheld"])
def test_missing_points_change_no_pose_and_no_figure(data, kind):
    source, target = (regot.read(data / f"object_{name}.ply").points for name in "ab")
    truth = np.loadtxt(data / "object_a_to_b.txt")

    def with_gaps(points):
        gaps = (
            points * [1, 1, 0] - [0, 0, 9999]
            if kind == "void"
            else points * (kind != "zeros") * 1.1
        )
        flags = np.repeat([0, kind == "withheld"], len(points))
        return Cloud(np.vstack([points, gaps]), fields={"withheld": flags})

    calls = regot.align, lambda *pair: regot.icp(*pair, init=truth, max_iterations=3)
    for call in (*calls, lambda *pair: regot.evaluate(*pair, truth)):
        clean, holed = call(source, target), call(with_gaps(source), with_gaps(target))
        assert np.array_equal(holed.transform, clean.transform)
        assert (holed.fitness, holed.inlier_rmse) == (clean.fitness, clean.inlier_rmse)


def test_faces_that_reach_down_to_a_void_are_no_surface():
    corners = [[0, 0, 1], [1, 0, 1], [0, 1, 1], [1, 1, -9999]]
    samples, _, _ = preparing.usable(Cloud(corners, faces=[[0, 1, 2], [1, 3, 2]]), None)
    np.testing.assert_allclose(samples[:, 2], 1)


def test_icp_measures_against_the_whole_of_a_large_mesh(data, monkeypatch):
    mesh = regot.read(data / "shapes/horn.obj")
    monkeypatch.setattr(preparing, "MAX_POINTS", len(mesh) - 1)
    centres = mesh.points[mesh.faces[::4]].mean(axis=1)
    result = regot.icp(centres, mesh, init=compose(np.eye(3)), max_iterations=1)
    assert result.inlier_rmse < 1e-6 * np.ptp(centres)
