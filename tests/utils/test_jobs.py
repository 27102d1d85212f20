import os
import subprocess
import sys
import threading
from concurrent.futures import CancelledError

import pytest
from planted import stream

from chronotext import ChronotextError, Classifier
from chronotext._utils import parallel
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


@pytest.mark.parametrize(
    ("files", "threads"),
    [
        ({}, 64),
        ({"cpu.max": "max 100000"}, 64),
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu.max": "9900000 100000"}, 64),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
    ],
)
def test_a_containers_cpu_quota_limits_the_threads(tmp_path, monkeypatch, files, threads):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _process: range(64), raising=False)
    monkeypatch.setattr(parallel, "_CGROUP", tmp_path)
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content + "\n")
    assert thread_count() == threads


FORKING = """
import multiprocessing, sys, chronotext

def run(work):
    try:
        return work(["aword1 aword2"])
    except chronotext.ChronotextError as error:
        return error

def predict(texts):
    return model.predict(texts)[0]

def read(texts):
    return chronotext.read({"text": texts})

def in_child(work):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(pool.apply_async(run, [work]).get(timeout=60))

model = chronotext.load(sys.argv[1])
in_child(predict)
run(predict)
in_child(predict)
in_child(read)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_forked_child_predicts_or_fails_at_once(tmp_path):
    Classifier("plain").fit(stream(200)).save(tmp_path / "model")
    output = subprocess.check_output([sys.executable, "-c", FORKING, tmp_path / "model"], text=True)
    before_any_work, *after_predicting = output.splitlines()
    assert before_any_work == "a"
    assert ['get_context("spawn")' in line for line in after_predicting] == [True, True]
