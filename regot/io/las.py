"""LAS and LAZ, through laspy. Written back, a record changes only where the motion changes it."""

import copy
import math
import multiprocessing
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import laspy
import lazrs
import numpy as np
from laspy.point.dims import COMPOSED_FIELDS
from laspy.vlrs.vlrlist import VLRList

from regot.compute.threads import cores, in_chunks, thread_count
from regot.geometry.cloud import Cloud, Layout
from regot.geometry.poses import scale_of
from regot.io import columns as cols
from regot.io import las_checks, las_crs, names, records, text
from regot.io.columns import Output
from regot.io.files import FormatError, check_memory, one_line

BATCH = 1_000_000  # Points handed to the codec at once: twenty of LAZ's chunks, for its threads.
REACH = 2**31 - 2  # Of a stored coordinate.
COARSEST_DECIMALS = 3  # A new file keeps millimetres at least.
TEXT_RECORD = "LASF_Spec", 3
WAVEFORM_RECORD = "LASF_Spec", 65535
INDEX_RECORDS = ("copc", 1), ("copc", 1000), ("LAStools", 30)
NORMALS = "NormalX", "NormalY", "NormalZ"  # As PDAL names them.
_PROCESS = os.getpid()


@dataclass(frozen=True)
class Header:
    las: Any  # laspy's
    records: np.ndarray
    fields: dict[str, np.ndarray]  # As read, to tell which have been replaced since.
    crs: str | None


@contextmanager
def _codec(remedy: str) -> Iterator[None]:
    try:
        yield
    except BaseException as error:  # A panic in the LAZ codec is not an Exception.
        if type(error).__module__.split(".")[0] not in ("laspy", "lazrs", "pyo3_runtime"):
            raise
        raise FormatError(f"{type(error).__name__}: {one_line(error)[:120]}", remedy) from None


def read(path: Path) -> Cloud:
    size = path.stat().st_size
    with path.open("rb") as stream, _codec("it is damaged: copy or export it again"):
        las_checks.check_records(stream, size)
        las = laspy.LasHeader.read_from(stream, read_evlrs=True)
        chunk = las_checks.check_points(stream, size, las)
        count, dtype = las.point_count, las.point_format.dtype()
        check_memory(count, 32 + dtype.itemsize)
        if not (np.isfinite([las.scales, las.offsets]).all() and las.scales.all()):
            raise FormatError("its header's scales or offsets are damaged")
        rows = np.empty(count, dtype)
        if las.are_points_compressed:
            # The parallel codec allocates a whole chunk, whatever size the file claims for it.
            _decompress(stream, las, rows, chunk < count and _parallel())

    points, bits = np.empty((count, 3)), COMPOSED_FIELDS[las.point_format.id]
    flags = {flag.name: np.empty(count, np.uint8) for byte in bits.values() for flag in byte}

    def unpack(start: int, stop: int) -> None:
        part = rows[start:stop]
        if not las.are_points_compressed:
            records.read_into(path, las.offset_to_point_data + start * dtype.itemsize, part)
        with np.errstate(over="ignore"):
            for axis, name in enumerate("XYZ"):
                np.add(part[name] * las.scales[axis], las.offsets[axis], points[start:stop, axis])
        for name, byte in bits.items():
            packed = part[name].copy()
            for flag in byte:
                np.floor_divide(
                    packed & flag.mask, flag.mask & -flag.mask, flags[flag.name][start:stop]
                )

    in_chunks(unpack, count, cols.CHUNK)
    fields = {}
    for dimension in las.point_format.dimensions[3:]:
        values = flags[dimension.name] if dimension.name in flags else rows[dimension.name]
        fields[dimension.name] = (
            values * dimension.scales + dimension.offsets if dimension.is_scaled else values
        )
    columns = cols.identify(
        [*"xyz", *fields], [float] * 3 + [(v.dtype, v.shape[1:]) for v in fields.values()]
    )
    normal = sorted((c.key, c.label) for c in columns if c.role == "normal")
    normals = (
        np.column_stack([fields.pop(label) for _, label in normal]).astype(float)
        if normal
        else None
    )
    fields = {c.key: fields[c.label] for c in columns if c.role == "field"}
    crs, recorded = las_crs.read(las)
    everything = [*las.vlrs, *(las.evlrs or ())]
    notes = (
        bytes(r.record_data_bytes()) for r in everything if (r.user_id, r.record_id) == TEXT_RECORD
    )
    comments = tuple(line for note in notes for line in text.decode(note).strip("\0").splitlines())
    known = ("LASF_Projection", "LASF_Spec", "liblas", "laszip encoded", "copc")
    extras = sorted(
        {f"the LAS records of {r.user_id}" for r in everything if r.user_id not in known}
    )
    layout = Layout(columns, Header(las, rows, dict(fields), crs), tuple(extras), recorded)
    parts = {
        "normals": normals,
        "fields": fields,
        "crs": crs,
        "comments": comments,
        "layout": layout,
    }
    return Cloud.adopt(points, name=str(path), **parts)


