"""Each rule, from a table: evidence just inside it, and just outside."""

from dataclasses import replace

import pytest

from regot.engine.motions import Motion
from regot.judge.evidence import Evidence, Fit, Freed, Likeness, Pattern, Rival, Witnesses
from regot.judge.rules import Finding, decide
from regot.judge.wording import reason

PART = Fit(
    facets=20,
    contradicted=0,
    voxels=3000,
    share=0.4,
    share_of_larger=0.3,
    close=0.5,
    clean=0.9,
    agreement=0.9,
    support=200,
    constraints=(0.05,) * 6,
    residual=0.12,
    roughness=0.2,
    relief=0.2,
    tight=0.3,
    behind=0,
)
CORNER = {"share": 0.2, "agreement": 0.6}
WHOLE = {"share": 0.8, "share_of_larger": 0.7, "agreement": 0.95}
GENTLE = {"facets": 1, "relief": 0.8, "tight": 0.9}
PLANE = {"constraints": (0, 0, 0, 0.3, 0.3, 0.3), "clean": 0.99}
PATCH, NONE = Witnesses(30, 1.0, certain=1.0), Witnesses()
MANY = Witnesses(300, 10.0, certain=10.0)
SLID = PLANE | {"facets": 2, "voxels": 1500}
TOP = {"facets": 1.4, "share": 0.2, "voxels": 1000}
OTHER = {"facets": 11, "contradicted": 1}
BLAMED = {"facets": 6, "contradicted": 0.6}
PINNED = {"constraints": (0.001,) + (0.05,) * 5, "pinned": 1}
LESSER = {"facets": 2, "contradicted": 0.8, "share": 0.6, "agreement": 0.5}
WEAK, FEWER = {"support": 20, "agreement": 0.5}, {"voxels": 2300}
STAINED, UNMOVED = {"share": 0.8, "contradicted": 0.5}, {"unmoved": True}
FAR_BAY = {"facets": 2, "share": 0.22, "voxels": 800}
SPECK = Witnesses(6, 0.05, certain=0.05)


def fit(**changes):
    return replace(PART, **changes)


def rival(against=NONE, backing=NONE, converged=False, **changes):
    return Rival(fit(**changes), against, backing, converged, gap=4.0)


def case(*rivals, dim=3, own=None, **more):
    return Evidence(dim, fit(**own or {}), rivals, **more)


def freed(gap=2.0, drift=0.02, scale=1.0, **changes):
    return Freed(fit(**changes), PART, gap, drift, turn=4.0, shift=0.1, scale=scale)


def painted(*rivals, own=None, miss=0.0, searched=True, with_sensor=False, **changes):
    likeness = Likeness(0.7, 12, 0.8, 0.04, 8)._replace(**changes)
    pattern = Pattern("colour", likeness, rivals, searched, with_sensor)
    return case(own=PLANE | (own or {}), pattern=pattern, miss=miss, radius=40)


