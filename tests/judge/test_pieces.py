import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage

from regot.judge.pieces import _count


@pytest.mark.parametrize("seed", range(5))
def test_pieces_are_the_single_linkage_clusters_of_two_or_more(seed):
    points = np.random.default_rng(seed).uniform(0, 20, (120, 2))
    sizes = np.bincount(fcluster(linkage(points), 1.2, "distance"))
    assert _count(points.copy(), 1.2) == (sizes >= 2).sum() > 5
