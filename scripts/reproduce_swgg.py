#!/usr/bin/env python3
"""Redo the experiments of Mahey et al.'s min-SWGG paper: the registration table and the flows.

Registration: the target is a sample of the shape, at an RMS radius of 1. The source is the same
points with noise of 0.005, shuffled, turned at random and shifted by 0.25. A pose is right within
0.1. The bare loop is the paper's protocol. Its poster gives one run a cell, on other shapes, so
only its ordering can be compared. The divergence is of 500 points, so a perfect pose of a larger
cloud reads about 0.02.

Flows: 50 particles start from a standard Gaussian, and take 400 steps at rate 0.2 with 20
directions. The figure is the exact cost that remains.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from experiments.output import Record, column, grouped, panels, parser, write_table
from rich.progress import track
from scipy.stats import special_ortho_group

import regot
from regot.geometry.mesh import sample_surface
from regot.geometry.poses import compose, invert, move
from regot.transport import exact, gradient_flow
from regot.transport.flows import LOSSES
from regot.workflows.accuracy import against_truth, finite, radius_of

SHAPE = Path(__file__).resolve().parent.parent / "data" / "shapes" / "horn.obj"
MATCHERS = "nn", "ot", "swgg", "gaussian"
MODES = {"bare": regot.icp, "align": regot.align}
NOISE, SHIFT = 0.005, 0.25  # In RMS radii of the shape.
LARGEST_BARE_OT = 3000  # The paper leaves its larger cell empty too.
PARTICLES, FLOW_DIRECTIONS = 50, 20
LEAST_SHOWN = 1e-12  # On the log axes.


@dataclass(frozen=True)
class Design:
    trials: dict[int, int]  # For each number of points.
    flows: int
    flow_steps: int


FULL = Design({500: 40, 3000: 20, 150_000: 3}, flows=3, flow_steps=400)
QUICK = Design({500: 8, 3000: 2}, flows=1, flow_steps=150)


def sampled(shape: regot.Cloud, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` points of `shape`, centred and of unit RMS radius."""
    if shape.faces is not None:
        points = sample_surface(shape.points, shape.faces, count, rng)[0]
    else:
        points = finite(shape.points)
        points = rng.choice(points, count, replace=count > len(points))
        points += rng.normal(scale=NOISE / 2 * radius_of(points), size=points.shape)  # Parts twins.
    return (points - points.mean(axis=0)) / radius_of(points)


def registrations(shape: regot.Cloud, count: int, trials: int, seed: int) -> Iterator[Record]:
    """The paper's protocol: the source is the target with noise, turned at random and shifted."""
    for trial in track(range(trials), f"{count:,} points"):
        rng = np.random.default_rng([seed, count, trial])
        target = sampled(shape, count, rng)
        turn = special_ortho_group.rvs(shape.dim, random_state=rng)
        pose = compose(turn, SHIFT * special_ortho_group.rvs(shape.dim, random_state=rng)[0])
        source = move(rng.permutation(rng.normal(target, NOISE)), pose)
        for mode, matcher in product(MODES, MATCHERS):
            if (mode, matcher) == ("bare", "ot") and count > LARGEST_BARE_OT:
                continue
            start = time.perf_counter()
            result = MODES[mode](source, target, matcher=matcher)
            seconds = time.perf_counter() - start
            accuracy = against_truth(source, result.transform, invert(pose), None)
            yield {"points": count, "mode": mode, "matcher": matcher, "trial": trial} | {
                "right": accuracy["right"],
                "pose_error": accuracy["pose_error"],
                "sinkhorn_divergence": result.sinkhorn_divergence,
                "seconds": seconds,
            }


def registration_table(records: list[Record]) -> list[Record]:
    medians = "pose_error", "sinkhorn_divergence", "seconds"
    return [
        {"points": count, "mode": mode, "matcher": matcher, "trials": len(group)}
        | {"share_right": column(group, "right").mean()}
        | {f"median_{key}": np.median(column(group, key)) for key in medians}
        for (count, mode, matcher), group in grouped(records, "points", "mode", "matcher").items()
    ]


