"""Text files as blocks of lines, and the comments in their headers."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TextIO, TypeVar

import numpy as np

from regot.compute.threads import parallel_map, thread_count
from regot.io.files import FormatError

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

BLOCK_LENGTH = 1 << 19  # Characters; also the longest line.
MEND = "mend or remove that line"
COMMENT = re.compile(r"#(.*)")
CRS_COMMENT = re.compile(r"crs <(.*)>")
COMMENT_WIDTH = 240  # Open3D and CloudCompare give up on a header line of 1,024 bytes.


def open_text(source: Path | BinaryIO, newline: str | None = None) -> TextIO:
    """UTF-8 text. Bytes of any other encoding pass through to `encode` unchanged."""
    stream = source.open("rb") if isinstance(source, Path) else source
    return io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape", newline=newline)


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def decode(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def header_lines(stream: BinaryIO, last: str) -> list[str]:
    """The lines of a header, up to the one whose first word is `last`."""
    lines: list[str] = []
    while not lines or lines[-1].split()[:1] != [last]:
        line = stream.readline(BLOCK_LENGTH)
        if not line.endswith(b"\n") or stream.tell() > 16 * BLOCK_LENGTH:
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
    while text := stream.read(BLOCK_LENGTH):
        rest = stream.readline(BLOCK_LENGTH)
        text += rest
        for _ in range(100 if '"' in text and text.count('"') % 2 else 0):
            text += (more := stream.readline(BLOCK_LENGTH))  # A quoted cell may span lines.
            if more.count('"') % 2:
                break
        if "\0" in text or len(rest) == BLOCK_LENGTH:
            line += text.count("\n", 0, text.find("\0"))
            raise FormatError(f"line {line} is not text, so the file is damaged or misnamed")
        yield line, text if text.endswith("\n") else text + "\n"
        newlines = np.frombuffer(encode(text), np.uint8) == ord("\n")  # Quicker than `str.count`.
        line += int(np.count_nonzero(newlines)) or text.count("\r")


def in_batches(work: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
    """`map(work, items)` on the thread pool, holding only a few results at a time."""
    remaining = iter(items)
    while batch := list(islice(remaining, 2 * thread_count())):
        yield from parallel_map(work, batch)
