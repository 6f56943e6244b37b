"""NumPy's .npy: a matrix with a row for each point, or a structured array with named columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError

import numpy as np

from regot.geometry.cloud import Cloud, Station
from regot.io import columns as cols
from regot.io import names, records
from regot.io.files import FormatError, check_holds

MAX_COLUMNS = 256  # More than this is an image, or points that lie along the rows.


@dataclass(frozen=True)
class Header:
    shape: tuple[int, ...]  # Less a matrix's last axis.
    matrix: bool


def read(path: Path, columns: Sequence[str] | None = None) -> Cloud:
    with path.open("rb") as stream:
        try:
            old = np.lib.format.read_magic(stream) == (1, 0)
            formats = np.lib.format
            parse = formats.read_array_header_1_0 if old else formats.read_array_header_2_0
            shape, fortran, dtype = parse(stream)
        except (SyntaxError, TokenError):
            raise FormatError("its header is damaged") from None
        offset = stream.tell()
    matrix = dtype.names is None
    if dtype.hasobject or (matrix and dtype.kind not in "uif"):
        raise FormatError(f"holds {dtype}, not numbers", "save an (n, 3) array of floats")
    if matrix and not (len(shape) in (2, 3) and 2 <= shape[-1] <= MAX_COLUMNS):
        raise FormatError(f"has shape {shape}", "save an (n, 3) array, with a row for each point")
    grid = shape[:-1] if matrix else shape
    count, size = int(np.prod(grid, dtype=object)), np.prod(shape, dtype=object) * dtype.itemsize
    check_holds(count, "points", size, path.stat().st_size - offset)
    if not size:
        raise FormatError("holds no points")
    records.check_end(path, offset + size)

    if matrix and shape[-1] <= 3 and not fortran and columns is None:
        found = cols.identify("xyz"[: shape[-1]], [dtype] * shape[-1])
        built = records.read_binary(path, offset, found, count)
    else:
        array = np.asarray(np.load(path, mmap_mode="r")).reshape((count, -1) if matrix else count)
        values = list(array.T) if matrix else [array[name] for name in dtype.names or ()]
        labels = columns or dtype.names or cols.guess_labels(values)
        dtypes = [(column.dtype, column.shape[1:]) for column in values]
        built = cols.Builder(cols.identify(names.numbered(labels, len(values)), dtypes), count)
        built.fill(values)
    pose = np.eye(built.points.shape[1] + 1)
    stations = (Station(count, pose, (grid[0], grid[1])),) if len(grid) == 2 else ()
    return built.cloud(path, Header(grid, matrix), stations=stations)


def lacks_names(path: Path) -> bool:
    return not names.names_axes(np.load(path, mmap_mode="r").dtype.names or ())


def write(path: Path, cloud: Cloud) -> list[str]:
    own = isinstance(cloud.layout.header, Header)
    columns = []
    for column in cols.outputs(cloud, own, cols.coordinate_type(cloud)):
        if column.dtype.kind == "T":
            column = column._replace(
                dtype=np.dtype(f"U{np.strings.str_len(column.values).max() or 1}")
            )
        if not column.dtype.hasobject:
            columns.append(column)
    header = cloud.layout.header if own else Header((len(cloud),), len(columns) == cloud.dim)
    if header.matrix and all(
        column.values.ndim == 1 and column.dtype.kind in "buif" for column in columns
    ):
        # A matrix has one type, which normals do not widen.
        dtype = np.result_type(*(c.dtype for c in columns if c.role != "normal"))
        dtype = cols.DOUBLE if cloud.normals is not None and dtype.kind != "f" else dtype
        columns = [column._replace(dtype=dtype) for column in columns]
        shape = (*header.shape, len(columns))
    else:
        columns, shape = cols.as_words(columns, "[^ -~]"), header.shape
        dtype = np.dtype([(c.label, c.dtype, c.values.shape[1:]) for c in columns])
    described = {"descr": np.lib.format.dtype_to_descr(dtype.newbyteorder("<")), "shape": shape}
    with path.open("wb") as stream:
        np.lib.format.write_array_header_1_0(stream, described | {"fortran_order": False})
        records.write_binary(stream, cloud.points, columns)
    return cols.left_out(cloud, own, {c.key for c in columns}, "normals" + " grid" * own)
