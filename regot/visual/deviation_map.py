"""Deviations as layers to draw, and the side from which their worst spots show."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regot.geometry.cloud import Cloud
from regot.geometry.mesh import closest_on
from regot.geometry.normals import patches_of
from regot.geometry.sides import sides_of
from regot.measure.inspection import Inspection
from regot.measure.reference import solid_of
from regot.visual.scene import (
    DIVERGING,
    NEIGHBOURS,
    UNMEASURED,
    Layer,
    Scene,
    ball_of,
    eye_for,
    seen_from,
)

RARE = 1e-3  # The share of points that may be strays, which must not wash the colours out.
WIDESPREAD = 0.25  # Where this share has changed, the usual change matters more than the worst.
BEYOND = 4  # The scale ends within this many times the tolerance, or the usual deviation.
PLAIN = 0.1  # Of the scale; twice as much for what may be noise.
LIFT = 0.008  # Of the source's radius: about the size of a dot.
MODEL = 235, 230, 215
EXTREMES = 0.05  # Of the points drawn: the worst, whom a random sample might miss.
ELEVATIONS = 45, 70, 15, -15, -45  # Degrees, the most natural first.


class DeviationMap(NamedTuple):
    layers: list[Layer]  # The deviations, if any; what has none; and the target, if it is a mesh.
    spots: np.ndarray  # (k, d), placed as the layers are.
    eye: np.ndarray


def map_of(scene: Scene, inspection: Inspection, max_points: int) -> DeviationMap:
    measured, rng, layers = inspection.measured, np.random.default_rng(0), list[Layer]()
    source, target = scene.at(scene.pose)
    centre, radius = ball_of(source.points)
    share = max_points / (len(measured.signed) + len(measured.unmeasured))

    def near(places: np.ndarray) -> np.ndarray:  # Far strays would shrink the rest to a dot.
        return np.linalg.norm(places - scene.origin - centre, axis=1) <= 3 * radius

    drawn = rng.random(len(measured.signed)) < share * (1 if share >= 1 else 1 - EXTREMES)
    if len(drawn):
        count = int(EXTREMES * min(max_points, len(drawn)))
        drawn[np.argpartition(-np.abs(measured.signed), count)[: count + 1]] = True
        drawn[drawn] = near(measured.places[drawn])
    if drawn.any():
        signed, limit = measured.signed[drawn], limit_of(inspection)
        places = _lifted(measured.places[drawn], signed, scene.whole_target, radius) - scene.origin
        normals = patches_of(Cloud((places - centre) / radius), NEIGHBOURS).normals[:, : scene.dim]
        whole = Layer("deviation", places, normals, DIVERGING[2], None, signed, limit)
        # What is near 0 is shaded, or the shape would be one flat grey.
        plain = np.abs(signed) < PLAIN * limit * np.where(measured.significant[drawn], 1, 2)
        plain &= np.abs(signed) <= (inspection.tolerance or np.inf)
        plain[np.abs(signed).argmax()] = False
        layers.append(whole.part(~plain, residuals=signed[~plain]))
        layers.append(whole.part(plain, name="near 0", residuals=None, limit=None))
    places = measured.unmeasured[rng.random(len(measured.unmeasured)) < share]
    places = places[near(places)] - scene.origin
    layers.append(Layer("not measured", places, np.ones_like(places), UNMEASURED))
    layers = [layer for layer in layers if len(layer.points)]
    scan = np.vstack([layer.points for layer in layers or [source]])
    if target.mesh is not None or not layers:
        layers.append(replace(target, colour=MODEL))
    spots = np.reshape([spot.place for spot in inspection.spots], (-1, scene.dim)) - scene.origin
    eye = _eye_on(scan, target, spots) if scene.dim == 3 and len(spots) else eye_for(layers)
    return DeviationMap(layers, spots, eye)


def limit_of(inspection: Inspection) -> float:
    """The end of the colour scale: the worst deviation, unless that would wash out the rest."""
    sizes, tolerance = np.abs(inspection.measured.signed), inspection.tolerance
    if tolerance is not None:
        limit = min(max(sizes.max(), tolerance), BEYOND * tolerance)
    else:
        widespread = inspection.measured.significant.mean() > WIDESPREAD
        usual = np.quantile(sizes, 0.9 if widespread else 1 - RARE)
        limit = min(sizes.max(), BEYOND * usual) or sizes.max() or 1.0
    step = 10 ** np.floor(np.log10(limit)) / 5
    return float(f"{np.ceil(limit / step - 1e-9) * step:.3g}")


def _lifted(places: np.ndarray, signed: np.ndarray, target: Cloud, radius: float) -> np.ndarray:
    """Just outside the target, if it is a mesh, which would hide every dent."""
    if (solid := solid_of(target)) is None:
        return places
    frame, mesh = solid
    faces = closest_on(mesh, frame.inward(places))[0]
    return places + sides_of(mesh).normals[faces] * (LIFT * radius - signed.clip(max=0))[:, None]


def _eye_on(scan: np.ndarray, target: Layer, spots: np.ndarray) -> np.ndarray:
    """Where the spots are not hidden, the worst counting most, and most of the scan shows."""
    solids = [scan] if target.mesh is None else [scan, target.points]
    parts = [points[:: len(points) // 8000 + 1] for points in solids]
    points, cell = np.vstack(parts), ball_of(parts[0])[1] / 20
    around = [np.linalg.norm(parts[0] - spot, axis=1) < 3 * cell for spot in spots]

    def worth(eye: np.ndarray) -> float:
        seen = seen_from(eye, points)
        pixels = np.unique(seen[:, :2] // cell @ [1e6, 1], return_inverse=True)[1]
        front = np.full(pixels.max() + 1, -np.inf)
        np.maximum.at(front, pixels, seen[:, 2])
        own = pixels[: len(parts[0])]
        shown = seen[: len(own), 2] > front[own] - 2 * cell
        areas = [len(np.unique(own[shown & near])) / 30 for near in around]  # 30 fill a disc.
        whole = len(np.unique(own[shown])) / 1000
        return whole + sum(min(area, 1) / rank for rank, area in enumerate(areas, 1))

    up, round_ = np.radians(np.meshgrid(ELEVATIONS, np.arange(-70, 290, 30), indexing="ij"))
    eyes = np.stack([np.cos(round_) * np.cos(up), np.sin(round_) * np.cos(up), np.sin(up)], axis=-1)
    return max(eyes.reshape(-1, 3), key=worth)
