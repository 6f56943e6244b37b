"""Real Dask clusters, on loopback."""

import os
import signal

import numpy as np
import pytest
from workflows.scans import matrices, results, write_scans

import regot
from regot.compute.threads import cores, thread_count
from regot.matchers import Nearest

pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")


def saboteur(marker=None, fatal_size=None, threads=None):
    """A matcher that kills its worker: once, and at every source of `fatal_size` points."""

    class Saboteur:  # Local, so that it travels by value as a script's class does.
        def bind(self, source, target, rng):
            assert threads is None or thread_count() == threads
            if len(source) == fatal_size or (marker and not marker.exists()):
                marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return Nearest().bind(source, target, rng)

    return Saboteur()


def test_killed_workers_cost_no_other_pair_and_change_no_bit(tmp_path):
    pairs = write_scans(tmp_path, 6)
    np.save(tmp_path / "2.npy", np.load(tmp_path / "2.npy")[::100][:12])
    regot.batch(pairs, tmp_path / "here", matcher=saboteur())
    listening = set()

    def watch(done, total):
        for process in [psutil.Process(), *psutil.Process().children(recursive=True)] * (done == 1):
            try:
                listening.update(c.laddr.ip for c in process.net_connections() if not c.raddr)
            except psutil.Error:  # The one that was killed.
                continue

    matcher = saboteur(tmp_path / "killed", fatal_size=12, threads=max(1, cores() // 2))
    regot.batch(pairs, tmp_path / "dask", matcher=matcher, workers=2, progress=watch)
    expected = matrices(tmp_path / "here")
    del expected["p2"]
    assert matrices(tmp_path / "dask") == expected
    assert "worker died" in results(tmp_path / "dask")[2]["reason"]
    assert listening == {"127.0.0.1"}


def test_a_cluster_is_joined_left_running_and_may_be_lost(tmp_path, data, local_cluster):
    options = {"matchers": {"mine": saboteur()}, "trials": 1, "points": 200}
    regot.compare(data / "shapes", tmp_path / "here", **options)
    pairs = write_scans(tmp_path, 12)
    with local_cluster(threads=2) as cluster:
        address = cluster.scheduler_address
        options["matchers"] = {"mine": saboteur(threads=1)}
        regot.compare(data / "shapes", tmp_path / "dask", scheduler=address, **options)
        with pytest.raises(regot.RegotError, match="connection was lost"):
            regot.batch(
                pairs,
                tmp_path / "cut",
                scheduler=address,
                progress=lambda done, _: done == 2 and cluster.close(),
            )
    here, dask = ([row["pose_error"] for row in results(tmp_path / x)] for x in ("here", "dask"))
    assert all(here)
    assert here == dask
    assert 2 <= regot.batch(pairs, tmp_path / "cut").reused < 12


def test_an_address_that_is_none_is_refused(tmp_path):
    with pytest.raises(regot.RegotError, match="scheduler: cannot reach"):
        regot.batch(write_scans(tmp_path, 1), tmp_path / "out", scheduler="nonsense://127.0.0.1")
