"""The verdict, as a pure function of the evidence. Every threshold that decides one is here."""

from enum import Enum

from regot.judge.evidence import Evidence, Fit, Freed, Likeness, Pattern, Rival, Witnesses
from regot.judge.verdict import Verdict

# Chance, in facets, by dimension. Any corner fits any other; and what mirrored poses and rivals
# reach shows what else these two scans allow, up to a limit: a symmetric scene allows anything.
ANY_CORNER = {2: 0.6, 3: 1.6}
OF_MIRROR, OF_RIVAL = {2: 0.6, 3: 0.8}, 0.4
MOST_CHANCE = {2: 1.8, 3: 6.0}
BY_PIECES = 1.5, 1.5, 1.35, 1.0, 0.9, 0.75  # In 2-D, times chance, for 0 to 5 pieces or more.
SPOTLESS = 0.5, 0.02, 0.55  # With this share, and this little contradicted, the limit is this.
PROVEN, REPEAT = 0.25, 0.75  # Or this much, once a larger fit that is this clean is refuted.
FEWEST_VOXELS = 20  # Any two clouds share this many somewhere;
LEAST_CLEAN = 0.45  # and two bushes many facets, with more in conflict than not.
WHOLE = 0.7, 0.6, 0.9  # One surface throughout: shares of the smaller and larger, and agreement.
GENTLE = 0.6, 0.7, 1000  # Ground of few facets that agrees bump for bump: relief, tight and voxels.
TOUCHING, AGREEING = 0.35, 0.75  # A share and an agreement that are a fit, even of few facets.
MOSTLY = 0.85  # Of its facets: the score of a pose that little contradicts.

# Rivals.
CONTENDING = 0.4  # Of the pose's score. A repeat that is one bay along reaches 0.5 or more;
REMOTE = 0.2  # one farther along counts from this, if it is a clean fit of many facets.
COVERING = 0.8  # Of the pose's voxels. A rival with fewer needs a firm hold, and so not less than
SLIDING, AT_ODDS = 0.3, 0.7  # these shares of the pose's support and of its agreement;
OWN_BODY = 0.5  # or else this many facets of witnesses of its own, as a second rigid body has.
FAULTLESS = 0.5, 0.85, 0.75  # Any score contends with this share, this clean, and no more behind.
FEWEST_WITNESSES = {2: 4, 3: 6}  # Points. At the true pose, edges give a few false ones.
LEAST_WITNESSED, MANY_WITNESSES = 0.15, 40  # With fewer facets, as on a long wall, it takes more.
MISSED_ANYWAY = 0.2  # Facets. Beams miss thin and far things at the true pose too.
OUTWEIGH, OUTWEIGH_UNMOVED = 3.0, 10.0  # Times the witnesses on the other side.
TWIN = 0.7  # Of the pose's score: a rival that differs from it in details alone.
ALIKE = 0.6  # Or of its facets, if the rival has a touching share.
STEADY = 1.5  # Witnesses against a twin, over what contradicts the pose itself.
LIKENESS, STRAY_FACETS = 8.0, 0.04  # The same if the twin overlaps more; less what edges give.
TIGHTER, LOOSEST = 3.0, 0.01  # A residual this many times smaller decides, if the larger is this.
MIRROR_LEAD = 1.15

# Free motions.
FREE = 0.004  # A constraint under this is none,
OF_ROUGHNESS, FLAT = 0.15, 1e-6  # unless it is this much of the squared roughness, plus this.
FIRM = {2: 0.005, 3: 0.0}  # For ok. The few points of a sweep fake more than its roughness shows.
SEATED = 0.4  # The agreement that a pose needs under `FREE`: with less, what holds it is not home.
IN_PART = {2: 0.5, 3: 0.2}  # A share that two walls or floors have by chance.
CLEAN, NEARLY, NOISY = 0.95, 0.8, 0.7  # The least `clean` for that; or `close`, with less `clean`.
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

