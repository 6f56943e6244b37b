"""LAS and LAZ, through laspy. Written back, a record changes only where the motion changes it."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import laspy
import numpy as np
from laspy.header import Version
from laspy.vlrs.vlrlist import VLRList

from regot.compute.threads import in_chunks, parallel_map
from regot.geometry import colour
from regot.geometry.cloud import Cloud, Layout
from regot.geometry.missing import HUGE, gaps_in
from regot.geometry.poses import scale_of
from regot.io import columns as cols
from regot.io import las_crs, laz, names, text
from regot.io.columns import Parts, Written
from regot.io.files import FormatError
from regot.io.records import Pieces

MAX_STORED = 2**31 - 2  # Of a stored coordinate.
COARSEST_DECIMALS = 3  # A new file keeps millimetres at least.
TEXT_RECORD = "LASF_Spec", 3
EXTRA_BYTES_RECORD = "LASF_Spec", 4
KNOWN_OWNERS = {"LASF_Projection", "LASF_Spec", "liblas", "laszip encoded", "copc"}
INDEX_RECORDS = ("copc", 1), ("copc", 1000), ("LAStools", 30)
PDAL_NORMALS = "NormalX", "NormalY", "NormalZ"  # As PDAL names them.
WITH_COLOUR = {0: 2, 1: 3, 4: 5, 6: 7, 9: 10}  # By point format.
DESCRIPTOR, STATES_RANGE = 192, 0b110  # Of an extra dimension: its bytes, and two of its options.


@dataclass(frozen=True)
class LasContents:
    las: Any  # laspy's
    records: np.ndarray
    crs: str | None

    def cut(self, rows: np.ndarray) -> "LasContents":
        return replace(self, records=self.records[rows])


def read(path: Path) -> Cloud:
    (cloud,) = _clouds(path, None, False)
    return cloud


def pieces(path: Path) -> Pieces:
    with path.open("rb") as stream:
        las = laz.load_header(stream, path.stat().st_size)
    return Pieces(las.point_count, las.point_format.size, partial(_clouds, path))


def _clouds(path: Path, most: int | None, repeats_zero: bool) -> Iterator[Cloud]:
    with path.open("rb") as stream:
        las = laz.load_header(stream, size := path.stat().st_size)
        if not (np.isfinite([las.scales, las.offsets]).all() and las.scales.all()):
            raise FormatError("its header's scales or offsets are damaged")
        for rows in laz.load_records(stream, size, las, most or las.point_count):
            yield _cloud(las, rows, repeats_zero)


def _cloud(las: Any, rows: np.ndarray, repeats_zero: bool) -> Cloud:
    points = np.empty((len(rows), 3))

    def scale(start: int, stop: int) -> None:
        part = points[start:stop]
        with np.errstate(over="ignore"):
            for axis, name in enumerate("XYZ"):
                part[:, axis] = rows[name][start:stop] * las.scales[axis] + las.offsets[axis]

    in_chunks(scale, len(rows), cols.CHUNK_ROWS)
    # The offsets may leave missing returns a little off 0 0 0.
    zeros = np.flatnonzero(rows["X"] == np.rint(-las.offsets[0] / las.scales[0]))
    zeros = zeros[(np.abs(points[zeros] / las.scales) <= 0.5).all(axis=1)]
    points[zeros if repeats_zero or len(zeros) > 1 else []] = 0
    record = laspy.PackedPointRecord(rows, las.point_format)
    labels = list(las.point_format.dimension_names)[3:]
    held = dict(zip(labels, parallel_map(lambda key: np.asarray(record[key]), labels), strict=True))
    dtypes = [(values.dtype, values.shape[1:]) for values in held.values()]
    columns = cols.identify([*"xyz", *held], [float, float, float, *dtypes])
    normals = [held[c.label] for i in range(3) for c in columns if (c.role, c.key) == ("normal", i)]
    crs, recorded = las_crs.read_crs(las)
    owners = {record.user_id for record in (*las.vlrs, *(las.evlrs or ()))} - KNOWN_OWNERS
    extras = tuple(f"the LAS records of {owner}" for owner in sorted(owners))
    return Cloud.adopt(
        points,
        normals=np.stack(normals, axis=1, dtype=float) if normals else None,
        fields={c.key: held[c.label] for c in columns if c.role == "field"},
        crs=crs,
        comments=tuple(
            text.decode(_data(las, TEXT_RECORD)).replace("\0", "\n").strip().splitlines()
        ),
        layout=Layout(columns, LasContents(las, rows, crs), extras, recorded),
    )


def _data(las: Any, kind: tuple[str, int]) -> bytes:
    found = (r for r in (*las.vlrs, *(las.evlrs or ())) if (r.user_id, r.record_id) == kind)
    return b"".join(bytes(record.record_data_bytes()) for record in found)


def write(path: Path, cloud: Cloud, parts: Parts | None = None) -> list[str]:
    header = cloud.layout.header if isinstance(cloud.layout.header, LasContents) else None
    points, gaps = cols.in_3d(cloud.points), gaps_in(cloud)
    gone = np.r_[gaps.not_finite, gaps.void[np.abs(points[gaps.void]).max(axis=1) >= HUGE]]
    real = np.delete(points, np.r_[gone, gaps.no_return], axis=0) if any(map(len, gaps)) else points
    if not len(real):
        raise FormatError("LAS holds finite points only, and the cloud has none", "write .ply")
    cloud, parts, lost = cols.parts_in_colour_depth(cloud, parts, header is not None, colour.WORD)
    las = _own_header(header, cloud, lost) if header else _new_header(cloud)
    if cloud.crs != (header and header.crs):
        las_crs.write_crs(las, cloud.crs, cloud.layout.crs_records)
    _choose_grid(las, cloud, real, header is not None)
    columns = cols.numeric(cols.outputs(cloud, header is not None, cols.DOUBLE, PDAL_NORMALS))
    unchanged = cols.unchanged(cloud) if header else set()
    changed = _place(las, [c for c in columns if c.role != "point" and c.key not in unchanged])
    _describe_extra_bytes(las, header, {column.label for column in changed})
    encoded = (_records(las, part, header is not None, changed) for part in parts.clouds)
    if missing := parts.total - laz.save_records(path, las, encoded):
        lost.append(f"{missing:,} points that are missing")
    written = unchanged | {column.key for column in changed}
    return cols.left_out(cloud, header is not None, written, "normals CRS comments") + lost


def _records(las: Any, part: Cloud, own: bool, changed: list[Written]) -> np.ndarray:
    """Less the rows that the grid does not reach. It reaches all that are not missing."""
    header, points = part.layout.header if own else None, cols.in_3d(part.points)
    everything, reached = np.zeros(len(part), las.point_format.dtype()), np.ones(len(part), bool)
    changed = [column.of(part) for column in changed]

    def fill(start: int, stop: int) -> None:
        rows, span = everything[start:stop], slice(start, stop)
        record = laspy.ScaleAwarePointRecord(rows, las.point_format, las.scales, las.offsets)
        if header and header.records.dtype == rows.dtype:  # Far quicker as bytes.
            rows.view(np.uint8)[:] = header.records[span].view(np.uint8)
        elif header:
            rows[list(header.records.dtype.names or ())] = header.records[span]
        else:
            record["return_number"] = record["number_of_returns"] = np.ones(len(rows), np.uint8)
        with np.errstate(invalid="ignore", over="ignore"):
            for axis, name in enumerate("XYZ"):
                steps = np.rint((points[span, axis] - las.offsets[axis]) / las.scales[axis])
                rows[name] = steps
                if not -MAX_STORED <= steps.min(initial=0) <= steps.max(initial=0) <= MAX_STORED:
                    reached[span] &= np.abs(steps) <= MAX_STORED
        for column in changed:
            record[column.label] = column.values[span].astype(column.dtype, copy=False)

    in_chunks(fill, len(points), cols.CHUNK_ROWS)
    return everything if reached.all() else everything[reached]


def _own_header(header: LasContents, cloud: Cloud, lost: list[str]) -> Any:
    las = copy.deepcopy(header.las)
    if las_crs.drop_records(las, lambda r: (r.user_id, r.record_id) in INDEX_RECORDS):
        lost.append("the spatial index")  # Of the old positions, it would mislead.
    lost += ["the waveforms' .wdp file"] * las.global_encoding.waveform_data_packets_external
    if las.global_encoding.waveform_data_packets_internal and las.version.minor < 4:
        lost.append("the waveforms")
        las.global_encoding.waveform_data_packets_internal = False
        las.start_of_waveform_data_packet_record = 0
    las.version = max(las.version, Version(1, 1))  # laspy does not write 1.0, which is alike.
    if las.point_format.id in WITH_COLOUR and cols.recoloured(cloud, True):
        coloured = laspy.PointFormat(WITH_COLOUR[las.point_format.id])
        coloured.dimensions.extend(las.point_format.extra_dimensions)
        if "red" not in cloud.layout.fields:
            las.set_version_and_point_format(max(las.version, Version(1, 2)), coloured)
    return las


def _describe_extra_bytes(las: Any, header: LasContents | None, changed: set[str]) -> None:
    """Restore what the file said of its extra bytes, which laspy rebuilds with less in it."""
    old = _data(header.las, EXTRA_BYTES_RECORD) if header else b""
    data = bytearray(old + _data(las, EXTRA_BYTES_RECORD)[len(old) :])
    for at in range(0, len(data) - DESCRIPTOR + 1, DESCRIPTOR):
        name = text.decode(bytes(data[at + 4 : at + 36])).rstrip("\0")
        if data[at + 2] and (name in changed or at >= len(old)):
            data[at + 3] &= ~STATES_RANGE
    if las_crs.drop_records(las, lambda r: (r.user_id, r.record_id) == EXTRA_BYTES_RECORD):
        las.vlrs.append(laspy.VLR(*EXTRA_BYTES_RECORD, "Extra Bytes Record", bytes(data)))


def _new_header(cloud: Cloud) -> Any:
    coloured, infrared = bool(colour.channel_names(cloud)), cols.field_called(cloud.fields, "nir")
    las = laspy.LasHeader(version="1.4", point_format=8 if infrared else 7 if coloured else 6)
    las.generating_software = "regot"
    las.global_encoding.wkt = True
    las.evlrs = VLRList()
    if cloud.comments:
        note = text.encode("\n".join(cloud.comments)) + b"\0"
        (las.vlrs if len(note) < 2**16 else las.evlrs).append(laspy.VLR(*TEXT_RECORD, "", note))
    return las


def _choose_grid(las: Any, cloud: Cloud, points: np.ndarray, own: bool) -> None:
    """Set the scales and offsets. A file keeps its own where the points still fit them."""
    low, high, _ = cols.bounds(points)
    if own:
        stretch = 1.0 if cloud.layout.motion is None else scale_of(cloud.layout.motion)
        las.scales = las.scales * 10.0 ** math.floor(math.log10(stretch) + 0.05)
    else:
        finest = math.floor(math.log10(0.99 * MAX_STORED / ((high - low).max() / 2 or 1)))
        choices = range(COARSEST_DECIMALS, min(finest, 15))
        decimals = next((d for d in choices if _on_grid(points, d)), min(finest, 15))
        las.scales = np.full(3, 10.0 ** -max(decimals, COARSEST_DECIMALS))
    step = np.abs(las.scales)
    # Whole steps from zero, so that round coordinates stay round; the roundest that fit.
    centres = (np.round((low + high) / 2 / (step * 10**k)) * step * 10**k for k in (8, 6, 0))
    fits = np.zeros(3, bool)
    for offsets in (las.offsets, *centres):
        las.offsets = np.where(fits, las.offsets, offsets)
        fits = np.maximum(high - las.offsets, las.offsets - low) <= MAX_STORED * step
    if not fits.all():
        cause = f"LAS cannot hold points {(high - low).max():.3g} apart to within {step.min():g}"
        raise FormatError(cause, "remove stray points, or write .ply or .e57")


def _on_grid(points: np.ndarray, decimals: int) -> bool:
    return not cols.first_row(points, partial(cols.off_grid, decimals))


def _place(las: Any, columns: list[Written]) -> list[Written]:
    """The columns, labelled by the dimension that holds them: a standard one, or else a new one."""
    present = {names.meaning(d.name)[0]: d for d in las.point_format.dimensions[3:]}
    present |= {channel[0]: present[channel] for channel in colour.CHANNELS if channel in present}
    exact = {dimension.name: dimension for dimension in las.point_format.dimensions[3:]}
    taken = {*las.point_format.dimension_names, *las.point_format.dtype().names, *"xyz"}
    placed, added, used = [], [], set()
    for column in columns:
        bare = names.meaning(column.label)[0].removeprefix("scalar")
        dimension = exact.get(column.label) or present.get(bare)
        free = dimension is not None and dimension.name not in used
        if dimension and free and (column.role == "normal" or _holds(dimension, column.values)):
            used.add(dimension.name)
            dtype = cols.DOUBLE if dimension.is_scaled else (dimension.dtype or np.dtype("u1")).base
            placed.append(column._replace(label=dimension.name, dtype=dtype))
            continue
        shape = column.values.shape[1:]
        whole = len(shape) == 1 and 1 < shape[0] < (256 if column.dtype == "u1" else 4)
        for each in [column] if whole else cols.scalars([column]):
            label = each.label.encode(errors="replace")[:24].decode(errors="ignore")
            label += f"_{each.dtype.name}" * (label in taken)
            placed.append(each._replace(label=names.unused_name(label, taken)))
            kind = np.dtype((each.dtype, each.values.shape[1:]))
            added.append(laspy.ExtraBytesParams(placed[-1].label, kind))
    if added:
        las.add_extra_dims(added)
    return placed


def _holds(dimension: Any, values: np.ndarray) -> bool:
    if values[0].size != dimension.num_elements or dimension.is_scaled:
        return False
    if dimension.dtype is None:  # A few bits of a byte.
        return cols.holds_exactly(values, np.uint8) and values.max() <= dimension.max
    return cols.holds_exactly(values, dimension.dtype.base)
