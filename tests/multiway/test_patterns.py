import numpy as np
import pytest
from simulate import pose
from textures import mottled, painted_floor, striped, tiled

import regot
from regot.engine.motions import Motion
from regot.geometry.poses import invert, move
from regot.multiway.reading import kept_scan
from regot.multiway.site import Site
from regot.multiway.ties import Says, checked, edge_at
from regot.visual.merge_report import write_merge_report


def worst(scans, poses, truths):
    errors = (found - invert(truths[0]) @ true for found, true in zip(poses, truths, strict=True))
    return max(np.abs(move(s.points, e)).max() for s, e in zip(scans, errors, strict=True))


def test_a_flat_floor_is_merged_by_its_colours_which_the_report_shows(tmp_path, open_page):
    scans, truths = painted_floor(3, mottled(3), 4, rows=2)
    shades = (s.fields["intensity"] / s.fields["intensity"].max() for s in scans)
    fields = ({"red": each, "green": each / 2, "blue": 0 * each} for each in shades)
    scans = [regot.Cloud(s.points, fields=own) for s, own in zip(scans, fields, strict=True)]
    result = regot.merge(scans)
    assert result.placed.all() and worst(scans, result.poses, truths) < 0.01
    notes = {link.note for link in result.links if link.used}
    assert notes == {"found by the search, by colour", "closes a loop, by colour"}
    assert not regot.merge(scans[:2], colour=False).placed.any()

    write_merge_report(tmp_path / "floor.html", result)
    page = open_page(tmp_path / "floor.html")
    page.get_by_text("Own colours").click()
    page.wait_for_function("document.querySelector('.js-plotly-plot').data[3].marker.colorscale")
    scale = page.evaluate("document.querySelector('.js-plotly-plot').data[3].marker.colorscale")
    assert all(str(each).rstrip("]'").endswith(" 0)") for each in scale)  # There is no blue.


@pytest.mark.parametrize("pattern", [tiled, striped])
def test_a_pattern_that_repeats_or_could_slide_places_nothing(pattern):
    assert not regot.merge(painted_floor(3, pattern(3), 2)[0]).placed.any()


def test_a_check_and_the_joint_step_draw_a_slid_pose_back_and_a_wrong_one_conflicts():
    scans, truths = painted_floor(3, mottled(3), 2, 0.4)
    site = Site.of([kept_scan(each, "auto") for each in scans], Motion("rigid", 3), 0, "auto")
    pair, true = site.pair((1, 0)), site.frames((1, 0)).inward(invert(truths[0]) @ truths[1])
    slid, wrong = (pose(np.eye(3), [by * site.voxel, 0, 0]) @ true for by in (0.7, 15))
    tie = checked(pair, (1, 0), slid, ["intensity"])
    assert tie.says == Says.AGREES and pair.gap(tie.pose, true) < 0.2 * site.voxel
    assert pair.gap(edge_at(site, tie, slid, True).pose, true) < 0.3 * site.voxel
    assert checked(pair, (1, 0), wrong, ["intensity"]).says == Says.CONFLICTS


def test_a_tracker_follows_a_flat_floor():
    (scans, truths), tracker = painted_floor(3, mottled(3), 8, 0.1), regot.Tracker()
    steps = [tracker.add(each) for each in scans]
    assert all(step.verdict == "ok" for step in steps)
    assert worst(scans, [step.transform for step in steps], truths) < 0.01


def test_a_field_that_a_scan_lacks_is_named():
    with pytest.raises(regot.RegotError, match="no field of numbers 'heat'"):
        regot.merge(painted_floor(3, mottled(3), 2)[0], colour="heat")
