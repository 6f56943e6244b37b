"""The verdict, as a pure function of the evidence."""

from enum import Enum

from regot.judge.evidence import Evidence, Fit, Freed, Pattern, Rival, Witnesses
from regot.judge.fits import (
    ANY_CORNER,
    FREE,
    MOSTLY,
    OWN_BODY,
    SPOTLESS,
    TOUCHING,
    free_count,
    has_many,
    is_disturbed,
    is_solid,
    weak_count,
    worth,
)
from regot.judge.patterns import HOLDING, MATCHING, is_telling, pattern_rival
from regot.judge.refuting import has_body, refutes
from regot.judge.rivalry import (
    TWIN,
    better_rival,
    contends,
    is_comparable,
    is_lesser_body,
    is_mirrored,
    is_other_hand,
)
from regot.judge.suspicion import is_suspect
from regot.judge.verdict import Verdict

# Chance, in facets, by dimension. Beyond any corner, what mirrored poses and rivals reach shows
# what else these two scans allow, up to a limit: a symmetric scene allows anything.
OF_MIRROR, OF_RIVAL = {2: 0.6, 3: 0.8}, 0.4
MOST_CHANCE = {2: 1.8, 3: 6.0}
LARGELY = 0.5, 0.55  # For a spotless fit with this share, the limit is this much of that;
PROVEN, REPEAT = 0.25, 0.75  # or this much, once a larger fit that is this clean is refuted.
BY_PIECES = 1.5, 1.5, 1.35, 1.0, 0.9, 0.75  # In 2-D, times chance, for 0 to 5 pieces or more.
BARE_CORNER = 2, 1.6  # So few pieces, which fit as well mirrored, multiply it by this too.
WALL, DOOR = 16, 0.75  # Points in free space that add a facet to it, as walls stay; and the most.
FEWEST_VOXELS = 20  # Any two clouds share this many somewhere;
LEAST_CLEAN = 0.45  # and two bushes many facets, with more in conflict than not.
WHOLE = 0.7, 0.6, 0.9  # One surface throughout: shares of the smaller and larger, and agreement.
GENTLE = 0.6, 0.7, 1000  # Ground of few facets that agrees bump for bump: relief, tight and voxels.
FIRM = {2: 0.005, 3: 0.0}  # For ok. The few points of a sweep fake more than its roughness shows.
SEATED = 0.4  # The agreement that a pose needs under `FREE`: with less, what holds it is not home.
ON_SURFACE = 5.0  # Times the source's noise.

# Assumptions, and poses that regot did not fit.
FREED_GAP = 0.25  # In voxels: a freed motion must move the source this far,
FREED_GAIN, FREED_RESIDUAL = 1.2, 0.7  # and multiply its score, or its residual, by this.
FREED_FACETS, FREED_VOXELS = 0.5, 200  # A gain in fewer facets, or on fewer voxels, is luck.
FAR_GAIN = 1.1  # Of both score and voxels: enough where it moves the source by `MISS_RADII`.
# Between these, a scale is the scanner's own error, unless something else shows it.
RIGID, SCANNER_SCALE = 1e-6, 0.045
OTHER_UNIT = 8.0, 200.0  # The ratio of sizes that suggests one; and at which a speck fits anywhere.
# How far such a pose may be from the best fit: this much of a voxel; or this many median residuals,
# if it has no more than this many times the best fit's; and never more than this much of a radius.
MISS_VOXELS, MISS_NOISES, MISS_RESIDUAL, MISS_RADII = 0.1, 8, 2.2, 0.036
UNDER_PATTERN = 0.7, 0.85  # The least `clean` of the surfaces that carry it, and the most `behind`.


