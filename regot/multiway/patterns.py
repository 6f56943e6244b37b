"""Colour or intensity, for the links that shape alone would let slide."""

import numpy as np

from regot.compute.derived import derived
from regot.engine.loop import Stage
from regot.engine.photometric import TextureFit
from regot.geometry.colour import shared_brightness
from regot.geometry.texture import Texture
from regot.judge.evidence import Likeness
from regot.judge.likeness import likeness
from regot.pairwise.candidates import Candidate, trial
from regot.pairwise.colour import LOOSE
from regot.prepare.level import voxel_at
from regot.prepare.pair import ScanPair
from regot.prepare.scan import Scan

FITTED_POINTS = 2500
REACH = 3.0  # In voxels.


@derived
def texture_of(scan: Scan, field: str, step: int) -> Texture | None:
    cloud = scan.attributes.on(scan.cloud.points)
    for _, values, _ in shared_brightness(cloud, cloud, field):
        return Texture.of(cloud.points, values, voxel_at(step), None)
    return None


def textures_of(pair: ScanPair, field: str) -> tuple[Texture, Texture] | None:
    source, target = (texture_of(scan, field, pair.step) for scan in (pair.source, pair.target))
    return (source, target) if source and target else None


def loose_motions(candidate: Candidate) -> np.ndarray:
    return candidate.overlap.motions[:, : sum(each < LOOSE for each in candidate.fit.constraints)]


def fitted(
    pair: ScanPair, textures: tuple[Texture, Texture], start: np.ndarray
) -> tuple[Candidate, Likeness]:
    """The quick fit by shape and pattern together, and how alike the patterns then are."""
    stage = Stage("colour", 20, 0.01 * pair.voxel, REACH * pair.voxel, "cauchy")
    history = TextureFit(*textures, pair.motion, FITTED_POINTS).run(start, stage)
    found = trial(pair, history[-1].transform if history else start, 0)
    return found, likeness(*textures, found.pose, loose_motions(found))
