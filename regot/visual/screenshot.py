"""A PNG picture, drawn with no display and no graphics driver: servers seldom have either."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from regot.io import as_cloud
from regot.io.files import FilePath, atomic
from regot.measure.inspection import Inspection
from regot.visual.deviation_map import map_of
from regot.visual.scene import Layer, Scene, eye_for, seen_from, shades, side_by_side
from regot.visual.summary import outcome_text

MAX_POINTS = 150_000
SIDE, MARGIN, LINE = 640, 20, 24  # Pixels: a panel, the space around it, a line of text.
OVERSAMPLING = 2
INK = 28, 36, 48
PLAIN = str.maketrans(
    {"−": "-", "×": "x", "→": "->", "…": "...", "σ": "sigma", "µ": "u"}
)  # For the font.


def write_screenshot(
    path: FilePath, source: Any, target: Any, result: Any, inspection: Inspection | None = None
) -> None:
    """Draw before, after and the residuals side by side, for a `Registration` or a matrix.

    With an `inspection`, its deviations stand in for the residuals.
    """
    scene = Scene(source, target, result, MAX_POINTS)
    views = scene.views()
    caption = f"{result.verdict}: {result.reason}" if hasattr(result, "verdict") else ""
    if inspection is None:
        return _write(path, views, eye_for(views["After"]), caption)
    layers, _, eye = map_of(scene, inspection, MAX_POINTS)
    del views["Residuals"]
    views["Deviations"] = [layer for layer in layers if layer.mesh is None] or layers
    if inspection.outcome:
        caption += f" {inspection.outcome.upper()}: {outcome_text(inspection, result.unit)}"
    _write(path, views, eye, caption)


def write_clouds(path: FilePath, clouds: Sequence[Any]) -> None:
    """Draw clouds together, where their files put them."""
    layers = side_by_side([as_cloud(cloud, "cloud") for cloud in clouds], MAX_POINTS)
    _write(path, {"": layers}, eye_for(layers), "")


def _write(path: FilePath, views: Mapping[str, list[Layer]], eye: np.ndarray, caption: str) -> None:
    lines = textwrap.wrap(caption.translate(PLAIN), len(views) * SIDE // 10)
    top = MARGIN + LINE * len(lines)
    keys = max(len(layers) for layers in views.values())
    picture = Image.new(
        "RGB", (SIDE * len(views), top + LINE * (keys + 1) + SIDE + MARGIN), "white"
    )
    pen = ImageDraw.Draw(picture)
    pen.font = ImageFont.load_default(17)
    for row, line in enumerate(lines):
        pen.text((MARGIN, MARGIN / 2 + LINE * row), line, INK)
    for column, (title, layers) in enumerate(views.items()):
        left = column * SIDE
        pen.text((left + MARGIN, top), title, INK)
        framed = views["After"] if title == "Residuals" else layers
        picture.paste(_panel(layers, framed, eye), (left, top + LINE))
        for row, layer in enumerate(layers):
            _key(pen, layer, left + MARGIN, top + SIDE + LINE * (row + 1))
    with atomic(path) as temporary:
        picture.save(temporary, "PNG")


def _key(pen: ImageDraw.ImageDraw, layer: Layer, x: int, y: int) -> None:
    colours = [layer.colour] * 16 if layer.colours is None else []
    label = layer.name.encode("ascii", "replace").decode()
    if layer.residuals is not None:
        colours = (255 * shades(layer.ramp, np.linspace(0, 1, 160))).astype(int).tolist()
        label = layer.range_text()
    for step, colour in enumerate(colours):
        pen.line([(x + step, y + 3), (x + step, y + 18)], tuple(colour))
    pen.text((x + len(colours) + 8, y), label, INK)


def _panel(layers: list[Layer], framed: list[Layer], eye: np.ndarray) -> Image.Image:
    """The layers in parallel projection, at the scale where `framed` fills the panel."""
    side = SIDE * OVERSAMPLING
    bounds = seen_from(eye, np.vstack([layer.points for layer in framed]))[:, :2]
    low, high = bounds.min(axis=0), bounds.max(axis=0)
    scale = (side - 2 * MARGIN * OVERSAMPLING) / ((high - low).max() or 1)
    points = seen_from(eye, np.vstack([layer.points for layer in layers]))
    order = np.argsort(points[:, 2])
    x, y = ((points[order, :2] - (low + high) / 2) * scale + side / 2).astype(int).T

    # Each pixel keeps the rank of the nearest point, and ranks then spread into square dots.
    ranks = np.zeros((side, side), np.int32)
    np.maximum.at(ranks, (side - 1 - y, x), np.arange(1, len(order) + 1, dtype=np.int32))
    dot = int(np.clip(1.1 * side / max(len(layer.points) for layer in framed) ** 0.5, 3, 7))
    for _ in range(dot - 1):
        ranks[1:] = np.maximum(ranks[1:], ranks[:-1])
        ranks[:, 1:] = np.maximum(ranks[:, 1:], ranks[:, :-1])
    colours = np.vstack([np.ones(3), np.vstack([layer.rgb() for layer in layers])[order]])
    return Image.fromarray((255 * colours).astype(np.uint8)[ranks]).reduce(OVERSAMPLING)
