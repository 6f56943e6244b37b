"""Fields that have a place, a direction or a size, and so change with a move."""

from collections.abc import Mapping
from itertools import count, takewhile

import numpy as np

from regot.geometry.poses import scale_of

WAVE_DIRECTION = "x_t", "y_t", "z_t"  # LAS: how far a waveform's ray goes in a picosecond.
SEEN_FROM = "vp_x", "vp_y", "vp_z"  # PCL: where each point was seen from.
CURVATURE = tuple(f"principal_curvature_{axis}" for axis in "xyz")  # PCL: a unit vector.
SPLAT_ROTATION = "rot_0", "rot_1", "rot_2", "rot_3"  # A quaternion, w first.
HARMONIC_DEGREES = {9: 1, 24: 2, 45: 3, 72: 4}  # By the number of f_rest fields.


def moved_fields(fields: Mapping[str, np.ndarray], pose: np.ndarray) -> dict[str, np.ndarray]:
    """The fields of a 3-D cloud that `pose` changes, each in its own type."""
    floats = {k: v for k, v in fields.items() if v.dtype.kind == "f" and v.ndim == 1}
    moved: dict[str, np.ndarray] = {}

    def mix(names: tuple[str, ...] | list[str], matrix: np.ndarray) -> None:
        moved.update(zip(names, matrix @ [floats[name] for name in names], strict=True))

    if floats.keys() >= set(WAVE_DIRECTION):
        mix(WAVE_DIRECTION, pose[:3, :3])
    if floats.keys() >= set(CURVATURE):
        mix(CURVATURE, pose[:3, :3] / scale_of(pose))
    if floats.keys() >= set(SEEN_FROM):
        mix(SEEN_FROM, pose[:3, :3])
        moved |= {name: moved[name] + pose[axis, 3] for axis, name in enumerate(SEEN_FROM)}
    if floats.keys() >= {*SPLAT_ROTATION, "scale_0"}:
        from scipy.spatial.transform import Rotation

        rotation = Rotation.from_matrix(pose[:3, :3] / scale_of(pose))
        w, x, y, z = rotation.as_quat(canonical=True, scalar_first=True)
        # The product as a matrix, since a splat's quaternion need not be of unit length.
        mix(
            SPLAT_ROTATION, np.array([[w, -x, -y, -z], [x, w, -z, y], [y, z, w, -x], [z, -y, x, w]])
        )
        for name in _numbered(floats, "scale_"):
            moved[name] = floats[name] + np.log(scale_of(pose))
        terms = _numbered(floats, "f_rest_")
        if degree := HARMONIC_DEGREES.get(len(terms)):
            matrix, each = _harmonic_rotation(rotation.as_matrix(), degree), len(terms) // 3
            for start in range(0, len(terms), each):  # All of red's terms come first.
                mix(terms[start : start + each], matrix)
    return {name: values.astype(fields[name].dtype) for name, values in moved.items()}


def _numbered(fields: Mapping[str, np.ndarray], stem: str) -> list[str]:
    return list(takewhile(fields.__contains__, (f"{stem}{number}" for number in count())))


def _harmonic_rotation(rotation: np.ndarray, degree: int) -> np.ndarray:
    """The matrix that gives a function's coefficients once it is turned: g(R d) = f(d)."""
    directions = np.random.default_rng(0).normal(size=(100, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    before, after = (_harmonics(d, degree) for d in (directions, directions @ rotation.T))
    return np.linalg.lstsq(after, before)[0].round(14)


def _harmonics(directions: np.ndarray, degree: int) -> np.ndarray:
    """Real spherical harmonics from degree 1, with the Condon–Shortley signs that splats use."""
    from scipy.special import sph_harm_y

    x, y, z = directions.T
    columns = []
    for n in range(1, degree + 1):
        for m in range(-n, n + 1):
            value = sph_harm_y(n, abs(m), np.arccos(z), np.arctan2(y, x)) * (2**0.5 if m else 1)
            columns.append(value.imag if m < 0 else value.real)
    return np.column_stack(columns)
