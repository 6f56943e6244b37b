"""Distances from points to a cloud or mesh, and within a cloud, in any dimension."""

import numpy as np

from regot.geometry.cloud import Cloud
from regot.geometry.kdtree import build_tree, nearest
from regot.geometry.mesh import closest_on
from regot.geometry.normals import patches_of


def distances_to(surface: Cloud, points: np.ndarray, reach: float = np.inf) -> np.ndarray:
    """From each point to a cloud or mesh in its working frame. Beyond `reach`, merely more."""
    if surface.dim > 3:
        from scipy.spatial import KDTree

        return KDTree(surface.points).query(points)[0]
    order, distances = build_tree(points).order, np.empty(len(points))
    points = points.take(order, axis=0)
    if surface.faces is None:
        gaps = nearest(points, np.eye(surface.dim + 1), surface, reach)[1]
    else:
        gaps = points - closest_on(surface, points, reach)[1]
    distances[order] = np.sqrt(np.einsum("ij,ij->i", gaps, gaps))
    return distances


def spacings(cloud: Cloud) -> list[float]:
    """The quartiles of the distance from a point to its nearest neighbour."""
    if cloud.dim <= 3:
        gaps = patches_of(cloud, 2).radius
    else:
        from scipy.spatial import KDTree

        gaps = KDTree(cloud.points).query(cloud.points[:: -(-len(cloud) // 1000)], 2)[0][:, 1]
    return np.quantile(gaps, [0.25, 0.5, 0.75]).tolist()
