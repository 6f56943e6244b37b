import numpy as np
import ot
import pytest

from regot import RegotError
from regot.transport import gradient_flow, min_swgg
from regot.transport.flows import LOSSES

DIRECTIONS = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]


def clouds(n, m, dim):
    rng = np.random.default_rng(1)
    return rng.normal(size=(n, dim)), rng.normal(size=(m, dim)) * rng.uniform(0.2, 2, dim) + 2


def remaining(x, y, **options):
    """The share of the exact cost that is left when the flow ends."""
    *_, last = gradient_flow(x, y, **options)
    return ot.emd2([], [], ot.dist(last, y)) / ot.emd2([], [], ot.dist(x, y))


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("m", [40, 25])
def test_every_flow_nears_the_target_and_leaves_its_input_alone(loss, m):
    x, y = clouds(40, m, 2)
    # PWD's plans disagree, and pull particles inward; and 40 particles cannot sit on 25 points.
    floor = 0.15 if loss == "pwd" or m != len(x) else 0.02
    assert remaining(x, y, loss=loss, steps=60, directions=10) < floor
    np.testing.assert_array_equal(x, clouds(40, m, 2)[0])


def test_in_high_dimension_descent_converges_where_random_search_stalls():
    x, y = clouds(30, 30, 60)
    assert remaining(x, y, loss="swgg-gradient", steps=80) < 1e-4
    assert remaining(x, y, loss="swgg", steps=80) > 1e-2


@pytest.mark.parametrize("loss", ["swgg", "sliced", "pwd"])
def test_a_step_follows_the_gradient_of_its_loss(loss):
    x, y = clouds(8, 5, 3)
    a = np.random.default_rng(2).dirichlet(np.ones(8))
    value = {
        "swgg": lambda z: min_swgg(z, y, a, directions=DIRECTIONS).cost,
        "pwd": lambda z: np.mean([min_swgg(z, y, a, directions=[d]).cost for d in DIRECTIONS]),
        "sliced": lambda z: sum(ot.emd2_1d(z @ d, y @ d, a) for d in DIRECTIONS),
    }[loss]
    nudges = 1e-6 * np.eye(x.size).reshape(-1, *x.shape)
    gradient = np.reshape([(value(x + h) - value(x - h)) / 2e-6 for h in nudges], x.shape)
    (moved,) = gradient_flow(x, y, a, loss=loss, steps=1, rate=0.5, directions=DIRECTIONS)
    np.testing.assert_allclose(moved, x - 0.5 * gradient / (2 * a[:, None]), atol=1e-5)


def test_max_sliced_moves_along_the_line_of_greatest_difference():
    x, _ = clouds(30, 30, 3)
    (moved,) = gradient_flow(x, x + DIRECTIONS[0], loss="max-sliced", steps=1, rate=1)
    np.testing.assert_allclose(moved, x + DIRECTIONS[0], atol=0.1)


@pytest.mark.parametrize("loss", LOSSES)
def test_the_target_is_at_rest(loss):
    x, _ = clouds(20, 20, 3)
    np.testing.assert_array_equal(next(gradient_flow(x, x[::-1], loss=loss)), x)


@pytest.mark.parametrize("option", [{"loss": "l2"}, {"steps": -1}, {"rate": 2}, {"directions": 0}])
def test_bad_options_are_refused_before_the_first_step(option):
    with pytest.raises(RegotError, match=f"^{next(iter(option))}:"):
        gradient_flow(*clouds(5, 5, 2), **option)
