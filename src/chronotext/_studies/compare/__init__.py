"""Methods side by side on one split, by the protocol of Huang and Paul (2019)."""

from chronotext._studies.compare.study import compare

__all__ = ["compare"]
