import numpy as np
import pytest
from shapes import terrain

import regot

POINTS = terrain(np.random.default_rng(0), 200)
LINE = np.arange(3)[:, None] * np.ones(3)


@pytest.mark.parametrize(
    ("call", "options", "named"),
    [
        (regot.align, {"source": POINTS[:2]}, "source"),
        (regot.align, {"source": POINTS[:, :2]}, "source"),
        (regot.align, {"source": POINTS.T, "target": POINTS.T}, "source"),
        (regot.align, {"target": POINTS * np.nan}, "target"),
        (regot.align, {"source": np.ones((9, 4)), "target": np.ones((9, 4))}, "source"),
        (regot.align, {"matcher": "best"}, "matcher"),
        (regot.align, {"matcher": regot.matchers.Exact}, "matcher"),
        (regot.align, {"motion": "affine"}, "motion"),
        (regot.align, {"seed": -1}, "seed"),
        (regot.align, {"init": "identity"}, "init"),
        (regot.align, {"init": np.eye(3)}, "init"),
        (regot.align, {"init": np.diag([-1, 1, 1, 1])}, "init"),
        (regot.align, {"init": np.diag([2, 2, 2, 1])}, "init"),
        (regot.align, {"picks": (LINE, LINE)}, "picks"),
        (regot.align, {"picks": (POINTS[:2], POINTS[:2])}, "picks"),
        (regot.align, {"picks": (POINTS[:3], POINTS[:4])}, "picks"),
        (regot.align, {"picks": (POINTS[:3], POINTS[:3]), "init": np.eye(4)}, "picks"),
        (regot.align, {"weights": np.ones(3)}, "weights"),
        (regot.align, {"weights": np.zeros(200)}, "weights"),
        (regot.align, {"weights": -np.ones(200)}, "weights"),
        (regot.align, {"weights": "stable"}, "weights"),
        (regot.icp, {"residual": "line"}, "residual"),
        (regot.icp, {"kernel": "welsch"}, "kernel"),
        (regot.icp, {"kernel_scale": 1}, "kernel_scale"),
        (regot.icp, {"max_distance": 0}, "max_distance"),
        (regot.icp, {"max_distance": np.nan}, "max_distance"),
        (regot.icp, {"max_iterations": 2.5}, "max_iterations"),
        (regot.icp, {"neighbours": 2}, "neighbours"),
        (regot.icp, {"trim": 1}, "trim"),
        (regot.evaluate, {"transform": np.diag([1, 2, 1, 1])}, "transform"),
    ],
)
def test_bad_input_gets_one_line_with_the_argument_and_a_remedy(call, options, named):
    with pytest.raises(regot.RegotError, match=rf"^{named}: [^\n]+; [^\n]+$"):
        call(**{"source": POINTS, "target": POINTS} | options)
