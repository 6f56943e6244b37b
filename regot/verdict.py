"""Whether to trust a pose, and one sentence on why."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from regot.contest import Candidate, Contest


class Verdict(StrEnum):
    OK = "ok"
    AMBIGUOUS = "ambiguous"
    DEGENERATE = "degenerate"
    FAILED = "failed"


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: str
    alternative: np.ndarray | None = None
    free_motions: tuple[str, ...] = ()


FREE = 0.004


def judge(contest: Contest, chosen: Candidate) -> Judgement:
    rival, e = contest.rival(chosen), chosen.evidence
    if e.firmness[0] < FREE and e.agreement > 0.5:
        return Judgement(Verdict.DEGENERATE, "A motion is free.")
    if e.support < 0.01:
        return Judgement(Verdict.FAILED, "Too little of the surfaces coincides.")
    if rival and rival.score > 0.7 * chosen.score:
        return Judgement(Verdict.AMBIGUOUS, "A distinct pose fits about as well.", rival.pose)
    return Judgement(Verdict.OK, "The surfaces coincide.")
