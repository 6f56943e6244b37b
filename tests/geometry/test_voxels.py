import numpy as np
import pytest

from regot.geometry.voxels import OFFSETS, thin


@pytest.mark.parametrize("dim", [2, 3])
@pytest.mark.parametrize("voxel", [0.004, 0.3])  # The first outgrows the table.
def test_each_occupied_cell_gives_its_centroid_and_mean_weight(dim, voxel):
    rng = np.random.default_rng(0)
    points, weights = rng.normal(size=(40_000, dim)), rng.random(40_000)
    cells = np.floor(points / voxel + OFFSETS[:dim])
    _, first, labels = np.unique(cells, axis=0, return_index=True, return_inverse=True)
    sums = np.zeros((len(first), dim + 1))
    np.add.at(sums, labels, np.column_stack([points, weights]))
    expected = (sums / np.bincount(labels)[:, None])[np.argsort(first)]
    np.testing.assert_allclose(
        np.column_stack(thin(points, voxel, weights)[:2]), expected, atol=1e-12
    )
    np.testing.assert_array_equal(thin(points, voxel).rows, np.sort(first))
