import ablate
import numpy as np
from shapes import scan_pair

from regot.pairwise.rounds import ROUNDS


def test_a_silenced_proposer_leaves_the_work_to_a_later_round_and_the_table_is_restored():
    before = dict(ROUNDS)
    pair = ablate.Pair("room", *scan_pair(0, "room"), 0.05)
    pair, first = ablate.displaced(pair, np.random.default_rng(0)), (3, 1, "ByFeatures")
    right, _, asked = ablate.outcome(pair)
    assert right and first in asked
    right, _, asked = ablate.outcome(pair, first)
    assert right and (3, 2, "ByFeatures") in asked
    assert before == ROUNDS
