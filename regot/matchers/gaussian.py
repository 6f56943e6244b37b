"""Matching by the affine Monge map between the two clouds' HD-Gaussian models."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from regot.geometry.cloud import Cloud
from regot.matchers.base import Match, Matches
from regot.transport.gaussian import HDGaussian, aligned_root


@dataclass(frozen=True)
class Gaussian:
    """`dim` is the models' intrinsic dimension: by default d − 1 in 2-D and 3-D, where less would
    hide a rotation, and cross-validated above.
    """

    dim: int | str | None = None
    on_shared_part: ClassVar[bool] = True

    def bind(self, source: Cloud, target: Cloud, rng: np.random.Generator) -> Match:
        own, theirs = self._fit(source), self._fit(target)
        space = np.eye(source.dim)
        own_factor, their_factor = own.factor_in(space), theirs.factor_in(space)
        # The model turns with the source, so a point keeps its standard coordinates at any pose.
        # The column of ones adds the target's mean in the same product.
        standard = (source.points - own.mean) @ np.linalg.pinv(own_factor).T
        standard = np.column_stack([standard, np.ones(len(source))])
        rows = np.arange(len(source))

        def match(pose: np.ndarray) -> Matches:
            # From a flat source to a thicker target no map exists: this is then the mean of where
            # the optimal plan sends each point.
            image = aligned_root(their_factor, pose[:-1, :-1] @ own_factor)
            return Matches(rows, standard @ np.vstack([image.T, theirs.mean]))

        return match

    def _fit(self, cloud: Cloud) -> HDGaussian:
        if self.dim is None and cloud.dim <= 3:
            return HDGaussian.fit(cloud.points, min(cloud.dim, len(cloud)) - 1)
        return HDGaussian.fit(cloud.points, self.dim)