def _decompress(stream: BinaryIO, las: Any, rows: np.ndarray, parallel: bool) -> None:
    """Straight into `rows`: laspy's reader would hold a second copy."""
    kind = lazrs.ParLasZipDecompressor if parallel else lazrs.LasZipDecompressor
    decompressor = kind(stream, las.vlrs.extract("LasZipVlr")[0].record_data)
    for start in range(0, len(rows), BATCH):
        decompressor.decompress_many(rows[start : start + BATCH].view(np.uint8))


def _parallel() -> bool:
    """Whether the codec may use its own threads, for which a forked child would wait for ever."""
    child = os.getpid() != _PROCESS or multiprocessing.parent_process() is not None
    return not child and thread_count() == cores()


def _bytes(rows: np.ndarray) -> np.ndarray:
    return rows.view(np.uint8).reshape(len(rows), -1)


def write(path: Path, cloud: Cloud) -> list[str]:
    header = cloud.layout.header if isinstance(cloud.layout.header, Header) else None
    points = cols.in_3d(cloud.points)
    low, high, finite = cols.bounds(points)
    if not finite:
        raise FormatError("LAS holds finite points only, and the cloud has none", "write .ply")
    if header:
        las, lost = _own_header(header)
    else:
        las, (cloud, lost) = _new_header(cloud), cols.with_byte_colours(cloud)
    if cloud.crs != (header and header.crs):
        las_crs.write(las, cloud.crs, cloud.layout.crs_records)
    _choose_grid(las, cloud, points, low, high, header is not None)
    columns = cols.numeric(cols.outputs(cloud, header is not None, cols.DOUBLE, NORMALS))
    unchanged = {k for k, v in (header.fields if header else {}).items() if cloud.fields[k] is v}
    changed = _place(las, [c for c in columns if c.role != "point" and c.key not in unchanged])
    if not changed:  # laspy would rewrite the ranges that the record of extra bytes states.
        las.vlrs[:] = [_verbatim(record) for record in las.vlrs]
    dtype = las.point_format.dtype()

    def fill(start: int, stop: int, batch: np.ndarray, first: int) -> None:
        rows, span = batch[start:stop], slice(first + start, first + stop)
        if header:
            _bytes(rows)[:, : header.records.itemsize] = _bytes(header.records[span])
        record = laspy.ScaleAwarePointRecord(rows, las.point_format, las.scales, las.offsets)
        if not header:
            record["return_number"] = record["number_of_returns"] = np.ones(len(rows), np.uint8)
        with np.errstate(invalid="ignore"):
            for axis, name in enumerate("XYZ"):
                rows[name] = np.rint((points[span, axis] - las.offsets[axis]) / las.scales[axis])
        for column in changed:
            record[column.label] = column.values[span].astype(column.dtype, copy=False)

    compress = path.suffix.lower() == ".laz"
    with path.open("wb") as stream, _codec("free some space, or write another format"):
        codec = laspy.LazBackend.LazrsParallel if _parallel() else laspy.LazBackend.Lazrs
        writer = laspy.LasWriter(stream, las, compress, codec, False, encoding_errors="ignore")
        for first in range(0, len(points), BATCH):
            batch = np.zeros(min(BATCH, len(points) - first), dtype)
            in_chunks(fill, len(batch), cols.CHUNK, batch, first)
            if finite < len(points):
                batch = batch[np.isfinite(points[first : first + BATCH]).all(axis=1)]
            writer.write_points(laspy.PackedPointRecord(batch, las.point_format))
        _write_extended_records(writer, las.evlrs)
        writer.close()
    lost += [f"{len(points) - finite:,} points that are not finite"] * (finite < len(points))
    written = unchanged | {column.key for column in changed}
    return cols.left_out(cloud, header is not None, written, "normals CRS comments") + lost


def _own_header(header: Header) -> tuple[Any, list[str]]:
    las, lost = copy.deepcopy(header.las), list[str]()
    for found in (las.vlrs, las.evlrs or []):  # An index of the old positions would mislead.
        indexes = [r for r in found if (r.user_id, r.record_id) in INDEX_RECORDS]
        found[:] = [r for r in found if (r.user_id, r.record_id) not in INDEX_RECORDS]
        lost = ["the spatial index"] if indexes else lost
    if las.global_encoding.waveform_data_packets_internal and las.version.minor < 4:
        lost.append("the waveforms")
        las.global_encoding.waveform_data_packets_internal = False
        las.start_of_waveform_data_packet_record = 0
    if las.version.minor == 0:  # laspy writes 1.1 and later, whose layout is the same.
        las.version = laspy.header.Version(1, 1)
    return las, lost


