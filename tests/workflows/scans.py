"""Small scans on disk, and a folder's results."""

import csv

import numpy as np
from simulate import scan_pair


def write_pairs(folder, rows, header="name,source,target"):
    with (folder / "pairs.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header.split(","), *rows])
    return folder / "pairs.csv"


def write_scans(folder, count, points=1500):
    """`count` sources, 0.npy and on, of one target. Source i lacks its last i points."""
    source, target, truth = scan_pair(1, "object", points, apart=0.2)
    for index in range(count):
        np.save(folder / f"{index}.npy", source[: len(source) - index])
    np.save(folder / "target.npy", target)
    np.savetxt(folder / "truth.txt", truth)
    return write_pairs(folder, [(f"p{i}", f"{i}.npy", "target.npy") for i in range(count)])


def results(folder):
    with (folder / "results.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def matrices(folder):
    """Each pair's transform file, as text."""
    rows = [row for row in results(folder) if row["verdict"] != "error"]
    return {row["name"]: (folder / row["transform_file"]).read_text() for row in rows}
