"""The report of a merge: the model by scan, the graph of links, and each link's figures."""

from html import escape
from pathlib import PurePath

import numpy as np
from plotly import graph_objects as go
from plotly.colors import qualitative

from regot.io.files import FilePath
from regot.multiway.merged import Merged, Sample
from regot.visual.figures import palette
from regot.visual.page import write_page

MOST_POINTS = 120_000  # In all: more make the page slow to open and to turn.
MOST_LINKS = 500  # Rows of each table.
# The toolbar lies in the top margin, clear of the legend.
STYLE = {"template": "plotly_white", "margin": {"l": 10, "r": 10, "t": 36, "b": 10}}


def write_merge_report(path: FilePath, result: Merged) -> None:
    names = [PurePath(name).name for name in result.names]
    if len(set(names)) < len(names):
        names = result.names
    shown = {scan: result.sample(scan) for scan in np.flatnonzero(result.groups == 0).tolist()}
    write_page(
        path,
        "merge.html",
        result=result,
        names=names,
        model=_model(shown, names),
        graph=_graph(result, shown, names),
        used=[link for link in result.links if link.used],
        unused=[link for link in result.links if not link.used],
        most=MOST_LINKS,
    )


def _colour(scan: int) -> str:
    return qualitative.Dark24[scan % len(qualitative.Dark24)]


def _model(shown: dict[int, Sample], names: list[str]) -> go.Figure:
    figure, each = go.Figure(), max(MOST_POINTS // len(shown), 1)
    middle = np.round(
        next(iter(shown.values())).points.mean(axis=0), -3
    )  # Single precision draws them.
    views: dict[str, list[dict]] = {"By scan": [], "Own colours": []}
    for scan, (points, colours) in shown.items():
        rows = slice(None, None, -(-len(points) // each))
        some = (points[rows] - middle).astype(np.float32)
        flat = some.shape[1] == 2
        plain = {"size": 3 if flat else 1.5, "color": _colour(scan)}
        own = plain if colours is None else palette(colours[rows]) | {"size": 3}
        views["By scan"].append(plain)
        views["Own colours"].append(own | {"color": np.array(own["color"]).tolist()})
        trace = (go.Scattergl if flat else go.Scatter3d)(
            **dict(zip("xyz", some.T, strict=False)),
            mode="markers",
            marker=plain,
            name=escape(names[scan]),
            hoverinfo="name",
        )
        figure.add_trace(trace)
    if any(sample.colours is not None for sample in shown.values()):
        buttons = [
            {"label": name, "method": "restyle", "args": [{"marker": markers}]}
            for name, markers in views.items()
        ]
        menu = {"type": "buttons", "direction": "right", "buttons": buttons}
        figure.update_layout(updatemenus=[menu | {"x": 0, "xanchor": "left", "y": 1}])
    titles = [f"{a} − {v:.0f}" if v else a for a, v in zip("xyz", middle, strict=False)]
    axes = {f"{a}axis": {"title": title} for a, title in zip("xyz", titles, strict=False)}
    figure.update_layout(**STYLE, legend={"itemsizing": "constant"})
    if len(middle) == 2:
        return figure.update_layout(**axes, yaxis_scaleanchor="x")
    return figure.update_layout(scene={"aspectmode": "data", **axes})


def _graph(result: Merged, shown: dict[int, Sample], names: list[str]) -> go.Figure:
    """Each scan at its centre, seen along the direction in which the centres spread least."""
    centres = np.array([points.mean(axis=0) for points, _ in shown.values()])
    centres -= centres.mean(axis=0)
    flat = centres @ np.linalg.eigh(centres.T @ centres)[1][:, :-3:-1]
    places, figure = dict(zip(shown, flat, strict=True)), go.Figure()
    for used, name, line in (
        (True, "used", {"color": "#8b96a5", "width": 1}),
        (False, "not used", {"color": "#b3261e", "width": 1, "dash": "dot"}),
    ):
        ends = [k[:2] for k in result.links if k.used == used and places.keys() >= set(k[:2])]
        path = np.array([(places[a], places[b], [np.nan] * 2) for a, b in ends]).reshape(-1, 2)
        figure.add_scatter(x=path[:, 0], y=path[:, 1], mode="lines", line=line, name=name)
    figure.add_scatter(
        x=flat[:, 0],
        y=flat[:, 1],
        mode="markers+text" if len(shown) <= 40 else "markers",
        marker={"size": 11, "color": [_colour(scan) for scan in shown]},
        text=[str(scan) for scan in shown],
        textposition="top center",
        hovertext=[escape(names[scan]) for scan in shown],
        hoverinfo="text",
        showlegend=False,
    )
    axes = {"xaxis": {"visible": False}, "yaxis": {"visible": False, "scaleanchor": "x"}}
    return figure.update_layout(**STYLE, **axes)
