"""The page that sums up a batch, with the doubtful pairs first."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from regot.workflows.jobs import ERROR, Record

LISTED = 1000  # A browser is quick with this many rows; results.csv has all.
BINS = 20
# From the most doubtful to the least.
COLOURS = {
    ERROR: "#5d6878",
    "failed": "#b3261e",
    "ambiguous": "#d98a00",
    "degenerate": "#8a5a2b",
    "ok": "#17753c",
}


def write_batch_report(path: Path, title: str, rows: Iterable[Record]) -> Counter[str]:
    """Write the page in one pass over `rows`, and return how many got each verdict."""
    import plotly.graph_objects as go

    from regot.visual.figures import STYLE
    from regot.visual.page import write_page

    verdicts: Counter[str] = Counter()
    bins: Counter[tuple[str, int]] = Counter()

    def counted() -> Iterator[Record]:
        for row in rows:
            verdicts[row["verdict"]] += 1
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
    )
    return verdicts


def _trust(row: Record) -> tuple[bool, int, float]:
    """A pose that its truth refutes is doubtful too, whatever its verdict."""
    sound = row["verdict"] == "ok" and row.get("right", True)
    return sound, list(COLOURS).index(row["verdict"]), row.get("fitness", 0)
