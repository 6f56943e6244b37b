"""When colour or intensity tells a pose, and when a rival matches as well."""

from regot.judge.evidence import Likeness, Pattern

MATCHING = 0.4, 7.5  # A correlation and its certainty, which few searches reach by chance.
STRONG, UNMISTAKABLE = 0.6, 0.8  # Under these correlations, a match and an ok also need
PATTERN_LEAD = 2.0  # this many times the score of any rival, which shows what chance can do.
RIVAL_CERTAINTY = 5.0  # A rival with this much contends, however little of the scan it covers,
MISMATCH = 1.25, 0.05  # unless 1 − its correlation is this many times the pose's, plus this.
HOLDING = 0.004, 3.0  # A hold and its certainty. Stripes, rings and shading have none.
FAINT_HOLD = 2.0  # The certainty that is enough to offer a pose where shape has none.


def is_match(likeness: Likeness) -> bool:
    return likeness.correlation >= MATCHING[0] and likeness.certainty >= MATCHING[1]


def is_telling(pattern: Pattern) -> bool:
    """Whether the pattern is one and the same, lies on the scene, and fixes what shape does not."""
    own = pattern.likeness
    leads = all(own.score >= PATTERN_LEAD * each.score for each in pattern.rivals)
    held = own.hold >= HOLDING[0] and own.hold_certainty >= (FAINT_HOLD if leads else HOLDING[1])
    same = is_match(own) and (leads or own.correlation >= STRONG)
    return same and held and pattern.searched and not pattern.with_sensor


def pattern_rival(pattern: Pattern) -> int | None:
    """The first that could be the truth. More overlap proves nothing: tiles match anywhere."""
    own = pattern.likeness
    allowed = MISMATCH[0] * (1 - own.correlation) + MISMATCH[1]
    for number, rival in enumerate(pattern.rivals):
        alike = rival.certainty >= RIVAL_CERTAINTY and 1 - rival.correlation < allowed
        if alike or (own.correlation < UNMISTAKABLE and own.score < PATTERN_LEAD * rival.score):
            return number
    return None
