"""The finish: robust ICP on the surfaces, down to the noise."""

from dataclasses import replace
from math import log2

import numpy as np

from regot.compute.threads import both
from regot.engine.correspondences import measure
from regot.engine.loop import Iteration, Stage, iterate
from regot.engine.regions import Equations, equations_of, stable_rows
from regot.engine.residuals import GaussNewton
from regot.engine.surfaces import ToSurface
from regot.geometry.kdtree import nearest
from regot.geometry.mesh import face_normals
from regot.judge.contact import NEAR
from regot.judge.fits import free_count
from regot.judge.pins import measure_overlap
from regot.matchers import Nearest
from regot.measure.precision import Precision, precision_of
from regot.pairwise.settle import fit_surfaces
from regot.prepare.level import OCTAVE, evenly
from regot.prepare.pair import ScanPair

MEDIUM_POINTS, FINE_POINTS = 3000, 10_000
NOISES = 5  # The last voxel, in median residuals: a finer one would average too little of them.
# Of generalised ICP, between these as the noise has it. Too flat, and only the smoothest walls of a
# noisy scan have a say; too round, and the scanner's own pattern pulls along the surface.
FLATNESS = 0.001, 0.02
FINEST = 1 / 8  # Of the judging voxel.
CONTACT_SAMPLE = 3000  # Points of each scan that show which motions are free.
STABLE_FITS = 3  # Each chooses its part from a better pose than the last.


def finish(pair: ScanPair, pose: np.ndarray, twists: np.ndarray | None = None) -> list[Iteration]:
    """Fit at the judging voxel, then at the finest one that is still coarser than the noise;
    and then, if part of the scene has changed, to the rest alone."""
    twists = pair.motion.twists if twists is None else twists
    (source, target), voxel = pair.judged, pair.voxel
    roughness = noise(pair, pose) / voxel
    flatness = _flatness(roughness)
    stage = Stage("medium", 12, 0.01 * voxel, 2 * voxel, "tukey", 0.6 * voxel)
    if pair.dim == 2 and not target.sweep and target.sound.mean() < 0.4:
        # A filled area has no normals. Round residuals are point to point, which takes longer.
        flatness, stage = 1.0, Stage("medium", 80, 0.002 * voxel, 4 * voxel)
    sample = source.sample(MEDIUM_POINTS)
    term = ToSurface(target.cloud, target.normals, sample.normals, flatness, target.weights)
    if not (history := fit_surfaces(sample, term, twists, [stage], pose, pair.motion)):
        return history

    fit = _FineFit(pair, roughness)
    history += fit.run("fine", history[-1].transform, twists, fit.sample.weights)

    # A robust loss still settles between the part that has changed and the part that has not.
    for attempt in range(STABLE_FITS):
        pose = history[-1].transform
        if attempt:  # What had seemed to be noise was the change.
            fit = _FineFit(pair, noise(pair, pose) / voxel)
        rows = stable_rows(fit.equations(pose), pair.motion.twists_at(pose, twists), attempt > 0)
        if rows is None:
            break
        weights = np.zeros(len(fit.sample))
        weights[rows] = 1 if fit.sample.weights is None else fit.sample.weights[rows]
        history += fit.run("stable", pose, twists, weights)
    return history


def precision_at(pair: ScanPair, pose: np.ndarray) -> Precision:
    """It follows from the equations that the finish would solve there."""
    overlap = measure_overlap(pair, pose, CONTACT_SAMPLE)
    motions = pair.motion.holding(pose, overlap.motions)
    free, firm = np.hsplit(motions, [free_count(overlap.fit, pair.dim)])
    equations = _FineFit(pair, noise(pair, pose) / pair.voxel).equations(pose)
    return precision_of(equations, firm, free, pair.target.frame)


def _flatness(roughness: float) -> float:
    return min(max(roughness**2, FLATNESS[0]), FLATNESS[1])


class _FineFit:
    """A sample of the source against the target's surface, at the last voxel."""

    def __init__(self, pair: ScanPair, roughness: float) -> None:
        (source, target), mesh = pair.judged, pair.target.mesh
        step = pair.step + round(OCTAVE * log2(min(max(NOISES * roughness, FINEST), 1)))
        sample, fine = both(
            lambda: source.lend(pair.source.level(step), FINE_POINTS),
            lambda: target if mesh else target.lend(pair.target.level(step)),
        )
        surface, normals = (mesh, face_normals(mesh)) if mesh else (fine.cloud, fine.normals)
        weights = fine.weights
        if mesh and weights is not None:
            centres = mesh.points[mesh.faces].mean(axis=1)
            weights = weights[nearest(centres, np.eye(4), target.cloud)[0]]
        self.sample, self.motion = sample, pair.motion
        self.term = ToSurface(surface, normals, sample.normals, _flatness(roughness), weights)
        self.stage = Stage("fine", 10, 0.003 * pair.voxel, NEAR * pair.voxel, "cauchy")
        self.match = Nearest(self.stage.max_distance).bind(sample.cloud, surface)

    def run(
        self, name: str, pose: np.ndarray, twists: np.ndarray, weights: np.ndarray | None
    ) -> list[Iteration]:
        residual = GaussNewton(twists, [self.term], self.motion)
        stage, theirs = replace(self.stage, name=name), self.term.target_weights
        return iterate(self.sample.cloud, self.match, residual, stage, pose, weights, theirs)

    def equations(self, pose: np.ndarray) -> Equations:
        pairs = measure(self.match(pose), self.sample.cloud, pose, self.stage.max_distance)
        return equations_of(pairs, self.term, self.sample.weights)


def noise(pair: ScanPair, pose: np.ndarray, fine: bool = False) -> float:
    """The median distance across the surfaces where they are near; `fine` thins them less."""
    (source, target), reach = pair.judged, NEAR * pair.voxel
    points = source.sample(MEDIUM_POINTS).points
    if fine:
        step = pair.step + round(OCTAVE * log2(FINEST))
        points = evenly(pair.source.level(step).points, MEDIUM_POINTS)
        target = target.lend(pair.target.level(step))
    rows, gaps = nearest(points, pose, target.cloud, reach)
    near = np.einsum("ij,ij->i", gaps, gaps) < reach * reach
    across = np.einsum("ij,ij->i", gaps[near], target.normals[rows[near], : pair.dim])
    return float(np.median(np.abs(across))) if len(across) else pair.voxel
