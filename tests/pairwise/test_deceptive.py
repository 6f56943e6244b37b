"""Scenes that invite a wrong pose, and assumptions that are false."""

import numpy as np
import pytest
import shapes
from deceptive import CAMERA, FLOOR, STATION, deceptive_pair
from shapes import any_pose, displaced, error, scan_pair, turn
from simulate import BALL, BOX, CYLINDER, Scene, Solid, rotation, scan

import regot
from regot.engine.motions import Motion
from regot.geometry.poses import compose, invert, move
from regot.judge.overlap import contacts_of
from regot.judge.witnesses import from_both_sides, witnesses
from regot.prepare.pair import ScanPair


@pytest.mark.parametrize("kind", ["tunnel", "classroom", "gear", "overtaken", "cells"])
def test_small_things_that_both_scans_saw_decide(kind):
    source, target, truth = deceptive_pair(2, kind)
    source, truth = displaced(source, truth, any_pose(np.random.default_rng(0), len(truth) - 1))
    result = regot.align(source, target)
    assert result.verdict == "ok", result.reason
    assert error(source, result.transform, truth) < 0.01 * source.std()


@pytest.mark.parametrize("kind", ["bare tunnel", "gear with two studs", "other classroom"])
def test_where_nothing_tells_it_is_ambiguous_even_from_the_truth(kind):
    source, target, truth = deceptive_pair(1, kind)
    assert regot.align(source, target).verdict == "ambiguous"
    if truth is not None:
        result = regot.align(source, target, init=truth)
        assert result.verdict == "ambiguous"
        assert error(source, result.transform, truth) < 0.01 * source.std()


@pytest.mark.parametrize("kind", ["conveyor", "moved boxes", "crate"])
def test_what_moved_or_a_look_alike_is_not_ok(kind):
    for seed in range(3):
        source, target, truth = deceptive_pair(seed, kind)
        result = regot.align(source, target)
        gaps = move(source, result.transform - truth)
        assert result.verdict != "ok" or np.abs(gaps).max() < 0.05 * source.std()


def test_the_truth_is_found_behind_a_look_alike_that_overlaps_far_more():
    for seed in (3, 10):
        source, target, truth = deceptive_pair(seed, "church")
        result = regot.align(source, target)
        assert error(source, result.transform, truth) < 0.05 * source.std()


def passage(height, place):
    """Two scans from a bay apart, and between their stations one bin."""
    solids = [Solid(BOX, [0, 0, 1.35], [200, 1.4, 1.35])]
    for x in range(-40, 50, 4):
        solids += [Solid(BOX, [x + (y < 0), y, 1.35], [1.5, 0.3, 1.35]) for y in (1.4, -1.4)]
    solids += [Solid(CYLINDER, [place, 0.7, height / 2], np.array([1, 1, 2]) * height / 4)]
    stations = [compose(rotation(t), np.array([x, 0, 1.4])) for x, t in ((0, 0), (4.3, 2))]
    rng, scene = np.random.default_rng(0), Scene("passage", solids)
    return [scan(scene, each, 60_000, 0.003, rng, STATION) for each in stations], stations


def test_a_bin_that_is_thinner_than_two_voxels_tells_the_bay():
    (source, target), (first, second) = passage(0.32, 3)
    result = regot.align(source, target)
    assert result.verdict == "ok", result.reason
    assert error(source, result.transform, invert(second) @ first) < 0.05


def test_the_two_sides_of_a_bin_bear_witness_together():
    scans, (first, second) = passage(0.9, 2.2)
    pair = ScanPair.of(*map(regot.Cloud, scans), Motion("rigid", 3), None, 0).at_scale(1)
    poses = [
        pair.frames.inward(invert(second) @ turn(0, 0, 0, shift=[x, 0, 0]) @ first) for x in (0, 4)
    ]
    true, wrong = (contacts_of(pair, pose, 20_000) for pose in poses)
    alone = witnesses(pair.surfaces, true, wrong)[0]
    joined = from_both_sides(true, wrong, poses[0], pair.voxel)
    together, backing = witnesses(
        pair.surfaces, joined, from_both_sides(wrong, true, poses[1], pair.voxel)
    )
    assert together.points > 1.5 * alone.points
    assert backing.points == 0


def test_a_part_of_the_other_hand_is_named_although_only_a_boss_shows_it():
    body = [
        Solid(BOX, [0, 0, 0], [0.07, 0.04, 0.005]),
        Solid(BOX, [0.06, 0, 0], [0.01, 0.04, 0.04]),
    ]
    body += [Solid(BALL, [-0.04, y, 0], [0.014] * 3) for y in (-0.02, 0.02)]
    rng, scans = np.random.default_rng(0), []
    for side in (1, -1):
        boss, view = (
            Solid(CYLINDER, [0.01, 0.02 * side, 0], [0.005, 0.005, 0.014]),
            rotation(0.2 * side, 1),
        )
        station = compose(view, -0.5 * view[:, 0])
        scans.append(scan(Scene("part", [*body, boss]), station, 25_000, 0.0001, rng, CAMERA))
    result = regot.align(*scans)
    assert (result.verdict, "other hand" in result.reason) == ("failed", True)


