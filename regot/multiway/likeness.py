"""Which scans look alike, and so are worth a search: bags of words of their local shapes."""

import numpy as np

from regot.compute.threads import parallel_map
from regot.multiway.site import Site
from regot.prepare.level import evenly
from regot.propose.descriptors import features_of
from regot.propose.features import COARSE_FEATURES

WORDS = 1024  # More tell more places apart, until two views of one place no longer share them.
PAIRED = 250  # Points of a 2-D scan, every two of which make a word.
LENGTH_BIN, LENGTHS, ANGLES = 3.0, 96, 8  # In voxels; and how many bins.


def likeness(site: Site, rng: np.random.Generator) -> np.ndarray:
    """(n, n), the greater the more alike. It is used only to put pairs in order."""
    counts = _of_shapes(site, rng) if site.dim == 3 else _of_point_pairs(site)
    bags = np.sqrt(counts / counts.sum(axis=1, keepdims=True).clip(1))
    bags -= bags.mean(axis=0)  # What every scan has tells nothing.
    bags /= np.linalg.norm(bags, axis=1, keepdims=True).clip(1e-12)
    return bags @ bags.T


def _of_shapes(site: Site, rng: np.random.Generator) -> np.ndarray:
    steps = site.step + COARSE_FEATURES.offset, site.step, COARSE_FEATURES.radius
    described = parallel_map(
        lambda i: features_of(site.scans[i], *steps).descriptors, range(len(site))
    )
    each = -(-WORDS // len(site))
    words = np.vstack([own[rng.integers(len(own), size=each)] for own in described])

    def bag(own: np.ndarray) -> np.ndarray:
        return np.bincount((own @ words.T).argmax(axis=1), minlength=len(words))

    return np.array(parallel_map(bag, described))


def _of_point_pairs(site: Site) -> np.ndarray:
    """A word is the distance between two points, and the angle of each normal to their chord."""

    def bag(index: int) -> np.ndarray:
        level = site.level(index)
        rows = evenly(np.flatnonzero(level.sound), PAIRED)
        places, normals = level.points[rows] @ [1, 1j], level.normals[rows, :2] @ [1, 1j]
        chords = places[:, None] - places
        lengths = (np.abs(chords) / (LENGTH_BIN * site.voxel)).clip(max=LENGTHS - 1).astype(int)
        angles = (np.angle(chords * normals.conj()) / np.pi * ANGLES).astype(int) % ANGLES
        words = (lengths * ANGLES + angles) * ANGLES + angles.T
        return np.bincount(words.ravel(), minlength=LENGTHS * ANGLES**2)

    return np.array(parallel_map(bag, range(len(site))))