def draw_registrations(path: Path, table: list[Record]) -> None:
    measures = "share_right", "median_sinkhorn_divergence", "median_seconds"
    sizes = sorted(set(column(table, "points")))
    figure, axes = panels(len(MODES), len(measures), (4.2, 3.2))
    for (mode, measure), panel in zip(product(MODES, measures), axes.flat, strict=True):
        for rank, matcher in enumerate(MATCHERS):
            cells = grouped(table, "mode", "matcher")[mode, matcher]
            places = np.searchsorted(sizes, column(cells, "points")) + 0.2 * rank - 0.3
            bars = panel.bar(places, column(cells, measure), 0.2, label=matcher)
            if measure == "share_right":
                panel.bar_label(bars, fmt="{:.0%}", fontsize=8, rotation=90, padding=2)
        panel.set_xticks(range(len(sizes)), [f"{size:,} points" for size in sizes])
        panel.set(title=f"{mode}: {measure.replace('_', ' ')}")
        panel.set(**{"ylim": (0, 1.2)} if measure == "share_right" else {"yscale": "log"})
    figure.legend(*panel.get_legend_handles_labels(), loc="outside right center")
    figure.savefig(path)


def flow_targets(rng: np.random.Generator) -> dict[str, np.ndarray]:
    angles = rng.uniform(0, 2 * np.pi, PARTICLES)
    return {
        "ring, 2-D": 3 * np.column_stack([np.cos(angles), np.sin(angles)]) + 2,
        "two modes, 2-D": rng.normal(rng.choice([-3, 3], (PARTICLES, 1)), 0.5, (PARTICLES, 2)),
        "Gaussian, 100-D": rng.normal(2, rng.uniform(0.2, 2, 100), (PARTICLES, 100)),
    }


def flows(design: Design, seed: int) -> Iterator[Record]:
    recorded = set(np.geomspace(1, design.flow_steps, 30).round())
    for replication in track(range(design.flows), "flows"):
        rng = np.random.default_rng([seed, replication])
        for name, y in flow_targets(rng).items():
            x = rng.normal(size=y.shape)
            options = {"steps": design.flow_steps, "directions": FLOW_DIRECTIONS, "seed": rng}
            for loss in LOSSES:
                run = {"target": name, "loss": loss, "replication": replication}
                for step, particles in enumerate(gradient_flow(x, y, loss=loss, **options), 1):
                    if step in recorded:
                        yield run | {"step": step, "squared_distance": exact(particles, y).cost}


def draw_flows(path: Path, records: list[Record]) -> None:
    targets = grouped(records, "target")
    figure, axes = panels(1, len(targets), (4.4, 3.8))
    for ((name,), group), panel in zip(targets.items(), axes[0], strict=True):
        for (loss,), curve in grouped(group, "loss").items():
            steps = grouped(curve, "step")
            heights = [np.median(column(rows, "squared_distance")) for rows in steps.values()]
            panel.loglog(list(steps), np.maximum(heights, LEAST_SHOWN), label=loss)
        panel.set(title=name, xlabel="step", ylabel="exact squared distance to the target")
    figure.legend(*panel.get_legend_handles_labels(), loc="outside right center")
    figure.savefig(path)


def run(folder: Path, shape: regot.Cloud, design: Design, seed: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    list(registrations(shape, min(design.trials), 1, seed))  # Keeps compilation out of the times.
    trials = [row for size in design.trials.items() for row in registrations(shape, *size, seed)]
    table = registration_table(trials)
    write_table(folder / "registration_trials.csv", trials)
    write_table(folder / "registration.csv", table)
    draw_registrations(folder / "registration.png", table)
    steps = list(flows(design, seed))
    write_table(folder / "flows.csv", steps)
    draw_flows(folder / "flows.png", steps)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--shape", type=Path, default=SHAPE, help="a mesh or cloud to register")
    options = arguments.parse_args()
    try:
        run(
            options.output,
            regot.read(options.shape),
            QUICK if options.quick else FULL,
            options.seed,
        )
    except (regot.RegotError, OSError) as error:
        arguments.error(str(error))
    print(f"Tables and figures are in {options.output}")
