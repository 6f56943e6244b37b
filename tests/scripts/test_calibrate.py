import calibrate
import numpy as np


def test_of_a_rooms_cases_only_those_with_an_answer_are_ok():
    rng = np.random.default_rng(0)
    rooms = [pair for pair in calibrate.simulated(2, rng) if pair.scene.startswith("room")]
    outcomes = {kind: calibrate.outcome(pair, 0) for kind, pair in calibrate.cases(rooms, rng)}
    assert outcomes["whole"][0] < 1 and outcomes["whole"][1]
    for kind in ("disjoint", "mirrored", "unrelated"):
        assert outcomes[kind][0] > 1 and not outcomes[kind][1]
