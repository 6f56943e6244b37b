"""The number parser and printer, against Python's own."""

import numpy as np
import pytest

from regot.io import lzf
from regot.io.decimals import parse
from regot.io.digits import format_rows
from regot.io.files import FormatError


def doubles(count=20_000):
    rng = np.random.default_rng(0)
    values = rng.normal(size=count) * 10.0 ** rng.integers(-8, 18, count)
    tens = 10.0 ** np.arange(-6, 18)
    edges = [tens, np.nextafter(tens, 0), np.nextafter(tens, np.inf), 2.0 ** np.arange(-20, 60)]
    return np.concatenate([values, values.round(3), *edges, [0.0, -0.0]])


@pytest.mark.parametrize("style", ["%r", "%.3f", "%.18e", "%.25g", "%+.6E"])
def test_the_kernel_agrees_with_float(style):
    words = [style % value for value in doubles().tolist()]
    lines = (
        parse(" ".join(words[i : i + 10]).encode() + b"\n", 0, ord("."))
        for i in range(0, len(words), 10)
    )
    given_up = 0
    for i, parsed in enumerate(lines):
        given_up += parsed is None
        expected = np.array([float(word) for word in words[10 * i : 10 * i + 10]])
        assert parsed is None or parsed[0].tobytes() == expected.tobytes()
    assert given_up < len(words) / 500


def test_the_kernel_never_accepts_what_float_refuses():
    rng, accepted = np.random.default_rng(0), 0
    for letters in rng.choice(list(b"0123456789..eE-+na"), (20_000, 7)).tolist():
        word = bytes(letters[: 1 + letters.pop() % 6])
        if parsed := parse(word + b"\n", 0, ord(".")):
            np.testing.assert_equal(parsed[0], [float(word)])
            accepted += 1
    assert accepted > 1000


def test_the_kernel_counts_cells_and_gives_up_on_empty_ones():
    values, counts = parse(b"1,5; 2\n\n;;\n-3;NaN;4\n", ord(";"), ord(","))
    np.testing.assert_equal(values, [1.5, 2, -3, np.nan, 4])
    assert counts.tolist() == [2, 0, 0, 3]
    for line in (b"1;;2\n", b"1;2;\n", b";1\n", b"1 2\n", b"1.5;2\n"):
        assert parse(line, ord(";"), ord(",")) is None


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_printed_floats_read_back_to_the_same_bits(dtype):
    values = np.append(doubles(), [np.nan, np.inf, -np.inf, 1e-40]).astype(dtype)
    back = np.array([float(word) for word in format_rows([values]).split()]).astype(dtype)
    assert back.tobytes() == values.tobytes()


def test_printed_numbers_are_short():
    columns = [np.array([0.1, -20.0]), np.array([0.3, 1e-5], "f4"), np.array([0, -(2**63)])]
    assert format_rows(columns, ";", ",") == b"0,1;0,3;0\n-20,0;1e-05;-9223372036854775808\n"
    assert format_rows([np.array([2**64 - 1, 10_000], "u8")]) == b"18446744073709551615\n10000\n"


@pytest.mark.parametrize("symbols", [1, 2, 16, 256])
@pytest.mark.parametrize("size", [1, 2, 33, 50_000])
def test_lzf_gives_its_input_back(symbols, size):
    data = np.random.default_rng(0).integers(symbols, size=size, dtype=np.uint8)
    packed = lzf.compress(data)
    assert np.array_equal(lzf.decompress(packed, size), data)
    assert len(packed) < size * 0.7 or symbols > 2 or size < 100


def test_lzf_refuses_noise():
    for data in np.random.default_rng(0).integers(256, size=(200, 40), dtype=np.uint8):
        with pytest.raises(FormatError):
            lzf.decompress(data, 100)
