"""What every matcher owes the loop, and what the loop does with a user's own."""

import numpy as np
import pytest
from shapes import any_pose, error, scan_pair, terrain

import regot
from regot.geometry.poses import move
from regot.matchers import NAMES


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("dim", [2, 3])
def test_matches_are_well_formed_and_repeatable_for_unequal_sizes(name, dim):
    rng = np.random.default_rng(0)
    source, target = (regot.Cloud(terrain(rng, n)[:, :dim]) for n in (210, 150))
    pose = any_pose(rng, dim, 0.1)
    first, second = (
        NAMES[name]().bind(source, target, np.random.default_rng(1))(pose) for _ in "ab"
    )
    assert set(first.source) == set(range(210))
    assert first.points.shape == (len(first), dim)
    np.testing.assert_array_equal(first.points, second.points)
    if first.target is not None:
        np.testing.assert_array_equal(first.points, target.points[first.target])


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("residual", ["point", "gicp"])
def test_a_copy_in_place_stays_there(name, residual):
    points = terrain(np.random.default_rng(0), 300)
    pose = regot.icp(points, points, matcher=name, residual=residual).transform
    np.testing.assert_allclose(pose, np.eye(4), atol=1e-6)


@pytest.mark.parametrize("name", NAMES)
def test_align_recovers_a_whole_shape_from_any_pose(name):
    rng = np.random.default_rng(2)
    target, pose = scan_pair(0, "object", 8000)[0], any_pose(rng)
    source = move(target[::2], np.linalg.inv(pose))
    result = regot.align(source, target[1::2], matcher=name)
    assert error(source, result.transform, pose) < 3e-4
    assert (result.verdict, result.history[0].stage) == ("ok", "matcher")
    rough = regot.align(source, target[1::2], matcher=name, refine=False)
    assert {entry.stage for entry in rough.history} == {"matcher"}
    np.testing.assert_array_equal(rough.transform, rough.history[-1].transform)


class Returning:
    def __init__(self, answer):
        self.answer = answer

    def bind(self, source, target, rng):
        return lambda pose: self.answer(source, target)


def test_a_users_matcher_sees_the_rows_in_order_with_their_fields():
    rng = np.random.default_rng(0)
    points, pose, labels = terrain(rng, 50), any_pose(rng), rng.permutation(50)
    source = regot.Cloud(points[labels], fields={"label": labels})
    by_label = Returning(lambda s, t: regot.Matches(np.arange(50), t.points[s.fields["label"]]))
    np.testing.assert_allclose(
        regot.icp(source, move(points, pose), matcher=by_label).transform, pose
    )


@pytest.mark.parametrize(
    "answer",
    [
        lambda s, t: None,
        lambda s, t: regot.Matches(np.array([50]), t.points[:1]),
        lambda s, t: regot.Matches(np.array([-1]), t.points[:1]),
        lambda s, t: regot.Matches(np.array([0.5]), t.points[:1]),
        lambda s, t: regot.Matches(np.arange(3), t.points[:2]),
        lambda s, t: regot.Matches(np.arange(3), t.points[:3], np.array([1, -1, 1])),
        lambda s, t: regot.Matches(np.arange(3), t.points[:3], target=np.array([0, 1, 50])),
        lambda s, t: regot.Matches(np.arange(3), t.points[:3], target=np.array([0])),
    ],
)
def test_a_bad_answer_is_refused_before_a_kernel_reads_it(answer):
    points = terrain(np.random.default_rng(0), 50)
    with pytest.raises(regot.RegotError, match=r"^matcher: "):
        regot.icp(points, points, matcher=Returning(answer), residual="plane")
