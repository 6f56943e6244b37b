import os
import shutil

import numpy as np
import pytest
from textures import mottled, painted_floor

import regot
from regot.multiway import store, tasks
from regot.multiway.inputs import Source
from regot.multiway.reading import Kept, kept_scan


@pytest.fixture
def files(data, tmp_path):
    return [shutil.copy(path, tmp_path) for path in sorted((data / "stations").iterdir())[:3]]


def same(first, second):
    return np.array_equal(first.poses, second.poses) and first.links == second.links


def test_a_second_run_reads_and_searches_nothing_and_gives_the_same_bits(
    files, tmp_path, monkeypatch
):
    first = regot.merge(files, work=tmp_path / "work")
    assert first.placed.all() and not first.reused and same(first, regot.merge(files))
    read, honest = [], Source.sample
    monkeypatch.setattr(Source, "sample", lambda self: read.append(self.name) or honest(self))
    monkeypatch.setattr(tasks, "searched", None)
    again = regot.merge(files, work=tmp_path / "work")
    assert again.reused >= 4 and same(first, again)
    assert set(read) == {files[0]}  # The others must agree with its header.


@pytest.mark.parametrize(
    ("change", "readings"),
    [({"seed": 1}, 2), ({"motion": "yaw"}, 0), ({"colour": False}, 0), ({"init": "identity"}, 2)],
)
def test_no_search_is_reused_under_another_option(files, tmp_path, change, readings):
    regot.merge(files, work=tmp_path / "work")
    changed = regot.merge(files, work=tmp_path / "work", **change)
    assert same(changed, regot.merge(files, **change))
    assert changed.reused == readings or "init" in change  # It may go on to the same searches.


def test_a_file_that_changed_in_place_is_read_again(files, tmp_path):
    before, status = regot.merge(files, work=tmp_path / "work"), os.stat(files[2])
    shift = np.eye(4) + 2 * np.eye(4, k=3)
    regot.write(files[2], regot.read(files[2]).transformed(shift))
    os.utime(files[2], ns=(status.st_atime_ns, status.st_mtime_ns))
    after = regot.merge(files, work=tmp_path / "work")
    assert same(after, regot.merge(files))
    assert np.allclose(after.poses[2] @ shift, before.poses[2], atol=0.02)


def test_a_damaged_store_is_made_again(files, tmp_path):
    first = regot.merge(files, work=tmp_path / "work")
    for path in (tmp_path / "work").glob(f"*{store.SUFFIX}"):
        path.write_bytes(path.read_bytes()[:-9])
    assert same(first, regot.merge(files, work=tmp_path / "work"))


def test_a_mesh_is_stored_with_its_faces(tmp_path):
    mesh = regot.Cloud(np.vstack([np.eye(3), np.ones(3)]), faces=[[0, 1, 2], [0, 1, 3]])
    scan = kept_scan(mesh, "auto")
    back = store.load(tmp_path, store.save(tmp_path, Kept(scan, np.eye(4)))).scan
    assert np.array_equal(back.mesh.faces, scan.mesh.faces)
    assert np.array_equal(back.cloud.points, scan.cloud.points)


def test_progress_names_each_stage(files):
    heard = []
    regot.merge(files, progress=lambda *report: heard.append(report))
    assert heard[0] == (0, 3, "reading") and all(done < total for done, total, _ in heard)
    assert {"searching", "refining,"} <= {stage.split()[0] for *_, stage in heard}


def test_a_cluster_gives_the_same_bits_for_files_arrays_and_sequences(
    files, tmp_path, monkeypatch, local_cluster
):
    floor, mixed = painted_floor(0, mottled(0), 3, 0.15)[0], [*files[:2], regot.read(files[2])]
    here = regot.merge(mixed), regot.merge(floor, sequence=True)
    (tmp_path / "bad.ply").write_text("ply")
    monkeypatch.setattr(tasks, "searched", None)  # In this process alone.
    monkeypatch.setattr(tasks, "Follower", None)
    with local_cluster(threads=1) as cluster:
        address = cluster.scheduler_address
        assert same(here[0], regot.merge(mixed, scheduler=address))
        assert same(here[1], regot.merge(floor, sequence=True, scheduler=address))
        with pytest.raises(regot.RegotError, match=r"bad\.ply"):
            regot.merge([*files, tmp_path / "bad.ply"], scheduler=address)
