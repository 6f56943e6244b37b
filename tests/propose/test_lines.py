"""The search along lines of shifts."""

import numpy as np

from regot.propose import lines


def test_each_voter_counts_once_at_each_step_at_which_it_has_a_partner():
    rng = np.random.default_rng(0)
    x, y = (
        np.column_stack([rng.uniform(-20, 20, (n, 3)) * [1, 0.3, 0.3], rng.normal(size=(n, 3))])
        for n in (60, 900)
    )
    for each in (x, y):
        each[:, 3:] /= np.linalg.norm(each[:, 3:], axis=1, keepdims=True)
    y, votes = y[np.argsort(y[:, 1])], np.zeros(2 * lines.FARTHEST)
    lines._vote(x, y, votes)
    gaps = y[None, :, :3] - x[:, None, :3]
    paired = (np.abs(gaps[..., 1:]) < lines.BESIDE).all(axis=2)
    paired &= np.abs(x[:, 3:] @ y[:, 3:].T) > lines.PARALLEL
    cast = {(i, round(gaps[i, j, 0]) + lines.FARTHEST) for i, j in np.argwhere(paired)}
    assert len(cast) > 100
    np.testing.assert_array_equal(votes, np.bincount([k for _, k in cast], minlength=len(votes)))
