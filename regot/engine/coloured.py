"""Coloured ICP on every point: the residual, and the coarse fits that lead in to it."""

from dataclasses import replace

import numpy as np

from regot.compute.threads import both
from regot.engine.loop import Iteration, Stage
from regot.engine.motions import Motion
from regot.engine.photometric import Photometric, TextureFit
from regot.engine.residuals import GaussNewton
from regot.engine.surfaces import ToSurface
from regot.geometry.cloud import Cloud
from regot.geometry.normals import patches_of
from regot.geometry.texture import Texture

CELL = 1.4  # In the target's spacings.
# Contrast draws a pose from about three cells away. These coarser cells widen that, as long as
# they leave a pattern to see.
COARSER, FEWEST_CELLS = (8, 4, 2), 100
LEAD_POINTS, LEAD_ITERATIONS = 1500, 12


class ColouredLoop:
    def __init__(
        self,
        clouds: tuple[Cloud, Cloud],
        brightness: tuple[np.ndarray, np.ndarray],
        motion: Motion,
        neighbours: int,
        weights: np.ndarray | None,
    ) -> None:
        self.clouds, self.brightness = clouds, brightness
        self.motion, self.weights = motion, weights
        surface = ToSurface.plane(*clouds, neighbours)
        radii = patches_of(clouds[1], neighbours).radius
        spacings = (np.pi / neighbours) ** 0.5 if motion.dim == 3 else 2 / neighbours
        self.cell = CELL * spacings * float(np.median(radii)) or 1e-3
        term = Photometric.between(*self._textures(self.cell), (clouds[0], surface))
        self.residual = GaussNewton(motion.twists, [term])

    def lead_in(self, stage: Stage, pose: np.ndarray) -> list[Iteration]:
        """On thinned clouds, from coarse to fine, in at most half of the stage's iterations."""
        history, most = list[Iteration](), min(LEAD_ITERATIONS, stage.max_iterations // 6)
        for cell in (self.cell * times for times in COARSER if most):
            source, target = self._textures(cell)
            if min(len(source.cloud), len(target.cloud)) >= FEWEST_CELLS:
                coarse = replace(stage, name="coarse", max_iterations=most, tolerance=0.02 * cell)
                history += TextureFit(source, target, self.motion, LEAD_POINTS).run(pose, coarse)
                pose = history[-1].transform if history else pose
        return history

    def _textures(self, cell: float) -> tuple[Texture, Texture]:
        (source, target), (own, theirs) = self.clouds, self.brightness
        return both(
            lambda: Texture.of(source.points, own, cell, self.weights),
            lambda: Texture.of(target.points, theirs, cell, None),
        )
