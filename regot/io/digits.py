"""Columns as lines of text that read back to the same bits, several times faster than `repr`.

Each column becomes a matrix of characters, with zero bytes where a number is shorter.
"""

from collections.abc import Sequence

import numpy as np

TENS = 10.0 ** np.arange(23)  # All exact.
WHOLE_TENS = 10 ** np.minimum(np.arange(23), 18)
_GROUP = np.arange(10_000)[:, None] // [1000, 100, 10, 1] % 10


def _table(shown: np.ndarray) -> np.ndarray:
    """Four characters for each of 0 to 9999: in full, then with only the digits `shown`."""
    characters = np.vstack([_GROUP + ord("0"), (_GROUP + ord("0")) * shown])
    return np.ascontiguousarray(characters, np.uint8).view(np.uint32).ravel()


NO_LEADING_ZEROS = _table(_GROUP.cumsum(axis=1) > 0)
NO_TRAILING_ZEROS = _table(_GROUP[:, ::-1].cumsum(axis=1)[:, ::-1] > 0)


def format_rows(
    columns: Sequence[np.ndarray],
    delimiter: str = " ",
    mark: str = ".",
    start: str = "",
    end: str = "\n",
) -> bytes:
    """A line for each row. A column holds numbers, or bytes that are written as they are."""
    count, parts = len(columns[0]), []

    def repeated(text: str) -> np.ndarray:
        return np.broadcast_to(np.frombuffer(text.encode(), np.uint8), (count, len(text)))

    for index, column in enumerate(columns):
        parts.append(repeated(delimiter if index else start))
        if column.dtype.kind == "f":
            parts += _floats(column, mark)
        elif column.dtype.kind == "S":
            parts.append(_characters(column))
        else:
            size = column if column.dtype.kind == "u" else np.abs(column.astype(np.int64))
            parts += [_where(column < 0, "-"), _whole(size.astype(np.uint64))]
    return np.hstack([*parts, repeated(end)]).tobytes().translate(None, b"\0")


def _characters(strings: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(strings).view(np.uint8).reshape(len(strings), -1)


def _where(condition: np.ndarray, character: str) -> np.ndarray:
    return (condition * np.uint8(ord(character)))[:, None]


def _whole(numbers: np.ndarray) -> np.ndarray:
    width = len(str(numbers.max()))
    groups = np.empty((len(numbers), -(-width // 4)), np.uint32)
    for place in reversed(range(groups.shape[1])):
        higher = numbers // 10_000
        group = (numbers - higher * 10_000).astype(np.intp)
        groups[:, place] = NO_LEADING_ZEROS[group + (higher == 0) * 10_000]
        numbers = higher
    characters = groups.view(np.uint8)[:, -width:]
    characters[:, -1] |= ord("0")
    return characters


def _fraction(numbers: np.ndarray, decimals: np.ndarray) -> np.ndarray:
    width = int(decimals.max())
    groups = np.empty((len(numbers), -(-width // 4)), np.uint32)
    trailing = np.ones(len(numbers), bool)
    for place in reversed(range(groups.shape[1])):
        higher = numbers // 10_000
        group = numbers - higher * 10_000
        groups[:, place] = NO_TRAILING_ZEROS[group + trailing * 10_000]
        trailing &= group == 0
        numbers = higher
    characters = groups.view(np.uint8)
    shown = np.arange(characters.shape[1], 0, -1) <= np.arange(width + 1)[:, None]
    characters *= shown.take(decimals, axis=0)
    characters[:, -1] |= trailing * np.uint8(ord("0"))
    return characters[:, -width:]


def _floats(column: np.ndarray, mark: str) -> list[np.ndarray]:
    single = column.dtype.itemsize <= 4
    size = np.abs(column, dtype=float)
    plain = (size >= 1e-4) & (size < (1e8 if single else 1e14)) | (size == 0)
    size[~plain] = 0
    whole_digits = np.floor(np.log10(size + (size == 0))).astype(np.intp) + 1

    # The fewest digits that give the value back, among a few lengths; zeros at the end fall away.
    decimals = (9 if single else 17) - whole_digits
    mantissa = _rounded_product(size, TENS[decimals])
    for length in (8, 7, 6) if single else (15,):
        fewer = np.maximum(length - whole_digits, 1)
        rounded = np.rint(size * TENS[fewer])
        enough = (rounded / TENS[fewer]).astype(np.float32 if single else float) == size
        decimals = np.where(enough, fewer, decimals)
        mantissa = np.where(enough, rounded.astype(np.int64), mantissa)
    whole, fraction = np.divmod(mantissa, WHOLE_TENS[decimals])
    point = _where(plain, mark)
    parts = [_where(np.signbit(column), "-"), _whole(whole), point, _fraction(fraction, decimals)]
    if plain.all():
        return parts

    odd = np.flatnonzero(~plain)  # Tiny, huge or not finite: NumPy writes these.
    written = _characters(np.strings.replace(column[odd].astype("S"), b".", mark.encode()))
    characters = np.hstack(parts)
    characters = np.pad(characters, [(0, 0), (0, max(written.shape[1] - characters.shape[1], 0))])
    characters[odd] = 0
    characters[odd, : written.shape[1]] = written
    return [characters]


def _rounded_product(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The integer nearest to x·y, even past 2^53: halves of 26 bits multiply exactly."""
    x1, y1 = (v * (2**27 + 1) for v in (x, y))
    x1, y1 = x1 - (x1 - x), y1 - (y1 - y)
    x2, y2, product = x - x1, y - y1, x * y
    error = ((x1 * y1 - product) + x1 * y2 + x2 * y1) + x2 * y2
    return np.rint(product).astype(np.int64) + np.rint(error).astype(np.int64)
