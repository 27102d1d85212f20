import os
import stat
import subprocess
import sys

import pytest

from chronotext import ChronotextError
from chronotext._utils.files import atomic_write, check_output

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses links, pipes and signals")


@pytest.fixture
def old(tmp_path):
    (path := tmp_path / "old.csv").write_text("old")
    return path


def run(code, *arguments):
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)


def test_a_link_and_a_mode_survive(old, tmp_path):
    old.chmod(0o600)
    (link := tmp_path / "link").symlink_to(old)
    with atomic_write(link) as file:
        file.write(b"new")
        assert old.read_text() == "old"
    assert (old.read_text(), stat.S_IMODE(old.stat().st_mode)) == ("new", 0o600)
    assert link.is_symlink()


def test_root_leaves_a_file_with_its_owner(old):
    if os.geteuid():
        pytest.skip("only root can give a file to another user")
    os.chown(old, 1234, 5678)
    with atomic_write(old) as file:
        file.write(b"new")
    assert (old.read_text(), old.stat().st_uid, old.stat().st_gid) == ("new", 1234, 5678)


def test_a_kill_leaves_the_old_file(old):
    code = """
import os, signal, sys
from chronotext._utils.files import atomic_write
with atomic_write(sys.argv[1]) as file:
    file.write(b"new" * 100_000)
    os.kill(os.getpid(), signal.SIGKILL)
"""
    assert run(code, old).returncode == -9
    assert old.read_text() == "old"


def test_a_full_disk_leaves_the_old_file(tmp_path):
    code = """
import os, resource, sys, polars, chronotext
from chronotext._io.write import table_writer
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
for path in sys.argv[1:]:
    try:
        with table_writer(path) as write:
            for _ in range(50):
                write(polars.DataFrame({"text": [os.urandom(1000).hex()]}))
    except chronotext.ChronotextError as error:
        print(error)
"""
    paths = {tmp_path / f"out.{suffix}" for suffix in ("csv", "jsonl.gz", "parquet", "xlsx")}
    for path in paths:
        path.write_text("old")
    ended = run(code, *paths)
    assert (ended.stdout.count("cannot be written"), ended.stderr) == (len(paths), "")
    assert set(tmp_path.iterdir()) == paths
    assert {path.read_text() for path in paths} == {"old"}


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with atomic_write(pipe) as file:
            file.write(b"new")
        assert reader.read() == b"new"
    assert pipe.is_fifo()


@pytest.mark.parametrize("source", ["old.csv", "link", "*.csv", "."])
def test_an_input_is_no_output(old, tmp_path, source):
    (tmp_path / "link").symlink_to(old)
    with pytest.raises(ChronotextError, match="is also an input"):
        check_output(old, tmp_path / source)


@pytest.mark.parametrize(("name", "fault"), [(".", "is a folder"), ("no/a.csv", "does not exist")])
def test_a_place_that_cannot_be_written(tmp_path, name, fault):
    with pytest.raises(ChronotextError, match=fault):
        check_output(tmp_path / name)
