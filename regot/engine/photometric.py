"""The residual in brightness along the target's surface (Park, Zhou and Koltun, 2017)."""

from dataclasses import dataclass, replace

import numpy as np

from regot.compute.jit import kernel, read_only
from regot.engine.correspondences import Correspondences, measure
from regot.engine.loop import Iteration, Stage, iterate
from regot.engine.motions import Motion
from regot.engine.regions import Equations, equations_of
from regot.engine.residuals import GaussNewton
from regot.engine.surfaces import ToSurface
from regot.geometry.cloud import Cloud
from regot.geometry.texture import Texture
from regot.matchers import Nearest

HOLDS = 2.0  # In cells: how far from a point its gradient still says what the contrast is.
# A difference of 1 in contrast counts as this many times the surface's roughness, or these cells.
# More lets a misplaced camera bend what geometry holds; less lets noisy normals hold a slide.
OF_ROUGHNESS, LEAST_WORTH = 4.0, 0.3


@dataclass(frozen=True)
class Photometric:
    """The distance across the surface and, along it, r = g·(p − q) + c(q) − c(p) for contrast c:
    that is the distance to a plane whose normal is the gradient g."""

    surface: ToSurface
    planes: ToSurface  # Whose normals are the target's gradients.
    own: np.ndarray  # Each source point's contrast, as a length.
    theirs: np.ndarray
    reach: float

    @classmethod
    def between(
        cls, source: Texture, target: Texture, at: tuple[Cloud, ToSurface] | None = None
    ) -> "Photometric":
        """For the textures' own points, or `at` those of a source and of a term's target."""
        if at is None:
            surface = ToSurface(target.cloud, target.patches.normals)
            own, (theirs, slopes) = source.contrast, target.own
        else:
            surface, own = at[1], source.at(at[0], None)[0]
            theirs, slopes = target.at(surface.target, surface.target_normals)
        roughness = float(np.median(target.patches.roughness))
        worth = max(OF_ROUGHNESS * roughness, LEAST_WORTH * target.cell)
        planes = ToSurface(surface.target, worth * slopes)
        return cls(surface, planes, worth * own, worth * theirs, HOLDS * target.cell)

    def squares(self, pairs: Correspondences) -> np.ndarray:
        return self.surface.squares(pairs) + self.planes.squares(self._split(pairs)[1])

    def normal_equations(self, pairs: Correspondences) -> np.ndarray:
        across, along = self._split(pairs)
        return self.surface.normal_equations(across) + self.planes.normal_equations(along)

    def equations(self, pairs: Correspondences, weights: np.ndarray | None) -> Equations:
        """Each region's, of the surface and of the pattern, side by side."""
        terms = zip(self._split(pairs), (self.surface, self.planes), strict=True)
        parts = zip(*(equations_of(each, term, weights) for each, term in terms), strict=True)
        return Equations(*(np.concatenate(each, axis=-1) for each in parts))

    def _split(self, pairs: Correspondences) -> tuple[Correspondences, Correspondences]:
        """The pairs for the surface; and for the pattern, with each match moved along its gradient
        to where the target has the source's contrast."""
        rows, surface = self.surface.rows_for(pairs), self.surface
        matched, weights = np.empty(pairs.matched.shape), np.empty((2, len(rows)))
        pattern = self.own, pairs.source, self.theirs, rows, self.planes.target_normals
        places = pairs.moved, surface.target.points, surface.target_normals, pairs.weights
        _shift(*pattern, *places, self.reach**2, matched, weights)
        along = replace(pairs, matched=read_only(matched), weights=weights[1])
        return replace(pairs, weights=weights[0]), along


@kernel
def _shift(
    own: np.ndarray,
    source_rows: np.ndarray,
    theirs: np.ndarray,
    target_rows: np.ndarray,
    slopes: np.ndarray,
    moved: np.ndarray,
    points: np.ndarray,
    normals: np.ndarray,
    weights: np.ndarray,
    limit: float,
    matched: np.ndarray,
    kept: np.ndarray,
) -> None:
    solid = moved.shape[1] == 3
    for i in range(np.uint64(len(target_rows))):
        j = np.uint64(target_rows[i])
        x, y, z = points[j, 0], points[j, 1], points[j, 2] if solid else 0.0
        dx, dy, dz = moved[i, 0] - x, moved[i, 1] - y, moved[i, 2] - z if solid else 0.0
        a, b, c = slopes[j, 0], slopes[j, 1], slopes[j, 2]
        square = dx * dx + dy * dy + dz * dz
        across = dx * normals[j, 0] + dy * normals[j, 1] + dz * normals[j, 2]
        along = (own[np.uint64(source_rows[i])] - theirs[j]) / (a * a + b * b + c * c + 1e-30)
        matched[i, 0], matched[i, 1] = x + along * a, y + along * b
        if solid:
            matched[i, 2] = z + along * c
        # Beyond the target's border, its leaning normals would pull harder than any pattern.
        beside = 4 * (square - across * across) / limit
        kept[0, i] = weights[i] / (1 + beside * beside)
        kept[1, i] = kept[0, i] if square < limit else 0.0


class TextureFit:
    """The loop on two textures' own points, by their surfaces and their contrast together."""

    def __init__(self, source: Texture, target: Texture, motion: Motion, most: int) -> None:
        rows = slice(None, None, -(-len(source.cloud) // most))
        self.cloud, self.target = Cloud(source.cloud.points[rows]), target
        self.weights = None if source.weights is None else source.weights[rows]
        term = Photometric.between(source, target)
        self.term = replace(term, own=np.ascontiguousarray(term.own[rows]))
        self.residual = GaussNewton(motion.twists, [self.term], motion)

    def run(self, pose: np.ndarray, stage: Stage) -> list[Iteration]:
        match = Nearest(stage.max_distance).bind(self.cloud, self.target.cloud)
        weights = self.weights, self.target.weights
        return iterate(self.cloud, match, self.residual, stage, pose, *weights)

    def equations(self, pose: np.ndarray, reach: float) -> Equations:
        """Those that the loop would solve at `pose`, from which its precision follows."""
        matches = Nearest(reach).bind(self.cloud, self.target.cloud)(pose)
        return self.term.equations(measure(matches, self.cloud, pose, reach), self.weights)
