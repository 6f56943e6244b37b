from dataclasses import replace

import numpy as np
import pytest
from simulate import pose, rotation, scan, scene, stations
from sites import SITES

import regot
from regot.engine.motions import Motion
from regot.geometry.poses import invert, move
from regot.io.trajectories import read_poses
from regot.judge.verdict import Verdict
from regot.multiway import graph, merging, tasks
from regot.multiway.network import THING
from regot.multiway.reading import kept_scan
from regot.multiway.site import Site
from regot.multiway.ties import Says, checked
from regot.multiway.trust import _proved


@pytest.fixture(scope="module")
def room(data):
    clouds = [regot.read(path).points for path in sorted((data / "stations").iterdir())]
    return clouds, read_poses(data / "stations_truth.csv", 3)


def worst(result, clouds, truths, among):
    back = invert(truths[result.reference])
    return max(np.abs(move(clouds[i], result.poses[i] - back @ truths[i])).max() for i in among)


def test_a_scan_of_something_else_is_left_out_and_the_rest_are_placed(room, data):
    clouds, truths = room
    clouds, truths = [30 * regot.read(data / "object_a.ply").points, *clouds], [None, *truths]
    result = regot.merge(clouds)
    assert result.placed.tolist() == [False] + [True] * 5
    assert result.reference == 1 and result.groups.tolist() == [1, 0, 0, 0, 0, 0]
    assert "No trusted link" in result.reasons[0] and not any(result.reasons[1:])
    assert worst(result, clouds, truths, range(1, 6)) < 0.02
    assert np.unique(result.cloud(0.2).fields["scan"]).tolist() == [1, 2, 3, 4, 5]


def test_a_wrong_link_that_the_search_trusts_is_thrown_out(room, monkeypatch):
    honest, lies = tasks.searched, []

    def lying(pair, ends, *rest):
        tie = honest(pair, ends, *rest)
        if lies or tie.verdict != "ok":
            return tie
        lies.append(ends)
        return replace(tie, pose=pose(rotation(0.6), [0.2, 0, 0]) @ tie.pose)

    monkeypatch.setattr(tasks, "searched", lying)
    monkeypatch.setattr("regot.multiway.work.parallel_map", lambda work, items: [*map(work, items)])
    result = regot.merge(room[0])
    assert result.placed.all() and worst(result, *room, range(5)) < 0.02
    assert [k[:2] for k in result.links if k.note.startswith("rejected")] == lies


def test_two_doubtful_links_prove_each_other_unless_they_have_rivals(room, monkeypatch):
    networks, finish = [], merging._result
    monkeypatch.setattr(merging, "_result", lambda n, *rest: networks.append(n) or finish(n, *rest))
    regot.merge(room[0])
    network = networks[0]
    ties = [replace(t, confidence=0.9, share=0.5, rival=np.inf) for t in network.used()]
    ties = [tie for tie in ties if tie.ends[0] == 4 and tie.says == Says.AGREES]
    network.groups[4] = 4
    assert _proved(network, ties) in ties[:-1]
    assert _proved(network, ties[:1]) is None
    assert _proved(network, [replace(tie, rival=0.3) for tie in ties]) is None


def test_separate_groups_keep_their_own_poses_in_2d():
    clouds, truths, rng = [], [], np.random.default_rng(0)
    for seed, count in ((2, 2), (7, 3)):
        world = scene(seed, "floorplan")
        first = stations(world, rng, 0.2, 0)[0]
        truths += [first @ pose(rotation(0.4 * i, dim=2), [0.1 * i, 0]) for i in range(count)]
        clouds += [scan(world, place, 1080, 0.01, rng) for place in truths[-count:]]
    result = regot.merge(clouds)
    assert result.groups.tolist() == [1, 1, 0, 0, 0] and "group of 2" in result.reasons[0]
    assert worst(result, clouds, truths, [2, 3, 4]) < 0.05
    assert np.allclose(result.poses[1], invert(truths[0]) @ truths[1], atol=0.03)


def test_rough_poses_on_a_map_grid_give_the_same_bits_on_any_threads(room):
    clouds, truths = room
    rough = [pose(rotation(0.01 * i), [5e5, 4e6 + 0.05 * i, 0]) @ t for i, t in enumerate(truths)]
    result = regot.merge(clouds, init=rough)
    assert result.placed.all() and worst(result, clouds, truths, range(5)) < 0.02
    regot.set_threads(1)
    try:
        assert np.array_equal(regot.merge(clouds, init=rough).poses, result.poses)
    finally:
        regot.set_threads()


def test_planes_that_could_slide_are_not_placed():
    rng = np.random.default_rng(0)
    result = regot.merge([rng.uniform(-1, 1, (3000, 3)) * [1, 1, 0.001] for _ in range(2)])
    assert not result.placed.any() and all(result.reasons)


