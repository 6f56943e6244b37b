from collections import Counter

import numpy as np
import pytest

from regot.compute.jit import read_only
from regot.propose import votes


@pytest.mark.parametrize("facing", [False, True])
def test_each_turns_peaks_are_those_of_a_plain_count(facing):
    rng = np.random.default_rng(0)
    x, y = (
        np.column_stack([rng.uniform(-8, 8, (n, 2)), np.cos(a := rng.uniform(0, 7, n)), np.sin(a)])
        for n in (40, 50)
    )
    weights, peaks = rng.uniform(1, 2, 40), np.zeros((5, votes.PEAKS, 3))
    votes._vote(0, 5, read_only(x), read_only(y.T), weights, facing, peaks)
    for turn, found in enumerate(peaks):
        turned, count = (x[:, ::2] + 1j * x[:, 1::2]) * np.exp(2j * np.pi * turn / 5), Counter()
        cells = set()
        for (place, normal), weight in zip(turned, weights, strict=True):
            for a, b, u, v in y:
                cos = normal.real * u + normal.imag * v
                if (cos if facing else abs(cos)) > votes.PARALLEL:
                    i, j = np.floor([a - place.real, b - place.imag])
                    cells.add((i, j))
                    count.update({(i + p, j + q): weight for p in (0, 1) for q in (0, 1)})
        for i, j, total in found:
            assert total == pytest.approx(max(count[cell] for cell in cells), abs=2 / votes.FINELY)
            assert total == pytest.approx(count[i, j], abs=2 / votes.FINELY)
            cells = {(a, b) for a, b in cells if max(abs(a - i), abs(b - j)) > 2}
