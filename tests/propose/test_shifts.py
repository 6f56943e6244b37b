import numpy as np

from regot.propose.shifts import voted_shifts


def test_each_copy_of_a_pattern_gets_a_peak_and_the_fullest_comes_first():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(120, 6)) * [15, 15, 15, 1, 1, 1]
    x[:, 3:] /= np.linalg.norm(x[:, 3:], axis=1, keepdims=True)
    shifts = np.array([[40.3, 0, -7], [-11, 90.9, 3], [0, 0, 0]])
    y = np.vstack(
        [
            x[:count] + np.pad(shift, (0, 3))
            for shift, count in zip(shifts, (120, 70, 30), strict=True)
        ]
    )
    y[:, :3] += rng.normal(0, 0.2, (len(y), 3))
    found = voted_shifts(x, y, np.ones(len(x)), np.ones(len(y)), 3)
    np.testing.assert_allclose(found, shifts, atol=0.2)