def test_a_table_whose_things_have_changed_stays_as_it_was_given():
    rng, station = np.random.default_rng(0), compose(rotation(0, 0.9), np.array([-0.3, 0, 0.4]))
    scans = []
    for _ in range(2):
        things = [
            Solid(BOX, [*rng.uniform(-0.04, 0.08, 2), 0], rng.uniform(0.01, 0.03, 3), turn)
            for turn in rng.uniform(0, 3, 4)
        ]
        scans.append(scan(Scene("table", [FLOOR, *things]), station, 15_000, 0.0005, rng, CAMERA))
    result = regot.align(*scans)
    assert result.verdict != "ok"
    assert np.abs(result.transform - np.eye(4)).max() < 0.01


def test_a_start_in_the_wrong_bay_is_told_so():
    source, target, _ = deceptive_pair(2, "classroom")
    truth = deceptive_pair(2, "classroom")[2]
    centre = (target.min(axis=0) + target.max(axis=0)) / 2
    flip = compose(np.diag([-1.0, -1, 1]), 2 * centre * [1, 1, 0])
    result = regot.align(source, target, init=flip @ truth)
    assert (result.verdict, "contradict this one" in result.reason) == ("failed", True)


@pytest.mark.parametrize(
    ("fault", "options", "words"),
    [
        (turn(3, 0, 0), {"motion": "yaw"}, ["turned by 3", "motion rigid"]),
        (turn(0, 2, 0), {"motion": "translation"}, ["turned by 2", "motion rigid"]),
        (turn(0, 0, 0, shift=[0, 0, 0.1]), {"lock": "z"}, ["shifted by 0.", "lock on z"]),
        (compose(1.07 * np.eye(3)), {}, ["scaled by 0.93", "similarity"]),
        (compose(1000 * np.eye(3)), {}, ["times larger", "similarity"]),
    ],
)
def test_a_false_assumption_fails_and_is_named(fault, options, words):
    source, target, truth = scan_pair(0, "room", 20_000, apart=0.3)
    result = regot.align(move(source, fault @ truth), target, **options)
    assert result.verdict == "failed"
    assert all(word in result.reason for word in words), result.reason


def test_an_init_that_levels_a_gear_does_not_hide_its_symmetry():
    rng, level = np.random.default_rng(0), turn(0, 35, 0)
    source, target = (shapes.gear(rng, 5) for _ in "st")
    result = regot.align(move(source, invert(level)), target, init=level, motion="yaw")
    assert result.verdict == "ambiguous"
    tilt = (result.alternative @ invert(level))[2, :3]
    np.testing.assert_allclose(tilt, [0, 0, 1], atol=1e-9)


def hills(places, height):
    x, y = places.T
    waves = np.sin(x / 9 + np.cos(y / 14)) + np.sin(y / 6 + x / 23) * np.cos(x / 13 + 1)
    return np.column_stack([places, height * waves + height * np.sin(x * y / 900)])


def test_gentle_ground_is_not_degenerate():
    rng, nudge = np.random.default_rng(0), turn(0, 0, 1, shift=[2, -1.5, 0.3])
    source, target = (rng.normal(hills(rng.random((30_000, 2)) * 200, 0.25), 0.01) for _ in "st")
    result = regot.align(move(source, nudge), target)
    assert result.verdict == "ok", result.reason
    assert error(source, result.transform @ nudge, np.eye(4)) < 0.1


def test_a_patch_that_lies_off_the_surface_is_not_degenerate():
    rng = np.random.default_rng(0)
    pipe, patch = shapes.pipe(rng, 100_000), shapes.pipe(rng, 100_000)
    patch = patch[(patch[:, 2] > 0.5) & (np.abs(patch[:, 0]) < 1)]
    assert regot.align(patch, pipe).verdict == "degenerate"
    patch[:, 2] += 0.01 * np.sin(6 * patch[:, 0])
    assert regot.align(patch, pipe).verdict == "failed"


def test_a_few_tracks_come_home_but_are_not_vouched_for():
    rng, nudge = np.random.default_rng(0), turn(0, 0, 0, shift=[3, -2, 1])
    along = np.arange(10, 190, 1.0)
    tracks = np.vstack([np.column_stack([x + 0.2 * along, along]) for x in (20, 70, 130)])
    source = move(rng.normal(hills(tracks, 3), 0.02), nudge)
    result = regot.align(source, hills(rng.random((100_000, 2)) * 200, 3))
    assert error(source, result.transform, invert(nudge)) < 0.05
    assert (result.verdict, "too sparse" in result.reason) == ("failed", True)
