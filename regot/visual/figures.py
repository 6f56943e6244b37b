"""The report's plotly figures, which a notebook shows as they are.

Each takes clouds as `regot.align` does, and draws a seeded sample of at most `max_points` of each.
"""

from collections.abc import Sequence
from html import escape
from math import ceil, floor
from typing import TYPE_CHECKING, Any

import numpy as np
import plotly.graph_objects as go
from PIL import Image

from regot.measure.inspection import Inspection
from regot.visual.deviation_map import DeviationMap, limit_of
from regot.visual.scene import DIVERGING, TARGET, Layer, Scene, eye_for, shades
from regot.visual.summary import symbol

if TYPE_CHECKING:
    from regot.result import Registration

MAX_POINTS = 30_000  # Five layers of 20 bytes a point and plotly.js make a page of 8 MB at most.
BINS = 60
EYE_DISTANCE = 2.2  # In plotly's units; the axes' box has this diagonal too.
TICK_GAP, CORNER = 0.22, 0.07  # In those units: the room that a label needs.
GRID = "#e6e9ee"
INK = "#1c2430"
AXIS = {"gridcolor": GRID, "zeroline": False, "exponentformat": "power", "automargin": True}
AXIS |= {"ticklabelstandoff": 5}  # Or the first labels of the two axes touch.
STYLE = {
    "template": "none",
    "font": {"family": "system-ui, sans-serif", "color": INK},
    # The toolbar stands in the right margin, where it covers nothing.
    "margin": {"l": 70, "r": 45, "t": 40, "b": 50},
    "modebar": {
        "orientation": "v",
        "remove": ["select", "lasso", "autoscale", "resetCameraLastSave3d"],
    },
    "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "itemsizing": "constant"},
    "xaxis": AXIS,
    "yaxis": AXIS,
}


def overlay(source: Any, target: Any, transform: Any, max_points: int = MAX_POINTS) -> go.Figure:
    """The source, moved by `transform`, over the target."""
    scene = Scene(source, target, transform, max_points)
    layers = scene.at(scene.pose)
    return _drawn(scene, layers[::-1], layers)


def views(source: Any, target: Any, result: Any, max_points: int = MAX_POINTS) -> go.Figure:
    """The clouds, with buttons for before, after, the residuals and any rival pose."""
    return views_of(Scene(source, target, result, max_points))


def histogram(source: Any, target: Any, result: Any, max_points: int = MAX_POINTS) -> go.Figure:
    """How far the source's points lie from the target."""
    return histogram_of(Scene(source, target, result, max_points))


