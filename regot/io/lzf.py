"""LZF, which compresses PCD files.

A control byte under 32 starts that many literals, plus one. Any other starts a copy: three bits of
length, a further byte of it if all three are set, and thirteen bits of distance.
"""

from typing import Any

import numpy as np

from regot.compute.jit import kernel
from regot.io.files import FormatError

MAX_RATIO = 88  # The longest copy takes three bytes.
MAX_COPY, MAX_DISTANCE, MAX_LITERALS = 264, 8192, 32
HASH_BITS = 14
STEP = 1 << 26  # Bytes in one call of a kernel, between which Ctrl-C is heard.


def decompress(data: np.ndarray, size: int) -> np.ndarray:
    out, at, done = np.empty(size, np.uint8), 0, 0
    while 0 <= at < len(data):
        at, done = _decompress(data, out, at, min(at + STEP, len(data)), done)
    if at < 0 or done != size:
        raise FormatError("its compressed points are damaged")
    return out


def compress(data: np.ndarray) -> np.ndarray:
    """Pieces that are compressed apart can be joined."""
    out = np.empty(len(data) + len(data) // MAX_LITERALS + 2, np.uint8)
    return out[: _compress(data, out, np.full(1 << HASH_BITS, -MAX_DISTANCE - 1))]


@kernel
def _decompress(
    data: np.ndarray, out: np.ndarray, at: int, stop: int, done: int
) -> tuple[int, int]:
    while at < stop:
        control: Any = np.int64(data[at])
        at += 1
        if control < MAX_LITERALS:
            length = control + 1
            if at + length > len(data) or done + length > len(out):
                return -1, 0
            for i in range(length):
                out[np.uint64(done + i)] = data[np.uint64(at + i)]
            at += length
        else:
            length = (control >> 5) + 2
            if at + (length == 9) >= len(data):
                return -1, 0
            if length == 9:
                length, at = length + data[at], at + 1
            start = done - ((control & 31) << 8) - data[at] - 1
            at += 1
            if start < 0 or done + length > len(out):
                return -1, 0
            for i in range(length):
                out[np.uint64(done + i)] = out[np.uint64(start + i)]
        done += length
    return at, done


@kernel
def _compress(data: np.ndarray, out: np.ndarray, seen: np.ndarray) -> int:
    at = done = literals = 0
    while at < len(data):
        length = start = 0
        if at + 2 < len(data):
            key = np.int64(data[at]) << 16 | np.int64(data[at + 1]) << 8 | np.int64(data[at + 2])
            slot = (key * 2654435761 >> 16) & (2**HASH_BITS - 1)
            start, seen[slot] = seen[slot], at
            most = min(MAX_COPY, len(data) - at) if at - start <= MAX_DISTANCE else 0
            while length < most and data[start + length] == data[at + length]:
                length += 1
        if length < 3:
            done += literals == 0  # Room for the control byte.
            out[done], out[done - literals - 1] = data[at], literals
            at, done, literals = at + 1, done + 1, (literals + 1) % MAX_LITERALS
            continue
        distance = at - start - 1
        out[done] = min(length - 2, 7) << 5 | distance >> 8
        if length >= 9:
            done += 1
            out[done] = length - 9
        out[done + 1] = distance & 255
        at, done, literals = at + length, done + 2, 0
    return done
