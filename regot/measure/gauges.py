"""Signed deviations: exact against a mesh, and as M3C2 (Lague et al., 2013) against a cloud."""

from typing import NamedTuple

import numpy as np

from regot.compute.threads import in_chunks
from regot.geometry.cloud import Cloud
from regot.geometry.cylinders import Contents, Cylinders, contents_of
from regot.geometry.kdtree import nearest, order_of
from regot.geometry.normals import patches_of
from regot.measure.reference import NEIGHBOURS, Ground
from regot.prepare.frames import Frame

CHUNK = 16384  # Points whose arrays stay in the processor's cache.
PILOT = 1000  # Points that show the usual count and scatter.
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

    def locate(rows: slice | np.ndarray) -> tuple[Cylinders, Cylinders, np.ndarray]:
        """The source's cylinders, the target's, and each point's height above the second."""
        nearby, gaps = nearest(points[rows], np.eye(dim + 1), target)
        axes, radii, halves = (each.take(nearby, axis=0) for each in ground)
        if radius is not None:
            radii, halves = np.full(len(nearby), radius), np.maximum(halves, radius)
        heights = np.einsum("ij,ij->i", gaps, axes[:, :dim])
        aside = np.sqrt(np.abs(np.einsum("ij,ij->i", gaps, gaps) - heights**2))
        over = (aside < OVER * radii + np.abs(heights)) & (np.einsum("ij,ij->i", axes, axes) > 0)
        if depth is not None:
            heights, halves = np.zeros(len(nearby)), np.full(len(nearby), depth)
        around = Cylinders(points[rows], axes, radii, halves)
        below = around._replace(centres=around.centres - heights[:, None] * axes[:, :dim])
        return around, below, np.where(over, heights, np.nan)

    around, below, _ = locate(np.arange(0, len(points), len(points) // PILOT + 1))
    own_side = source if radius else _plenty_of(source, around)
    other_side = target if radius else _plenty_of(target, below)
    usual = _usual(contents_of(own_side, around))
    signed, means, errors, freedom, scatter = np.empty((5, len(points)))
    known = np.empty(len(points), bool)

    def compare(start: int, stop: int) -> None:
        around, below, heights = locate(rows := slice(start, stop))
        ours, theirs = contents_of(own_side, around), contents_of(other_side, below)
        own = np.where(theirs.counts >= FEWEST, heights - theirs.means, np.nan)
        means[rows], known[rows] = own + ours.means, ours.counts > FEWEST
        scatter[rows] = np.sqrt(np.maximum(theirs.variances, usual**2))
        n, m = ours.counts.clip(1), theirs.counts.clip(2)
        first = np.where(known[rows], ours.variances, scatter[rows] ** 2) / n
        variances = first + theirs.variances / m
        share = first / (variances + 1e-300)  # For Welch's degrees of freedom.
        freedom[rows] = 1 / (share**2 / (n - 1).clip(FEWEST) + (1 - share) ** 2 / (m - 1))
        errors[rows] = np.sqrt(variances)
        sharp = ours.means**2 > STANDS_OUT**2 * theirs.variances
        sharp |= ours.variances > ROUGHER**2 * theirs.variances
        signed[rows] = np.where(sharp & (radius is None), own, means[rows])

    in_chunks(compare, len(points), CHUNK)
    return signed, Noise(means, errors, freedom, scatter, known)


def _plenty_of(cloud: Cloud, some: Cylinders) -> Cloud:
    """The cloud, or every nth point of it where it is far denser than need be."""
    stride = int(np.median(contents_of(cloud, some).counts)) // PLENTY
    if stride < 2:
        return cloud
    return Cloud.adopt(cloud.points.take(order_of(cloud)[::stride], axis=0))


def _usual(contents: Contents) -> float:
    """The scatter in the usual neighbourhood; 0 where the points lie too far apart to show it."""
    step = len(contents.counts) // PILOT + 1
    counts, variances = contents.counts[::step], contents.variances[::step]
    enough = counts > FEWEST
    return float(np.median(variances[enough])) ** 0.5 if enough.mean() > 0.25 else 0.0
