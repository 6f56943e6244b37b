"""One sentence for each finding: why, and what to try."""

from regot.judge.evidence import Evidence
from regot.judge.rules import Finding

REASONS = {
    Finding.UNMATCHED: "The loop found no matches; raise max_distance, give a closer init, or use "
    "align.",
    Finding.NO_SURFACE: "Above 3-D a pose can be confirmed only where the source's points land on "
    "the target's own, and these do not; judge it by its figures.",
    Finding.APART: "No source point comes near the target; check that the scans overlap.",
    Finding.FREE: "The shared surface does not fix {free}; include more varied geometry, or supply "
    "those motions with init or picks.",
    Finding.BEATEN: "A pose {e.rival_gap:.3g} away fits far better; let align search for it, with "
    "the default matcher and no init.",
    Finding.MIRRORED: "The source fits better as a mirror image; check for a flipped axis.",
    Finding.TIED: "A distinct pose fits about as well, as on a symmetric or repetitive shape; "
    "compare the alternative, and choose between them with init or picks.",
    Finding.CHANCE: "{share:.0%} of the smaller scan lies on the other, which could be chance; "
    "check that they show the same thing, in the same unit, and scan with more overlap.",
    Finding.MISSED: "The surfaces fit best {e.miss:.3g} from this pose; give it to align as the "
    "init.",
    Finding.COPIES: "The source's points land on the target's own points.",
    Finding.FITS: "{share:.0%} of the smaller scan lies on the other, that surface fixes every "
    "motion, and no other pose comes close.",
}


def reason(finding: Finding, evidence: Evidence, free: tuple[str, ...]) -> str:
    share = min(evidence.standing.overlap.coinciding, 1) if evidence.standing else 0
    return REASONS[finding].format(e=evidence, share=share, free=", ".join(free))
