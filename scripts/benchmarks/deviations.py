"""Signed deviations, beside Open3D's signed distance on a mesh and py4dgeo's M3C2 on clouds.

Each side starts from arrays, and builds its own trees and normals. Open3D gives no significance,
so regot's is left out there; py4dgeo gets the radius that regot's usual cylinder has.
`python -m benchmarks.deviations COUNT`, from scripts/, runs one size; `--cpu` reads CPU time on
one thread in place of the wall clock.
"""

import logging
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir

import numpy as np
from benchmarks.measure import Row, timed

import regot
from regot.compute import libraries
from regot.compute.threads import thread_count
from regot.geometry.mesh import sample_surface
from regot.measure.reference import NEIGHBOURS

NOISE, CHANGE = 0.02, 0.3


def rows(quick: bool) -> Iterator[Row]:
    for count in (50_000,) if quick else (50_000, 5_000_000):
        yield _on_a_mesh(count)
        yield _on_clouds(count)


def _part(around: int = 100) -> tuple[np.ndarray, np.ndarray]:
    """A closed, knobbly ring of 20,000 triangles."""
    u, v = np.indices((around, around)) * 2 * np.pi / around
    tube = 15 + 3 * np.sin(5 * u) * np.cos(3 * v)
    ring = 45 + tube * np.cos(v)
    vertices = np.stack([ring * np.cos(u), ring * np.sin(u), tube * np.sin(v)], axis=-1)
    a = np.arange(around**2).reshape(around, around)
    b, c, d = (np.roll(a, step, (0, 1)) for step in ((-1, 0), (-1, -1), (0, -1)))
    return vertices.reshape(-1, 3), np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)


def _on_a_mesh(count: int) -> Row:
    o3d, rng, (vertices, faces) = libraries.open3d(), np.random.default_rng(0), _part()
    points = rng.normal(sample_surface(vertices, faces, count, rng)[0], NOISE)

    def own() -> np.ndarray:
        return regot.deviations(points, regot.Cloud(vertices, faces=faces), np.eye(4)).signed

    def peer() -> np.ndarray:
        scene = o3d.t.geometry.RaycastingScene(thread_count())
        scene.add_triangles(vertices.astype(np.float32), faces.astype(np.uint32))
        return scene.compute_signed_distance(points.astype(np.float32), thread_count()).numpy()

    (ours, seconds), (theirs, peer_seconds) = timed(own), timed(peer)
    note = f"{np.mean(np.abs(ours - theirs) < 1e-4):.3%} agree to a millionth of the part"
    return Row("Against a mesh", f"{count:,}", seconds, "Open3D", peer_seconds, note)


def _on_clouds(count: int) -> Row:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):  # It opens a log where it is.
        import py4dgeo

    logging.disable(logging.INFO)
    py4dgeo.set_num_threads(thread_count())
    rng, side = np.random.default_rng(0), (count / 4) ** 0.5  # Four points a square metre.
    x, y = rng.uniform(0, side, (2, 2, count))
    rank = np.argsort(y // 5 * side + x, axis=1)  # In strips, as a survey is.
    x, y = np.take_along_axis(x, rank, 1), np.take_along_axis(y, rank, 1)
    after, before = rng.normal(np.stack([x, y, 2 * np.sin(x / 17) * np.cos(y / 23)], -1), NOISE)
    sunk = after[:, 0] < side / 4
    after[sunk, 2] -= CHANGE
    radius = (NEIGHBOURS[3] / (4 * np.pi)) ** 0.5

    def own() -> np.ndarray:
        found = regot.deviations(after, before, np.eye(4))
        return np.where(found.significant, found.signed, 0)

    def peer() -> np.ndarray:
        epochs = py4dgeo.Epoch(before), py4dgeo.Epoch(after)
        sizes = {"normal_radii": [radius], "cyl_radius": radius, "max_distance": radius}
        signed, spread = py4dgeo.M3C2(epochs=epochs, corepoints=after, **sizes).run()
        return np.where(np.abs(signed) > spread["lodetection"], signed, 0)

    (ours, seconds), (theirs, peer_seconds) = timed(own), timed(peer)
    found, false = (
        " and ".join(f"{np.mean(each[part] != 0):.1%}" for each in (ours, theirs))
        for part in (sunk, ~sunk)
    )
    note = f"significant: {found} of the ground that sank; {false} of the rest"
    return Row("Against a cloud", f"{count:,}", seconds, "py4dgeo", peer_seconds, note)


if __name__ == "__main__":
    if "--cpu" in sys.argv:
        regot.set_threads(1)
        time.perf_counter = time.process_time
    for each in (_on_a_mesh, _on_clouds):
        row = each(int(sys.argv[1]))
        print(row, f"{row.peer_seconds / row.seconds:.1f}×")
