"""Signed deviations: exact against a mesh, and as M3C2 (Lague et al., 2013) against a cloud."""

from typing import NamedTuple

import numpy as np

from regot.geometry.cloud import Cloud
from regot.geometry.cylinders import Contents, Cylinders, contents_of
from regot.geometry.kdtree import nearest, order_of, tree_of
from regot.geometry.normals import patches_of
from regot.measure.reference import NEIGHBOURS, Ground
from regot.prepare.frames import Frame

FEWEST = 3  # Target points in a cylinder: fewer are no surface.
OVER = 0.6  # Of the radius. A point further beside the target is past its edge, or over a hole.
PLENTY = 100  # More in a cylinder take time, and average away little more.
LOCAL = 0.06  # Of the source's radius. Between points further apart, a difference is not noise.
# A point keeps its own deviation where the target is smooth enough to show it: if it lies this many
# of the target's roughnesses from its neighbours' mean, or they are this many times as rough.
STANDS_OUT, ROUGHER = 4.0, 2.5


class Noise(NamedTuple):
    """What chance alone does, at each source point. Lengths are in the working frame."""

    means: np.ndarray  # The deviation of its neighbourhood,
    errors: np.ndarray  # the standard error of that,
    freedom: np.ndarray  # and its degrees of freedom.
    scatter: np.ndarray  # The standard deviation of one point,
    known: np.ndarray  # and whether the source is dense enough there to show its own.


def noise_among(source: Cloud, signed: np.ndarray) -> Noise:
    """Against an exact surface, noise is how much the deviations of neighbours differ."""
    rows = order_of(source)[np.isfinite(signed)[order_of(source)]]
    means, errors, freedom, scatters = np.full((4, len(source)), np.nan)
    noise = Noise(means, errors, freedom, scatters, np.zeros(len(source), bool))
    if not len(rows):
        return noise
    measured = Cloud.adopt(source.points.take(rows, axis=0))
    radii = 1.0001 * patches_of(measured, NEIGHBOURS[source.dim]).radius
    radii = radii.clip(1e-12, LOCAL * Frame.around(measured.points).scale)
    balls = Cylinders(measured.points, np.zeros((len(rows), 3)), radii, np.zeros(len(rows)))
    near = contents_of(measured, balls, signed[rows])
    scatter, counts = _usual(near), near.counts.clip(1)
    variances = np.where(counts > FEWEST, near.variances, scatter**2)
    noise.means[rows], noise.errors[rows] = near.means, np.sqrt(variances / counts)
    noise.freedom[rows], noise.scatter[rows] = np.maximum(counts - 1, FEWEST), scatter
    noise.known[rows] = counts > FEWEST
    return noise


def against_cloud(
    source: Cloud, target: Cloud, ground: Ground, radius: float | None, depth: float | None
) -> tuple[np.ndarray, Noise]:
    """Compare the two clouds' mean heights in a cylinder along the target's nearest normal.

    With no `depth`, each cloud has a short one about its own surface, however far apart they are.
    The source's neighbours should follow one another.
    """
    points, dim = source.points, source.dim
    rows, gaps = nearest(points, np.eye(dim + 1), target)
    axes, radii, halves = (each.take(rows, axis=0) for each in ground)
    if radius is not None:
        radii, halves = np.full(len(rows), radius), np.maximum(halves, radius)
    heights = np.einsum("ij,ij->i", gaps, axes[:, :dim])
    aside = np.sqrt(np.abs(np.einsum("ij,ij->i", gaps, gaps) - heights**2))
    over = (aside < OVER * radii + np.abs(heights)) & axes.any(axis=1)
    if depth is not None:
        heights, halves = np.zeros(len(rows)), np.full(len(rows), depth)
    around = Cylinders(points, axes, radii, halves)
    below = around._replace(centres=points - heights[:, None] * axes[:, :dim])
    gather = _plenty_of if radius is None else contents_of
    ours, theirs = gather(source, around), gather(target, below)

    own = np.where(over & (theirs.counts >= FEWEST), heights - theirs.means, np.nan)
    means, scatter = own + ours.means, np.sqrt(np.maximum(theirs.variances, _usual(ours) ** 2))
    alone, counts = ours.counts <= FEWEST, (ours.counts.clip(1), theirs.counts.clip(2))
    first = np.where(alone, scatter**2, ours.variances) / counts[0]
    second = theirs.variances / counts[1]
    shares = first / (first + second + 1e-300)  # Welch's degrees of freedom.
    freedom = 1 / (shares**2 / (counts[0] - 1).clip(FEWEST) + (1 - shares) ** 2 / (counts[1] - 1))
    noise = Noise(means, np.sqrt(first + second), freedom, scatter, ~alone)
    if radius is not None:
        return means, noise
    sharp = ours.means**2 > STANDS_OUT**2 * theirs.variances
    sharp |= ours.variances > ROUGHER**2 * theirs.variances
    return np.where(sharp, own, means), noise


def _plenty_of(cloud: Cloud, cylinders: Cylinders) -> Contents:
    """`contents_of` the cloud, or of every nth point where it is far denser than need be."""
    some = Cylinders(*(each[:: len(each) // 128 + 1] for each in cylinders))
    stride = int(np.median(contents_of(cloud, some).counts)) // PLENTY
    if stride > 1:
        cloud = Cloud.adopt(cloud.points.take(tree_of(cloud).order[::stride], axis=0))
    return contents_of(cloud, cylinders)


def _usual(contents: Contents) -> float:
    """The scatter in the usual neighbourhood; 0 where the points lie too far apart to show it."""
    step = len(contents.counts) // 50_000 + 1
    variances = contents.variances[::step][contents.counts[::step] > FEWEST]
    return float(np.median(variances)) ** 0.5 if 4 * step * len(variances) > len(contents[0]) else 0