def convergence(result: "Registration") -> go.Figure:
    """The RMS distance of the matches at each iteration, stage by stage."""
    figure = go.Figure(layout=STYLE)
    line = {"mode": "lines", "line_color": "#b4bac4", "showlegend": False, "hoverinfo": "skip"}
    figure.add_scatter(x0=1, y=[step.rmse for step in result.history], **line)
    for stage in dict.fromkeys(step.stage for step in result.history):
        steps = {n: step for n, step in enumerate(result.history, 1) if step.stage == stage}
        figure.add_scatter(
            name=stage,
            x=list(steps),
            y=[step.rmse for step in steps.values()],
            customdata=[step.matches for step in steps.values()],
            mode="markers",
            marker_size=8,
            hovertemplate="%{y:.4g} over %{customdata:,} matches",
        )
    figure.update_xaxes(title="iteration", tickformat="d", dtick=len(result.history) // 10 + 1)
    title = _titled("RMS distance of the matches", symbol(result.unit))
    figure.update_yaxes(title=title, **_length_axis([step.rmse for step in result.history]))
    return figure.update_layout(showlegend=True)


def divergence(result: "Registration") -> go.Figure:
    """The root of the Sinkhorn divergence over the shared surface, from the start to the end."""
    lengths = np.sqrt(result.shared_divergences or ()).tolist()
    figure = go.Figure(layout=STYLE)
    figure.add_scatter(
        y=lengths,
        mode="lines+markers",
        line_color=f"rgb{TARGET}",
        hovertemplate="%{y:.4g} after %{x}<extra></extra>",
    )
    figure.update_xaxes(title="iteration", tickformat="d", dtick=len(lengths) // 10 + 1)
    title = _titled("root of the divergence", symbol(result.unit))
    return figure.update_yaxes(title=title, **_length_axis(lengths))


def _length_axis(values: Sequence[float]) -> dict[str, Any]:
    """Logarithmic only over a wide range, and then with few enough labels not to collide."""
    low, high = min(values, default=0), max(values, default=0)
    if low <= 0 or high < 10 * low:
        return {"tickformat": ".3~g", "rangemode": "tozero"}
    ticks = "D2" if high < 300 * low else int(np.log10(high / low)) // 8 + 1
    return {"type": "log", "dtick": ticks, "tickformat": ".5~g", "minorloglabels": "complete"}


def _titled(words: str, unit: str) -> str:
    """plotly reads tags in its text, and a unit's name comes from a file."""
    return f"{words} ({escape(unit.strip())})" if unit else words


def deviations_of(scene: Scene, drawn: DeviationMap) -> go.Figure:
    """The source coloured by its deviations, turned to show the worst spots, which are numbered."""
    figure = _drawn(scene, drawn.layers[::-1], drawn.layers, drawn.eye)
    pin = {"bgcolor": "white", "bordercolor": INK, "borderpad": 3, "arrowhead": 0, "standoff": 4}
    pins = [
        pin
        | {"text": f"<b>{number}</b>", "arrowcolor": INK, "arrowwidth": 1.2, "ax": 25, "ay": -40}
        | dict(zip("xyz", spot.tolist(), strict=False))
        for number, spot in enumerate(drawn.spots, 1)
    ]
    figure.update_layout({"annotations": pins} if scene.dim == 2 else {"scene_annotations": pins})
    return figure.update_layout(height=620)


def deviation_histogram(inspection: Inspection, unit: str) -> go.Figure:
    """On a logarithmic axis, where a few bad points show. The end bars hold all that is beyond."""
    limit = limit_of(inspection)
    counts, edges = np.histogram(
        inspection.measured.signed.clip(-limit, limit), BINS + 1, (-limit, limit)
    )
    middles = (edges[1:] + edges[:-1]) / 2
    colours = (255 * shades(DIVERGING, middles / (2 * limit) + 0.5)).astype(int).tolist()
    figure = go.Figure(layout=STYLE)
    figure.add_bar(
        x=middles,
        y=counts,
        marker_color=[f"rgb{tuple(colour)}" for colour in colours],
        hovertemplate="%{y:,} at %{x:.3g}<extra></extra>",
    )
    for end in (
        () if inspection.tolerance is None else (-inspection.tolerance, inspection.tolerance)
    ):
        figure.add_vline(end, line={"color": INK, "dash": "dash", "width": 1})
    figure.update_xaxes(title=_titled("deviation", unit), range=(-1.05 * limit, 1.05 * limit))
    top = np.log10(counts.max()) + 0.2
    figure.update_yaxes(title="points", type="log", dtick=1, tickformat=",d", range=(-0.3, top))
    return figure.update_layout(bargap=0.05, height=340)


def views_of(scene: Scene) -> go.Figure:
    named = scene.views()
    # Every view shares the one target, which is drawn once.
    unique = {id(layer): layer for view in named.values() for layer in reversed(view)}
    shown = {name: [key in map(id, view) for key in unique] for name, view in named.items()}
    figure = _drawn(scene, list(unique.values()), named["After"])
    for trace, visible in zip(figure.data, shown["After"], strict=True):
        trace.visible = visible
    framed = named | {"Residuals": named["After"]}
    buttons = [
        {"label": name, "method": "update", "args": [{"visible": visible}, _box(framed[name])]}
        for name, visible in shown.items()
    ]
    menu = {"type": "buttons", "direction": "right", "buttons": buttons, "active": 1}
    menu |= {"x": 0, "xanchor": "left", "y": 1, "yanchor": "bottom", "pad": {"b": 6}}
    legend = {"y": 0.99, "yanchor": "top", "bgcolor": "rgba(255,255,255,0.7)"}
    return figure.update_layout(updatemenus=[menu], legend=legend, height=620)


def histogram_of(scene: Scene) -> go.Figure:
    residuals = scene.residuals
    inliers = residuals[residuals <= scene.inlier_distance]
    top = float((inliers if len(inliers) else residuals).max()) or 1.0
    counts, edges = np.histogram(residuals, BINS, (0, top))
    figure = go.Figure(layout=STYLE)
    figure.add_bar(
        x=(edges[1:] + edges[:-1]) / 2,
        y=counts / len(residuals),
        marker_color=f"rgb{TARGET}",
        hovertemplate="%{y:.2%} at %{x:.3g}<extra></extra>",
    )
    beyond = float((residuals > top).mean())
    rest = f"; {beyond:.1%} lie beyond {top:.3g}" if beyond else ""
    figure.update_xaxes(title=_titled("distance to the target", scene.unit) + rest)
    figure.update_yaxes(title="share of the source's points", tickformat=".1~%")
    return figure.update_layout(bargap=0.05, height=300)


def _drawn(
    scene: Scene, layers: Sequence[Layer], framed: Sequence[Layer], eye: np.ndarray | None = None
) -> go.Figure:
    figure = go.Figure([_trace(layer, scene.unit) for layer in layers], STYLE)
    axes: dict[str, dict[str, Any]] = {
        f"{axis}axis": {"title": {"text": _axis_title(axis, at, scene.unit)}}
        for axis, at in zip("xyz", scene.origin, strict=False)
    }
    if scene.dim == 2:
        if any(layer.residuals is not None for layer in layers):
            axes["xaxis"]["domain"] = 0, 0.89  # Clear of the colour bar.
        return figure.update_layout(axes, yaxis_scaleanchor="x", dragmode="pan")
    for axis in axes.values():
        axis |= {"gridcolor": GRID, "zeroline": False, "color": "#7a8494", "showspikes": False}
        axis |= {"tickfont": {"size": 11}, "tickangle": 0}
    eye = eye_for(framed) if eye is None else eye
    camera = {"eye": dict(zip("xyz", 1.08 * EYE_DISTANCE * eye, strict=True))}
    camera["center"] = {"x": 0, "y": 0, "z": -0.2}  # Perspective makes the near corner long.
    figure.update_layout(scene={**axes, "aspectmode": "manual", "camera": camera})
    return figure.update_layout(_box(framed), margin={"l": 0, "b": 0})


def _axis_title(axis: str, origin: float, unit: str) -> str:
    return _titled(f"{axis} {'−+'[int(origin < 0)]} {abs(origin):.12g}" if origin else axis, unit)


def _box(layers: Sequence[Layer]) -> dict[str, Any]:
    """3-D axes true to scale, which fit the view. plotly's put the camera inside a flat scan."""
    points = np.vstack([layer.points for layer in layers])
    if points.shape[1] == 2:
        return {}
    margin = 0.01 * (np.ptp(points, axis=0).max() or 1)
    low, high = points.min(axis=0) - margin, points.max(axis=0) + margin
    sides = EYE_DISTANCE * (high - low) / np.linalg.norm(high - low)
    box: dict[str, Any] = {
        f"scene.{axis}axis.range": [low[i], high[i]] for i, axis in enumerate("xyz")
    }
    for i, axis in enumerate("xyz"):
        box[f"scene.{axis}axis.tickvals"] = _ticks(low[i], high[i], sides[i])
    return {**box, "scene.aspectratio": dict(zip("xyz", sides, strict=True))}


def _ticks(low: float, high: float, side: float) -> list[float]:
    """Round values, clear of each other and of the corners, where the next axis has its own."""
    per_side = (high - low) / side
    rough = TICK_GAP * per_side
    step = min(s for s in 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10]) if s >= rough)
    first, last = (low + CORNER * per_side) / step, (high - CORNER * per_side) / step
    return [float(f"{n * step:.12g}") for n in range(ceil(first), floor(last) + 1)]


