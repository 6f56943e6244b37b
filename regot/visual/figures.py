"""The report's plotly figures, which a notebook shows as they are.

Each takes clouds as `regot.align` does, and draws a seeded sample of at most `max_points` of each.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import plotly.graph_objects as go

from regot.visual.scene import RAMP, TARGET, Layer, Scene, eye_for

if TYPE_CHECKING:
    from regot.result import Registration

MAX_POINTS = 30_000  # Five layers of 20 bytes a point and plotly.js make a page of 8 MB at most.
BINS = 60
EYE_DISTANCE = 2.2  # In plotly's units; the axes' box has this diagonal too.
GRID = "#e6e9ee"
STYLE = {
    "template": "none",
    "font": {"family": "system-ui, sans-serif", "color": "#1c2430"},
    "margin": {"l": 70, "r": 20, "t": 40, "b": 50},
    "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "itemsizing": "constant"},
    "xaxis": {"gridcolor": GRID, "zeroline": False, "exponentformat": "power"},
    "yaxis": {"gridcolor": GRID, "zeroline": False, "exponentformat": "power"},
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
    positive = all(step.rmse != 0 for step in result.history)
    figure.update_xaxes(title="iteration", tickformat="d", dtick=len(result.history) // 10 + 1)
    figure.update_yaxes(title="RMS distance of the matches", type="log" if positive else "linear")
    return figure.update_layout(
        showlegend=True, yaxis_tickformat=".2~g", yaxis_minorloglabels="complete"
    )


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
    rest = f" ({beyond:.1%} lie beyond {top:.3g})" if beyond else ""
    figure.update_xaxes(title=f"distance to the target{rest}")
    figure.update_yaxes(title="share of the source's points", tickformat=".1~%")
    return figure.update_layout(bargap=0.05)


def _drawn(scene: Scene, layers: Sequence[Layer], framed: Sequence[Layer]) -> go.Figure:
    figure = go.Figure([_trace(layer) for layer in layers], STYLE)
    axes: dict[str, dict[str, Any]] = {
        f"{axis}axis": {"title": f"{axis} {'−+'[int(at < 0)]} {abs(at):.12g}" if at else axis}
        for axis, at in zip("xyz", scene.origin, strict=False)
    }
    if scene.dim == 2:
        return figure.update_layout(axes, yaxis_scaleanchor="x", dragmode="pan")
    for axis in axes.values():
        axis |= {"gridcolor": GRID, "zeroline": False, "color": "#7a8494", "showspikes": False}
    camera = {"eye": dict(zip("xyz", EYE_DISTANCE * eye_for(framed), strict=True))}
    figure.update_layout(scene={**axes, "aspectmode": "manual", "camera": camera})
    return figure.update_layout(_box(framed), margin={"l": 0, "r": 0, "b": 0})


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
    box |= {f"scene.{axis}axis.nticks": 2 + int(5 * sides[i]) for i, axis in enumerate("xyz")}
    return {**box, "scene.aspectratio": dict(zip("xyz", sides, strict=True))}


def _trace(layer: Layer) -> Any:
    marker: dict[str, Any]
    if layer.residuals is None:
        marker = {"color": (255 * layer.brightness()).astype(np.uint8), "cmax": 255}
        marker["colorscale"] = ["rgb(0, 0, 0)", f"rgb{layer.colour}"]
    else:
        marker = {"color": layer.residuals.astype(np.float32), "cmax": layer.top}
        marker["colorscale"] = [f"rgb{colour}" for colour in RAMP]
        marker["colorbar"] = {"title": "residual", "thickness": 14, "tickformat": ".3~g"}
    if flat := layer.points.shape[1] == 2:
        size = 7.0 if layer.colour == TARGET else 3.5  # The target shows from under the source.
    else:
        size = float(np.clip(230 / len(layer.points) ** 0.5, 1.3, 2.5))
        marker["symbol"] = "square"  # Far fewer triangles than a disc, for a weak graphics card.
    return (go.Scattergl if flat else go.Scatter3d)(
        **dict(zip("xyz", layer.points.T.astype(np.float32), strict=False)),
        name=layer.name,
        mode="markers",
        marker=marker | {"cmin": 0, "size": size},
        showlegend=layer.residuals is None,
        hoverinfo="skip" if layer.residuals is None else None,
        hovertemplate=None if layer.residuals is None else "%{marker.color:.3g}<extra></extra>",
    )
