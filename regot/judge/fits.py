"""What one fit shows by itself: how much it is worth, and which motions it leaves free."""

from regot.judge.evidence import Fit

ANY_CORNER = {2: 0.6, 3: 1.6}  # In facets, by dimension: any corner fits any other.
SPOTLESS = 0.02  # Of its facets: so little contradicts such a fit.
TOUCHING, AGREEING = 0.35, 0.75  # A share and an agreement that are a fit, even of few facets.
MOSTLY = 0.85  # Of its facets: the score of a pose that little contradicts.
OWN_BODY = 0.5  # In facets: more than edges give, and enough for a thing that has moved.
FAULTLESS = 0.5, 0.85, 0.75  # The least share and `clean` of such a fit, and the most `behind`.
UPSIDE_DOWN = 0.25  # The `behind` of open ground that lies so: most of it is only grazed.
STRAY_FACETS = 0.04  # What edges contradict at a true pose.
COVERING, AT_ODDS = 0.8, 0.7  # Of a pose's voxels: about as many. An agreement that is a repeat's.
RAGGED = 0.7  # With less `clean`, surfaces cross each other, and coincide in part by chance.
SHARP = 0.9  # The `clean` at which a contradiction is no noise.

# Free motions.
FREE = 0.004  # A constraint under this is none,
OF_ROUGHNESS, FLAT = 0.15, 1e-6  # unless it is this much of the squared roughness, plus this.
IN_PART = {2: 0.5, 3: 0.2}  # A share that two walls or floors have by chance.
CLEAN, NEARLY, NOISY = 0.95, 0.8, 0.7  # The least `clean` for that; or `close`, with less `clean`.


def worth(fit: Fit) -> float:
    """The facets that count against chance: contradictions are doubly telling."""
    left = max(fit.facets - fit.contradicted, 0) * min(fit.clean / RAGGED, 1)
    return left**2 / max(fit.facets, 1e-9) * (1 - fit.behind)


def is_solid(fit: Fit, dim: int) -> bool:
    """Whether the surfaces do fit, whatever else may fit as well."""
    agreeing = fit.share >= TOUCHING and fit.agreement >= AGREEING
    return agreeing or has_many(fit, dim) or is_faultless(fit)


def is_disturbed(fit: Fit, dim: int) -> bool:
    """Whether most of the scans fit closely, in more than a corner, though things came or went."""
    meets = fit.share >= FAULTLESS[0] and fit.clean >= SHARP
    return meets and fit.contradicted >= OWN_BODY and fit.score >= ANY_CORNER[dim]


def has_many(fit: Fit, dim: int, clean: float = MOSTLY) -> bool:
    return fit.score >= max(2 * ANY_CORNER[dim], clean * fit.facets)


def is_faultless(fit: Fit) -> bool:
    """From its far side, a symmetric part has few facets in common with itself, and no fault."""
    share, clean, behind = FAULTLESS
    sound = fit.contradicted < OWN_BODY and fit.clean >= clean and fit.behind < behind
    return sound and fit.share >= share


def is_spotless(fit: Fit) -> bool:
    return is_sound(fit) and fit.contradicted < STRAY_FACETS and fit.share >= TOUCHING


def is_sound(fit: Fit) -> bool:
    """Whether little conflicts, and not merely because one floor lies upside down on the other."""
    return fit.clean >= FAULTLESS[1] and fit.behind < UPSIDE_DOWN


def weak_count(fit: Fit) -> int:
    """How many motions are held by no more than the normals' own noise could fake."""
    least = min(FREE, OF_ROUGHNESS * fit.roughness**2 + FLAT)
    return max(sum(each < least for each in fit.constraints) - fit.pinned, 0)


def free_count(fit: Fit, dim: int) -> int:
    """How many motions are free, where the surfaces do lie on each other."""
    in_part = fit.share >= IN_PART[dim] and fit.clean >= CLEAN
    noisily = fit.close >= NEARLY and fit.clean >= NOISY
    # From opposite sides, a part's edges clash although nothing contradicts the pose.
    spotless = is_faultless(fit) and fit.contradicted <= SPOTLESS * fit.facets
    return weak_count(fit) if in_part or noisily or spotless else 0