def _colour_bar(layer: Layer, unit: str) -> dict[str, Any]:
    """An end beyond which there are more values says so."""
    values = np.linspace(layer.bottom, layer.top, 5)
    texts = [f"{value:{'+' if layer.bottom and value else ''}.3g}" for value in values]
    low, high = layer.clipped
    texts[0], texts[-1] = "≤ " * low + texts[0], "≥ " * high + texts[-1]
    bar = {"title": _titled(layer.name, unit), "thickness": 14, "len": 0.8}
    bar |= {"x": 0.99, "xanchor": "right", "bgcolor": "rgba(255,255,255,0.7)"}
    return bar | {"tickvals": values, "ticktext": [text.replace("-", "−") for text in texts]}


def _surface(layer: Layer) -> go.Mesh3d:
    assert layer.mesh is not None and layer.mesh.faces is not None
    faces = layer.mesh.faces.astype(np.min_scalar_type(len(layer.mesh)))
    return go.Mesh3d(
        **dict(zip("xyz", layer.mesh.points.T.astype(np.float32), strict=True)),
        **dict(zip("ijk", faces.T, strict=True)),
        name=layer.name,
        color=f"rgb{layer.colour}",
        flatshading=True,
        lighting={"ambient": 0.55, "diffuse": 0.6, "specular": 0, "facenormalsepsilon": 0},
        showlegend=True,
        hoverinfo="skip",
    )


