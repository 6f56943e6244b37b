#!/usr/bin/env python3
"""Redo the experiments of Bouveyron and Corneli's HD-Gaussian paper, as tables and figures.

Each point is the mean of 25 replications, and figures 1 to 7 follow the paper's numbers. Where the
paper leaves a choice open:

- Each covariance has its own random orientation, and the full spectra fall linearly.
- The skew-normal's shape parameters are 3, and Student's law has 5 degrees of freedom.
- A map's error is the mean square per coordinate, on 200 new points.
- MK and MI are the Gaussian closed forms, with a ridge of 0.001, on 5 pooled principal axes.
- SRW takes 5 dimensions and 50 Frank-Wolfe steps, which bounds it from above.
- Sinkhorn and the sliced distance are POT's, with 1% of the mean cost and with 50 directions.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from experiments import baselines
from experiments.output import Record, column, grouped, panels, parser, write_table
from experiments.settings import DIM, SETTINGS, Problem, weak_hd_gaussian
from rich.progress import track
from threadpoolctl import threadpool_limits

from regot.transport import HDGaussian, intrinsic_dimension

FIXED_N, FIXED_P = 50, 100
ESTIMATORS = {"PCA-CV": "cv", "PPCA-ds": "ppca-ds", "Cattell": "cattell"}
LEAST_SHOWN = 1e-3  # On the log axes. A method that is exact sits on this floor.


@dataclass(frozen=True)
class Design:
    replications: int
    dimensions: tuple[int, ...]
    sizes: tuple[int, ...]
    estimator_sizes: tuple[int, ...] = (50, 100, 250)


FULL = Design(25, (10, 25, 50, 75, 100, 125, 150), (20, 50, 100, 150, 200, 250))
QUICK = Design(3, (10, 50, 100, 150), (20, 50, 120, 250))


def hd_gaussian(x: np.ndarray, y: np.ndarray, dim: int | str) -> baselines.Estimate:
    source, target = HDGaussian.fit(x, dim), HDGaussian.fit(y, dim)
    return source.squared_distance(target), source.monge_map(target)


METHODS: dict[str, Callable[[np.ndarray, np.ndarray], baselines.Estimate]] = {
    "HD-Gaussian (d=5)": partial(hd_gaussian, dim=DIM),
    "HD-Gaussian (CV)": partial(hd_gaussian, dim="cv"),
    "Gaussian": baselines.gaussian,
    "ridge Gaussian": partial(baselines.gaussian, ridge=baselines.RIDGE),
    "MK": partial(baselines.monge_knothe, dim=DIM),
    "MI": partial(baselines.monge_independent, dim=DIM),
    "EMD": baselines.emd,
    "Sinkhorn": baselines.sinkhorn,
    "sliced": baselines.sliced,
    "SRW": partial(baselines.subspace_robust, dim=DIM),
}

GAUSSIAN, OTHER = ("HD-Gaussian", "full Gaussian"), ("skew-normal", "Student")
FIGURES = {
    "figure1": ("distance_error", "p", GAUSSIAN),
    "figure2": ("distance_error", "n", GAUSSIAN),
    "figure3": ("map_error", "p", GAUSSIAN),
    "figure4": ("map_error", "n", GAUSSIAN),
    "figure5": ("map_error", "p", OTHER),
    "figure6": ("map_error", "n", OTHER),
    "non_gaussian_distance_by_p": ("distance_error", "p", OTHER),
    "non_gaussian_distance_by_n": ("distance_error", "n", OTHER),
}
LABELS = {
    "distance_error": "absolute error of the squared distance",
    "map_error": "mean squared error of the map, per coordinate",
    "p": f"dimension p (n = {FIXED_N})",
    "n": f"sample size n (p = {FIXED_P})",
}


def errors(problem: Problem, estimate: baselines.Estimate) -> Record:
    distance, mapping = estimate
    missed = None if mapping is None else ((mapping(problem.test) - problem.test_image) ** 2).mean()
    return {"distance_error": abs(distance - problem.squared_distance), "map_error": missed}


def compare_methods(setting: str, design: Design, seed: int) -> Iterator[Record]:
    shapes = {(FIXED_N, p) for p in design.dimensions} | {(n, FIXED_P) for n in design.sizes}
    trials = list(product(sorted(shapes), range(design.replications)))
    for (n, p), replication in track(trials, setting):
        problem = SETTINGS[setting](n, p, np.random.default_rng([seed, n, p, replication]))
        trial = {"setting": setting, "n": n, "p": p, "replication": replication}
        for name, method in METHODS.items():
            yield trial | {"method": name} | errors(problem, method(problem.x, problem.y))


def compare_estimators(design: Design, seed: int) -> Iterator[Record]:
    for n, replication in product(design.estimator_sizes, range(design.replications)):
        problem = weak_hd_gaussian(n, FIXED_P, np.random.default_rng([seed, n, replication]))
        for name, method in ESTIMATORS.items():
            trial = {"n": n, "replication": replication, "estimator": name}
            trial["source_dim"] = intrinsic_dimension(problem.x, method)
            yield trial | errors(problem, hd_gaussian(problem.x, problem.y, method))


def means(records: list[Record], *keys: str) -> list[Record]:
    """The mean of each error over the replications."""
    return [
        dict(zip(keys, values, strict=True))
        | {
            error: None if group[0][error] is None else column(group, error).mean()
            for error in ("distance_error", "map_error")
        }
        for values, group in grouped(records, *keys).items()
    ]


def draw_curves(
    path: Path, summary: list[Record], error: str, varied: str, settings: tuple[str, ...]
) -> None:
    fixed, value = ("n", FIXED_N) if varied == "p" else ("p", FIXED_P)
    shown = (row for row in summary if row[fixed] == value and row[error] is not None)
    curves = grouped(shown, "setting", "method")
    figure, axes = panels(1, len(settings), (5.5, 4.2))
    for setting, panel in zip(settings, axes[0], strict=True):
        for rank, method in enumerate(METHODS):
            if curve := curves.get((setting, method)):
                # Dashes keep apart the methods that coincide.
                style = {"color": f"C{rank}", "linestyle": "--" if rank % 2 else "-"}
                heights = np.maximum(column(curve, error), LEAST_SHOWN)
                width = 2.8 if method.startswith("HD") else 1.3
                panel.plot(column(curve, varied), heights, lw=width, label=method, **style)
        panel.set(title=setting, xlabel=LABELS[varied], ylabel=LABELS[error], yscale="log")
    figure.legend(*panel.get_legend_handles_labels(), loc="outside right center")
    figure.savefig(path)


def draw_estimators(path: Path, records: list[Record]) -> None:
    sizes = grouped(records, "n")
    figure, axes = panels(1, len(sizes), (3.6, 4.2))
    for ((n,), group), panel in zip(sizes.items(), axes[0], strict=True):
        boxes = [column(rows, "map_error") for rows in grouped(group, "estimator").values()]
        panel.boxplot(boxes, tick_labels=list(ESTIMATORS))
        panel.set(title=f"n = {n}, p = {FIXED_P}", ylabel=LABELS["map_error"], yscale="log")
    figure.savefig(path)


def report(folder: Path, methods: list[Record], estimators: list[Record]) -> None:
    summary = means(methods, "setting", "n", "p", "method")
    write_table(folder / "replications.csv", methods)
    write_table(folder / "errors.csv", summary)
    write_table(folder / "estimators.csv", estimators)
    for name, content in FIGURES.items():
        draw_curves(folder / f"{name}.png", summary, *content)
    draw_estimators(folder / "figure7.png", estimators)


def run(folder: Path, design: Design, seed: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with threadpool_limits(1):  # On matrices this small, BLAS's threads only wait for each other.
        methods = [row for setting in SETTINGS for row in compare_methods(setting, design, seed)]
        report(folder, methods, list(compare_estimators(design, seed)))


if __name__ == "__main__":
    options = parser(__doc__).parse_args()
    run(options.output, QUICK if options.quick else FULL, options.seed)
    print(f"Tables and figures are in {options.output}")