TABLE = {
    "a good fit": (case(), "FITS"),
    "no match": (case(matched=False, copies=True), "UNMATCHED"),
    "nothing near": (case(own={"close": 0}), "APART"),
    "above 3-D": (Evidence(5, None), "NO_SURFACE"),
    "copies above 3-D": (Evidence(5, None, copies=True), "COPIES"),
    "copies of no shape": (case(own={"facets": 0}, copies=True), "COPIES"),
    "copies of a symmetric shape": (case(rival(), copies=True), "TIED"),
    "bare points": (Evidence(3, None, bare=True), "SPARSE"),
    # Chance.
    "a corner": (case(own=CORNER | {"facets": 1.5}), "CHANCE"),
    "more than a corner": (case(own=CORNER | {"facets": 1.7}), "FITS"),
    "a corner in 2-D": (case(dim=2, own=CORNER | {"facets": 0.55}), "CHANCE"),
    "more than that": (case(dim=2, own=CORNER | {"facets": 0.65}), "FITS"),
    "one piece in 2-D": (case(dim=2, own=CORNER | {"facets": 0.85}, pieces=1), "CHANCE"),
    "a bare corner": (case(dim=2, own={"facets": 3}, mirror=rival(facets=2.2), pieces=2), "CHANCE"),
    "that has a hand": (case(dim=2, own={"facets": 3}, mirror=rival(facets=2), pieces=2), "FITS"),
    "a leg in free space": (case(dim=2, own={"facets": 1}, pieces=5, misplaced=4), "FITS"),
    "a wall": (case(dim=2, own={"facets": 1}, pieces=5, misplaced=10), "CHANCE"),
    "five pieces": (case(dim=2, own=CORNER | {"facets": 0.5}, pieces=5), "FITS"),
    "a whole shape, contradicted": (case(own=WHOLE | BLAMED, mirror=rival(facets=5)), "CHANCE"),
    "a whole shape, unmoved": (case(own=WHOLE | {"facets": 1, "unmoved": True}), "CHANCE"),
    "two bushes": (case(own={"clean": 0.4}), "CHANCE"),
    "a few voxels": (case(own={"voxels": 19}), "CHANCE"),
    "as much mirrored": (case(own=CORNER | {"facets": 4}, mirror=rival(facets=3.2)), "CHANCE"),
    "less mirrored": (case(own=CORNER | {"facets": 4}, mirror=rival(facets=2.8)), "FITS"),
    "a symmetric scene": (case(own={"facets": 7.8}, mirror=rival(facets=20)), "FITS"),
    "too little of one": (case(own={"facets": 7.4}, mirror=rival(facets=20)), "CHANCE"),
    "but spotless": (case(own={"facets": 5, "share": 0.6}, mirror=rival(facets=20)), "FITS"),
    "and told from a repeat": (
        case(rival(PATCH), own={"facets": 3.2}, mirror=rival()),
        "TOLD_APART",
    ),
    "rivals show chance too": (case(rival(facets=0.7), own=CORNER | {"facets": 1.8}), "CHANCE"),
    "much contradicted": (case(own={"facets": 5, "contradicted": 2.3}), "CHANCE"),
    "surfaces that cross": (case(own={"facets": 2.4, "clean": 0.55}), "CHANCE"),
    "less often": (case(own={"facets": 2.4, "clean": 0.6}), "FITS"),
    "seen from behind": (case(own={"behind": 0.95}), "CHANCE"),
    "a plain whole": (case(own=WHOLE | {"facets": 1}), "FITS"),
    "not in 2-D": (case(dim=2, own=WHOLE | {"facets": 0.5}), "CHANCE"),
    "gentle ground": (case(own=GENTLE), "FITS"),
    "bare walls as tight": (case(own=GENTLE | {"relief": 0.5}), "CHANCE"),
    "loose ground": (case(own=GENTLE | {"tight": 0.6}), "CHANCE"),
    "no rival was sought": (case(challenged=False), "CHANCE"),
    # Rivals.
    "a twin": (case(rival()), "TIED"),
    "a far repeat": (case(rival(facets=4.2)), "TIED"),
    "too far": (case(rival(facets=3.8, contradicted=0.05)), "FITS"),
    "unless it is spotless": (case(rival(facets=3.1)), "TIED"),
    "and that has its limit": (case(rival(facets=2.9)), "FITS"),
    "a poor rival": (case(rival(facets=9, contradicted=1.5)), "FITS"),
    "less poor": (case(rival(facets=10, contradicted=1.8)), "TIED"),
    "a slide along walls": (case(rival(voxels=2000, share=0.3, **WEAK)), "FITS"),
    "a slide that covers all": (case(rival(voxels=2500, share=0.3, **WEAK)), "TIED"),
    "two floors": (case(rival(voxels=2000, facets=13, **PLANE)), "FITS"),
    "with nearly all the facets": (case(rival(voxels=2000, facets=15, **PLANE)), "TIED"),
    "a patch tells": (case(rival(PATCH)), "TOLD_APART"),
    "too few points": (case(rival(PATCH._replace(points=5))), "TIED"),
    "too little of a facet": (case(rival(Witnesses(30, 0.14, certain=0.14))), "TIED"),
    "from an unproved sensor": (case(rival(PATCH._replace(certain=0))), "TIED"),
    "which will do for a misfit": (case(rival(Witnesses(30, 1), agreement=0.6)), "TOLD_APART"),
    "a little came and went": (case(rival(PATCH), own={"contradicted": 0.3}), "TOLD_APART"),
    "what holds it may have too": (case(rival(PATCH), own={"contradicted": 0.4}), "TIED"),
    "beside a smaller twin": (case(rival(PATCH, **FEWER), own={"contradicted": 0.4}), "TOLD_APART"),
    "as much as stayed": (case(rival(PATCH, **FEWER), own={"contradicted": 0.6}), "TIED"),
    "a speck tells": (case(rival(SPECK, contradicted=0.1)), "TOLD_APART"),
    "but not beside others": (
        case(rival(SPECK, contradicted=0.1), own={"contradicted": 0.05}),
        "TIED",
    ),
    "a far bay that needs no excuse": (case(rival(**FAR_BAY), own=STAINED), "TIED"),
    "nor does this pose": (case(rival(**FAR_BAY), own=STAINED | {"contradicted": 0.2}), "FITS"),
    "a mere floor": (case(rival(**FAR_BAY | {"facets": 1.5}), own=STAINED), "FITS"),
    "foliage": (
        case(rival(NONE, Witnesses(missed=0.6), voxels=1000, share=0.1, clean=0.3, **WEAK)),
        "FITS",
    ),
    "a floor upside down": (case(rival(**FAR_BAY, behind=1), own=STAINED), "FITS"),
    "a far bay that explains it": (case(rival(NONE, PATCH, facets=3.3), own=STAINED), "REFUTED"),
    "one of two changed places": (case(rival(NONE, PATCH, contradicted=0.6), own=STAINED), "TIED"),
    "a post left behind": (
        case(rival(MANY, SPECK._replace(facets=0.1), **FEWER), own=UNMOVED),
        "TIED",
    ),
    "no post": (case(rival(MANY, SPECK, **FEWER), own=UNMOVED), "TOLD_APART"),
    "passers-by": (
        case(rival(contradicted=1), own=LESSER | {"facets": 4, "contradicted": 2}),
        "TIED",
    ),
    "a like car": (case(rival(PATCH, facets=22), own={"contradicted": 0.17}), "TIED"),
    "the same car": (case(rival(PATCH, facets=22), own={"contradicted": 0.16}), "TOLD_APART"),
    "a little tells for it": (case(rival(PATCH, Witnesses(9, 0.2))), "TOLD_APART"),
    "much does": (case(rival(PATCH, Witnesses(20, 0.6))), "TWO_BODIES"),
    "posts against the sky": (case(rival(PATCH, Witnesses(missed=0.6))), "TWO_BODIES"),
    "a looser fit": (case(rival(converged=True, residual=0.37)), "TOLD_APART"),
    "beside a second body": (
        case(rival(NONE, Witnesses(missed=0.6), converged=True, residual=0.37)),
        "TIED",
    ),
    "that was not finished": (case(rival(residual=0.37)), "TIED"),
    "a patch tells against": (case(rival(backing=PATCH, facets=5)), "REFUTED"),
    "another fits far better": (case(rival(), own=CORNER | {"facets": 2}), "BEATEN"),
    "another only overlaps more": (case(rival(facets=60)), "TIED"),
    "a mirror image": (case(mirror=rival(backing=PATCH, facets=24)), "MIRRORED"),
    "the other hand": (case(own=STAINED, mirror=rival(backing=PATCH, facets=18)), "MIRRORED"),
    "boss on boss": (
        case(rival(MANY, share=0.9, contradicted=1), mirror=rival(share=0.9)),
        "MIRRORED",
    ),
    "or bin on bin": (
        case(rival(MANY, share=0.9, contradicted=1), mirror=rival(share=0.8)),
        "TOLD_APART",
    ),
    "a poorer hand": (case(own=STAINED, mirror=rival(backing=PATCH, facets=13)), "FITS"),
    "that only overlaps more": (case(mirror=rival(facets=40)), "FITS"),
    "or is no better": (case(mirror=rival(backing=PATCH, facets=22)), "FITS"),
    # Free motions.
    "a plane": (case(rival(), own=PLANE, off_surface=4.9), "FREE"),
    "that it lies off": (case(own=PLANE, off_surface=5.1), "OFF_SURFACE"),
    "or repeats on": (case(rival(), own=PLANE, off_surface=5.1), "TIED"),
    "a little of a plane": (case(own=PLANE | {"share": 0.1}), "LOOSE"),
    "a sweep held loosely": (case(dim=2, own={"constraints": (0.0045, 1, 1)}), "LOOSE"),
    "a plane with a pin": (case(own=PLANE | {"pinned": 3}), "FITS"),
    "that is not home": (case(own=PLANE | {"pinned": 3, "agreement": 0.3}), "LOOSE"),
    "a weak hold": (case(own=PLANE | {"constraints": (0.003,) * 6}), "FREE"),
    "on a smooth scan": (
        case(own=PLANE | {"constraints": (0.003,) * 6, "roughness": 0.1}),
        "FITS",
    ),
    # Colour.
    "a poster": (painted(Likeness(0.3, 6)), "PATTERN"),
    "a faint likeness": (painted(correlation=0.35), "FREE"),
    "a likeness of few features": (painted(certainty=7), "FREE"),
    "a likeness that chance nears": (painted(Likeness(0.45, 7), correlation=0.5), "FREE"),
    "tiles": (painted(Likeness(0.88, 6), correlation=0.9), "PATTERN_TIED"),
    "tiles with marks of their own": (painted(Likeness(0.7, 11), correlation=0.9), "PATTERN"),
    "a rival that scores half as much": (painted(Likeness(0.5, 9)), "PATTERN_TIED"),
    "stripes": (painted(Likeness(0.7, 11), hold=0.0, hold_certainty=1), "FREE"),
    "nearly stripes": (painted(Likeness(0.6, 11), hold=0.005, hold_certainty=4), "PATTERN_TIED"),
    "rings": (painted(Likeness(0.7, 12), hold=0.005, hold_certainty=2.5), "FREE"),
    "a faint hold, and no rival": (painted(hold_certainty=2.5), "PATTERN_FAINT"),
    "shading": (painted(hold=0.003), "FREE"),
    "dirt on the lens": (painted(with_sensor=True), "FREE"),
    "a pattern whose rivals were not sought": (painted(searched=False), "FREE"),
    "a pattern on surfaces that conflict": (painted(own={"clean": 0.6}), "PATTERN_ALONE"),
    "a pattern seen from behind": (painted(own={"behind": 0.9}), "PATTERN_ALONE"),
    "a pose near the pattern's": (painted(miss=1.4), "PATTERN"),
    "a pose off the pattern's": (painted(miss=1.5), "PATTERN_MISSED"),
    # Second bodies.
    "a body that scores nothing": (case(rival(PATCH, PATCH, contradicted=21)), "TWO_BODIES"),
    "and covers little": (case(rival(PATCH, PATCH, contradicted=21, voxels=1400)), "FITS"),
    "a body of less detail": (case(rival(MANY, PATCH, voxels=3100, **OTHER)), "TWO_BODIES"),
    "and less surface": (case(rival(MANY, PATCH, voxels=2900, **OTHER)), "TOLD_APART"),
    "the lesser body": (case(rival(PATCH, PATCH, facets=2.5), own=LESSER), "TWO_BODIES"),
    "or a poor fit": (case(rival(facets=2.5), own=LESSER), "CHANCE"),
    "a plane that needs no excuse": (case(rival(**SLID), own={"contradicted": 0.3}), "TIED"),
    "nor does the pose": (case(rival(**SLID), own={"contradicted": 0.2}), "FITS"),
    "a box's other side": (case(replace(rival(**TOP), opposite=True), own={"facets": 7}), "TIED"),
    "as little elsewhere": (case(rival(**TOP), own={"facets": 7}), "FITS"),
    "twins with a body each": (case(rival(MANY, Witnesses(20, 0.3), voxels=2300)), "TIED"),
    "details hold it": (case(own=PINNED), "FITS"),
    "but others have moved": (case(own=PINNED | {"contradicted": 0.6}), "LOOSE"),
    "a twin with no more against it": (
        case(rival(PATCH, facets=11), own={"contradicted": 1}),
        "TIED",
    ),
    "a slide whose edges clash": (case(own=PLANE | {"share": 0.6, "clean": 0.9}), "FREE"),
    # Assumptions.
    "a tilt fits more": (case(freed=freed(facets=25)), "ASSUMED"),
    "hardly more": (case(freed=freed(facets=23)), "FITS"),
    "hardly more, but far off": (case(freed=freed(drift=0.04, facets=23, voxels=3400)), "ASSUMED"),
    "on no more surface": (case(freed=freed(drift=0.04, facets=23, voxels=3200)), "FITS"),
    "a tilt fits closer": (case(freed=freed(residual=0.08)), "ASSUMED"),
    "but is slight": (case(freed=freed(gap=0.2, residual=0.08)), "FITS"),
    "a scale": (case(freed=freed(scale=1.05, facets=25)), "ASSUMED"),
    "a scanner's own": (case(freed=freed(scale=1.04, facets=25)), "FITS"),
    "another unit": (case(own={"facets": 1}, sizes=1 / 9), "SIZES"),
    "a small part": (case(sizes=1 / 500), "FITS"),
    "a speck on a face": (case(own=PLANE, sizes=1 / 500), "SIZES"),
    "within the noise": (case(miss=0.7, noise=0.1, radius=30), "FITS"),
    "but far less close": (case(miss=0.7, noise=0.1, distance=0.23, radius=30), "MISSED"),
    "a hair off": (case(miss=0.09, distance=0.05, radius=30), "FITS"),
    "beyond it": (case(miss=0.9, noise=0.1, radius=30), "MISSED"),
    "beyond the size": (case(miss=0.7, noise=0.1, radius=15), "MISSED"),
}


@pytest.mark.parametrize("name", TABLE)
def test_the_rules_decide_as_the_table_says(name):
    evidence, expected = TABLE[name]
    assert decide(evidence) == Finding[expected]


def test_a_tie_says_whether_things_changed_or_nothing_tells():
    for name, changed in (("a twin", False), ("as much as stayed", True)):
        sentence = reason(Finding.TIED, TABLE[name][0], Motion("rigid", 3), ())
        assert ("came or went" in sentence) == changed


def test_every_finding_is_in_the_table_and_has_a_sentence_of_its_own():
    sentences = {
        finding: reason(Finding[finding], evidence, Motion("yaw", 3), ("rotation",))
        for evidence, finding in TABLE.values()
    }
    assert set(sentences) == set(Finding.__members__)
    assert len(set(sentences.values())) == len(Finding)
