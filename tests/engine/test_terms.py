import numpy as np
from shapes import error, turn

import regot
from regot.engine.loop import Stage, iterate
from regot.engine.motions import Motion
from regot.engine.residuals import GaussNewton
from regot.engine.surfaces import ToSurface
from regot.geometry.poses import move


def test_terms_that_each_leave_motions_free_fix_them_together():
    target, nudge = regot.Cloud(np.random.default_rng(0).normal(size=(200, 3))), turn(2, 1, -3)
    nudge[:3, 3] = 0.1, -0.2, 0.3
    source, rows = regot.Cloud(move(target.points, np.linalg.inv(nudge))), np.arange(200)
    terms = [ToSurface(target, np.tile(axis, (200, 1))) for axis in np.eye(3)]

    def miss(terms):
        residual = GaussNewton(Motion("rigid", 3).twists, terms)
        matches = regot.Matches(rows, target.points, target=rows)
        history = iterate(source, lambda _: matches, residual, Stage("", 10, 0), np.eye(4))
        return error(source.points, history[-1].transform, nudge)

    assert miss(terms) < 1e-9
    assert miss(terms[:2]) > 0.2
