"""Colour, intensity and whatever else a cloud's points carry, kept with them through thinning."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from regot.geometry.cloud import Cloud


class Attributes(NamedTuple):
    """Only the rows are tracked, so values that nothing reads cost nothing."""

    fields: Mapping[str, np.ndarray] = {}
    normals: np.ndarray | None = None  # The file's own.
    rows: np.ndarray | None = None  # Of those arrays, for each point; `None` for all, in order.

    @classmethod
    def of(cls, cloud: Cloud, rows: np.ndarray | None) -> "Attributes":
        """A mesh's belong to its vertices, not to the samples that stand for it."""
        bare = cloud.faces is not None or not (cloud.fields or cloud.normals is not None)
        return cls() if bare else cls(cloud.fields, cloud.normals, rows)

    def take(self, rows: np.ndarray) -> "Attributes":
        if not self.fields and self.normals is None:
            return self
        return self._replace(rows=rows if self.rows is None else self.rows[rows])

    def on(self, points: np.ndarray) -> Cloud:
        """The points that these belong to, as a cloud with its fields."""
        rows = slice(None) if self.rows is None else self.rows
        fields = {name: values[rows] for name, values in self.fields.items()}
        normals = None if self.normals is None else self.normals[rows, : points.shape[1]]
        return Cloud.adopt(points, fields=fields, normals=normals)