def palette(colours: np.ndarray) -> dict[str, Any]:
    """A marker with one byte a point: plotly would write each point's colour out as text."""
    picture = Image.fromarray((255 * colours).astype(np.uint8)[None]).quantize(256)
    entries = np.resize(picture.getpalette() or [0], 256 * 3)
    scale = [f"rgb{tuple(each)}" for each in entries.reshape(-1, 3).tolist()]
    return {"color": np.asarray(picture)[0], "cmin": 0, "cmax": 255, "colorscale": scale}


def _trace(layer: Layer, unit: str) -> Any:
    if layer.mesh is not None and layer.mesh.faces is not None:
        return _surface(layer)
    marker: dict[str, Any]
    if layer.residuals is None and layer.colours is not None:
        marker = palette(layer.colours)
    elif layer.residuals is None:
        marker = {"color": (255 * layer.brightness()).astype(np.uint8), "cmin": 0, "cmax": 255}
        marker["colorscale"] = ["rgb(0, 0, 0)", f"rgb{layer.colour}"]
    else:
        marker = {"color": layer.residuals.astype(np.float32), "cmin": layer.bottom}
        marker |= {"cmax": layer.top, "colorbar": _colour_bar(layer, unit)}
        marker["colorscale"] = [f"rgb{colour}" for colour in layer.ramp]
    if flat := layer.points.shape[1] == 2:
        size = 7.0 if layer.colour == TARGET else 3.5  # The target shows from under the source.
    else:
        size = float(np.clip(230 / len(layer.points) ** 0.5, 1.3, 2.5))
        size *= 1 if layer.limit is None and layer.colours is None else 1.6  # A map has no gaps.
        marker["symbol"] = "square"  # Far fewer triangles than a disc, for a weak graphics card.
    return (go.Scattergl if flat else go.Scatter3d)(
        **dict(zip("xyz", layer.points.T.astype(np.float32), strict=False)),
        name=layer.name,
        mode="markers",
        marker=marker | {"size": size},
        showlegend=layer.residuals is None,
        hoverinfo="skip" if layer.residuals is None else None,
        hovertemplate=None if layer.residuals is None else "%{marker.color:.3g}<extra></extra>",
    )
