"""What laspy and its LAZ codec must be kept from: false counts, forks, Ctrl-C, some channels."""

import multiprocessing
import os
import signal
import struct
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import laspy
import lazrs
import numpy as np

from regot.compute.threads import cores, thread_count
from regot.io.files import FormatError, check_holds, one_line

BATCH = 1_000_000  # Points handed to the codec at once: twenty of LAZ's chunks, for its threads.
PARTS_AHEAD = 4  # Decompressed at once, which makes about such a batch.
SHORTEST_HEADER, RECORD_HEADER, EXTENDED_RECORD_HEADER = 227, 54, 60
LAYERS = {6: 9, 7: 10, 8: 11, 9: 10, 10: 12}  # Compressed apart, by point format.
ITEM_VERSIONS = slice(38, None, 6)  # Their low bytes, in the record that describes the codec.
WAVEFORM_RECORD = "LASF_Spec", 65535
_PROCESS = os.getpid()


@contextmanager
def _guarded(remedy: str = "it is damaged: copy or export it again") -> Iterator[None]:
    """A short use of laspy. Ctrl-C waits for its end, or the codec would blame the disk."""
    heard, handler = list[int](), signal.getsignal(signal.SIGINT)
    if deferring := callable(handler) and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, lambda number, _: heard.append(number))
    try:
        yield
    except BaseException as error:  # A panic in the codec is not an Exception.
        if type(error).__module__.split(".")[0] not in ("laspy", "lazrs", "pyo3_runtime"):
            raise
        raise FormatError(f"{type(error).__name__}: {one_line(error)[:120]}", remedy) from None
    finally:
        if deferring:
            signal.signal(signal.SIGINT, handler)
        if heard:
            signal.raise_signal(signal.SIGINT)


def _backend() -> Any:
    """The codec with its own threads, unless they are too many, or a fork has lost them."""
    child = os.getpid() != _PROCESS or multiprocessing.parent_process() is not None
    alone = child or thread_count() != cores()
    return laspy.LazBackend.Lazrs if alone else laspy.LazBackend.LazrsParallel


def _channels(rows: np.ndarray) -> set[int]:
    """The first and last of the scanner channels."""
    flags = rows["classification_flags"] & 0b110000
    return {int(flags.min()), int(flags.max())} if len(rows) else set()


def load_header(stream: BinaryIO, size: int) -> Any:
    """laspy's."""
    with _guarded():
        _check_records(stream, size)
        las = laspy.LasHeader.read_from(stream, read_evlrs=True)
    if las.are_points_compressed:
        return las
    count, record = las.point_count, las.point_format.size
    end = las.offset_to_point_data + count * record
    spare = (las.start_of_first_evlr if las.number_of_evlrs else size) - end
    check_holds(count, "points", 0, spare)
    stream.seek(end)
    more = stream.read(min(spare, 4096)).strip(b"\0")
    if len(more) >= record and not las.global_encoding.waveform_data_packets_internal:
        raise FormatError(f"holds more than its {count:,} points", "repair it with lasinfo")
    return las


def load_records(stream: BinaryIO, size: int, las: Any, most: int) -> Iterator[np.ndarray]:
    """The records, `most` at a time. A file with none gives an empty array."""
    total, most = las.point_count, most or 1

    def counts(step: int) -> Iterator[int]:
        return (min(step, total - start) for start in range(0, total or 1, step))

    if las.are_points_compressed:
        batches = _decompressed(stream, size, las, counts(most * PARTS_AHEAD))
        return (part for rows in batches for part in np.split(rows, range(most, len(rows), most)))
    stream.seek(las.offset_to_point_data)
    return (np.fromfile(stream, las.point_format.dtype(), count) for count in counts(most))


def save_records(path: Path, las: Any, parts: Iterable[np.ndarray]) -> int:
    """Returns how many there were."""
    compress, remedy = path.suffix.lower() == ".laz", "free some space, or write another format"
    channels = set[int]()
    with path.open("wb") as stream:
        with _guarded(remedy):
            writer = laspy.LasWriter(stream, las, compress, _backend(), False, "ignore")
        for rows in parts:
            channels |= _channels(rows) if compress and las.point_format.id in (9, 10) else set()
            if len(channels) > 1:
                cause = "the LAZ codec garbles the waveforms of several channels"
                raise FormatError(cause, "write .las")
            for batch in np.split(rows, range(BATCH, len(rows), BATCH)):
                with _guarded(remedy):
                    writer.write_points(laspy.PackedPointRecord(batch, las.point_format))
        with _guarded(remedy):
            if las.evlrs:
                writer.write_evlrs(las.evlrs)
            at = writer.header.start_of_first_evlr
            for record in las.evlrs or ():
                if (record.user_id, record.record_id) == WAVEFORM_RECORD:
                    writer.header.start_of_waveform_data_packet_record = at
                at += EXTENDED_RECORD_HEADER + len(record.record_data_bytes())
            writer.close()
    return int(writer.header.point_count)


