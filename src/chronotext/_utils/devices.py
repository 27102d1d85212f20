"""Where a network runs, and PyTorch's global settings while it does."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import torch

from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import option
from chronotext._utils.parallel import thread_count
from chronotext._utils.progress import note

# PyTorch has one random generator and one thread pool for the whole process.
_TORCH_LOCK = threading.RLock()


def choose_device(name: str | None) -> torch.device:
    """Return the device that is named, or by default a GPU if there is one."""
    # GPUs are counted even where the driver is too old to use them.
    cuda_count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    counts = {"cuda": cuda_count, "mps": int(torch.backends.mps.is_available())}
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
    """Use our thread count inside the block, and then restore PyTorch's count and random state."""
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


def smaller_batch(size: int) -> int:
    """Return the batch size to try after the GPU has run out of memory at `size`."""
    if size <= 1:
        raise ChronotextError(
            "the GPU has too little memory for even one text at a time. Free some, "
            "name a smaller encoder, or hide the GPU with CUDA_VISIBLE_DEVICES."
        )
    note(f"The GPU is out of memory, so it now takes {size // 2} texts at a time.")
    return size // 2


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Keep the library's own reports and progress bars off the terminal, inside the block."""
    logging: Any = import_module("transformers.utils.logging")
    verbosity, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if has_bars:
            logging.enable_progress_bar()
