"""A few tracks or probe points against a dense model: they have no surface of their own to search
by, but from near their place they fit the model's far better than anywhere else."""

import numpy as np

from regot.engine.loop import Iteration, Stage
from regot.engine.surfaces import ToSurface
from regot.geometry.cloud import Cloud
from regot.geometry.mesh import face_normals
from regot.geometry.poses import move
from regot.matchers import Nearest
from regot.pairwise.settle import fit_surfaces
from regot.prepare.level import OCTAVE, Level
from regot.prepare.pair import ScanPair

SPARSER = 10  # Times fewer points than the target.
FEW = 1500  # Voxels. With more, a source has a surface if its normals are sound.
MOST_PROBES = 5000
FINER = 4 * OCTAVE  # Than the judging voxel, which the sparse source has made coarse.
CLOSER = 0.3  # Of the other pose's distance from the surface.


def fit_as_points(
    pair: ScanPair, start: np.ndarray, other: np.ndarray
) -> tuple[list[Iteration], float] | None:
    """Point to plane from `start`, and how near it ends; if that is far nearer than `other` is."""
    source = pair.judged[0]
    has_surface = len(source) > FEW and source.sound.mean() > 0.5
    if has_surface or pair.source.distinct * SPARSER > pair.target.distinct:
        return None
    if (mesh := pair.target.mesh) is not None:
        term = ToSurface(mesh, face_normals(mesh))
    else:
        fine = pair.target.level(pair.step - FINER)
        term = ToSurface(fine.cloud, fine.normals, target_weights=fine.weights)
    weights = pair.source.weights
    rows = slice(None, None, -(-len(pair.source.cloud) // MOST_PROBES))
    cloud = Cloud(pair.source.cloud.points[rows])
    probes, reach = Level(cloud, None if weights is None else weights[rows], 0), pair.radius / 4
    stages = [Stage("fine", 60, 1e-6 * pair.radius, reach, "cauchy")]
    history = fit_surfaces(probes, term, pair.motion.twists, stages, start, pair.motion)

    def distance(pose: np.ndarray) -> float:
        """That three points in four are within, across the surface."""
        found = Nearest().bind(cloud, term.target)(pose)
        gaps = move(cloud.points[found.source], pose) - found.points
        across = np.einsum("ij,ij->i", gaps, term.target_normals[found.target][:, : pair.dim])
        beside = np.linalg.norm(gaps, axis=1) > reach
        return float(np.quantile(np.where(beside, reach, np.abs(across)), 0.75))

    if history and (ends := distance(history[-1].transform)) < CLOSER * distance(other):
        return history, ends
    return None
