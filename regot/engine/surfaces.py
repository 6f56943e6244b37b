"""The residual across surfaces: point to plane, or generalised ICP."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from regot.compute.threads import in_chunks, parallel_map
from regot.engine import surface_kernels as kernels
from regot.engine.correspondences import Correspondences, checked_rows
from regot.engine.residuals import SUMS, added
from regot.errors import RegotError
from regot.geometry.cloud import Cloud
from regot.geometry.kdtree import nearest
from regot.geometry.normals import normals_of
from regot.geometry.poses import scale_of

TABLE = 4000  # Pairs per task: their table stays in the processor's cache.


@dataclass(frozen=True)
class ToSurface:
    """Distances across the target's surface or, given the source's normals too, across both."""

    target: Cloud
    target_normals: np.ndarray  # (n, 3)
    source_normals: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    flatness: float = 1e-3  # A surface's variance across itself over that along it (Segal et al.).
    target_weights: np.ndarray | None = None  # One for each of `target_normals`.

    @classmethod
    def plane(cls, source: Cloud, target: Cloud, neighbours: int) -> "ToSurface":
        return cls(target, normals_of(target, neighbours))

    @classmethod
    def generalised(cls, source: Cloud, target: Cloud, neighbours: int) -> "ToSurface":
        normals = parallel_map(lambda cloud: normals_of(cloud, neighbours), [target, source])
        return cls(target, normals[0], normals[1])

    def squares(self, pairs: Correspondences) -> np.ndarray:
        return np.concatenate(self._over(pairs, kernels.squares))

    def normal_equations(self, pairs: Correspondences) -> np.ndarray:
        return added(self._over(pairs, kernels.normal_equations, SUMS))

    def rows_for(self, pairs: Correspondences) -> np.ndarray:
        """Each pair's row of the target, safe to give to a kernel."""
        if pairs.target is None:  # A match between the target's points takes the nearest normal.
            pairs.target = nearest(pairs.matched, np.eye(len(pairs.pose)), self.target)[0]
        rows = checked_rows(pairs.target, len(self.target_normals), "target")
        if len(rows) != len(pairs.source):
            raise RegotError("matcher: returned too few or too many target rows; give one a match")
        return rows

    def _over(
        self,
        pairs: Correspondences,
        kernel: Callable[..., None],
        shape: tuple[int, int] | None = None,
    ) -> list[np.ndarray]:
        """What `kernel` makes of each chunk of pairs: an array of `shape`, or a value a pair."""
        rows = self.rows_for(pairs)
        generalised = len(self.source_normals) > 0
        turn = pairs.pose / scale_of(pairs.pose) if generalised else pairs.pose
        geometry = pairs.moved, pairs.matched, pairs.weights, turn
        normals = self.source_normals, pairs.source, self.target_normals, rows

        def chunk(start: int, stop: int) -> np.ndarray:
            table, out = np.empty((kernels.ROWS, stop - start)), np.zeros(shape or stop - start)
            kernels.gather(start, stop, *geometry, *normals, table)
            kernel(table, self.flatness if generalised else 0.0, out)
            return out

        return in_chunks(chunk, len(rows), TABLE)
