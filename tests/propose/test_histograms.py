import numpy as np
from shapes import terrain

from regot.geometry.kdtree import build_tree
from regot.propose import descriptors as d


def test_histograms_are_those_of_a_plain_loop():
    rng, voxel = np.random.default_rng(0), 0.08
    tree = build_tree(terrain(rng, 300))
    points, normals = tree.points[:, :3].astype(float), rng.normal([0, 0, 2], 1, (300, 3))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    found, expected = np.zeros((2, 300, d.SIZE), np.float32)
    d._histograms(0, 300, d.RADIUS * voxel, *tree, normals.astype(np.float32), found)

    lengths = np.linalg.norm(points - points[:, None], axis=2)
    for i, own in enumerate(normals):
        near = (lengths[i] > 0) & (lengths[i] < d.RADIUS * voxel)
        ways = (points[near] - points[i]) / lengths[i, near, None]
        own = own if (ways @ own).sum() < 0 else -own
        others = normals[near] * np.sign(normals[near] @ own)[:, None]
        angles = [
            (ways @ own, d.BINS),
            ((ways * others).sum(axis=1), d.BINS),
            ((np.cross(own, ways) * others).sum(axis=1), d.BINS),
            (2 * np.sqrt(1 - others @ own) - 1, 5),
        ]
        shell = d.SHELL * (lengths[i, near] ** 2 >= d.INNER * (d.RADIUS * voxel) ** 2)
        for kind, (values, bins) in enumerate(angles):
            np.add.at(expected[i], shell + kind * d.BINS + ((values + 1) * bins / 2).astype(int), 1)
    assert np.abs(found - expected).sum() < 1e-3 * expected.sum()  # Rounding, at a bin's edge.
