"""Text through Arrow: exact both ways, and safe across a fork."""

import multiprocessing

import numpy as np
import pytest

import regot
from regot.io import words


def doubles(count=20_000):
    rng = np.random.default_rng(0)
    values = rng.normal(size=count) * 10.0 ** rng.integers(-8, 18, count)
    edges = [10.0 ** np.arange(-6, 18), [0.0, -0.0, np.nan, np.inf, -np.inf, 1e-40]]
    return np.concatenate([values, values.round(3), *edges])


@pytest.mark.parametrize("style", ["%r", "%.3f", "%.25g", "%+.6E"])
def test_numbers_are_parsed_as_python_parses_them(style):
    cells = [style % value for value in doubles().tolist()]
    rows = words.Rows.split(words.lines_of(" \t ".join(cells) + "\n"), np.array([1]))
    np.testing.assert_equal(rows.numeric().values, list(map(float, cells)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_printed_floats_read_back_to_the_same_bits(dtype):
    values = doubles().astype(dtype)
    back = np.array(list(map(float, words.as_list(words.printed(values)))), dtype)
    assert back.tobytes() == values.tobytes()
    assert words.as_list(words.printed(np.array([0.3, -20], dtype), ",")) == ["0,3", "-20,0"]


def rewritten(path):
    regot.write(path, regot.read(path))
    return regot.read(path)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_reads_and_writes_text_after_its_parent(tmp_path):
    if "fork" not in multiprocessing.get_all_start_methods():
        pytest.skip("no fork here")
    points, labels = np.random.default_rng(0).random((50_000, 3)), ["a, b", "c"] * 25_000
    regot.write(path := tmp_path / "a.csv", regot.Cloud(points, fields={"name": labels}))
    rewritten(path)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        back = pool.apply_async(rewritten, [path]).get(60)
    assert np.array_equal(back.points, points) and back.fields["name"].tolist() == labels