# Colour and intensity.
MATCHING = 0.4, 7.5  # A correlation and its certainty, which few searches reach by chance.
STRONG, UNMISTAKABLE = 0.6, 0.8  # Under these correlations, a match and an ok also need
PATTERN_LEAD = 2.0  # this many times the score of any rival, which shows what chance can do.
RIVAL_CERTAINTY = 5.0  # A rival with this much contends, however little of the scan it covers,
MISMATCH = 1.25, 0.05  # unless 1 − its correlation is this many times the pose's, plus this.
HOLDING = 0.004, 3.0  # A hold and its certainty. Stripes, rings and shading have none.
FAINT_HOLD = 2.0  # The certainty that is enough to offer a pose where shape has none.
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
        return Finding.FREE if evidence.off_surface <= ON_SURFACE else Finding.OFF_SURFACE
    tied, stands_out = contender(evidence), confidence(evidence) >= 1
    if _is_mirrored(evidence):
        return Finding.MIRRORED
    if tied and (stands_out or is_solid(fit, dim) or _is_lesser_body(fit, tied, dim)):
        both = has_body(tied.against) and has_body(tied.backing)
        return Finding.TWO_BODIES if both else Finding.TIED
    if tied or not stands_out or not evidence.challenged:
        return Finding.CHANCE
    # Where a few details are all that holds it, and others have moved, these may have moved too.
    seated = fit.constraints[0] >= FREE or (fit.agreement >= SEATED and fit.contradicted < OWN_BODY)
    if weak_count(fit) or not seated or (fit.constraints[0] < FIRM[dim] and not fit.pinned):
        return Finding.LOOSE
    close = any(_is_comparable(fit, rival, dim) for rival in evidence.rivals)
    return Finding.TOLD_APART if close else Finding.FITS


def has_body(witnesses: Witnesses) -> bool:
    return witnesses.facets + witnesses.missed >= OWN_BODY


def _is_lesser_body(fit: Fit, rival: Rival, dim: int) -> bool:
    """Whether the pose fits much of the scans, and what contradicts it fits the rival."""
    share, clean, _ = FAULTLESS
    explained = rival.backing.facets >= fit.contradicted - OWN_BODY
    return fit.share >= share and fit.clean >= clean and explained and is_solid(rival.fit, dim)


def _of_pattern(evidence: Evidence, pattern: Pattern) -> Finding:
    fit = evidence.fit
    if fit is None or fit.clean < UNDER_PATTERN[0] or fit.behind > UNDER_PATTERN[1]:
        return Finding.PATTERN_ALONE
    if pattern.likeness.hold_certainty < HOLDING[1]:
        return Finding.PATTERN_FAINT
    if evidence.miss > max(MISS_RADII * evidence.radius, evidence.voxel):
        return Finding.PATTERN_MISSED
    return Finding.PATTERN if pattern_rival(pattern) is None else Finding.PATTERN_TIED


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


def worth(fit: Fit) -> float:
    """The facets that count against chance: contradictions are doubly telling."""
    return max(fit.facets - fit.contradicted, 0) ** 2 / max(fit.facets, 1e-9) * (1 - fit.behind)


def chance(evidence: Evidence) -> float:
    """The facets that these two scans could share by chance."""
    assert evidence.fit is not None
    fit, dim = evidence.fit, evidence.dim
    mirror = max(evidence.mirror.fit.score, 0) if evidence.mirror else 0
    others = [each.fit.score for each in evidence.rivals if not refutes(fit, each, dim)]
    # A pose that has refuted a larger fit has shown that the scene repeats, and which bay it is.
    proven = any(
        each.fit.score > fit.score and _has_many(each.fit, dim, REPEAT) and refutes(fit, each, dim)
        for each in evidence.rivals
    )
    spotless = fit.contradicted <= SPOTLESS[1] * fit.facets and (proven or fit.share >= SPOTLESS[0])
    most = MOST_CHANCE[dim] * (1 if not spotless else PROVEN if proven else SPOTLESS[2])
    facets = ANY_CORNER[dim] + min(OF_MIRROR[dim] * mirror + OF_RIVAL * max([0, *others]), most)
    pieces = evidence.pieces
    return facets * (1 if pieces is None else BY_PIECES[min(pieces, len(BY_PIECES) - 1)])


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
    return worth(fit) >= ANY_CORNER[dim] + MOST_CHANCE[dim] and fit.score >= MOSTLY * fit.facets


