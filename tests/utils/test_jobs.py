import threading
from concurrent.futures import CancelledError

import pytest

from chronotext import ChronotextError
from chronotext._utils.parallel import parallel_map, raise_if_cancelled, thread_count, using_threads


def test_results_keep_the_order_of_the_jobs():
    with using_threads(4):
        assert parallel_map(lambda number: number**2, range(50)) == [n**2 for n in range(50)]


def test_jobs_share_out_the_threads():
    with using_threads(4):
        assert parallel_map(lambda _: thread_count(), range(2)) == [2, 2]
        assert parallel_map(lambda _: thread_count(), range(1)) == [4]


def test_a_failure_stops_the_running_jobs():
    running, stopped = threading.Event(), threading.Event()

    def job(number):
        if number == 0:
            running.wait(10)
            raise KeyboardInterrupt
        running.set()
        try:
            for _ in range(1000):
                stopped.wait(0.01)
                raise_if_cancelled()
        except CancelledError:
            stopped.set()

    with using_threads(2), pytest.raises(KeyboardInterrupt):
        parallel_map(job, range(2))
    assert stopped.is_set()


def test_no_threads_is_refused():
    with pytest.raises(ChronotextError, match="0 is too few"), using_threads(0):
        pass
