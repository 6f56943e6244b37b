"""The kernel that turns lines of numbers into arrays, several times faster than `numpy.loadtxt`.

It gives the correctly rounded value or gives up, so it always agrees with Python's `float`.
"""

from fractions import Fraction

import numpy as np

from regot.compute.jit import strict_kernel

MAX_EXPONENT = 80
MAX_MANTISSA = 10**17  # One more digit still fits 64 bits.
NEWLINE, SPACE, TAB, PLUS, MINUS, ZERO = b"\n \t+-0"
LOWER_CASE, A, E, N = b" aen"

_EXACT = [Fraction(10) ** k for k in range(-MAX_EXPONENT, MAX_EXPONENT + 1)]
POWERS = np.array([(float(p), float(p - Fraction(float(p)))) for p in _EXACT])  # To 106 bits.


def parse(text: bytes, delimiter: int, mark: int) -> tuple[np.ndarray, np.ndarray] | None:
    """The numbers, and how many each line holds; None if there is anything else.

    `text` ends with a newline. `delimiter` is 0 for white space, and `mark` is the decimal mark.
    """
    values, counts = np.empty(len(text) // 2 + 1), np.empty(len(text), np.int32)
    found, lines = _parse(np.frombuffer(text, np.uint8), delimiter, mark, POWERS, values, counts)
    return None if found < 0 else (values[:found], counts[:lines])


@strict_kernel
def _parse(
    text: np.ndarray,
    delimiter: int,
    mark: int,
    powers: np.ndarray,
    values: np.ndarray,
    counts: np.ndarray,
) -> tuple[int, int]:
    at = found = lines = first = delimiters = 0
    while at < len(text):
        byte = text[at]
        if byte == NEWLINE:
            if delimiter and found > first and delimiters != found - first - 1:
                return -1, 0
            counts[lines] = found - first
            at, lines, first, delimiters = at + 1, lines + 1, found, 0
            continue
        if delimiter and byte == delimiter:
            at, delimiters = at + 1, delimiters + 1
            continue
        if byte in (SPACE, TAB):
            at += 1
            continue
        if delimiter and delimiters != found - first:
            return -1, 0

        sign = -1.0 if byte == MINUS else 1.0
        at += byte in (MINUS, PLUS)
        mantissa = exponent = digits = fraction = 0
        cut = False
        while True:
            digit = text[at] - ZERO
            if 0 <= digit <= 9:
                digits += 1
                if mantissa < MAX_MANTISSA:
                    mantissa, exponent = 10 * mantissa + digit, exponent - fraction
                else:
                    cut, exponent = True, exponent + 1 - fraction
            elif text[at] == mark and not fraction:
                fraction = 1
            else:
                break
            at += 1
        if digits and text[at] | LOWER_CASE == E:
            direction = -1 if text[at + 1] == MINUS else 1
            at += 2 if text[at + 1] == MINUS or text[at + 1] == PLUS else 1
            start, power = at, 0
            while 0 <= text[at] - ZERO <= 9 and at < start + 4:
                at, power = at + 1, 10 * power + text[at] - ZERO
            if at == start:
                return -1, 0
            exponent += direction * power

        if digits:
            value = _scaled(mantissa, exponent, cut, powers)
            if value < 0:
                return -1, 0
        elif not fraction and _is_nan(text, at):
            at, value = at + 3, np.nan
        else:
            return -1, 0
        byte = text[at]
        if not (byte in (SPACE, NEWLINE, TAB) or (byte and byte == delimiter)):
            return -1, 0
        values[found] = sign * value
        found += 1
    return found, lines


@strict_kernel
def _is_nan(text: np.ndarray, at: int) -> bool:
    n = text[at] | LOWER_CASE == N
    return n and text[at + 1] | LOWER_CASE == A and text[at + 2] | LOWER_CASE == N


@strict_kernel
def _scaled(mantissa: int, exponent: int, cut: bool, powers: np.ndarray) -> float:
    """mantissa × 10^exponent, or −1 where it is too close to halfway between two floats to tell."""
    x = float(mantissa)
    if mantissa < 2**53 and -22 <= exponent <= 0:  # Both are exact, so only the division rounds.
        return x / powers[MAX_EXPONENT - exponent, 0]
    if abs(exponent) > MAX_EXPONENT:
        return -1.0
    y, rest = powers[MAX_EXPONENT + exponent, 0], powers[MAX_EXPONENT + exponent, 1]
    # Dekker's product: halves of 26 bits multiply exactly.
    x1, y1 = x * (2**27 + 1), y * (2**27 + 1)
    x1, y1 = x1 - (x1 - x), y1 - (y1 - y)
    x2, y2, product = x - x1, y - y1, x * y
    error = ((x1 * y1 - product) + x1 * y2 + x2 * y1) + x2 * y2
    error += x * rest + (mantissa - int(x)) * y
    doubt = 0.0 if 0 <= exponent <= 3 else product * 1e-30  # Small whole numbers are exact.
    low = product + (error - doubt)
    return low if low == product + (error + doubt + cut * y) else -1.0
