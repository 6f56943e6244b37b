import numpy as np
import pytest
from PIL import Image

import regot
from regot.visual.screenshot import SIDE, write_clouds, write_screenshot


def orange_and_blue(path, panel=0):
    """The pixels of each colour in one panel, above its key."""
    pixels = np.asarray(Image.open(path), int)[:-80, panel * SIDE : (panel + 1) * SIDE]
    warmth = pixels[..., 0] - pixels[..., 2]
    return np.argwhere(warmth > 60), np.argwhere(warmth < -60)


def test_align_draws_a_picture_with_no_display(cli, data, tmp_path):
    pair, shot = (data / "bracket_scan.ply", data / "shapes/bracket.obj"), tmp_path / "shot.png"
    assert cli("align", *pair, "--screenshot", shot, env={"DISPLAY": ""}).returncode == 0
    before, after = (
        np.linalg.norm(orange.mean(axis=0) - blue.mean(axis=0))
        for orange, blue in (orange_and_blue(shot, panel) for panel in (0, 1))
    )
    assert before > 100 > after


def test_view_draws_a_cloud_in_its_own_colours(cli, data, tmp_path):
    points = regot.read(data / "object_a.ply").points
    levels = {"red": 0, "green": 0, "blue": 255}
    fields = {name: np.full(len(points), level, "u1") for name, level in levels.items()}
    regot.write(tmp_path / "blue.ply", regot.Cloud(points, fields=fields))
    assert cli("view", tmp_path / "blue.ply", "--screenshot", tmp_path / "shot.png").returncode == 0
    orange, blue = orange_and_blue(tmp_path / "shot.png")
    assert len(orange) == 0
    assert len(blue) > 10_000


def test_the_nearer_surface_hides_the_farther(tmp_path):
    floor = np.mgrid[:380, :380, :1].reshape(3, -1).T
    write_clouds(tmp_path / "shot.png", [floor, floor - [0, 0, 5]])
    orange, blue = orange_and_blue(tmp_path / "shot.png")
    assert 0 < len(blue) < 0.1 * len(orange)


@pytest.mark.parametrize(
    "points", [np.ones((1, 3)), np.ones((50, 2)), np.arange(30).reshape(10, 3)]
)
def test_a_point_a_pile_and_a_line_can_be_drawn(points, tmp_path):
    write_clouds(tmp_path / "shot.png", [points])
    assert len(orange_and_blue(tmp_path / "shot.png")[0])


def test_in_two_dimensions_neither_cloud_hides_the_other(data, tmp_path):
    points = regot.read(data / "floorplan_a.csv")
    write_screenshot(tmp_path / "shot.png", points, points, np.eye(3))
    orange, blue = orange_and_blue(tmp_path / "shot.png", 1)
    assert 0.5 < len(orange) / len(blue) < 2
