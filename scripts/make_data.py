"""Write the simulated scans and shapes of data/. They do not pass through regot's own writers."""

from pathlib import Path

import numpy as np
from simulate import pose, rotation, scan, scan_pair, scene, stations

DATA = Path(__file__).resolve().parent.parent / "data"
Mesh = tuple[np.ndarray, np.ndarray]


def save(name: str, points: np.ndarray) -> None:
    if name.endswith(".csv"):
        np.savetxt(DATA / name, points, fmt="%.4f", delimiter=",", header="x,y", comments="")
        return
    lines = ["ply", "format binary_little_endian 1.0", f"element vertex {len(points)}"]
    lines += [*(f"property float {axis}" for axis in "xyz"), "end_header\n"]
    (DATA / name).write_bytes("\n".join(lines).encode() + points.astype("<f4").tobytes())


def save_mesh(name: str, vertices: np.ndarray, faces: np.ndarray) -> None:
    with (DATA / name).open("w") as file:
        np.savetxt(file, vertices, fmt="v %.6g %.6g %.6g")
        np.savetxt(file, faces + 1, fmt="f %d %d %d")


def loft(rings: np.ndarray) -> Mesh:
    """A closed surface through (count, corners, 3) rings, each visible from its first corner."""
    count, corners, _ = rings.shape
    here = np.arange((count - 1) * corners)
    after = here - here % corners + (here + 1) % corners
    fan = np.arange(1, corners - 1)
    cap = np.column_stack([0 * fan, fan, fan + 1])
    sides = [here, after, after + corners], [here, after + corners, here + corners]
    faces = [*map(np.column_stack, sides), cap[:, ::-1], cap + (count - 1) * corners]
    return rings.reshape(-1, 3), np.vstack(faces)


def bracket() -> Mesh:
    """A machined part, in millimetres: an L with unequal arms, a chamfer and a slanted top."""
    outline = np.array([[25, 20], [25, 55], [12, 70], [0, 70], [0, 0], [110, 0], [95, 20]], float)
    top = 45 - outline @ [0.25, 0.1]
    return loft(np.stack([np.column_stack([outline, z]) for z in (0 * top, top)]))


def horn() -> Mesh:
    """A tapering tube that winds like a ram's horn."""
    t, around = np.linspace(0, 1, 48)[:, None], np.linspace(0, 2 * np.pi, 20, endpoint=False)
    thickness = 0.45 - 0.4 * t
    radius = 1.2 - 0.6 * t + thickness * np.cos(around)
    axes = radius * np.cos(7 * t), radius * np.sin(7 * t), 1.6 * t - thickness * np.sin(around)
    return loft(np.stack(axes, axis=-1))


def lump(rng: np.random.Generator) -> np.ndarray:
    """A simulated object, scanned from six sides."""
    sides = [rotation(quarter * np.pi / 2) for quarter in range(4)]
    sides += [rotation(0, np.pi / 2), rotation(0, -np.pi / 2)]
    world = scene(5, "object")
    views = (scan(world, pose(turn, -0.5 * turn[:, 0]), 1500, 1e-4, rng) for turn in sides)
    return np.vstack(
        [(view - [0.5, 0, 0]) @ turn.T for view, turn in zip(views, sides, strict=True)]
    )


def bracket_scan(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Noisy points of the bracket as it lies on its base, and the pose back to the model."""
    vertices, faces = bracket()
    corners = vertices[faces]
    corners = corners[corners[:, :, 2].max(axis=1) > 0]
    areas = np.linalg.norm(np.cross(*(corners[:, 1:] - corners[:, :1]).swapaxes(0, 1)), axis=1)
    chosen = corners[rng.choice(len(corners), 6000, p=areas / areas.sum())]
    points = np.einsum("nc,ncd->nd", rng.dirichlet(np.ones(3), len(chosen)), chosen)
    turn, shift = rotation(2.1, 0.7, -0.4), np.array([-60.0, 140.0, 35.0])
    return (points + rng.normal(0, 0.05, points.shape) - shift) @ turn, pose(turn, shift)


def save_stations() -> None:
    """Five stations in one room, less its ceiling, and their poses in the frame of the first."""
    world, rng = scene(4, "room"), np.random.default_rng(1)
    places = [each for _ in range(3) for each in stations(world, rng, 0.4, 1)][:5]
    (DATA / "stations").mkdir(exist_ok=True)
    rows = [",".join(["scan", *(f"m{i}{j}" for i in range(4) for j in range(4))])]
    for number, place in enumerate(places, 1):
        points = scan(world, place, 14_000, 0.004, rng)
        save(f"stations/station_{number}.ply", points[points[:, 2] < 0.9])
        cells = (f"{value:.17g}" for value in (np.linalg.inv(places[0]) @ place).ravel())
        rows.append(",".join([f"station_{number}.ply", *cells]))
    (DATA / "stations_truth.csv").write_text("\n".join(rows) + "\n")


def main() -> None:
    rng = np.random.default_rng(0)
    (DATA / "shapes").mkdir(parents=True, exist_ok=True)
    save_mesh("shapes/bracket.obj", *bracket())
    save_mesh("shapes/horn.obj", *horn())
    save("shapes/lump.ply", lump(rng))

    rows = ["name,source,target,truth,tolerance"]
    for kind, stem, suffix, seed, points, tolerance in (
        ("room", "scan", "ply", 4, 50_000, 0.03),
        ("object", "object", "ply", 1, 8000, 0.002),
        ("floorplan", "floorplan", "csv", 2, 1080, 0.1),
    ):
        source, target, truth = scan_pair(seed, kind, points, tilt=1)
        if kind == "room":  # Without its ceiling, so that a picture shows the inside.
            source, target = (cloud[cloud[:, 2] < 0.9] for cloud in (source, target))
            turn, shift = rotation(1.5), np.array([-2.0, 9.0, 0.0])  # And far from the answer.
            source, truth = (source - shift) @ turn, truth @ pose(turn, shift)
        save(f"{stem}_a.{suffix}", source)
        save(f"{stem}_b.{suffix}", target)
        np.savetxt(DATA / f"{stem}_a_to_b.txt", truth, fmt="%.17g")
        rows.append(f"{kind},{stem}_a.{suffix},{stem}_b.{suffix},{stem}_a_to_b.txt,{tolerance}")

    points, truth = bracket_scan(rng)
    save("bracket_scan.ply", points)
    np.savetxt(DATA / "bracket_scan_to_model.txt", truth, fmt="%.17g")
    rows.append("bracket,bracket_scan.ply,shapes/bracket.obj,bracket_scan_to_model.txt,0.5")
    (DATA / "pairs.csv").write_text("\n".join(rows) + "\n")
    save_stations()


if __name__ == "__main__":
    main()
