import os
import signal
from contextlib import contextmanager

import pytest
from planted import stream

import chronotext
from chronotext._distributed import shards
from chronotext._utils.progress import Listener, listening


@pytest.fixture(scope="session")
def client():
    """A real scheduler and two worker processes, on loopback."""
    distributed = pytest.importorskip("distributed", reason="needs Dask, in the extra cluster")
    from chronotext._distributed.cluster import local_cluster

    with local_cluster(2) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def address(client):
    return client.scheduler.address


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr(shards, "SHARD_BYTES", 40_000)


@pytest.fixture(scope="session")
def table():
    return stream(900, lambda progress: progress > 0.8).with_row_index("id").cast({"id": str})


@pytest.fixture(scope="session")
def model_file(table, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "local.model"
    chronotext.Classifier("plain").fit(table.head(300)).save(path)
    return path


@pytest.fixture
def parts(table, tmp_path):
    """A folder of CSV and Parquet parts, of which one has no rows."""
    (folder := tmp_path / "parts").mkdir()
    for number, part in enumerate([table.clear(), *table.iter_slices(100)]):
        write, suffix = (part.write_parquet, "parquet") if number % 2 else (part.write_csv, "csv")
        write(folder / f"part{number}.{suffix}")
    return folder


@pytest.fixture
def partway():
    """`with partway(title, steps, act)` calls `act` once, when that task has come so far."""

    @contextmanager
    def watching(title, steps, act):
        done = []

        class Watcher(Listener):
            @contextmanager
            def task(self, description, total):
                def advance(_amount):
                    if description == title:
                        done.append(1)
                        if len(done) == steps:
                            act()

                yield advance

        with listening(Watcher()):
            yield
        assert len(done) > steps

    return watching


@pytest.fixture
def kill_a_worker(client):
    """The one that holds the most, without warning. Its nanny starts another."""

    def kill():
        held, ids = client.has_what(), client.run(os.getpid)
        os.kill(ids[max(ids, key=lambda worker: len(held[worker]))], signal.SIGKILL)

    before = set(client.nthreads())
    yield kill
    client.wait_for_workers(2, timeout=60)
    assert len(before - set(client.nthreads())) == 1


@pytest.fixture
def interrupt():
    def press_ctrl_c():
        raise KeyboardInterrupt

    return press_ctrl_c
