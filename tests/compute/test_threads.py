import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import pytest
from shapes import scan_pair
from threadpoolctl import threadpool_info, threadpool_limits

import regot
from regot.compute.threads import in_chunks, parallel_map, quiet_blas


def poses(_=None):
    source, target, truth = scan_pair(0, "room", 40_000)
    results = (
        regot.align(source, target),
        regot.icp(source, target, init=truth, max_iterations=3),
        regot.icp(source, target, init=truth, max_iterations=3, residual="gicp", kernel="huber"),
    )
    return [result.transform.tobytes() for result in results]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_poses_are_the_same_bits_on_one_thread_from_two_callers_and_after_a_fork():
    regot.set_threads(1)
    try:
        expected = poses()
    finally:
        regot.set_threads()
    with ThreadPoolExecutor(2) as callers:
        assert list(callers.map(poses, range(2))) == [expected] * 2
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(poses).get(120) == expected


def test_work_may_nest_and_keeps_its_order():
    chunks = parallel_map(lambda n: in_chunks(lambda *span: list(range(*span)), n, 3), range(20))
    assert [[i for chunk in each for i in chunk] for each in chunks] == [
        list(range(n)) for n in range(20)
    ]


def test_an_error_in_any_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda n: 1 / (n - 70), range(100))


def test_blas_is_quiet_for_a_call_and_then_as_the_user_set_it():
    def counts():
        return [each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"]

    def quiet(_):
        with quiet_blas():
            return min(counts())

    before = counts()
    with ThreadPoolExecutor(4) as callers:
        assert set(callers.map(quiet, range(16))) == {1}
    assert counts() == before
    with threadpool_limits(2, "blas"):
        assert quiet(0) == 1
        assert min(counts()) == 2
