"""What judging a pose ends in."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np


class Verdict(StrEnum):
    OK = "ok"
    AMBIGUOUS = "ambiguous"
    DEGENERATE = "degenerate"
    FAILED = "failed"


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: str
    alternative: np.ndarray | None = None  # In the files' coordinates.
    free_motions: tuple[str, ...] = ()