def _decompressed(
    stream: BinaryIO, size: int, las: Any, counts: Iterable[int]
) -> Iterator[np.ndarray]:
    # The codec lacks version 4 of the items, which is version 3 but where the channel changes.
    described = bytearray(las.vlrs.extract("LasZipVlr")[0].record_data)
    newer = 4 in described[ITEM_VERSIONS]
    described[ITEM_VERSIONS] = described[ITEM_VERSIONS].replace(b"\4", b"\3")
    with _guarded():
        largest = _check_chunks(stream, size, las, lazrs.LazVlr(bytes(described)))
        # The parallel codec allocates a whole chunk, whatever size the file claims for it.
        parallel = largest < las.point_count and _backend() == laspy.LazBackend.LazrsParallel
        stream.seek(las.offset_to_point_data)
        kind = lazrs.ParLasZipDecompressor if parallel else lazrs.LasZipDecompressor
        decompressor = kind(stream, bytes(described))
    remedy = "LAZ of item version 4 is read with one scanner channel only; convert it with laszip"
    channels = set[int]()
    for count in counts:
        rows = np.empty(count, las.point_format.dtype())
        for start in range(0, count, BATCH):
            with _guarded(remedy) if newer else _guarded():
                decompressor.decompress_many(rows[start : start + BATCH].view(np.uint8))
        channels |= _channels(rows) if newer else set()
        if len(channels) > 1:
            raise FormatError("has several scanner channels", remedy)
        yield rows


def _number_at(stream: BinaryIO, place: int, size: int = 8) -> int:
    stream.seek(place)
    return int.from_bytes(stream.read(size), "little")


def _check_records(stream: BinaryIO, size: int) -> None:
    if stream.read(4) != b"LASF":
        raise FormatError("does not begin with 'LASF'", "give it the extension of its format")
    start, count, minor = (_number_at(stream, *place) for place in ((96, 4), (100, 4), (25, 1)))
    if not SHORTEST_HEADER <= start <= size:
        raise FormatError("is cut short before its points")
    check_holds(count, "records", count * RECORD_HEADER, start)
    at, count = _number_at(stream, 235), _number_at(stream, 243, 4) * (minor >= 4)
    for _ in range(count):
        at += EXTENDED_RECORD_HEADER + _number_at(stream, min(at + 20, size))
        check_holds(count, "extended records", at, size)
    stream.seek(0)


def _check_chunks(stream: BinaryIO, size: int, las: Any, described: Any) -> int:
    """Returns how many points the largest chunk claims."""
    left, start, record = las.point_count, las.offset_to_point_data, las.point_format.size
    if (table := _number_at(stream, start)) == 2**64 - 1:  # Its writer could not seek.
        table = _number_at(stream, size - 8)
    if not start < table <= size - 8:
        raise FormatError("is cut short: its table of chunks is missing")
    check_holds(chunks := _number_at(stream, table + 4, 4), "chunks", chunks * record, size)
    stream.seek(start)
    entries, at = lazrs.read_chunk_table(stream, described), start + 8
    check_holds(left, "points", left, sum(points for points, _ in entries))
    check_holds(chunks, "chunks", sum(length for _, length in entries), size)
    if described.item_size() != record:
        raise FormatError("its compressed records are not those of its header")
    for points, length in entries if las.point_format.id in LAYERS else ():
        if points and left:  # It begins with a point, its count, and sizes that are allocated.
            layers = LAYERS[las.point_format.id] + las.point_format.num_extra_bytes
            stream.seek(at + record)
            held, *sizes = struct.unpack(f"<{1 + layers}I", stream.read(4 + 4 * layers))
            if sum(sizes) > length or not min(points, left) <= held <= points:
                raise FormatError("its compressed points are damaged, or fewer than it declares")
        at, left = at + length, max(left - points, 0)
    return max((points for points, _ in entries), default=0)
