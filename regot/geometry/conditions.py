"""Conditions such as `classification == 2 and z < 300`. They are parsed, never run as code."""

import operator
import re
from collections import deque
from collections.abc import Callable
from functools import reduce
from typing import Any, NoReturn

import numpy as np

from regot.errors import RegotError
from regot.geometry.cloud import Cloud

COMPARISONS = {
    "==": operator.eq,
    "=": operator.eq,
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
}
NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
WORD = re.compile(r"""[=!<>]=?|[()]|"[^"]*"|'[^']*'|[^\s=!<>()"']+|\S""")
DEEPEST = 50  # Brackets. Python's own stack ends not far beyond.


def rows_where(cloud: Cloud, condition: str, name: str) -> np.ndarray:
    """A mask of the points that meet `condition`, which messages call `name`."""
    rows = _Parser(condition, name, cloud).whole()
    if not rows.any():
        raise RegotError(f"{name}: no point of {cloud.name} has {condition}; loosen it")
    return rows


def check_condition(condition: str, name: str) -> None:
    """Refuse one that no cloud could meet, before any is read."""
    _Parser(condition, name, None).whole()


class _Parser:
    """Works the mask out as it reads. `and` binds more tightly than `or`."""

    def __init__(self, condition: str, name: str, cloud: Cloud | None) -> None:
        self.condition, self.name, self.cloud, self.depth = condition, name, cloud, 0
        self.words = deque(WORD.findall(str(condition)))

    def whole(self) -> np.ndarray:
        rows = self.either()
        return self.refuse() if self.words else rows

    def either(self) -> np.ndarray:
        return self.joined("or", operator.or_, lambda: self.joined("and", operator.and_, self.term))

    def joined(self, word: str, join: Callable[..., Any], part: Callable[[], Any]) -> np.ndarray:
        rows = part()
        while self.accept(word):
            rows = join(rows, part())
        return rows

    def term(self) -> np.ndarray:
        if self.depth < DEEPEST and self.accept("("):
            self.depth += 1
            rows = self.either()
            self.depth -= 1
            return rows if self.accept(")") else self.refuse()
        words, tests = [self.operand()], []
        while self.words and self.words[0] in COMPARISONS:  # As in 0 < z < 5.
            tests.append(COMPARISONS[self.words.popleft()])
            words.append(self.operand())
            if bool(NUMBER.fullmatch(words[-2])) == bool(NUMBER.fullmatch(words[-1])):
                self.refuse()
        if not tests:
            self.refuse()
        values = [float(word) if NUMBER.fullmatch(word) else self.column(word) for word in words]
        return reduce(operator.and_, (test(*values[i : i + 2]) for i, test in enumerate(tests)))

    def operand(self) -> str:
        if not self.words or self.words[0][0] in "=!<>()":
            self.refuse()
        return self.words.popleft()

    def accept(self, word: str) -> bool:
        found = bool(self.words) and self.words[0].lower() == word
        return found and bool(self.words.popleft())

    def columns(self) -> dict[str, np.ndarray]:
        if self.cloud is None:
            return {}
        fields = self.cloud.fields.items()
        numeric = {
            key: each for key, each in fields if each.ndim == 1 and each.dtype.kind in "buif"
        }
        return dict(zip("xyz", self.cloud.points.T, strict=False)) | numeric

    def column(self, word: str) -> np.ndarray:
        if self.cloud is None:
            return np.zeros(1)
        columns, word = self.columns(), word.strip("\"'")
        alike = [key for key in columns if key.lower().removeprefix("scalar_") == word.lower()]
        if word in columns or len(alike) == 1:
            return columns[word if word in columns else alike[0]]
        raise RegotError(
            f"{self.name}: {self.cloud.name} has no field {word!r} that holds numbers; "
            f"choose from {', '.join(columns)}"
        )

    def refuse(self) -> NoReturn:
        fields = f"; the fields are {', '.join(self.columns())}" if self.cloud else ""
        raise RegotError(
            f"{self.name}: cannot read {str(self.condition)[:200]!r}; compare fields with numbers, "
            f"as in 'classification == 2 and z < 300'{fields}"
        )
