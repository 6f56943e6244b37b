"""KITTI's .bin: x, y, z and reflectance as singles, with no header."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from regot.geometry.cloud import Cloud
from regot.io import columns as cols
from regot.io import names, records
from regot.io.columns import Output
from regot.io.files import FormatError

LABELS = "x", "y", "z", "intensity"
FLOAT = np.dtype("<f4")
PLAUSIBLE = 1e-20, 1e9  # Other bytes, taken as singles, mostly fall outside.
OTHER_LAYOUT = "if it is not KITTI's, name its columns, as in --columns x,y,z,intensity,ring"


class Header:
    """There is none; this marks a cloud as read from this format."""


def read(path: Path, columns: Sequence[str] | None = None) -> Cloud:
    labels = LABELS if columns is None else names.numbered(columns, len(columns))
    found = cols.identify(labels, [FLOAT] * len(labels))
    count, rest = divmod(path.stat().st_size, 4 * len(labels))
    if rest:
        raise FormatError(
            f"is cut short, or is not rows of {len(labels)} single-precision numbers", OTHER_LAYOUT
        )
    head = records.read_into(path, 0, np.empty(min(count, 256) * len(labels), FLOAT))
    sizes = np.abs(head[head != 0])
    strange = np.count_nonzero((sizes < PLAUSIBLE[0]) | (sizes > PLAUSIBLE[1]))
    is_text = all(32 <= byte < 127 or byte in b"\t\r\n" for byte in head.tobytes())
    if is_text or strange > len(head) / 10:
        raise FormatError("does not hold single-precision points", "give it its format's extension")
    return records.read_binary(path, 0, found, count).cloud(path, Header())


def lacks_names(path: Path) -> bool:
    return True


def write(path: Path, cloud: Cloud) -> list[str]:
    cols.require_single(cloud.points)
    own = isinstance(cloud.layout.header, Header)
    if own:
        columns = cols.outputs(cloud, own, FLOAT)[: len(cloud.layout.columns)]
    else:
        key = cols.field_called(cloud.fields, "intensity", "reflectance")
        values = np.broadcast_to(0.0, len(cloud)) if key is None else cloud.fields[key]
        xyz = enumerate(cols.in_3d(cloud.points).T)
        columns = [Output("", FLOAT, "point", axis, along) for axis, along in xyz]
        columns.append(Output("", FLOAT, "field", key, values))
    with path.open("wb") as stream:
        records.write_binary(stream, cloud.points, [c._replace(dtype=FLOAT) for c in columns])
    holds = "normals" * any(column.role == "normal" for column in columns)
    return cols.left_out(cloud, own, {column.key for column in columns}, holds)
