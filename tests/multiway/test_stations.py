import numpy as np
from sites import SITES

import regot
from regot.multiway import merging, stations


def test_two_long_groups_join_at_their_ends_although_likeness_and_glances_mislead(monkeypatch):
    clouds, truths = SITES["warehouse"](16, 0, 15_000)
    first, second = np.indices((16, 16))
    apart, same_half = np.abs(first - second), first // 8 == second // 8
    # Between the halves, the middles seem the most alike, and the ends that meet the least.
    inner = -np.abs(first % 8 - 3.5) - np.abs(second % 8 - 3.5)
    priority = np.where(same_half, 1 / apart.clip(1), 0.001 * inner)
    monkeypatch.setattr(stations, "GLANCES_A_SEARCH", 0)
    monkeypatch.setattr(merging, "connect", lambda net, *_: stations.connect(net, priority, False))
    result = regot.merge(clouds)
    assert result.placed.all()
    np.testing.assert_allclose(result.poses[-1], np.linalg.solve(truths[0], truths[-1]), atol=0.2)