@pytest.mark.parametrize("dim", [2, 3])
def test_the_graph_finds_a_ring_from_a_drifted_start_despite_one_bad_edge(dim):
    rng, motion = np.random.default_rng(0), Motion("rigid", dim)
    twists = rng.normal(size=(2, 8, 6)) * np.isin(range(6), motion.allowed)
    truths, drift = graph.poses_of(twists[0], dim), graph.poses_of(0.05 * twists[1], dim)
    ends = [(i, (i + k) % 8) for i in range(8) for k in (1, 2)]
    edges = [graph.Edge(i, j, invert(truths[j]) @ truths[i], np.eye(6), 1) for i, j in ends]
    edges[3] = edges[3]._replace(pose=pose(np.eye(dim), 1) @ edges[3].pose)
    drift[0] = np.eye(dim + 1)
    found = graph.solve(truths @ drift, edges, np.arange(8) == 0, motion, 0.01)
    assert np.abs(found - truths).max() < 1e-3


@pytest.mark.parametrize(
    ("scans", "options", "message"),
    [
        ([np.eye(3)], {}, "fewer than two"),
        (np.eye(3), {}, "not a list"),
        ([np.eye(3), np.ones((5, 2))], {}, "2-D"),
        ([np.eye(3)] * 2, {"init": [np.eye(4)]}, "one pose a scan"),
        ([np.eye(3)] * 2, {"motion": "similarity"}, "motion"),
    ],
)
def test_bad_input_is_named(scans, options, message):
    with pytest.raises(regot.RegotError, match=message):
        regot.merge(scans, **options)


@pytest.mark.parametrize("repeats", [False, True])
def test_a_link_with_something_out_of_place_is_doubted_where_the_site_repeats(
    room, monkeypatch, repeats
):
    honest = tasks.searched

    def spotted(pair, ends, *rest):
        tie = honest(pair, ends, *rest)
        return replace(tie, repeats=repeats, contradicted=0.2 * (4 in ends))

    monkeypatch.setattr(tasks, "searched", spotted)
    monkeypatch.setattr("regot.multiway.work.parallel_map", lambda work, items: [*map(work, items)])
    monkeypatch.setattr(merging, "_priority", lambda *_: -np.add.outer(range(5), range(5)))
    monkeypatch.setattr("regot.multiway.stations.PATIENCE", 2)
    assert regot.merge(room[0]).placed.tolist() == [True] * 4 + [not repeats]


def test_a_scan_that_no_pair_is_sure_of_is_placed_among_its_neighbours(room, monkeypatch):
    honest = tasks.searched

    def unsure(pair, ends, *rest):
        tie = honest(pair, ends, *rest)
        alone = 4 in ends and not pair.given and tie.verdict == Verdict.OK
        return replace(tie, verdict=Verdict.AMBIGUOUS, rival=0.3) if alone else tie

    monkeypatch.setattr(tasks, "searched", unsure)
    result = regot.merge(room[0])
    assert result.placed.all() and worst(result, *room, range(5)) < 0.02
    assert [k.source for k in result.links if "neighbours" in k.note] == [4]


def test_searches_on_passing_copies_give_the_same_bits(room, monkeypatch):
    kept = regot.merge(room[0][:3])
    monkeypatch.setattr("regot.multiway.site.FEW", 0)
    assert np.array_equal(regot.merge(room[0][:3]).poses, kept.poses)


def test_glances_find_the_neighbours_that_likeness_ranks_last(monkeypatch):
    clouds, truths = SITES["warehouse"](8, 3, 12_000)
    apart = np.abs(np.subtract.outer(range(8), range(8)))
    monkeypatch.setattr(merging, "_priority", lambda *_: apart / 8)
    monkeypatch.setattr("regot.multiway.stations.PATIENCE", 2)
    result = regot.merge(clouds)
    assert result.placed.all() and worst(result, clouds, truths, range(8)) < 0.1


def test_a_fit_that_slides_off_a_faultless_prediction_is_no_conflict():
    clouds, truths = SITES["car park"](12, 0)
    site = Site.of([kept_scan(regot.Cloud(c), None) for c in clouds], Motion("rigid", 3), 0, None)
    for ends in ((index + 3, index) for index in range(9)):  # They see pillars from both sides.
        pair, true = site.pair(ends), invert(truths[ends[1]]) @ truths[ends[0]]
        tie = checked(pair, ends, pair.frames.inward(true))
        assert tie.contradicted < THING


@pytest.mark.parametrize(("facets", "cut"), [(1000, True), (0.1, False)])
def test_a_larger_faultless_fit_elsewhere_unseats_a_link_where_the_site_repeats(
    room, monkeypatch, facets, cut
):
    networks, finish = [], merging._result
    monkeypatch.setattr(merging, "_result", lambda n, *rest: networks.append(n) or finish(n, *rest))
    regot.merge(room[0][:3])
    network = networks[0]
    network.searched = {ends: replace(tie, repeats=True) for ends, tie in network.joints.items()}
    (loop,) = network.loops.values()
    elsewhere = pose(np.eye(3), [0.5, 0, 0]) @ loop.pose
    network.searched[loop.ends] = replace(
        loop, pose=elsewhere, verdict=Verdict.AMBIGUOUS, facets=facets, contradicted=0
    )
    assert (network._contested() in network.joints) == cut
