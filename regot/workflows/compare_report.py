"""The page that sums up a comparison."""

import html
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from regot.errors import RegotError
from regot.running.jobs import Record
from regot.workflows.accuracy import degrees_between
from regot.workflows.runs import ALIGN, BARE, Run
from regot.workflows.scores import ANGLE_STEP, Score, Share, Tally

PICTURES = 6  # Each takes one of a browser's few WebGL contexts.
PICTURE_POINTS = 3000
SAME_TURN = 5  # Degrees that a picture would not show.
COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#1c2430", "#e69f00", "#56b4e9", "#8a5a2b"
SYMBOLS = "circle", "square", "diamond", "triangle-up", "x", "star", "cross"
AXES = {
    "start_angle": f"the starting angle (degrees, in bins of {ANGLE_STEP})",
    "points": "points a side",
    "rotation": "rotation (degrees)",
    "noise": "noise (radii)",
    "overlap": "overlap",
    "outliers": "the share of outliers",
}


def write_compare_report(path: Path, title: str, tally: Tally, values: dict[str, list]) -> None:
    from regot.visual.page import write_page

    swept = [name for name in values if len(values[name]) > 1]
    write_page(
        path,
        "compare.html",
        title=title,
        values=values,
        Score=Score,
        scores=tally.scores(),
        curves={
            AXES[axis]: {mode: _curves(tally, axis, mode) for mode in _modes(tally, axis)}
            for axis in ("start_angle", *swept)
            if tally.curves[axis]
        },
        worst=list(_worst_cases(tally)),
        errors=tally.errors,
        reasons=tally.reasons,
    )


def _modes(tally: Tally, axis: str) -> list[str]:
    return [mode for mode in (BARE, ALIGN) if any(who[1] == mode for who in tally.curves[axis])]


def _curves(tally: Tally, axis: str, mode: str) -> Any:
    """Each matcher's share right along one axis, with its interval."""
    import plotly.graph_objects as go

    from regot.visual.figures import STYLE

    labels = [label for label, its_mode in tally.totals if its_mode == ALIGN]
    ticks = sorted(
        {at for curve in tally.curves[axis].values() for at in curve},
        key=lambda at: (isinstance(at, str), at),
    )
    figure = go.Figure(layout=STYLE)
    for index, label in enumerate(labels):
        curve: dict[Any, Share] = tally.curves[axis].get((label, mode), {})
        if not curve:
            continue
        places = [place for place, at in enumerate(ticks) if at in curve]
        shares = [curve[ticks[place]] for place in places]
        y = np.array([share.share for share in shares])
        low, high = np.transpose([share.interval for share in shares])
        figure.add_scatter(
            name=html.escape(label, quote=False),  # plotly reads tags in its text.
            # Set a little apart, or matchers that tie would hide one another.
            x=np.array(places) + 0.3 * ((index + 0.5) / len(labels) - 0.5),
            y=y,
            error_y={"array": high - y, "arrayminus": y - low, "width": 0, "thickness": 0.6},
            text=[f"{share.right} of {share.trials}" for share in shares],
            hovertemplate="%{text}",
            mode="lines+markers",
            line_color=COLOURS[index % len(COLOURS)],
            marker={"symbol": SYMBOLS[index % len(SYMBOLS)], "size": 8},
        )
    figure.update_xaxes(
        title=AXES[axis],
        tickvals=list(range(len(ticks))),
        ticktext=[_tick(axis, at) for at in ticks],
        range=(-0.5, len(ticks) - 0.5),
    )
    figure.update_yaxes(title="right", tickformat=".0%", range=(-0.04, 1.04))
    return figure.update_layout(showlegend=True, height=340)


def _tick(axis: str, at: Any) -> str:
    if axis == "start_angle":
        return f"{at - ANGLE_STEP / 2:g}–{at + ANGLE_STEP / 2:g}"
    return at if isinstance(at, str) else f"{at:.8g}"


def _worst_cases(tally: Tally) -> Iterator[dict[str, Any]]:
    from regot.visual.figures import overlay

    # Matchers that share a finish often end on one pose, which is one case.
    cases: list[tuple[Run, Record, list[str]]] = []
    for _, run, record in sorted(tally.worst.values(), key=lambda w: -w[0]):
        same = (each for each in cases if _alike(run, record, *each[:2]))
        if (case := next(same, None)) is None:
            cases.append(case := (run, record, []))
        case[2].append(run.entrant.label)
    for run, record, matchers in cases[:PICTURES]:
        try:
            source, target = run.trial.problem()[:2]
            picture = overlay(source, target, np.array(record["transform"]), PICTURE_POINTS)
        except RegotError:  # The workers may see files that this machine does not.
            picture = None
        yield record | {"trial": run.trial, "matchers": matchers, "picture": picture}


def _alike(run: Run, record: Record, other_run: Run, other: Record) -> bool:
    """Whether two runs are of one trial, and would give one picture and one caption."""
    one, two = (
        (each.subject.name, each.number, each.setting) for each in (run.trial, other_run.trial)
    )
    if one != two or (record["right"], record["verdict"]) != (other["right"], other["verdict"]):
        return False
    turn = degrees_between(np.array(record["transform"]), np.array(other["transform"]))
    near = abs(record["pose_error"] - other["pose_error"]) < record["tolerance"]
    return record["right"] or (near and turn < SAME_TURN)
