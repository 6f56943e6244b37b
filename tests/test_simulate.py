import make_data
import numpy as np
import pytest
from scipy.spatial import KDTree
from simulate import BALL, BOX, CYLINDER, KINDS, Scene, Solid, scan_pair

import regot
from regot.geometry.poses import move


@pytest.mark.parametrize(("form", "expected"), [(BOX, 4), (CYLINDER, 4.2), (BALL, 4.4)])
def test_a_ray_stops_at_the_near_side_of_a_solid(form, expected):
    world = Scene("room", [Solid(form, [5, 0, 0], [1, 1, 1])])
    origin = np.array([0, 0.6, 0.28**0.5])
    ranges = world.ranges(origin, np.array([[1.0, 0, 0], [-1, 0, 0], [0, 1, 0]]))
    assert ranges == pytest.approx([expected, np.inf, np.inf])


@pytest.mark.parametrize("kind", KINDS)
def test_the_truth_joins_the_scans_and_apart_lessens_their_overlap(kind):
    def overlap(apart):
        source, target, truth = scan_pair(0, kind, 3000, apart=apart)
        assert source.shape == target.shape == (3000, len(truth) - 1)
        return (KDTree(target).query(move(source, truth))[0] < 0.08 * target.std()).mean()

    assert overlap(0.05) > 0.6
    assert overlap(1) < 0.7 * overlap(0.05)


def test_the_bundled_data_is_small_and_is_what_the_script_makes(data, tmp_path, monkeypatch):
    monkeypatch.setattr(make_data, "DATA", tmp_path)
    make_data.main()
    for name in ("scan_a.ply", "scan_b.ply", "floorplan_a.csv", "shapes/bracket.obj"):
        made, kept = (regot.read(folder / name).points for folder in (tmp_path, data))
        np.testing.assert_allclose(made, kept, atol=2e-4)
    assert sum(file.stat().st_size for file in data.rglob("*")) < 2e6
