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


@dataclass(frozen=True, eq=False)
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
        out, table = np.empty(len(pairs.source)), self._tables(pairs)

        def chunk(start: int, stop: int) -> None:
            kernels.squares(table(start, stop), self._flatness, out[start:stop])

        in_chunks(chunk, len(out), TABLE)
        return out

    def normal_equations(self, pairs: Correspondences) -> np.ndarray:
        table = self._tables(pairs)

        def chunk(start: int, stop: int) -> np.ndarray:
            sums, weights = np.zeros(SUMS), pairs.weights[start:stop]
            kernels.normal_equations(table(start, stop), weights, self._flatness, sums)
            return sums

        return added(in_chunks(chunk, len(pairs.source), TABLE))

    def rows_for(self, pairs: Correspondences) -> np.ndarray:
        """Each pair's row of the target, safe to give to a kernel."""
        if pairs.target is None:  # A match between the target's points takes the nearest normal.
            pairs.target = nearest(pairs.matched, np.eye(len(pairs.pose)), self.target)[0]
        rows = checked_rows(pairs.target, len(self.target_normals), "target")
        if len(rows) != len(pairs.source):
            raise RegotError("matcher: returned too few or too many target rows; give one a match")
        return rows

    @property
    def _flatness(self) -> float:
        return self.flatness if len(self.source_normals) else 0.0

    def _tables(self, pairs: Correspondences) -> Callable[[int, int], np.ndarray]:
        """From a run of pairs to their table. One that holds them all is kept with them."""
        if (kept := pairs.tables.get(self)) is not None:
            return lambda *_: kept
        rows = self.rows_for(pairs)
        turn = pairs.pose / scale_of(pairs.pose) if len(self.source_normals) else pairs.pose
        geometry = pairs.moved, pairs.matched, pairs.weights, turn
        normals = self.source_normals, pairs.source, self.target_normals, rows

        def table(start: int, stop: int) -> np.ndarray:
            laid = np.empty((kernels.ROWS, stop - start))
            kernels.gather(start, stop, *geometry, *normals, laid)
            if stop - start == len(rows):
                pairs.tables[self] = laid
            return laid

        return table
