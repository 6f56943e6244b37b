"""Text files as blocks of lines, and lines as numbers."""

import io
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TextIO, TypeVar

import numpy as np

from regot.compute.threads import parallel_map, thread_count
from regot.io.files import FormatError

Item = TypeVar("Item")
Result = TypeVar("Result")

BLOCK = 1 << 19  # Characters; also the longest line.
KERNEL_BYTES = 4 << 20  # Python parses this much in the time that numba takes to load.
MEND = "mend or remove that line"
COMMENT = re.compile(r"#(.*)")
CRS_COMMENT = re.compile(r"crs <(.*)>")
COMMENT_WIDTH = 240  # Open3D and CloudCompare give up on a header line of 1,024 bytes.


def open_text(source: Path | BinaryIO) -> TextIO:
    """UTF-8 text. Bytes of any other encoding pass through to `encode` unchanged."""
    stream = source.open("rb") if isinstance(source, Path) else source
    return io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape")


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def decode(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def header_lines(stream: BinaryIO, last: str) -> list[str]:
    """The lines of a header, up to the one whose first word is `last`."""
    lines: list[str] = []
    while not lines or lines[-1].split()[:1] != [last]:
        line = stream.readline(BLOCK)
        if not line.endswith(b"\n") or stream.tell() > 16 * BLOCK:
            raise FormatError(f"its header has no {last} line, so it is cut short or misnamed")
        lines.append(decode(line).removeprefix("\ufeff").rstrip("\r\n"))
    return lines


def crs_comments(crs: str | None) -> list[str]:
    """A CRS as comments, for the formats that have no other place for one."""
    text = re.sub(r"\s*[\r\n]\s*", "", crs or "")
    return [f"crs <{text[i : i + COMMENT_WIDTH]}>" for i in range(0, len(text), COMMENT_WIDTH)]


def comment_lines(comments: Iterable[str]) -> list[str]:
    """Comments from another format, as lines short enough for any reader."""
    lines = (line for comment in comments for line in comment.splitlines())
    return [s[i : i + COMMENT_WIDTH] for s in lines for i in range(0, len(s), COMMENT_WIDTH)]


def split_comments(comments: Iterable[str]) -> dict:
    """A cloud's `comments` and `crs`, from the comments of its file."""
    found = [(text.strip(), CRS_COMMENT.fullmatch(text.strip())) for text in comments]
    crs = "".join(match[1] for _, match in found if match)
    return {"comments": tuple(text for text, match in found if not match), "crs": crs or None}


def blocks(stream: TextIO, line: int = 1) -> Iterator[tuple[int, str]]:
    """Runs of whole lines, each with the number of its first."""
    while text := stream.read(BLOCK):
        rest = stream.readline(BLOCK)
        text += rest
        for _ in range(100 if '"' in text and text.count('"') % 2 else 0):
            text += (more := stream.readline(BLOCK))  # A quoted cell may span lines.
            if more.count('"') % 2:
                break
        if "\0" in text or len(rest) == BLOCK:
            line += text.count("\n", 0, text.find("\0"))
            raise FormatError(f"line {line} is not text, so the file is damaged or misnamed")
        yield line, text if text.endswith("\n") else text + "\n"
        line += count_lines(text)


def count_lines(text: str) -> int:
    """Several times faster than `str.count`."""
    return int(np.count_nonzero(np.frombuffer(encode(text), np.uint8) == ord("\n")))


def in_batches(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map(work, items)` on the thread pool, holding only a few results at a time."""
    remaining = iter(items)
    while batch := list(islice(remaining, 2 * thread_count())):
        yield from parallel_map(work, batch)


def parse_quickly(
    text: str, size: int, delimiter: str = "", mark: str = "."
) -> tuple[np.ndarray, np.ndarray] | None:
    """The kernel's answer, if a file of `size` bytes pays for loading it or numba is loaded."""
    if size < KERNEL_BYTES and "regot.compute.jit" not in sys.modules:
        return None
    from regot.io.decimals import parse

    return parse(encode(text), ord(delimiter or "\0"), ord(mark))


@dataclass(frozen=True)
class Rows:
    """The lines of a text that hold numbers, separated by white space."""

    values: np.ndarray  # End to end.
    counts: np.ndarray  # How many each row holds.
    lines: np.ndarray  # Where each row is in `source`, from 0.
    source: str
    locate: Callable[[int], int]  # From a line of `source` to its number in the file.

    @classmethod
    def parse(cls, text: str, size: int, locate: Callable[[int], int]) -> "Rows":
        bare = COMMENT.sub("", text) if "#" in text else text
        values, counts = parse_quickly(bare, size) or _parse(bare, locate)
        lines = np.flatnonzero(counts)
        return cls(values, counts[lines], lines, text, locate)

    def __len__(self) -> int:
        return len(self.counts)

    def split(self, count: int) -> tuple["Rows", "Rows"]:
        edges = (self.counts[:count].sum(), count, count)
        parts = zip((self.values, self.counts, self.lines), edges, strict=True)
        (a, b), (c, d), (e, f) = ((array[:edge], array[edge:]) for array, edge in parts)
        return Rows(a, c, e, self.source, self.locate), Rows(b, d, f, self.source, self.locate)

    def text(self) -> str:
        """These rows as they were written."""
        data = encode(self.source)
        starts = np.flatnonzero(np.frombuffer(b"\n" + data, np.uint8) == ord("\n"))
        return decode(data[starts[self.lines[0]] : starts[self.lines[-1] + 1]])

    def require(self, good: np.ndarray, cause: str) -> None:
        """Refuse the first row that is not `good`."""
        if not good.all():
            line = self.locate(int(self.lines[np.argmin(good)]))
            raise FormatError(f"line {line} {cause}", MEND)

    def matrix(self, width: int) -> np.ndarray:
        if not (good := self.counts == width).all():
            self.require(good, ragged(self.counts[np.argmin(good)], width))
        return self.values.reshape(-1, width)


def ragged(count: int, width: int) -> str:
    return f"holds {count} value{'s' * int(count != 1)}, not {width}"


def _parse(text: str, locate: Callable[[int], int]) -> tuple[np.ndarray, np.ndarray]:
    rows = [line.split() for line in text.split("\n")]
    values: list[float] = []
    for index, words in enumerate(rows):
        try:
            values += map(float, words)
        except ValueError:
            shown = " ".join(words)[:40]
            raise FormatError(f"line {locate(index)} is not numbers: {shown!r}", MEND) from None
    return np.array(values), np.array([len(words) for words in rows])


class RowStream:
    """The rest of a text file, which holds only numbers and comments, taken some rows at a time."""

    def __init__(self, stream: TextIO, size: int, line: int = 1) -> None:
        def parse(block: tuple[int, str]) -> Rows:
            return Rows.parse(block[1], size, block[0].__add__)

        self.size = size
        self.comments: list[str] = []
        self._parsed = in_batches(parse, blocks(stream, line))
        self._waiting: Rows | None = None

    def peek(self) -> Rows | None:
        """The rows that come next, or None at the end."""
        while not self._waiting:
            self._waiting = next(self._parsed, None)
            if self._waiting is None:
                break
            if "#" in self._waiting.source:
                self.comments += COMMENT.findall(self._waiting.source)
        return self._waiting

    def take(self, count: int, what: str) -> Iterator[Rows]:
        left = count
        while left > 0:
            if (rows := self.peek()) is None:
                raise FormatError(
                    f"is cut short: it declares {count:,} {what} and holds {count - left:,}"
                )
            taken, self._waiting = rows.split(left)
            left -= len(taken)
            yield taken

    def finish(self) -> None:
        if rows := self.peek():
            line = rows.locate(int(rows.lines[0]))
            raise FormatError(
                f"line {line} is past the counts in its header", "correct them, or export it again"
            )