def _verbatim(record: Any) -> Any:
    data = bytes(record.record_data_bytes())
    return laspy.VLR(record.user_id, record.record_id, record.description, data)


def _new_header(cloud: Cloud) -> Any:
    coloured, infrared = bool(cols.colour_fields(cloud)), cols.field_called(cloud.fields, "nir")
    las = laspy.LasHeader(version="1.4", point_format=8 if infrared else 7 if coloured else 6)
    las.generating_software = "regot"
    las.global_encoding.wkt = True
    las.evlrs = VLRList()
    if cloud.comments:
        note = text.encode("\n".join(cloud.comments)) + b"\0"
        (las.vlrs if len(note) < 2**16 else las.evlrs).append(laspy.VLR(*TEXT_RECORD, "", note))
    return las


def _choose_grid(
    las: Any, cloud: Cloud, points: np.ndarray, low: np.ndarray, high: np.ndarray, own: bool
) -> None:
    """Set the scales and offsets. A file keeps its own where the points still fit them."""
    if own:
        stretch = 1.0 if cloud.layout.motion is None else scale_of(cloud.layout.motion)
        las.scales = las.scales * 10.0 ** math.floor(math.log10(stretch) + 0.05)
    else:
        finest = math.floor(math.log10(0.99 * REACH / ((high - low).max() / 2 or 1)))
        choices = range(COARSEST_DECIMALS, min(finest, 15))
        decimals = next((d for d in choices if _on_grid(points, 10.0**d)), min(finest, 15))
        las.scales = np.full(3, 10.0 ** -max(decimals, COARSEST_DECIMALS))
    step = np.abs(las.scales)
    # Whole steps from zero, so that round coordinates stay round; the roundest that fit.
    centres = (np.round((low + high) / 2 / (step * 10**k)) * step * 10**k for k in (8, 6, 0))
    fits = np.zeros(3, bool)
    for offsets in (las.offsets, *centres):
        las.offsets = np.where(fits, las.offsets, offsets)
        fits = np.maximum(high - las.offsets, las.offsets - low) <= REACH * step
    if not fits.all():
        raise FormatError(
            f"LAS cannot hold points {(high - low).max():.3g} apart to within {step.min():g}",
            "remove stray points, or write .ply or .e57",
        )


def _on_grid(points: np.ndarray, steps: float) -> bool:
    """Whether the coordinates are decimals of that many steps to the unit, as those of text are."""
    for start in range(0, len(points), cols.CHUNK):
        for part in (
            points[start : start + 16] * steps,
            points[start : start + cols.CHUNK] * steps,
        ):
            if (np.abs(part - np.rint(part)) > 1e-15 * np.abs(part)).any():
                return False
    return True


def _place(las: Any, columns: list[Output]) -> list[Output]:
    """The columns, labelled by the dimension that holds them: a standard one, or else a new one."""
    present = {names.meaning(d.name)[0]: d for d in las.point_format.dimensions[3:]}
    present |= {channel[0]: present[channel] for channel in cols.CHANNELS if channel in present}
    taken, used = (
        {*las.point_format.dimension_names, *las.point_format.dtype().names, *"xyz"},
        set(),
    )
    placed, added = [], []
    for column in columns:
        exact = [d for d in las.point_format.dimensions[3:] if d.name == column.label]
        dimension = (
            exact[0]
            if exact
            else present.get(names.meaning(column.label)[0].removeprefix("scalar"))
        )
        if (
            dimension
            and dimension.name not in used
            and (column.role == "normal" or _holds(dimension, column.values))
        ):
            used.add(dimension.name)
            dtype = cols.DOUBLE if dimension.is_scaled else (dimension.dtype or np.dtype("u1")).base
            placed.append(column._replace(label=dimension.name, dtype=dtype))
            continue
        shape = column.values.shape[1:]
        whole = shape in ((2,), (3,)) or (
            len(shape) == 1 and 3 < shape[0] < 256 and column.dtype == "u1"
        )
        for each in [column] if whole else cols.scalars([column]):
            label = each.label.encode(errors="replace")[:24].decode(errors="ignore")
            label += f"_{each.dtype.name}" * (label in taken)
            placed.append(each._replace(label=names.distinct(label, taken)))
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


def _write_extended_records(writer: Any, extended: Any) -> None:
    if not extended:
        return
    writer.write_evlrs(extended)
    at = writer.header.start_of_first_evlr
    for record in extended:
        if (record.user_id, record.record_id) == WAVEFORM_RECORD:
            writer.header.start_of_waveform_data_packet_record = at
        at += las_checks.EXTENDED_RECORD_HEADER + len(record.record_data_bytes())