def is_solid(fit: Fit, dim: int) -> bool:
    """Whether the surfaces do fit, whatever else may fit as well."""
    agreeing = fit.share >= TOUCHING and fit.agreement >= AGREEING
    return agreeing or _has_many(fit, dim) or is_faultless(fit)


def _has_many(fit: Fit, dim: int, clean: float = MOSTLY) -> bool:
    return fit.score >= max(2 * ANY_CORNER[dim], clean * fit.facets)


def refutes(fit: Fit, rival: Rival, dim: int) -> bool:
    """Whether the scans tell for the pose and against the rival."""
    against, backing = rival.against, rival.backing
    enough = FEWEST_WITNESSES[dim] if against.facets > LEAST_WITNESSED else MANY_WITNESSES
    return (against.points >= enough and against.facets > _opposition(fit, backing)) or _is_tighter(
        fit, rival
    )


def _opposition(fit: Fit, backing: Witnesses) -> float:
    """The facets that it takes to outweigh a rival's witnesses."""
    if fit.unmoved:  # Whatever travels with the sensor fits so, however large it looms.
        return OUTWEIGH_UNMOVED * (backing.facets + backing.missed)
    return OUTWEIGH * (backing.facets + max(backing.missed - MISSED_ANYWAY, 0))


def _is_tighter(fit: Fit, rival: Rival) -> bool:
    tighter = rival.fit.residual > max(TIGHTER * fit.residual, LOOSEST)
    return rival.converged and tighter and fit.voxels >= CONTENDING * rival.fit.voxels


def _is_sizeable(fit: Fit, beside: Fit, dim: int) -> bool:
    """More overlap proves little: scans overlap most with one sensor where the other stood."""
    return fit.score >= (REMOTE if _has_many(fit, dim) else CONTENDING) * beside.score


def is_faultless(fit: Fit) -> bool:
    """From its far side, a symmetric part has few facets in common with itself, and no fault."""
    share, clean, behind = FAULTLESS
    sound = fit.contradicted < OWN_BODY and fit.clean >= clean and fit.behind < behind
    return sound and fit.share >= share


def _is_second_body(fit: Fit, rival: Rival, covering: float) -> bool:
    """Two bodies contradict each other's poses, so the lesser may score nothing."""
    return rival.backing.facets >= OWN_BODY and rival.fit.voxels >= covering * fit.voxels


def _is_comparable(fit: Fit, rival: Rival, dim: int) -> bool:
    # What contradicts the pose may have come or gone; but the rival needs no such excuse.
    spotless = rival.fit.contradicted < STRAY_FACETS and rival.fit.clean >= FAULTLESS[1]
    if spotless and rival.fit.share >= TOUCHING and fit.contradicted >= OWN_BODY / 2:
        return True
    if _is_second_body(fit, rival, COVERING) or is_faultless(rival.fit):
        return True
    if not _is_sizeable(rival.fit, fit, dim):
        return False
    least = LEAST_WITNESSED if fit.unmoved else OWN_BODY
    other, body = rival.fit, rival.backing.facets + rival.backing.missed >= least
    blamed = other.contradicted > max(OUTWEIGH * fit.contradicted, LEAST_WITNESSED)
    if body or (other.voxels >= COVERING * fit.voxels and not blamed):
        return True
    # Any two floors or walls meet: a rival that has only slid along them shows nothing.
    weak = other.support * other.agreement < SLIDING * fit.support * fit.agreement
    return not (weak_count(other) or (weak and other.agreement < AT_ODDS * fit.agreement))


