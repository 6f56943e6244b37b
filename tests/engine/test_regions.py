import numpy as np
import pytest
from shapes import error, scan_pair, terrain, turn

import regot
from regot.geometry.poses import move

NOISE = 3e-4


def surveys(seed, share, change):
    """The later survey, out of place; the earlier; and the truth."""
    rng, fault = np.random.default_rng(seed), turn(0.2, -0.1, 1, shift=[0.02, -0.01, 0.005])
    after, before = (rng.normal(terrain(rng, 30_000), NOISE) for _ in "ab")
    after[after[:, 0] < 2 * share - 1] += change
    return move(after, fault), before, np.linalg.inv(fault)


@pytest.mark.parametrize(
    ("share", "change"),
    [(0.1, [0, 0, 0.004]), (0.25, [0, 0, -0.01]), (0.4, [0, 0, -0.005]), (0.3, [0.01, 0.01, 0])],
)
def test_ground_that_moved_does_not_pull_the_fit(share, change):
    source, target, truth = surveys(0, share, change)
    result = regot.align(source, target, init=np.eye(4))
    assert error(source, result.transform, truth) < NOISE / 2


def test_where_nothing_changed_nothing_is_set_aside():
    for source, target, truth in (surveys(1, 0, 0), scan_pair(0, "room", 20_000, apart=0.3)):
        stages = {step.stage for step in regot.align(source, target, init=truth).history}
        assert "fine" in stages
        assert "stable" not in stages
