"""NumPy's .npy: a matrix with a row for each point, or a structured array with named columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError

import numpy as np

from regot.geometry.cloud import Cloud, Station
from regot.io import columns as cols
from regot.io import guess, names, records
from regot.io.files import FormatError

ROW_EACH = "save an (n, 3) array of floats, with a row for each point"
MAX_COLUMNS = 256  # More than this is an image, or points that lie along the rows.


@dataclass(frozen=True)
class ArrayShape:
    grid: tuple[int, ...]  # Less a matrix's last axis.
    matrix: bool


def _mapped(path: Path) -> np.memmap:
    try:
        return np.lib.format.open_memmap(path, "r")
    except (ValueError, SyntaxError, TokenError) as error:
        if "objects" in str(error):
            raise FormatError("holds Python objects, not numbers", ROW_EACH) from None
        raise FormatError("is cut short, or its header is damaged") from None


def lacks_names(path: Path) -> bool:
    return not names.names_axes(_mapped(path).dtype.names or ())


def read(path: Path, columns: Sequence[str] | None = None) -> Cloud:
    array = _mapped(path)
    shape, own = array.shape, array.dtype.names
    if own is None and array.dtype.kind not in "uif":
        raise FormatError(f"holds {array.dtype}, not numbers", ROW_EACH)
    if own is None and not (len(shape) in (2, 3) and 2 <= shape[-1] <= MAX_COLUMNS):
        raise FormatError(f"has shape {shape}", ROW_EACH)
    if not array.size:
        raise FormatError("holds no points")
    records.check_end(path, array.offset + array.nbytes)
    grid, rows = shape if own else shape[:-1], np.asarray(array)
    values = [rows[name].reshape(-1, *rows.dtype[name].shape) for name in own or ()]
    values = values or list(rows.reshape(-1, shape[-1]).T)
    labels = names.numbered(columns or own or guess.guess_labels(values), len(values))
    if own and not columns:
        guess.check_flat(labels, values)
    found = cols.identify(labels, [(column.dtype, column.shape[1:]) for column in values])
    built = cols.Builder(found, len(values[0])).fill(values)
    pose = np.eye(built.points.shape[1] + 1)
    stations = (Station(len(values[0]), pose, (grid[0], grid[1])),) if len(grid) == 2 else ()
    return built.cloud(ArrayShape(grid, own is None), stations=stations)


def write(path: Path, cloud: Cloud) -> list[str]:
    own = isinstance(cloud.layout.header, ArrayShape)
    columns = []
    for column in cols.outputs(cloud, own, cols.coordinate_type(cloud)):
        if column.dtype.kind == "T":
            longest = np.strings.str_len(column.values).max()
            column = column._replace(dtype=np.dtype(f"U{longest or 1}"))
        if not column.dtype.hasobject:
            columns.append(column)
    bare = len(columns) == cloud.dim and not guess.need_names(cloud.points)
    header = cloud.layout.header if own else ArrayShape((len(cloud),), bare)
    if header.matrix and all(c.values.ndim == 1 and c.dtype.kind in "buif" for c in columns):
        # A matrix has one type, which normals do not widen.
        dtype = np.result_type(*(c.dtype for c in columns if c.role != "normal")).newbyteorder("<")
        dtype = cols.DOUBLE if cloud.normals is not None and dtype.kind != "f" else dtype
        rows = records.pack([column._replace(dtype=dtype) for column in columns], slice(None))
        array = rows.view(dtype).reshape(*header.grid, -1)
    else:
        array = records.pack(columns, slice(None)).reshape(header.grid)
        array.dtype.names = [column.label for column in cols.as_words(columns, "[^ -~]")]
    with path.open("wb") as stream:
        np.save(stream, array)
    return cols.left_out(cloud, own, {c.key for c in columns}, "normals" + " grid" * own)