class Finding(Enum):
    """The test that decided."""

    UNMATCHED = Verdict.FAILED, "unmatched"
    SPARSE = Verdict.FAILED, "sparse"
    NO_SURFACE = Verdict.FAILED, "no surface"
    APART = Verdict.FAILED, "apart"
    SIZES = Verdict.FAILED, "sizes"
    ASSUMED = Verdict.FAILED, "assumed"
    REFUTED = Verdict.FAILED, "refuted"
    BEATEN = Verdict.FAILED, "beaten"
    MIRRORED = Verdict.FAILED, "mirrored"
    OFF_SURFACE = Verdict.FAILED, "off surface"
    LOOSE = Verdict.FAILED, "loose"
    CHANCE = Verdict.FAILED, "chance"
    MISSED = Verdict.FAILED, "missed"
    PATTERN_ALONE = Verdict.FAILED, "pattern alone"
    PATTERN_FAINT = Verdict.FAILED, "pattern faint"
    PATTERN_MISSED = Verdict.FAILED, "pattern missed"
    FREE = Verdict.DEGENERATE, "free"
    TIED = Verdict.AMBIGUOUS, "tied"
    TWO_BODIES = Verdict.AMBIGUOUS, "two bodies"
    PATTERN_TIED = Verdict.AMBIGUOUS, "pattern tied"
    PATTERN = Verdict.OK, "pattern"
    COPIES = Verdict.OK, "copies"
    TOLD_APART = Verdict.OK, "told apart"
    FITS = Verdict.OK, "fits"

    @property
    def verdict(self) -> Verdict:
        return self.value[0]


def decide(evidence: Evidence) -> Finding:
    if not evidence.matched:
        return Finding.UNMATCHED
    if evidence.bare:
        return Finding.SPARSE
    if evidence.pattern and is_telling(evidence.pattern):
        return _of_pattern(evidence, evidence.pattern)
    finding = _of_surfaces(evidence)
    if finding.verdict != Verdict.FAILED and _misses(evidence):
        finding = Finding.MISSED
    if finding.verdict == Verdict.FAILED and evidence.copies:
        return Finding.COPIES
    unlike = max(evidence.sizes, 1 / evidence.sizes)
    vague = finding in (Finding.APART, Finding.CHANCE, Finding.LOOSE, Finding.OFF_SURFACE)
    if finding.verdict != Verdict.OK and unlike > OTHER_UNIT[0 if vague else 1]:
        return Finding.SIZES
    return finding


def _of_surfaces(evidence: Evidence) -> Finding:
    fit, dim = evidence.fit, evidence.dim
    if fit is None:
        return Finding.NO_SURFACE
    if better := better_rival(evidence):
        return Finding.REFUTED if refutes(better.fit, better.reversed(fit), dim) else Finding.BEATEN
    if fit.close == 0:
        return Finding.APART
    if evidence.freed and gains(evidence.freed):
        return Finding.ASSUMED if is_solid(evidence.freed.fit, dim) else Finding.CHANCE
    if free_count(fit, dim):
        if evidence.off_surface <= ON_SURFACE:
            return Finding.FREE
        # Among many facets, some that only one scan saw lie close over others.
        return Finding.TIED if has_many(fit, dim) and contender(evidence) else Finding.OFF_SURFACE
    tied, stands_out = contender(evidence), confidence(evidence) >= 1
    if is_mirrored(evidence) or (is_other_hand(evidence) and not tied):
        return Finding.MIRRORED
    fits = stands_out or is_solid(fit, dim) or is_disturbed(fit, dim)
    if tied and (fits or is_lesser_body(fit, tied, dim)):
        both = has_body(tied.against) and has_body(tied.backing)
        return Finding.TWO_BODIES if both else Finding.TIED
    if tied or not stands_out or not evidence.challenged:
        return Finding.CHANCE
    # Where a few details are all that holds it, and others have moved, these may have moved too.
    seated = fit.constraints[0] >= FREE or (fit.agreement >= SEATED and fit.contradicted < OWN_BODY)
    if weak_count(fit) or not seated or (fit.constraints[0] < FIRM[dim] and not fit.pinned):
        return Finding.LOOSE
    close = any(is_comparable(fit, rival, dim) for rival in evidence.rivals)
    return Finding.TOLD_APART if close else Finding.FITS


def _of_pattern(evidence: Evidence, pattern: Pattern) -> Finding:
    fit = evidence.fit
    if fit is None or fit.clean < UNDER_PATTERN[0] or fit.behind > UNDER_PATTERN[1]:
        return Finding.PATTERN_ALONE
    if pattern.likeness.hold_certainty < HOLDING[1]:
        return Finding.PATTERN_FAINT
    if evidence.miss > max(MISS_RADII * evidence.radius, evidence.voxel):
        return Finding.PATTERN_MISSED
    return Finding.PATTERN if pattern_rival(pattern) is None else Finding.PATTERN_TIED


