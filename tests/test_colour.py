"""Colour and intensity settle what shape cannot, and nothing that they cannot."""

import subprocess
import sys

import numpy as np
import pytest
import simulate
from deceptive import DEPTH, FLOOR
from scipy.stats import special_ortho_group
from simulate import scan_pair
from textures import mottled, painted, painted_pair, plain, striped, tiled

import regot
from regot.geometry.poses import compose, invert, move
from regot.geometry.ramps import RIDGE, ramps_at
from regot.visual.scene import Scene

POSTER = painted_pair(0, mottled(1), points=6000)
SLIDE = compose(np.eye(3), np.array([0.08, -0.06, 0]))


def error(pair, transform):
    return np.linalg.norm(move(pair[0].points, transform - pair[2]), axis=1).mean()


def posed(pair):
    pose = compose(special_ortho_group.rvs(3, random_state=3), np.array([3.0, -2, 1]))
    source = regot.Cloud(move(pair[0].points, pose), fields=pair[0].fields)
    return source, pair[1], pair[2] @ invert(pose)


def lamp(directions):
    x, y = directions[:, :2].T
    return np.exp(-4 * (x - 0.1) ** 2 - 9 * y**2 - 3 * x * y - 5 * x**3)


def test_ramps_are_weighted_least_squares():
    rng = np.random.default_rng(0)
    points, places, values = rng.random((900, 3)), rng.random((21, 3)), rng.normal(size=900)
    found = ramps_at(regot.Cloud(places), regot.Cloud(points), values, 0.3)
    level = ramps_at(regot.Cloud(places), regot.Cloud(points), values, 0.3, level=True)
    np.testing.assert_allclose(level.values, found.means, atol=1e-6)
    for place, mean, value, slope in zip(places, *found, strict=True):
        offsets = (points - place) / 0.3
        weights = (1 - (offsets**2).sum(axis=1)).clip(0) ** 2
        rows = np.column_stack([np.ones(900), offsets])
        normal = rows.T * weights @ rows + RIDGE * weights.sum() * np.diag([0, 1, 1, 1])
        expected = np.linalg.solve(normal, rows.T * weights @ values)
        np.testing.assert_allclose([value, *slope * 0.3], expected, atol=1e-3)
        assert mean == pytest.approx(np.average(values, weights=weights), abs=1e-4)


@pytest.mark.parametrize("shape", ["floor", "gutter", "pipe"])
def test_a_pattern_fixes_the_pose_from_any_start(shape):
    pair = posed(painted_pair(0, mottled(1), shape=shape, points=6000))
    result = regot.align(*pair[:2])
    assert result.verdict == "ok"
    assert "intensity decided" in result.reason
    assert error(pair, result.transform) < 0.005
    miss = move(result.centre, result.transform - pair[2])
    assert 0.1 < np.linalg.norm(miss) / np.linalg.norm(result.shift_sd) < 5


def test_tiles_are_ambiguous_and_the_start_chooses_among_them():
    pair = painted_pair(0, tiled(1), points=6000)
    result = regot.align(*pair[:2], init=SLIDE @ pair[2])
    assert result.verdict == "ambiguous"
    assert error(pair, result.transform) < 0.005
    assert error(pair, result.alternative) > 0.25


@pytest.mark.parametrize(
    "paint",
    [
        {"pattern": mottled(1), "other": mottled(2)},
        {"pattern": striped(1)},
        {"pattern": plain, "lens": lamp},
        {"pattern": plain, "lens": lambda directions: 1 + 0.3 * np.sin(60 * directions[:, 2])},
        {"pattern": plain, "lens": mottled(3, 0.1)},
    ],
    ids=["two posters", "stripes", "a lamp", "a lidar's rings", "dirt on the lens"],
)
def test_what_tells_no_pose_changes_nothing(paint):
    source, target, _ = painted_pair(0, points=6000, **paint)
    result, bare = regot.align(source, target), regot.align(source, target, colour=False)
    assert result.verdict == bare.verdict != "ok"
    assert (result.transform == bare.transform).all()


@pytest.mark.parametrize("pitch", [1.0, 1.5])
def test_dirt_on_the_lens_confirms_nothing_once_the_scans_have_been_moved(pitch):
    rng, floor, scans = np.random.default_rng(0), simulate.Scene("floor", [FLOOR]), []
    for x in (0.5, 0):
        station = compose(simulate.rotation(x, pitch), np.array([x, 0, 1.5]))
        points = simulate.scan(floor, station, 20_000, 0.002, rng, DEPTH)
        away = compose(special_ortho_group.rvs(3, random_state=rng), rng.normal(0, 3, 3))
        scans.append(painted(points, station, plain, rng, mottled(3, 0.1)).transformed(away))
    assert regot.align(*scans).verdict == "degenerate"


