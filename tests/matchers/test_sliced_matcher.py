import numpy as np
import pytest
from scipy.stats import special_ortho_group

from regot import Cloud
from regot.geometry.poses import compose, move
from regot.matchers import sliced
from regot.transport import min_swgg


@pytest.mark.parametrize("kept", [0, 9000, 10**6], ids="{} orders kept".format)
@pytest.mark.parametrize(("n", "m", "dim"), [(900, 900, 3), (700, 900, 2), (900, 300, 5)])
def test_matches_are_the_plan_of_the_moved_source(n, m, dim, kept, monkeypatch):
    monkeypatch.setattr(sliced, "KEPT_ENTRIES", kept)
    rng = np.random.default_rng(n)
    x, y, directions = (rng.normal(size=(k, dim)) * rng.random(dim) for k in (n, m, 60))
    match = sliced.Sliced(directions).bind(Cloud(x), Cloud(y), rng)
    for scale in (1, 0.3, 4):
        pose = compose(scale * special_ortho_group.rvs(dim, random_state=rng), rng.random(dim))
        matches, plan = match(pose), min_swgg(move(x, pose), y, directions=directions)
        np.testing.assert_array_equal(matches.source, plan.rows)
        np.testing.assert_array_equal(matches.target, plan.cols)
        np.testing.assert_array_equal(matches.points, y[plan.cols])
        np.testing.assert_allclose(1 / n if n == m else matches.weights, plan.mass)
