import numpy as np
import pytest
from simulate import scan_pair

import regot
from regot.geometry.poses import compose
from regot.visual import figures
from regot.visual.scene import Scene

MAP = np.array([512_345.678, 5_819_822.652, 301.5])


def points_of(trace):
    return np.column_stack([trace.x, trace.y, trace.z]).astype(float)


def test_map_coordinates_keep_their_detail():
    points, _, _ = scan_pair(0, "object", 2000)
    target, source = figures.overlay(points, points + MAP, compose(np.eye(3), MAP)).data
    for drawn in map(points_of, (source, target)):
        np.testing.assert_allclose(drawn - drawn[0], points - points[0], atol=1e-5)


def test_missing_points_and_far_strays_are_not_drawn():
    points, _, _ = scan_pair(0, "object", 2000)
    spoilt = np.vstack([points, [[np.nan, 0, 0], [np.inf, 0, 0], [900, 0, 0]]])
    assert len(figures.overlay(spoilt, points, np.eye(4)).data[1].x) == len(points)


def test_a_mesh_is_drawn_as_its_surface(data):
    figure = figures.overlay(data / "bracket_scan.ply", data / "shapes/bracket.obj", np.eye(4), 500)
    mesh, drawn = regot.read(data / "shapes/bracket.obj"), figure.data[0]
    corners = points_of(drawn)[np.column_stack([drawn.i, drawn.j, drawn.k])]
    np.testing.assert_allclose(corners, mesh.points[mesh.faces], atol=1e-4)


def test_a_large_mesh_is_drawn_with_fewer_faces_in_the_same_place():
    x, y = np.indices((300, 300)).reshape(2, -1) / 299
    a = np.flatnonzero((x < 1) & (y < 1))
    faces = np.column_stack([a, a + 300, a + 1, a + 1, a + 300, a + 301]).reshape(-1, 3)
    mesh = regot.Cloud(np.column_stack([x, y, x * y]), faces=faces)
    drawn = figures.overlay(mesh.points, mesh, np.eye(4), 500).data[0]
    assert 10_000 < len(drawn.i) <= 30_000
    assert regot.distances(points_of(drawn), mesh, np.eye(4)).max() < 1e-3


def test_a_colour_bar_says_that_it_is_clipped():
    points, _, _ = scan_pair(0, "object", 2000)
    source = points + np.random.default_rng(0).normal(0, 1e-4, points.shape)
    bar = figures.views(source, points, np.eye(4)).data[-1].marker.colorbar
    assert bar.ticktext[-1].startswith("≥")


def test_a_distant_source_is_drawn_beside_the_target_before():
    points, _, _ = scan_pair(0, "object", 2000)
    scene = Scene(points, points + MAP, compose(np.eye(3), MAP), 2000)
    source, target = scene.views()["Before"]
    assert scene.gap == pytest.approx(np.linalg.norm(MAP))
    assert 0.1 < np.linalg.norm(source.points.mean(axis=0) - target.points.mean(axis=0)) < 0.4


def test_the_histogram_and_the_curve_show_the_result():
    source, target, _ = scan_pair(0, "object", 3000)
    result = regot.align(source, target)
    inliers = regot.distances(source, target, result.transform) <= result.inlier_distance
    assert sum(figures.histogram(source, target, result).data[0].y) == pytest.approx(inliers.mean())
    curve = sorted(
        xy for t in figures.convergence(result).data[1:] for xy in zip(t.x, t.y, strict=True)
    )
    assert [rmse for _, rmse in curve] == [step.rmse for step in result.history]


@pytest.mark.parametrize("source", [np.ones((9, 2)), np.full((9, 3), np.nan)])
def test_what_cannot_be_drawn_is_refused(source):
    with pytest.raises(regot.RegotError, match="source"):
        figures.overlay(source, np.eye(3), np.eye(4))