def test_a_pose_that_shape_confirms_is_kept_to_the_bit():
    source, target, _ = scan_pair(0, points=5000)
    clouds = [regot.Cloud(each, fields={"intensity": each[:, 0]}) for each in (source, target)]
    result = regot.align(*clouds)
    assert result.verdict == "ok"
    assert (result.transform == regot.align(source, target).transform).all()


def test_evaluate_judges_by_the_pattern():
    source, target, truth = POSTER
    assert regot.evaluate(source, target, truth).verdict == "ok"
    assert regot.evaluate(source, target, SLIDE @ truth).verdict == "failed"


@pytest.mark.parametrize("held", [{"motion": "yaw"}, {"lock": "z,roll,pitch"}])
def test_what_is_held_stays_held(held):
    result = regot.align(*POSTER[:2], **held)
    assert error(POSTER, result.transform) < 0.005
    np.testing.assert_allclose(result.transform[2, :3], [0, 0, 1], atol=1e-9)


def test_any_field_can_be_named_and_may_have_gaps():
    def renamed(cloud):
        values = np.where(np.arange(len(cloud)) % 10, cloud.fields["intensity"], np.nan)
        return regot.Cloud(cloud.points, fields={"heat": values})

    source, target = map(renamed, POSTER[:2])
    assert error(POSTER, regot.align(source, target, colour="heat").transform) < 0.005
    with pytest.raises(regot.RegotError, match=r"no field of numbers 'hat'.*heat"):
        regot.align(source, target, colour="hat")
    with pytest.raises(regot.RegotError, match="needs a colour or an intensity"):
        regot.icp(source, target, residual="colour")


def test_icp_follows_the_pattern_where_planes_slide():
    source, target, truth = POSTER
    settings = {"init": SLIDE @ truth, "max_distance": 0.1, "max_iterations": 40}
    result = regot.icp(source, target, residual="colour", **settings)
    assert error(POSTER, result.transform) < 0.005
    assert len(result.history) <= 40
    assert result.shift_sd.max() < 0.01  # By shape alone, the poster could be anywhere on its wall.
    assert error(POSTER, regot.icp(source, target, residual="plane", **settings).transform) > 0.03


def test_pictures_add_a_view_in_the_clouds_own_colours():
    source, target, truth = POSTER
    views = Scene(source, target, truth, 10_000).views()
    greys = views["Own colours"][1].rgb()[:, 0]
    assert np.corrcoef(greys, target.fields["intensity"])[0, 1] > 0.99
    assert views["After"][1].colours is None
    assert "Own colours" not in Scene(source.points, target, truth, 100).views()


def test_the_command_line_takes_the_field_and_its_report_shows_it(tmp_path, open_page):
    files = [tmp_path / name for name in ("a.ply", "b.ply")]
    for path, cloud in zip(files, POSTER, strict=False):
        regot.write(path, cloud)
    command = [sys.executable, "-m", "regot", "align", *files]
    assert subprocess.run([*command, "--colour", "none"], capture_output=True).returncode == 3
    assert subprocess.run([*command, "--report", tmp_path / "r.html"]).returncode == 0
    page = open_page(tmp_path / "r.html")
    page.locator(".updatemenu-button", has_text="Own colours").click()
    shown = "plot => plot.data.filter(t => t.visible).map(t => t.marker.colorscale.length)"
    assert page.locator(".plotly-graph-div").first.evaluate(shown) == [256, 256]


@pytest.mark.parametrize("symmetric", [False, True])
def test_a_label_tells_the_sides_of_a_box_apart_unless_it_is_symmetric_too(symmetric):
    rng, label, clouds = np.random.default_rng(0), mottled(1, 0.25), []
    for _ in range(2):
        points = rng.uniform(-1, 1, (9000, 3))
        points *= [0.6, 0.6, 0.4] / np.abs(points).max(axis=1, keepdims=True)
        shades = label(points) + symmetric * label(points * [-1, -1, 1])
        clouds.append(regot.Cloud(points, fields={"intensity": shades}))
    pair = posed((*clouds, np.eye(4)))
    result = regot.align(*pair[:2])
    assert result.verdict == ("ambiguous" if symmetric else "ok")
    assert symmetric or error(pair, result.transform) < 0.005
