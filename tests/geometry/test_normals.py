import numpy as np
import pytest
from scipy.spatial import KDTree
from shapes import awkward_clouds, sphere, terrain

from regot import Cloud
from regot.geometry.normals import patches_of


@pytest.mark.parametrize(("dim", "neighbours"), [(3, 10), (3, 45), (2, 5)])
def test_a_normal_is_the_least_eigenvector_of_the_neighbours(dim, neighbours):
    points = terrain(np.random.default_rng(0))[:, [0, 2, 1][:dim]]
    distances, rows = KDTree(points).query(points, neighbours)
    around = points[rows] - points[rows].mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(np.einsum("nki,nkj->nij", around, around) / neighbours)
    clear = values[:, 1] > 1.3 * values[:, 0]
    patches = patches_of(Cloud(points), neighbours)
    cosines = np.abs((patches.normals[:, :dim] * vectors[:, :, 0]).sum(axis=1))
    assert np.quantile(cosines[clear], 0.002) > 0.9999  # float32 may swap two last neighbours.
    np.testing.assert_allclose(patches.radius, distances[:, -1], atol=1e-6)
    assert np.median(np.abs(patches.roughness - np.sqrt(values[:, 0]))) < 1e-6


def test_normals_point_to_the_side_that_bulges():
    points = sphere(np.random.default_rng(0))
    assert ((patches_of(Cloud(points), 16).normals * points).sum(axis=1) > 0.99).mean() > 0.95


@pytest.mark.parametrize("dim", [2, 3])
@pytest.mark.parametrize("kind", awkward_clouds(3))
def test_every_point_but_those_of_a_pile_gets_a_unit_normal(dim, kind):
    points = awkward_clouds(dim)[kind]
    normals = patches_of(Cloud(points), 10).normals
    spread_out = KDTree(points).query(points, [min(10, len(points))])[0][:, 0] > 0
    np.testing.assert_allclose(np.linalg.norm(normals, axis=1), spread_out, atol=1e-5)
