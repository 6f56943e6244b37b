import numpy as np
import pytest
from scipy import stats
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import regot
from regot.geometry.poses import compose, move
from regot.workflows.accuracy import against_truth, degrees_between, radius_of
from regot.workflows.scores import Share
from regot.workflows.trials import Setting, Shape, Trial, find_shapes, sweep

PLAIN = Setting(points=500, rotation="any", noise=0.0, overlap=1.0, outliers=0.0)


def ball(folder, dim=3, count=6000):
    points = np.random.default_rng(0).normal(size=(count, dim))
    np.save(folder / "ball.npy", 7 * points / np.linalg.norm(points, axis=1, keepdims=True))
    return Shape("ball", str(folder / "ball.npy"))


def sides(shape, number=0, seed=0, **changes):
    """The source, put back by the truth; the target; and the truth."""
    problem = Trial(shape, number, PLAIN._replace(**changes), seed, None, False).problem()
    return move(problem.source.points, problem.truth), problem.target.points, problem.truth


@pytest.mark.parametrize(("count", "each"), [(6000, 500), (600, 300)])
def test_the_sides_lie_on_the_shape_and_share_no_point(tmp_path, count, each):
    source, target, _ = sides(ball(tmp_path, count=count))
    assert len(source) == len(target) == each
    assert np.allclose(np.linalg.norm([source, target], axis=2), 7)
    assert KDTree(target).query(source)[0].min() > 1e-6


def test_a_mesh_is_sampled_on_its_faces(data):
    source, target, _ = sides(Shape("bracket", str(data / "shapes/bracket.obj")))
    assert len(np.unique(np.vstack([source, target]).round(6), axis=0)) == 1000
    assert regot.distances(source, data / "shapes/bracket.obj", np.eye(4)).max() < 1e-3


def test_trials_are_seeded_and_a_sweep_keeps_their_rotation(tmp_path):
    shape = ball(tmp_path)
    assert np.array_equal(sides(shape)[0], sides(shape)[0])
    turn = sides(shape)[2][:3, :3]
    assert np.allclose(sides(shape, noise=0.1, points=99)[2][:3, :3], turn)
    assert not np.allclose(sides(shape, seed=1)[2][:3, :3], turn)
    assert not np.allclose(sides(shape, number=1)[2][:3, :3], turn)


@pytest.mark.parametrize("dim", [2, 3])
def test_a_rotation_is_exact_or_uniform(tmp_path, dim):
    shape = ball(tmp_path, dim, 40)
    assert degrees_between(sides(shape, rotation=35)[2], np.eye(dim + 1)) == pytest.approx(35)
    turns = np.array([sides(shape, number)[2][:-1, :-1] for number in range(400)])
    assert np.abs(turns.mean(axis=0)).max() < 0.12
    law = stats.uniform(-1, 2) if dim == 3 else stats.arcsine(-1, 2)  # Of any entry.
    assert stats.kstest(turns[:, 1, 0], law.cdf).pvalue > 0.001


def test_noise_overlap_and_outliers_are_as_asked(tmp_path):
    shape = ball(tmp_path, count=20_000)
    for side in sides(shape, noise=0.02, points=3000)[:2]:
        assert np.linalg.norm(side, axis=1).std() == pytest.approx(0.02 * 7, rel=0.06)
    for side in sides(shape, outliers=0.2)[:2]:
        assert (~np.isclose(np.linalg.norm(side, axis=1), 7)).sum() == 100
    source, target, _ = sides(shape, overlap=0.4, points=3000)
    axis = target.mean(axis=0) - source.mean(axis=0)
    assert len(source) == len(target) == 3000
    assert (source @ axis > (target @ axis).min()).mean() == pytest.approx(0.4, abs=0.05)


def test_lists_sweep_every_combination():
    settings = sweep(points="100, 200", rotation=["any", 30], noise=0, overlap=1, outliers=[0, 0])
    assert [each[:2] for each in settings] == [(100, "any"), (100, 30), (200, "any"), (200, 30)]


@pytest.mark.parametrize(
    "change",
    [{"points": 20.5}, {"rotation": 200}, {"noise": "nan"}, {"overlap": 70}, {"outliers": []}],
)
def test_a_value_out_of_range_is_refused(change):
    with pytest.raises(regot.RegotError, match=f"^{next(iter(change))}: "):
        sweep(**PLAIN._asdict() | change)


def test_shapes_are_found_at_any_depth_but_not_among_results(tmp_path):
    files = "b/test/1.OFF", "b/train/1.off", "a.ply", "._a.ply", "notes.md", "out/results.csv"
    for file in (*files, "out/journal.sqlite"):
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).touch()
    (tmp_path / "b/loop").symlink_to(tmp_path)
    assert [shape.name for shape in find_shapes(tmp_path)] == ["a.ply", *files[:2]]


def test_errors_are_their_definitions_at_map_coordinates():
    points = np.random.default_rng(0).normal(size=(200, 3)) + 5e6
    centre, turn = points.mean(axis=0), Rotation.from_rotvec([0, 0, 3], degrees=True).as_matrix()
    pose = compose(turn, centre - turn @ centre + [0.03, 0.04, 0])
    errors = against_truth(np.vstack([points, [np.nan] * 3]), pose, np.eye(4), None)
    expected = np.sqrt(((move(points, pose) - points) ** 2).sum(axis=1).mean())
    assert errors["pose_error"] == pytest.approx(expected)
    assert (errors["rotation_error"], errors["translation_error"]) == pytest.approx((3, 0.05))
    assert errors["tolerance"] == pytest.approx(radius_of(points) / 10)
    assert errors["right"]
    assert not against_truth(points, pose, np.eye(4), 0.99 * expected)["right"]


@pytest.mark.parametrize(("right", "trials"), [(0, 7), (3, 7), (7, 7), (950, 1000)])
def test_the_interval_is_wilsons(right, trials):
    expected = stats.binomtest(right, trials).proportion_ci(method="wilson")
    assert Share(right, trials).interval == pytest.approx(tuple(expected))
