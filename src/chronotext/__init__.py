"""Text classification for dated documents: train on the past, forecast the future."""

import os

import lazy_loader

from chronotext._version import __version__ as __version__

# ONNX Runtime reads this when any library first imports it. Child processes inherit it.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# The names in __init__.pyi are imported on first use, so this import loads no heavy library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