def chance(evidence: Evidence) -> float:
    """The facets that these two scans could share by chance."""
    assert evidence.fit is not None
    fit, dim = evidence.fit, evidence.dim
    mirror = max(evidence.mirror.fit.score, 0) if evidence.mirror else 0
    others = [each.fit.score for each in evidence.rivals if not refutes(fit, each, dim)]
    # A pose that has refuted a larger fit has shown that the scene repeats, and which bay it is.
    proven = any(
        each.fit.score > fit.score and has_many(each.fit, dim, REPEAT) and refutes(fit, each, dim)
        for each in evidence.rivals
        if each.fit.clean >= REPEAT
    )
    spotless = fit.contradicted <= SPOTLESS * fit.facets and (proven or fit.share >= LARGELY[0])
    most = MOST_CHANCE[dim] * (1 if not spotless else PROVEN if proven else LARGELY[1])
    facets = ANY_CORNER[dim] + min(OF_MIRROR[dim] * mirror + OF_RIVAL * max([0, *others]), most)
    if (pieces := evidence.pieces) is None:
        return facets
    facets *= BY_PIECES[min(pieces, len(BY_PIECES) - 1)]
    twin = evidence.mirror and mirror >= TWIN * fit.score and not refutes(fit, evidence.mirror, dim)
    bare = twin and pieces <= BARE_CORNER[0]
    return facets * (BARE_CORNER[1] if bare else 1) + min(evidence.misplaced / WALL, DOOR)


def confidence(evidence: Evidence) -> float:
    """How far the pose stands out from chance; from 1 up, it does."""
    fit = evidence.fit
    if evidence.pattern and fit and fit.clean >= UNDER_PATTERN[0]:
        return evidence.pattern.likeness.certainty / MATCHING[1]
    if fit is None or fit.voxels < FEWEST_VOXELS or fit.clean < LEAST_CLEAN:
        return 0.0
    smaller, larger, agreement = WHOLE
    whole = fit.share >= smaller and fit.share_of_larger >= larger and fit.agreement >= agreement
    relief, tight, voxels = GENTLE
    gentle = fit.relief >= relief and fit.tight >= tight and fit.voxels >= voxels
    # Whatever travels with the sensor coincides throughout, and so does a part's wrong half.
    whole &= fit.score >= MOSTLY * fit.facets and fit.contradicted < OWN_BODY and not fit.unmoved
    plain = whole or (gentle and fit.share >= TOUCHING)
    return max(worth(fit) / chance(evidence), float(plain and evidence.dim == 3))


def is_overwhelming(fit: Fit, dim: int) -> bool:
    """Whether it is beyond chance whatever other poses may reach, and little contradicts it."""
    beyond = worth(fit) >= ANY_CORNER[dim] + MOST_CHANCE[dim]
    return beyond and fit.score >= MOSTLY * fit.facets and not is_suspect(fit)


def contender(evidence: Evidence) -> Rival | None:
    fit, dim, pattern = evidence.fit, evidence.dim, evidence.pattern
    if fit and pattern and (number := pattern_rival(pattern)) is not None:  # Alike in shape.
        return Rival(fit, Witnesses(), Witnesses(), gap=pattern.rivals[number].gap)
    return next((each for each in evidence.rivals if fit and contends(fit, each, dim)), None)


def gains(freed: Freed) -> bool:
    """Whether freeing the motions that are held fits clearly better."""
    free, held = freed.fit, freed.held
    more = free.score > FREED_GAIN * held.score and not RIGID < abs(freed.scale - 1) < SCANNER_SCALE
    wider = free.score > FAR_GAIN * held.score and free.voxels > FAR_GAIN * held.voxels
    more |= wider and freed.drift > MISS_RADII
    more &= free.score > held.score + FREED_FACETS
    measured = free.voxels >= max(MOSTLY * held.voxels, FREED_VOXELS)
    tighter = measured and free.residual < FREED_RESIDUAL * held.residual
    return freed.gap > FREED_GAP and (more or tighter)


def _misses(evidence: Evidence) -> bool:
    miss, noise = evidence.miss, evidence.noise
    explained = miss <= MISS_NOISES * noise and evidence.distance <= MISS_RESIDUAL * noise
    slight = miss <= MISS_VOXELS * evidence.voxel
    return miss > MISS_RADII * evidence.radius or not (slight or explained)
