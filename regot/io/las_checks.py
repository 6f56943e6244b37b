"""The counts in a LAS or LAZ file that laspy trusts: it would loop, allocate or read short."""

import struct
from typing import Any, BinaryIO

import lazrs

from regot.io.files import FormatError, check_holds

SHORTEST_HEADER, RECORD_HEADER, EXTENDED_RECORD_HEADER = 227, 54, 60
LAYERS = {6: 9, 7: 10, 8: 11, 9: 10, 10: 12}  # Compressed apart, by point format.


def check_records(stream: BinaryIO, size: int) -> None:
    head = stream.read(375)
    if head[:4] != b"LASF":
        raise FormatError("does not begin with 'LASF'", "give it the extension of its format")
    if len(head) < SHORTEST_HEADER:
        raise FormatError("is cut short within its header")
    start, count = struct.unpack_from("<II", head, 96)
    if not SHORTEST_HEADER <= start <= size:
        raise FormatError("is cut short before its points")
    check_holds(count, "records", count * RECORD_HEADER, start)
    at, count = struct.unpack_from("<QI", head, 235) if head[25] >= 4 else (0, 0)
    check_holds(count, "extended records", count * EXTENDED_RECORD_HEADER, size)
    for _ in range(count):
        stream.seek(min(at + 20, size))
        at += EXTENDED_RECORD_HEADER + int.from_bytes(stream.read(8), "little")
        check_holds(count, "extended records", at, size)
    stream.seek(0)


def check_points(stream: BinaryIO, size: int, header: Any) -> int:
    """Returns how many points the largest compressed chunk claims."""
    largest = 0
    count, start = header.point_count, header.offset_to_point_data
    if header.are_points_compressed:
        largest = _check_chunks(stream, size, header)
    else:
        end = header.start_of_first_evlr if header.number_of_evlrs else size
        spare = end - start - count * header.point_format.size
        check_holds(count, "points", 0, spare)
        waveforms = header.global_encoding.waveform_data_packets_internal
        stream.seek(end - spare)
        if (
            not waveforms
            and len(stream.read(min(spare, 4096)).strip(b"\0")) >= header.point_format.size
        ):
            raise FormatError(
                f"holds more points than the {count:,} in its header", "repair it with lasinfo"
            )
    stream.seek(start)
    return largest


def _check_chunks(stream: BinaryIO, size: int, header: Any) -> int:
    count, start = header.point_count, header.offset_to_point_data
    stream.seek(start)
    table = int.from_bytes(stream.read(8), "little", signed=True)
    if table == -1:  # A writer that could not seek puts the offset last.
        stream.seek(size - 8)
        table = int.from_bytes(stream.read(8), "little", signed=True)
    if not start < table <= size - 8:
        raise FormatError("is cut short: its table of chunks is missing")
    stream.seek(table + 4)
    chunks = int.from_bytes(stream.read(4), "little")
    check_holds(chunks, "chunks", chunks * header.point_format.size, size)
    stream.seek(start)
    described = lazrs.LazVlr(header.vlrs.get("LasZipVlr")[0].record_data)
    entries = lazrs.read_chunk_table(stream, described)
    check_holds(count, "points", count, sum(points for points, _ in entries))
    check_holds(chunks, "chunks", sum(length for _, length in entries), size)
    if described.item_size() != header.point_format.size:
        raise FormatError("its compressed records are not those of its header")
    if count and header.point_format.id in LAYERS:
        _check_layers(stream, header, entries)
    return max((points for points, _ in entries), default=0)


def _check_layers(stream: BinaryIO, header: Any, entries: list[tuple[int, int]]) -> None:
    """Each chunk of LAS 1.4 holds a point, its count, and the sizes that the codec allocates."""
    layers = LAYERS[header.point_format.id] + header.point_format.num_extra_bytes
    at, left = header.offset_to_point_data + 8, header.point_count
    for points, length in entries:
        if points and left:
            stream.seek(at + header.point_format.size)
            held, *sizes = struct.unpack(f"<{1 + layers}I", stream.read(4 + 4 * layers))
            if sum(sizes) > length or not min(points, left) <= held <= points:
                raise FormatError("its compressed points are damaged, or fewer than it declares")
        at, left = at + length, max(left - points, 0)
