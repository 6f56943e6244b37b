"""The page that sums up a batch, with the doubtful pairs first."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from regot.running.jobs import ERROR, Record

LISTED = 1000  # A browser is quick with this many rows; results.csv has all.
BINS = 20
OUTCOMES = "fail", "unproven", "pass"
# From the most doubtful to the least.
COLOURS = {
    ERROR: "#5d6878",
    "failed": "#b3261e",
    "ambiguous": "#d98a00",
    "degenerate": "#8a5a2b",
    "ok": "#17753c",
}


def write_batch_report(
    path: Path, title: str, rows: Iterable[Record], settings: Mapping[str, Any]
) -> tuple[Counter[str], Counter[str]]:
    """Write the page in one pass over `rows`, and return how many got each verdict and outcome."""
    import plotly.graph_objects as go

    from regot.visual.figures import STYLE
    from regot.visual.page import write_page

    verdicts: Counter[str] = Counter()
    outcomes: Counter[str] = Counter()
    bins: Counter[tuple[str, int]] = Counter()

    def counted() -> Iterator[Record]:
        for row in rows:
            verdicts[row["verdict"]] += 1
            if settings["tolerance"] is not None:
                outcomes[row.get("outcome", "unproven")] += 1
            bins[row["verdict"], min(int(row.get("fitness", 0) * BINS), BINS - 1)] += 1
            yield row

    listed = heapq.nsmallest(LISTED, counted(), key=_trust)
    present = [verdict for verdict in COLOURS if verdicts[verdict]]
    figure = go.Figure(layout=STYLE)
    for verdict in present:
        figure.add_bar(
            name=verdict,
            x=[(i + 0.5) / BINS for i in range(BINS)],
            y=[bins[verdict, i] for i in range(BINS)],
            marker_color=COLOURS[verdict],
        )
    figure.update_xaxes(title="fitness: the share of the source on the target", tickformat=".0%")
    figure.update_yaxes(title="pairs", tickformat="d", dtick=max(bins.values()) // 5 + 1)
    figure.update_layout(barmode="stack", bargap=0.05, showlegend=True, height=260)
    write_page(
        path,
        "batch.html",
        title=title,
        verdicts={verdict: verdicts[verdict] for verdict in present},
        total=verdicts.total(),
        rows=listed,
        truths=any("right" in row for row in listed),
        fitness=figure,
        outcomes={word: outcomes[word] for word in OUTCOMES if outcomes[word]},
        settings=settings,
        poses=[_pose_lines(row) for row in listed],
    )
    return verdicts, outcomes


def _pose_lines(row: Record) -> tuple[list[str], list[str]]:
    """The shifts; and the angles, with any scale."""
    from regot.visual.summary import give_or_take, symbol

    def lines(names: Iterable[str], size: float, unit: str) -> list[str]:
        return [
            f"{name.split('_')[-1]} {give_or_take(row[name], row[f'{name}_sd'], size)}{unit}"
            for name in names
            if f"{name}_sd" in row and (name != "scale" or row["scale_sd"])
        ]

    shifts = "shift_x", "shift_y", "shift_z"
    turns = lines(("roll", "pitch", "yaw"), 1, "°") + lines(["scale"], 1e-2, "")
    return lines(shifts, row.get("inlier_distance", 0), symbol(row.get("unit"))), turns


def _trust(row: Record) -> tuple[bool, int, int, float]:
    """A pose that its truth refutes is doubtful too, whatever its verdict."""
    sound = row["verdict"] == "ok" and row.get("right", True)
    outcome = OUTCOMES.index(row.get("outcome", "pass"))
    return sound, list(COLOURS).index(row["verdict"]), outcome, row.get("fitness", 0)
