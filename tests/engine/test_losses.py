import numpy as np
import pytest

from regot.engine.losses import LOSSES, MAD_TO_SIGMA, robust_weights


@pytest.mark.parametrize("count", [1, 2, 99, 100])
def test_the_median_live_residual_sets_the_scale(count):
    squares = np.random.default_rng(0).random(150) + 0.1
    given, live = squares.copy(), np.arange(150) < count
    scale = LOSSES["cauchy"][1] * MAD_TO_SIGMA * np.median(squares[live]) ** 0.5
    found = robust_weights(squares, live, "cauchy", None)
    np.testing.assert_allclose(found, 1 / (1 + given / scale**2), rtol=1e-14)
    np.testing.assert_array_equal(squares, given)
