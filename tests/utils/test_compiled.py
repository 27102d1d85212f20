"""The cache of compiled code, which only new processes show."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from planted import stream

import chronotext

KERNEL = """
import numpy as np
from chronotext._utils.compiled import compiled
from chronotext._utils.progress import Listener, listening

class Printer(Listener):
    def note(self, message):
        print(message)

@compiled
def element(values, index):
    return values[index] + 100

with listening(Printer()):
    print(element(np.arange(9)[:3], 5), "cached" if element.stats.cache_hits else "compiled")
"""


@pytest.fixture
def run(tmp_path):
    """Runs a kernel in a new process, whose caches are in `tmp_path`."""
    (tmp_path / "program.py").write_text(KERNEL)
    folders = {"NUMBA_CACHE_DIR": tmp_path / "kernels", "CHRONOTEXT_CACHE": tmp_path / "user"}

    def run_program(bounds_checks=False, **keywords):
        return subprocess.run(
            [sys.executable, "-B", tmp_path / "program.py"],
            env=os.environ | folders | {"NUMBA_BOUNDSCHECK": str(int(bounds_checks))},
            capture_output=True,
            text=True,
            **keywords,
        )

    return run_program


def test_a_damaged_or_stale_kernel_is_compiled_again_and_the_notice_comes_once(run, tmp_path):
    notice, result = run().stdout.splitlines()
    assert ("`chronotext compile`" in notice, result) == (True, "105 compiled")
    [path] = (tmp_path / "kernels").glob("*.kernel")
    content = path.read_bytes()
    machine_code = content.find(b"\x7fELF") + 64  # The pickle around it stays sound.
    path.write_bytes(content[:machine_code] + bytes(500) + content[machine_code + 500 :])
    assert run().stdout == "105 compiled\n"
    assert run().stdout == "105 cached\n"
    assert "IndexError" in run(bounds_checks=True).stderr
    (tmp_path / "program.py").write_text(KERNEL.replace("100", "200"))
    assert run().stdout == "205 compiled\n"


def test_a_change_to_what_a_kernel_imports_compiles_it_again(run, tmp_path):
    helper = """
from numba import types
from numba.extending import intrinsic

@intrinsic
def constant(context):
    return types.int64(), lambda context, *_: context.get_constant(types.int64, {value})
"""
    program = KERNEL.replace("100", "constant()")
    (tmp_path / "program.py").write_text(f"from helper import constant{program}")
    for value, result in (1, "6 compiled"), (1, "6 cached"), (2, "7 compiled"):
        (tmp_path / "helper.py").write_text(helper.format(value=value))
        assert run().stdout.splitlines()[-1] == result


def test_a_full_cache_is_named_and_the_work_goes_on(run, tmp_path):
    resource = pytest.importorskip("resource", reason="needs POSIX limits")
    ended = run(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)))
    *_, notice, result = ended.stdout.splitlines()
    assert notice.startswith(f"{tmp_path / 'kernels'}: cannot keep the compiled code")
    assert (result, ended.stderr) == ("105 compiled", "")
    assert not [path for path in tmp_path.glob("*/*") if path.is_file() and path.stat().st_size]


AFTER_COMPILE = """
import json, chronotext
from chronotext._utils.compiled import KERNELS

def loaded():
    return {(each.__module__, each.__name__, str(s)) for each in KERNELS for s in each.signatures}

chronotext.compile()
prepared = loaded()
chronotext.train("data.csv", "model", until="2020-05")
chronotext.predict("model", "data.csv", "out.csv", explain=True, top=2)
chronotext.monitor("model", "data.csv", since="2020-06")
chronotext.select("model", "data.csv", n=10)
chronotext.info("model")
called = {name for each in KERNELS for name in each.py_func.__code__.co_names}
idle = [each.__name__ for each in KERNELS if not each.signatures and each.__name__ not in called]
missed = [*idle, *loaded() - prepared]
print(json.dumps({"modules": [each[0] for each in prepared], "missed": missed}))
"""


def test_compile_leaves_nothing_for_other_commands_to_compile(tmp_path):
    stream(600).write_csv(tmp_path / "data.csv")
    found = json.loads(subprocess.check_output([sys.executable, "-c", AFTER_COMPILE], cwd=tmp_path))
    package = Path(chronotext.__file__).parent
    with_kernels = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts)
        for path in package.rglob("*.py")
        if "\n@compiled\n" in path.read_text("utf-8")
    }
    missed = [*with_kernels - set(found["modules"]), *found["missed"]]
    assert missed == [], "add a job that uses these kernels to _demo/warm_up.py"
