"""Lidar sweeps as rows of singles with no header: KITTI's .bin, and nuScenes' .pcd.bin."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from regot.geometry.cloud import Cloud
from regot.io import columns as cols
from regot.io import guess, names, records
from regot.io.columns import Written
from regot.io.files import FormatError

FLOAT = np.dtype("<f4")
SWEEP_LABELS = "x", "y", "z", "intensity", "ring"
PLAUSIBLE = 1e-20, 1e9  # Other bytes, taken as singles, mostly fall outside.
VALUES_COMPARED = 1 << 15
WIDTHS_COMPARED = 3, 4, 5, 6, 7, 9, 10, 11
SIGNIFICANT = 5  # Standard errors by which another width must beat the one that the name implies.


class SweepRows:
    """There is no header; this marks a cloud as read from this format."""


def lacks_names(path: Path) -> bool:
    return True


def _implied_width(path: Path) -> int:
    return 5 if path.name.lower().endswith(".pcd.bin") else 4


def read(path: Path, columns: Sequence[str] | None = None) -> Cloud:
    size = path.stat().st_size
    some = np.fromfile(path, FLOAT, VALUES_COMPARED, offset=max(size // 8 - VALUES_COMPARED, 0) * 4)
    sizes = np.abs(some[some != 0])
    strange = np.count_nonzero((sizes < PLAUSIBLE[0]) | (sizes > PLAUSIBLE[1]))
    if strange > len(some) / 10 or re.fullmatch(rb"[ -~\s]*", some.tobytes()):
        raise FormatError("does not hold single-precision points", "give it its format's extension")
    width = len(columns) if columns else _width(some, _implied_width(path))
    count, rest = divmod(size, 4 * width)
    if rest:
        cause = f"is cut short, or is not rows of {width} single-precision numbers"
        raise guess.doubt(cause, ",".join(SWEEP_LABELS))
    labels = names.numbered(columns or SWEEP_LABELS[:width], width)
    found = cols.identify(labels, [FLOAT] * width)
    return records.read_binary(path, 0, found, count).cloud(SweepRows())


def _width(values: np.ndarray, best: int) -> int:
    """The length of a row: a value is more like the one a row later than like any between."""
    some = np.where(np.abs(values) < PLAUSIBLE[1], values, 0).astype(float)
    count = len(values) - max(WIDTHS_COMPARED)
    for width in WIDTHS_COMPARED if count > 4 * SIGNIFICANT**2 else ():
        old, new = (np.abs(some[lag : lag + count] - some[:count]) for lag in (best, width))
        gain = old - new
        # A multiple proves nothing: lasers that fire in turn make every other row the more alike.
        if (width % best or best == 3) and gain.mean() * count**0.5 > SIGNIFICANT * gain.std():
            best = width
    if best > len(SWEEP_LABELS):
        raise guess.doubt(f"seems to have {best} numbers a point", ",".join("xyzabcdefgh"[:best]))
    return best


def write(path: Path, cloud: Cloud) -> list[str]:
    cols.require_single(cloud.points)
    own = isinstance(cloud.layout.header, SweepRows)
    if own:
        columns = cols.outputs(cloud, own, FLOAT)[: len(cloud.layout.columns)]
    else:
        xyz = enumerate(cols.in_3d(cloud.points).T)
        columns = [Written("", FLOAT, "point", axis, along) for axis, along in xyz]
        for aliases in (("intensity", "reflectance"), ("ring",))[: _implied_width(path) - 3]:
            key = cols.field_called(cloud.fields, *aliases)
            values = np.broadcast_to(0.0, len(cloud)) if key is None else cloud.fields[key]
            columns.append(Written("", FLOAT, "field", key, values))
    with path.open("wb") as stream:
        records.write_binary(stream, [c._replace(dtype=FLOAT) for c in columns])
    holds = "normals" * any(column.role == "normal" for column in columns)
    return cols.left_out(cloud, own, {column.key for column in columns}, holds)
