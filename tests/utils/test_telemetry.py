import os
import subprocess
import sys


def test_onnx_runtime_is_told_to_send_nothing_even_in_a_child_process():
    child = "import os; print(os.environ['ORT_DISABLE_TELEMETRY'])"
    parent = (
        f"import subprocess, sys, chronotext; subprocess.run([sys.executable, '-c', {child!r}])"
    )
    environment = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    assert subprocess.check_output([sys.executable, "-c", parent], env=environment).strip() == b"1"
