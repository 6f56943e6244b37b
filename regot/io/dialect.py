"""How a text table is laid out: its delimiter, its decimal mark, and the lines above its rows."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path

from regot.io import names, text
from regot.io.files import FormatError

SEPARATORS = "\t", ";", ",", "|", ""  # The last is white space.
# A spreadsheet's error, such as #DIV/0!, is a damaged cell and not a comment.
REMARK = re.compile(r"\s*(?!#N/A|#[A-Z/0]+[!?][,;\t])(#|//|%)+\s*")
SPACED_WORD = re.compile(r'"((?:[^"]|"")*)"|(\S+)')
BRACKETED = re.compile(r"\s+(?=[(\[][^)\]]*[)\]])")
PROSE = {
    "and",
    "in",
    "are",
    "of",
    "the",
    "with",
    "by",
    "for",
    "from",
}  # "x, y and z in metres" is a title.
SPACED_CELL = re.compile(r"[^\W\d] +\S|(^|\t)-?\d{1,3}([ \xa0\u202f]\d{3})+[.,]\d+(\t|$)")
SENTENCE = re.compile(r"[A-Z][a-z]+( [a-z]{2,})+\W*")
POLAR = re.compile(r"range|azimuth|theta|phi|rho|angle|bearing", re.IGNORECASE)
MAX_LINES_ABOVE = 2000
SAMPLE_LINES = 200
VOTERS = 12  # Lines that choose the dialect, spread over the sample.


@cache
def _number_pattern(mark: str) -> re.Pattern[str]:
    point, other = re.escape(mark), re.escape("," if mark == "." else ".")
    plain = rf"(\d+({point}\d+|\.(?<={point}))?|{point}\d+)(e[-+]?\d+)?|nan|inf|infinity"
    # A lone "1,234" could be either kind of number, so grouping needs a second separator.
    grouped = rf"\d{{1,3}}(({other}\d{{3}})+({point}\d+|{other}\d{{3}})"
    grouped += rf"|([ '’\xa0\u202f]\d{{3}})+({point}\d+)?)"
    return re.compile(rf"[-+−]?({plain}|{grouped})", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True)
class Dialect:
    delimiter: str = ""
    mark: str = "."

    def cells(self, line: str) -> list[str]:
        if not self.delimiter:
            if '"' not in line:
                return line.split()
            return [word or quoted.replace('""', '"') for quoted, word in SPACED_WORD.findall(line)]
        cells = line.split(self.delimiter)
        if '"' in line and len(line) < csv.field_size_limit():
            cells = next(csv.reader([line], delimiter=self.delimiter, skipinitialspace=True))
        return [cell.strip() for cell in cells]

    def is_number(self, cell: str) -> bool:
        return _number_pattern(self.mark).fullmatch(cell) is not None

    def number(self, cell: str) -> float | None:
        if not self.is_number(cell):
            return None
        bare = re.sub(rf"[^\w+\-{self.mark}]", "", cell.replace("−", "-"))
        return float(bare.replace(",", "."))

    def labels(self, line: str) -> list[str]:
        """The cells of a header line, which may be a comment, and may say "x (m)"."""
        line = line[match.end() :] if (match := REMARK.match(line)) else line
        if self.delimiter:
            return self.cells(line)
        return [cell.replace("\0", " ") for cell in self.cells(BRACKETED.sub("\0", line))]


@dataclass(frozen=True)
class TableShape:
    dialect: Dialect
    above: list[str]  # The lines before the first row.
    header: int | None  # Which of them names the columns.
    labels: list[str]
    count: int | None  # Which of them counts the rows.
    sample: list[list[str]]  # Some rows, all of the table's width.

    @property
    def width(self) -> int:
        return len(self.sample[0])

    def text_columns(self) -> set[int]:
        """The columns that are mostly words."""
        columns = zip(*self.sample[:: len(self.sample) // 20 + 1], strict=True)
        words = ([c and not self.dialect.is_number(c) for c in cells] for cells in columns)
        return {i for i, each in enumerate(words) if 2 * sum(map(bool, each)) > len(each)}


def read_shape(path: Path) -> TableShape:
    with text.open_text(path) as stream:
        _, block = next(text.blocks(stream), (1, ""))
    return _sniff(block.split("\n", MAX_LINES_ABOVE)[:-1])


def _sniff(lines: list[str]) -> TableShape:
    """The shape of a table, from the lines that it begins with."""
    found = (i for i, line in enumerate(lines) if line.strip(" \t;,|") and not REMARK.match(line))
    filled = list(islice(found, SAMPLE_LINES))
    voters = [lines[i] for i in filled[:: -(len(filled) // VOTERS + 1)]]
    dialect = _vote(voters, padded=all("\t\t" in s for s in lines[:SAMPLE_LINES] if "\t" in s))

    def pattern(line: str) -> tuple[bool, ...]:
        return tuple(map(dialect.is_number, dialect.cells(line)))

    patterns = Counter(p for p in map(pattern, reversed(voters)) if sum(p) >= 2)
    if not patterns:
        raise FormatError("holds no row of two or more numbers", "give a table of x, y, z")
    usual = patterns.most_common(1)[0][0]
    surely = next(i for i in filled if pattern(lines[i]) == usual)
    header, labels = _header(lines[:surely], dialect, len(usual))
    top = dialect.cells(lines[filled[0]])
    numbered = [cell for cell in top if cell] == list(map(str, range(len(top) - (not top[0]))))
    if header is None and numbered and len(top) > 2 and any("." in line for line in voters):
        header, labels = filled[0], top  # What pandas calls the columns of an array.
        surely = next(i for i in filled[1:] if pattern(lines[i]) == usual)

    def is_row(index: int) -> bool:
        """A damaged first row must be refused, not skipped as a title."""
        cells, numbers = dialect.cells(lines[index]), sum(pattern(lines[index]))
        words = sum(map(bool, cells)) - numbers
        if header is not None:
            return index > header and numbers > 0 and numbers + words > 1
        return numbers >= 2 and words <= usual.count(False) + (len(cells) == len(usual))

    first = next(i for i in filled if i == surely or is_row(i))
    whole = [i for i in filled if i < first and re.fullmatch(r"\s*\d+[\s;,|]*", lines[i])]
    rows = [dialect.cells(lines[i]) for i in filled if i >= first]
    width = len(usual)
    if header is None:  # Names that say nothing of the axes are still names.
        for i in [i for i in range(first) if lines[i].strip(" \t;,|") and i not in whole][-1:]:
            if _could_name(lines[i], dialect, width, apart=not lines[i + 1].strip()):
                header, labels = i, dialect.labels(lines[i])
    sample = [row for row in rows if len(row) == width]
    while not any(row[width - 1] for row in sample) and not any(labels[width - 1 :]):
        width -= 1  # A delimiter at the end of each line.
    if header is not None and (len(labels) < width or any(labels[width:])):
        raise FormatError(
            f"line {header + 1} names {len(labels)} columns, and line {surely + 1} holds {width}",
            "mend the header; with decimal commas, separate columns by semicolons",
        )
    sample, count = [row[:width] for row in sample], max(whole, default=None)
    return TableShape(dialect, lines[:first], header, labels[:width], count, sample)


def _could_name(line: str, dialect: Dialect, width: int, apart: bool) -> bool:
    """Whether the last line above the rows is a header, and not a title or a remark."""
    labels = dialect.labels(line)
    if len(labels) != width or any(map(dialect.is_number, labels)) or not all(labels[1:]):
        return False
    prose = apart or PROSE & set(line.lower().split()) or SENTENCE.fullmatch(line)
    remark = REMARK.match(line) and width < 4  # Where x, y and z have no other place.
    return bool(dialect.delimiter or POLAR.search(line) or not (prose or remark))


def _vote(lines: list[str], padded: bool) -> Dialect:
    """The dialect that finds the most numbers. Tabs are white space where they are `padded`."""
    joined = "".join(lines)
    delimiters = [d for d in SEPARATORS if d in joined]
    candidates = [Dialect(d, mark) for d in delimiters for mark in ".,"[: 1 + ("," in joined)]]

    # Spaces within cells that something else separates are not delimiters.
    tabbed = all("\t" in line for line in lines) and any(map(SPACED_CELL.search, lines))
    mixed = tabbed or all(re.search(r"[;|]", line) for line in lines)

    def score(dialect: Dialect) -> tuple[int, bool]:
        numbers = [sum(map(dialect.is_number, dialect.cells(line))) for line in lines]
        total = sum(n for n in numbers if n > 1) if dialect.delimiter or not mixed else 0
        return total, not (padded and dialect.delimiter == "\t")

    return max(candidates, key=score) if len(candidates) > 1 else candidates[0]


def _header(lines: list[str], dialect: Dialect, width: int) -> tuple[int | None, list[str]]:
    """The last line that names an x and a y. Its delimiter need not be that of the rows."""
    for index in reversed(range(len(lines))):
        for delimiter in (dialect.delimiter, ",", ""):
            labels = Dialect(delimiter).labels(lines[index])
            labels = labels[1:] if labels and labels[0].endswith(":") else labels  # "Columns:"
            prose = len(labels) != width and not PROSE.isdisjoint(lines[index].lower().split())
            numbers = any(map(dialect.is_number, labels))
            if names.names_axes(labels) and not numbers and not prose:
                return index, labels
    return None, []
