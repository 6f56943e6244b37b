"""One sentence for each finding: the test that decided, its figure, and what to try."""

from regot.engine.motions import Motion
from regot.judge import rules
from regot.judge.evidence import Evidence, Freed
from regot.judge.fits import OWN_BODY, worth
from regot.judge.patterns import pattern_rival
from regot.judge.rivalry import better_rival
from regot.judge.rules import Finding

SEARCH = "let align search for it, with the default matcher and no init"
CHOOSE = "compare the alternative, and choose between them with init or picks"


def reason(finding: Finding, evidence: Evidence, motion: Motion, free: tuple[str, ...]) -> str:
    sentence = _of_points(finding, evidence) or _of_pattern(finding, evidence)
    sentence = sentence or _of_surfaces(finding, evidence, motion, free)
    return f"{sentence[0].upper()}{sentence[1:]}."


def _of_points(finding: Finding, evidence: Evidence) -> str | None:
    ratio = max(evidence.sizes, 1 / evidence.sizes)
    return {
        Finding.UNMATCHED: "the loop found no matches; raise max_distance, give a closer init, or "
        "use align",
        Finding.NO_SURFACE: "above 3-D a pose can be confirmed only where the source's points land "
        "on the target's own, and these do not; judge it by its figures",
        Finding.SPARSE: f"the source fits to {evidence.noise:.2g} near where it was given, but is "
        "too sparse to rule out other places; use this pose if the start was about right",
        Finding.APART: "no source point comes near the target; check that the scans overlap",
        Finding.SIZES: f"nothing fits, and the source is {ratio:,.0f} times "
        f"{'larger' if evidence.sizes > 1 else 'smaller'} than the target; if their units differ, "
        "convert one or use motion similarity, and otherwise give init or picks",
        Finding.COPIES: "the source's points land on the target's own points",
    }.get(finding)


def _of_pattern(finding: Finding, evidence: Evidence) -> str | None:
    if (pattern := evidence.pattern) is None:
        return None
    own, name = pattern.likeness, f"the {pattern.field}"
    matches = f"correlates at {own.correlation:.2f} over {own.share:.0%} of the smaller scan"
    if finding == Finding.PATTERN_TIED and (number := pattern_rival(pattern)) is not None:
        rival = pattern.rivals[number]
        return (
            f"{name} {matches}, but at {rival.correlation:.2f} for a pose {rival.gap:.3g} away, as "
            f"on a pattern that repeats; {CHOOSE}"
        )
    return {
        Finding.PATTERN: f"shape alone could not confirm a pose, so {name} decided: it {matches}, "
        "fixes what the surface leaves free, and matches nowhere else as well",
        Finding.PATTERN_ALONE: f"{name} {matches}, but the surfaces disagree at this pose; look at "
        "it before you use it, and check for a flipped axis or a warped scan",
        Finding.PATTERN_FAINT: f"{name} {matches}, but too faintly in one direction to be sure of "
        "the pose; look at it before you use it, or scan with more overlap",
        Finding.PATTERN_MISSED: f"{name} matches best {evidence.miss:.3g} from this pose; give it "
        "to align as the init",
    }.get(finding)


def _of_surfaces(
    finding: Finding, evidence: Evidence, motion: Motion, free: tuple[str, ...]
) -> str:
    fit = evidence.fit
    assert fit is not None
    lies = f"{min(fit.share, 1):.0%} of the smaller scan lies on the other"
    if finding in (Finding.REFUTED, Finding.BEATEN) and (rival := better_rival(evidence)):
        if finding == Finding.REFUTED and rival.backing.points:
            why = f"explains {rival.backing.points} sampled points that contradict this one"
        else:
            why = f"fits far better, over {min(rival.fit.share, 1):.0%} of the smaller scan"
        return f"a pose {rival.gap:.3g} away {why}; {SEARCH}"
    if finding == Finding.ASSUMED and evidence.freed:
        return _assumed(evidence.freed, motion)
    if finding == Finding.MIRRORED and evidence.mirror:
        mirror = evidence.mirror
        why = f"with {mirror.fit.score:.1f} facets in common against {max(fit.score, 0):.1f}"
        if mirror.backing.points:
            why = f"which explains {mirror.backing.points} sampled points that contradict this pose"
        return (
            f"the source fits better as a mirror image, {why}; check for a flipped axis, or a part "
            "of the other hand"
        )
    if finding == Finding.FREE:
        return (
            f"the shared surface does not fix {', '.join(free)}; include more varied geometry, or "
            "supply those motions with init or picks"
        )
    if finding == Finding.OFF_SURFACE:
        return (
            f"the source lies off the target's surface by {evidence.off_surface:.0f} times its "
            "noise, and has too little shape to find its place; give init or picks, or scan more"
        )
    if finding == Finding.LOOSE:
        return f"{lies}, too little to fix every motion; scan with more overlap, or give picks"
    if finding == Finding.MISSED:
        return (
            f"the surfaces fit best {evidence.miss:.3g} from this pose, at a median distance of "
            f"{evidence.noise:.2g} against {evidence.distance:.2g}; give it to align as the init"
        )
    if finding == Finding.TWO_BODIES and (rival := rules.contender(evidence)):
        return (
            f"part of the scene fits this pose and part fits one {rival.gap:.3g} away, as when "
            f"something moves; leave out what moves, with weights, or {CHOOSE}"
        )
    if finding == Finding.TIED and (rival := rules.contender(evidence)):
        if fit.contradicted >= OWN_BODY / 2:
            return (
                f"{fit.contradicted:.1f} facets contradict this pose, as if things came or went, "
                f"and too few stayed to rule out one {rival.gap:.3g} away; {CHOOSE}"
            )
        return (
            f"a pose {rival.gap:.3g} away fits too, and nothing that both scans saw tells them "
            f"apart, as on a symmetric or repetitive shape; {CHOOSE}"
        )
    shared = f"{lies}, with {worth(fit):.1f} facets in common"
    chance = f"chance could give {rules.chance(evidence):.1f}"
    if finding == Finding.CHANCE:
        rivalled = rules.confidence(evidence) >= 1 or rules.contender(evidence)
        return (
            f"{shared}, but {'other poses do about as well' if rivalled else chance}; check that "
            "they show the same thing, in the same unit, and scan with more overlap"
        )
    if finding == Finding.TOLD_APART:
        return f"{shared}; other poses fit much of it, but each contradicts what this one explains"
    return f"{shared}; that surface fixes every motion, and no other pose comes close"


def _assumed(freed: Freed, motion: Motion) -> str:
    if abs(freed.scale - 1) > rules.RIGID and not motion.scales:
        change, cure = f"scaled by {freed.scale:.3g}", "check its unit, or use motion similarity"
    elif motion.lock:
        change = f"turned by {freed.turn:.2g}° and shifted by {freed.shift:.3g}"
        cure = f"drop the lock on {', '.join(motion.lock)}, or mend those axes with init"
    else:
        change = f"turned by {freed.turn:.2g}°, which motion {motion.name} forbids"
        cure = "use motion rigid, or level it with init"
    return f"the source fits clearly better {change}; {cure}"
