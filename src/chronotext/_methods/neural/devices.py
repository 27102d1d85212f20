"""Where a network runs, and PyTorch's global settings while it does."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import option
from chronotext._utils.parallel import thread_count

# PyTorch has one random generator and one thread pool for the whole process.
_TORCH_LOCK = threading.RLock()


def choose_device(name: str | None) -> torch.device:
    """Return the device that is named, or by default a GPU if there is one."""
    counts = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    gpu = next((kind for kind, count in counts.items() if count), None)
    kind, colon, number = (name or "auto").lower().partition(":")
    if kind not in ("auto", "cpu", "gpu", *counts) or (colon and not number.isdecimal()):
        raise ChronotextError(
            f'{option("device")}: "{name}" is unknown. Pass cpu, cuda, cuda:1 or mps.'
        )
    if kind == "cpu" or (kind == "auto" and not gpu):
        return torch.device("cpu")
    kind = gpu if gpu and kind in ("auto", "gpu") else kind
    if int(number or 0) >= counts.get(kind, 0):
        raise ChronotextError(
            f'{option("device")}: "{name}" was asked for, but PyTorch {torch.__version__} '
            f"finds no such GPU. Pass {option('device', 'cpu')}, "
            "or install a PyTorch that supports yours."
        )
    return torch.device(kind, int(number or 0))


@contextmanager
def using_torch(device: torch.device) -> Iterator[None]:
    """Use our thread count inside the block, then restore the caller's and its random state."""
    with _TORCH_LOCK, torch.random.fork_rng([device] if device.type == "cuda" else []):
        threads = torch.get_num_threads()
        torch.set_num_threads(thread_count())
        # Vanishing gradients reach denormal numbers, which CPUs handle very slowly.
        torch.set_flush_denormal(True)
        try:
            yield
        finally:
            torch.set_flush_denormal(False)
            torch.set_num_threads(threads)


def has_bfloat16(device: torch.device) -> bool:
    """Return whether the device is a CPU with native bfloat16 arithmetic."""
    supported = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)
    return device.type == "cpu" and torch.backends.mkldnn.is_available() and bool(supported())  # type: ignore[no-untyped-call]