def contends(fit: Fit, rival: Rival, dim: int) -> bool:
    """Whether the rival could be the truth, for all that the scans tell."""
    # Details decide between twins only if more of them stayed than came or went.
    alike = rival.fit.facets >= ALIKE * fit.facets or rival.fit.contradicted <= fit.contradicted
    alike &= rival.fit.share >= TOUCHING
    twin = (alike or rival.fit.score >= TWIN * fit.score) and not _is_tighter(fit, rival)
    fickle = twin and rival.against.facets < STEADY * fit.contradicted
    # Where they alone decide, against more overlap, a car may be lying on another like it.
    if rival.fit.facets > fit.facets and not _is_tighter(fit, rival):
        fickle |= rival.against.facets < LIKENESS * (fit.contradicted - STRAY_FACETS)
    # A sensor in the wrong place finds fault with the truth, wherever the two views differ.
    repeat = rival.fit.share >= TOUCHING and rival.fit.agreement >= AT_ODDS
    unproved = (
        repeat
        and rival.against.certain < min(LEAST_WITNESSED, rival.against.facets / 2)
        and not _is_tighter(fit, rival)
    )
    # What moves may have more detail than what stands still, but seldom more surface.
    stands = fickle or unproved or _is_second_body(fit, rival, 1)
    return _is_comparable(fit, rival, dim) and (stands or not refutes(fit, rival, dim))


def contender(evidence: Evidence) -> Rival | None:
    fit, dim, pattern = evidence.fit, evidence.dim, evidence.pattern
    if fit and pattern and (number := pattern_rival(pattern)) is not None:  # Alike in shape.
        return Rival(fit, Witnesses(), Witnesses(), gap=pattern.rivals[number].gap)
    return next((each for each in evidence.rivals if fit and contends(fit, each, dim)), None)


def overrules(fit: Fit, rival: Rival, dim: int) -> bool:
    """Whether the rival is to be preferred, although it may overlap less."""
    return _is_sizeable(rival.fit, fit, dim) and refutes(rival.fit, rival.reversed(fit), dim)


def better_rival(evidence: Evidence) -> Rival | None:
    """One that the scans favour, and that is a fit in its own right."""
    fit, dim = evidence.fit, evidence.dim
    assert fit is not None
    for rival in evidence.rivals:
        far_better = not is_solid(fit, dim) and fit.score < CONTENDING * rival.fit.score
        far_better &= not weak_count(rival.fit)  # A plane always has more of a plane to slide onto.
        if (overrules(fit, rival, dim) or far_better) and is_solid(rival.fit, dim):
            return rival
    return None


def _is_mirrored(evidence: Evidence) -> bool:
    fit, mirror, dim = evidence.fit, evidence.mirror, evidence.dim
    if not (fit and mirror and is_solid(mirror.fit, dim)) or refutes(fit, mirror, dim):
        return False
    sound = _has_many(fit, dim) or is_faultless(fit)
    # Where the scene is symmetric, its mirror image may overlap more and still be no better.
    better = refutes(mirror.fit, mirror.reversed(fit), dim) or not sound
    return better and mirror.fit.score > max(MIRROR_LEAD * fit.score, fit.score + ANY_CORNER[dim])


def weak_count(fit: Fit) -> int:
    """How many motions are held by no more than the normals' own noise could fake."""
    least = min(FREE, OF_ROUGHNESS * fit.roughness**2 + FLAT)
    return max(sum(each < least for each in fit.constraints) - fit.pinned, 0)


def free_count(fit: Fit, dim: int) -> int:
    """How many motions are free, where the surfaces do lie on each other."""
    in_part = fit.share >= IN_PART[dim] and fit.clean >= CLEAN
    noisily = fit.close >= NEARLY and fit.clean >= NOISY
    # From opposite sides, a part's edges clash although nothing contradicts the pose.
    spotless = is_faultless(fit) and fit.contradicted <= SPOTLESS[1] * fit.facets
    return weak_count(fit) if in_part or noisily or spotless else 0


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
